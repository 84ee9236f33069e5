"""What the task readers share."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from knowgraft.formats.rows import JSON_SUFFIXES, Row, grid_of, json_rows, rows_of
from knowgraft.formats.source import Source
from knowgraft.knowledge.items import Item
from knowgraft.knowledge.verbaliser import Span

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("dev", "val", "valid", "validation", "development"), "dev")


def records_in(given: Any) -> list[Row]:
    """A file's JSON objects; none if it is a table. RACE keeps its objects in .txt files."""
    if not isinstance(given, str | os.PathLike):
        return []
    source = Source(given)
    is_json = source.suffix in JSON_SUFFIXES or (source.suffix == ".txt" and source.head.lstrip().startswith('{"'))
    return json_rows(source) if is_json else []


def table_rows(given: Any, roles: Mapping[str, str], needed: Sequence[str]) -> Iterator[Row]:
    return rows_of(grid_of(given, roles, needed), roles, needed)


def item_of(row: Row, **fields: Any) -> Item:
    split = str(row.get("split")).lower()
    if split and split not in SPLITS:
        raise row.error(f"the split is {row.get('split')!r}. Use train, dev or test.")
    return Item(row.place, split=SPLITS.get(split, ""), **fields)


def whole_number(row: Row, value: Any, name: str) -> int:
    if not (found := re.fullmatch(r"(-?[0-9]{1,9})(\.0+)?", str(value))):  # a data frame may write 3 as 3.0
        raise row.error(f"{name} is {value!r}. It should be a whole number.")
    return int(found[1])


def checked_span(row: Row, start: int, end: int, text: Sequence[str], unit: str = "characters") -> Span:
    """`end` is one past the last."""
    if not 0 <= start < end <= len(text) or not "".join(text[start:end]).strip():
        raise row.error(f"the offsets {start} to {end} mark nothing within the text's {len(text):,} {unit}. Mend them.")
    return start, end


def found_span(row: Row, text: str, name: str, once: bool = True) -> Span:
    """As typed and as whole words if it is there so, and else in any letter case."""
    whole = rf"(?<!\w){re.escape(name)}(?!\w)"
    for pattern in (whole, f"(?i){whole}", f"(?i){re.escape(name)}"):
        spans = [match.span() for match in re.finditer(pattern, text)]
        if len(spans) > 1 and once:
            raise row.error(f"{name!r} is in the text {len(spans)} times. Mark the one that is meant as <e1>...</e1>.")
        if spans:
            return spans[0]
    raise row.error(f"{name!r} is not in the text. Write it as the text does.")
