"""Rows with named columns, from a table, JSON Lines, a JSON list or a data frame."""

import os
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import not_
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats.grids import Grid, frame_grid, read_grid
from knowgraft.formats.options import spelling_key
from knowgraft.formats.record_grids import records_grid
from knowgraft.formats.source import Source

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass(slots=True)  # a frozen one takes three times as long to make
class Row:
    """A record and its place, so that any fault in it can name that place."""

    place: str
    fields: Mapping[str, Any]

    def error(self, message: str) -> KnowgraftError:
        return KnowgraftError(f"{self.place}: {message}")

    def get(self, key: str) -> Any:
        return self.fields.get(key) or ""

    def need(self, key: str, kind: type = str) -> Any:
        value = self.fields.get(key)
        if not isinstance(value, kind) or (isinstance(value, str) and not value.strip()):
            raise self.error(
                f"{key} is {'missing' if value in (None, '') else 'malformed'}. Mend the row, or delete it."
            )
        return value

    def inner(self, key: str) -> list[Row]:
        """The records that a field holds."""
        held = self.need(key, dict) if isinstance(self.fields.get(key), dict) else self.need(key, list)
        records = [held] if isinstance(held, dict) else held
        if not all(isinstance(record, dict) for record in records):
            raise self.error(f"{key} should hold JSON objects.")
        return [Row(self.place, record) for record in records]

    def texts(self, key: str) -> list[str]:
        if not all(isinstance(text, str) for text in self.need(key, list)):
            raise self.error(f"{key} should be a list of texts.")
        return list(self.fields[key])


def json_rows(source: Source) -> list[Row]:
    return list(streamed_rows(source))


def streamed_rows(source: Source) -> Iterator[Row]:
    """The objects of JSON Lines, of one JSON list, or the one object of a .json file."""
    if source.head.lstrip().startswith("["):
        found = ((f"record {number}", record) for number, record in enumerate(source.json, start=1))
    elif source.suffix == ".json" and not source.is_json_lines:
        found = (("record 1", record) for record in [source.json])
    else:
        found = ((f"line {number}", record) for number, _, record in source.json_lines())
    place = ""
    for place, record in found:
        if not isinstance(record, dict):
            raise KnowgraftError(f"{source.name}, {place}: expected a JSON object.")
        yield Row(f"{source.name}, {place}", record)
    if not place:
        raise source.error("the file is empty.")


def columns_by_role(header: Sequence[str], roles: Mapping[str, str]) -> dict[str, int]:
    """`roles` is from `spellings`. Of two columns for one role, the spelling that is listed first wins."""
    keys = list(map(spelling_key, header))
    return {role: keys.index(spelling) for spelling, role in reversed(list(roles.items())) if spelling in keys}


def grid_of(given: Any, roles: Mapping[str, str], needed: Collection[str]) -> Grid:
    if isinstance(given, str | os.PathLike | Source):
        source = given if isinstance(given, Source) else Source(given)
        if source.suffix in JSON_SUFFIXES:
            rows = json_rows(source)
            lines = [int(row.place.rpartition(" ")[2]) for row in rows] if ", line " in rows[0].place else None
            return records_grid(source.name, [dict(row.fields) for row in rows], lines=lines)
        return read_grid(source, lambda header: int(set(needed) <= columns_by_role(header, roles).keys()))
    if hasattr(given, "columns"):
        return frame_grid("the data frame", given)
    if isinstance(given, list | tuple) and all(isinstance(each, dict) for each in given):
        return records_grid("the list", list(given))
    raise KnowgraftError(f"Cannot read a {type(given).__name__}. Give a path, a data frame or a list of dictionaries.")


def columns_of(grid: Grid, roles: Mapping[str, str], needed: Collection[str]) -> tuple[Grid, dict[str, list[str]]]:
    """Without empty rows and repeated headers. Columns are named by role, and the others by their title."""
    indices = columns_by_role(grid.header, roles)
    if not set(needed) <= indices.keys():
        raise grid.error(f"expected the columns {','.join(needed)}, and found {grid.header[:12]}.")
    grid.require_values(indices.values())
    indices = {
        spelling_key(title): index for index, title in enumerate(grid.header) if index not in indices.values()
    } | indices
    if grid.columns and ("" in grid.columns[0] or grid.header[0] in grid.columns[0]):
        header = tuple(grid.header)
        grid = grid.keeping([any(cells) and cells != header for cells in zip(*grid.columns, strict=True)])
    has_offsets = grid.columns[indices["start"]] if "start" in indices else [""] * len(grid.lines)
    return grid, {role: _plain(grid.columns[index], has_offsets) for role, index in indices.items()}


def _plain(cells: list[str], has_offsets: list[str]) -> list[str]:
    found = cells.copy()
    for row in compress(range(len(cells)), map(not_, map(str.isascii, cells))):
        cell = cells[row].replace("\xa0", " ")
        # A tokenizer reads a letter and its separate accent as a rare word. Joining them would move offsets.
        found[row] = cell if has_offsets[row] else unicodedata.normalize("NFC", cell)
    return found


def rows_of(grid: Grid, roles: Mapping[str, str], needed: Collection[str]) -> Iterator[Row]:
    """The same as `columns_of`, a row at a time."""
    grid, columns = columns_of(grid, roles, needed)
    for line, cells in zip(grid.lines, zip(*columns.values(), strict=True), strict=True):
        yield Row(f"{grid.name}, {grid.unit} {line}", dict(zip(columns, cells, strict=True)))
