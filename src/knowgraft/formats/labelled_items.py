"""Items with their concepts: a table of the user's, or a review sheet of `classify` that has come back."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.formats.concept_references import ConceptFinder
from knowgraft.formats.grids import Grid
from knowgraft.formats.headers import find_column
from knowgraft.formats.item_tables import Fields, ItemsLike, ItemTable, text_of
from knowgraft.formats.options import name_key
from knowgraft.formats.review import is_accepted
from knowgraft.knowledge import Taxonomy, stable_hash

ITEM_SHEET_FORMAT_VERSION = 1
MAX_LABELLED = 5_000_000


@dataclass(frozen=True)
class LabelledItems:
    name: str
    fields: list[Fields]
    concepts: list[tuple[int, ...]]
    places: list[str]

    def __len__(self) -> int:
        return len(self.fields)

    def subset(self, rows: Sequence[int]) -> Self:
        return type(self)(
            self.name,
            [self.fields[row] for row in rows],
            [self.concepts[row] for row in rows],
            [self.places[row] for row in rows],
        )

    def in_text_order(self) -> Self:
        """The same items whatever the order of their rows."""
        return self.subset(sorted(range(len(self)), key=lambda row: (self.fields[row], self.concepts[row])))

    def described(self, taxonomy: Taxonomy) -> dict[str, object]:
        """What a result records of them."""
        ids = ([taxonomy.ids[concept] for concept in own] for own in self.concepts)
        digest = hashlib.sha256()
        for fields, own in sorted(zip(self.fields, map(sorted, ids), strict=True)):
            digest.update(ascii((fields, own)).encode())
        return {"source": self.name, "items": len(self), "digest": digest.hexdigest()}


def text_key(fields: Fields) -> int:
    """The same for texts that differ only in case or spacing."""
    return stable_hash(name_key(text_of(fields)))


def read_labelled(
    given: ItemsLike,
    taxonomy: Taxonomy,
    text: Sequence[str] = (),
    name: str = "the labelled items",
    items: ItemTable | None = None,
) -> LabelledItems:
    """From one table or a list of files. A table of concepts alone has a row for each of the `items`."""
    finder = ConceptFinder(taxonomy)
    is_files = isinstance(given, list | tuple) and all(isinstance(each, str | os.PathLike) for each in given)
    tables = [ItemTable(each, text, name) for each in (given if is_files and given else [given])]
    found = LabelledItems(" + ".join(table.name for table in tables), [], [], [])
    for table in tables:
        for fields, cell, place in _rows(table) if table.text_columns or items is None else _rows_beside(table, items):
            if not cell:
                raise KnowgraftError(f"{place}: the item has no concept. Fill it in, or delete the row.")
            if len(found) == MAX_LABELLED:
                raise KnowgraftError(f"{found.name} is past the limit of {MAX_LABELLED:,} items. Give a sample.")
            found.fields.append(fields)
            found.concepts.append(finder.several(cell, place))
            found.places.append(place)
    if not len(found):
        raise KnowgraftError(f"{found.name} has no reviewed row. Write yes under accept, or correct the concept.")
    return found


def _rows(table: ItemTable) -> Iterator[tuple[Fields, str, str]]:
    column = table.labels()
    for rows in table:
        rows.grid.require_values([column])
        for row, cell in enumerate(rows.grid.columns[column]):
            if not table.is_sheet or _is_reviewed(rows.grid, row, cell):
                yield rows.fields[row], cell, rows.place(row)


def _is_reviewed(grid: Grid, row: int, concept: str) -> bool:
    """A row counts if it is accepted, or if its concept was corrected."""

    def cell(title: str) -> str:
        column = find_column(grid.header, title)
        return "" if column is None else grid.columns[column][row]

    if version := re.fullmatch(r"v(\d+)", cell("version").lower()):
        check_format_version(grid.name, int(version[1]), ITEM_SHEET_FORMAT_VERSION)
    return is_accepted(cell("accept"), grid, row) or concept not in ("", cell("suggested"))


def _rows_beside(table: ItemTable, items: ItemTable) -> Iterator[tuple[Fields, str, str]]:
    column = table.labels()
    cells = [
        (cell, f"{grid.name}, {grid.unit} {line}")
        for grid in table.grids()
        for cell, line in zip(grid.columns[column], grid.lines, strict=True)
    ]
    fields = [own for rows in items for own in rows.fields]
    if len(cells) != len(fields):
        raise KnowgraftError(
            f"{table.name} has {len(cells):,} concepts and no texts, and {items.name} has {len(fields):,} items. "
            "Give a concept for each item, or add the column text."
        )
    return ((own, *cell) for own, cell in zip(fields, cells, strict=True))
