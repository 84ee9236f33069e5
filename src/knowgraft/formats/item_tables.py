"""Items to classify: the rows of a table, or the lines of a file. Files are streamed."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain, islice
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats.grids import (
    DELIMITERS,
    Grid,
    cell_text,
    delimited_rows,
    frame_grid,
    gather,
    is_rectangular,
    looks_like_table,
    unescape_formulas,
)
from knowgraft.formats.headers import find_column, hint_of
from knowgraft.formats.options import spelling_key
from knowgraft.formats.record_grids import records_grid
from knowgraft.formats.rows import JSON_SUFFIXES
from knowgraft.formats.source import Source
from knowgraft.formats.streaming import ROWS_AT_ONCE, ended_lines, is_binary_table, streamed_grids
from knowgraft.formats.tables.columns import are_words

# A path, a data frame, or a list of texts, of dictionaries or of (text, concept) pairs.
ItemsLike = Any
Fields = tuple[str, ...]  # the cells that hold an item's text, none of them empty

MAX_ITEM_CHARACTERS = 1_000_000
TEXT = "text"
# The earlier one is taken, where a table has several.
LABEL_TITLES = ("concept", "concepts", "conceptid", "conceptids", "label", "labels")
# What `classify` adds to a table, and what only its review sheet has.
_ADDED_TITLE = re.compile(r"(predicted(id|name|path|score)|otherconcepts)\d*")
_SHEET_TITLES = ("suggested", "accept", "version")
_ITEM_TITLES = frozenset(
    "text texts item items title titles name names product products jobtitle jobtitles job description descriptions "
    "document documents ticket tickets message messages sentence sentences query queries question content body "
    "subject summary abstract headline sku brand".split()
)
_LONGEST_TITLE = 40
_NO_DELIMITER = "\x1f"


@dataclass(frozen=True)
class ItemRows:
    """Some rows of the table."""

    grid: Grid
    fields: list[Fields]

    def place(self, row: int) -> str:
        return f"{self.grid.name}, {self.grid.unit} {self.grid.lines[row]}"


def text_of(fields: Fields) -> str:
    return " | ".join(fields)


def fields_of(cells: Iterable[str]) -> Fields:
    # A tokenizer reads a letter and its separate accent as a rare word.
    return tuple(cell if cell.isascii() else unicodedata.normalize("NFC", cell) for cell in cells if cell)


class ItemTable:
    """It can be read more than once.

    Args:
        given: The items.
        text: The titles of the columns that hold the text. By default `text`, or else all the columns of words.
        name: What messages call items that are in no file.
    """

    def __init__(self, given: ItemsLike, text: Sequence[str] = (), name: str = "the items") -> None:
        self._asked = text
        self._source = Source(given) if isinstance(given, str | os.PathLike) else None
        self._whole = None if self._source else _in_memory(given, name)
        self.name = self._source.name if self._source else name
        first = next(self.grids(), None)
        if first is None or not first.lines:
            raise KnowgraftError(f"{self.name} holds no items. Give one a line, or a table with the column text.")
        self.header = first.header
        keys = list(map(spelling_key, self.header))
        self.label_column = next((keys.index(title) for title in LABEL_TITLES if title in keys), None)
        self.is_sheet = "accept" in keys and "suggested" in keys
        self.text_columns = self._text_columns(first)

    def __iter__(self) -> Iterator[ItemRows]:
        if not self.text_columns:
            raise KnowgraftError(f"{self.name}: none of the columns {self.header[:12]} holds words. Give `text`.")
        for grid in self.grids():
            grid.require_values(self.text_columns)
            fields = list(map(fields_of, zip(*(grid.columns[index] for index in self.text_columns), strict=True)))
            for row, own in enumerate(fields):
                if not own:
                    raise grid.error("the item has no text. Fill it in, or delete the row.", row)
                if sum(map(len, own)) > MAX_ITEM_CHARACTERS:
                    raise grid.error(
                        f"the item is past the limit of {MAX_ITEM_CHARACTERS:,} characters. Split it.", row
                    )
            yield ItemRows(grid, fields)

    def labels(self) -> int:
        """Their column, which it must have."""
        if self.label_column is None:
            raise KnowgraftError(f"{self.name} has no column concept or label. Its columns: {self.header[:12]}.")
        return self.label_column

    def grids(self) -> Iterator[Grid]:
        """Without empty rows and repeated headers."""
        for grid in [self._whole] if self._whole else self._file_grids():
            rows = zip(*grid.columns, strict=True)
            header = tuple(grid.header) if grid.headed and len(grid.header) > 1 else None
            # In a list or a data frame every entry is meant, and its answer is found by its position.
            kept = grid if self._whole else grid.keeping([any(cells) and cells != header for cells in rows])
            for start in range(0, len(kept.lines), ROWS_AT_ONCE):
                part = slice(start, start + ROWS_AT_ONCE)
                yield replace(kept, columns=[column[part] for column in kept.columns], lines=kept.lines[part])

    def _file_grids(self) -> Iterator[Grid]:
        source = self._source
        assert source
        if source.suffix == ".json" and source.head.lstrip().startswith("["):
            yield _in_memory(source.json, source.name)
        elif source.suffix in JSON_SUFFIXES:
            yield from streamed_grids(source, self._header_merit)
        elif is_binary_table(source) or self._has_columns(source):
            yield from map(self._headed, streamed_grids(source, self._header_merit))
        else:
            yield from self._lines(source)

    def _has_columns(self, source: Source) -> bool:
        if looks_like_table(source, lambda cells: self._header_merit(cells) if len(cells) > 1 else 0):
            return True
        first_line = source.head.lstrip().partition("\n")[0]
        is_table_file = source.suffix in (".csv", ".tsv")
        return is_table_file and any(mark in first_line for mark in DELIMITERS) and is_rectangular(source)

    def _is_known_title(self, cell: str) -> bool:
        key = spelling_key(cell)
        hint = hint_of(cell)
        is_named = hint.role in ("id", "code", "name", "definition") and bool(hint.stem) and len(cell.split()) <= 3
        return is_named or key in _ITEM_TITLES or key in LABEL_TITLES or key in map(spelling_key, self._asked)

    def _header_merit(self, cells: Sequence[str]) -> int:
        filled = list(filter(None, cells))
        known = sum(map(self._is_known_title, filled))
        if known > 1 or any(spelling_key(cell) in (TEXT, *map(spelling_key, self._asked)) for cell in filled):
            return known
        # One such word may as well be an item's.
        is_text_file = self._source is not None and self._source.suffix == ".txt"
        return (
            known
            if not is_text_file and 1 < len(filled) <= 4 and all(len(cell) <= _LONGEST_TITLE for cell in filled)
            else 0
        )

    def _headed(self, grid: Grid) -> Grid:
        """A table whose first row is no header would lose that item."""
        is_parquet = self._source is not None and self._source.suffix == ".parquet"
        if is_parquet or any(map(self._is_known_title, filter(None, grid.header))):
            return grid
        if len(grid.header) > 1:
            raise grid.error(
                f"none of {grid.header[:12]} is a usual title, so that row may be an item. "
                "Add a header with the column text, or name the columns that hold the text with `text`."
            )
        column = [*grid.header, *grid.columns[0]]
        first_line = grid.lines[0] - 1 if grid.lines else 1
        return replace(grid, header=[TEXT], columns=[column], lines=[first_line, *grid.lines], headed=False)

    def _lines(self, source: Source) -> Iterator[Grid]:
        is_csv = source.suffix == ".csv"
        rows = delimited_rows(source, ended_lines(source), _NO_DELIMITER, quoted=is_csv)
        first = list(islice(rows, 3))
        title = TEXT
        for position, (line, cells) in enumerate(first[:2]):
            cell = cells[0].strip()
            # Below the first line it must follow a title and an empty line.
            is_first = not position or line > first[0][0] + 1 == 2 < first[-1][0] == line + 1
            is_title = self._is_known_title(cell) if source.suffix in (".csv", ".tsv") else cell.casefold() == TEXT
            if is_first and is_title:
                title = cell
                first = first[position + 1 :]
                break
        for some in batched(chain(first, rows), ROWS_AT_ONCE, strict=False):
            grid = gather(source.name, ((line, [" ".join(cells)]) for line, cells in some))
            if is_csv:
                unescape_formulas(grid)
            yield replace(grid, header=[title])

    def _text_columns(self, first: Grid) -> list[int]:
        asked = [find_column(self.header, title) for title in self._asked]
        if asked and None not in asked:
            return [index for index in asked if index is not None]
        named = find_column(self.header, TEXT)
        if named is not None and (not asked or len(self.header) == 1 + (self.label_column is not None)):
            return [named]
        if asked:
            missing = self._asked[asked.index(None)]
            raise KnowgraftError(f"{self.name} has no column {missing!r}. Its columns: {self.header[:12]}.")
        keys = list(map(spelling_key, self.header))
        skipped = _SHEET_TITLES if self.is_sheet else ()
        others = [
            index
            for index, key in enumerate(keys)
            if index != self.label_column and key not in skipped and not _ADDED_TITLE.fullmatch(key)
        ]
        if len(others) == 1:
            return others
        return [index for index in others if _holds_text(self.header[index], first.columns[index])]


def _holds_text(title: str, cells: Sequence[str]) -> bool:
    if spelling_key(title) in _ITEM_TITLES - {"sku"} or hint_of(title).role == "definition":
        return True
    return hint_of(title).role not in ("id", "code") and spelling_key(title) != "split" and are_words(cells)


def _in_memory(given: Any, name: str) -> Grid:
    if hasattr(given, "columns"):
        return replace(frame_grid(name, given), unit="row")
    if not isinstance(given, Iterable) or isinstance(given, dict | bytes):
        raise KnowgraftError(f"Cannot read a {type(given).__name__} as items. Give a path, a data frame or a list.")
    return replace(records_grid(name, list(map(_record, given))), unit="item")


def _record(item: Any) -> dict[str, Any]:
    if isinstance(item, dict):
        return item
    if isinstance(item, tuple | list) and len(item) == 2:
        return {TEXT: cell_text(item[0]), "concept": cell_text(item[1])}
    return {TEXT: cell_text(item)}


def may_be_files(given: object) -> bool:
    """A long list of texts is not worth searching for paths."""
    return not isinstance(given, list | tuple) or len(given) <= 1000
