"""Lists of terms."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from knowgraft.formats.grids import WORKBOOKS, Grid, cell_text, frame_grid, looks_like_table, read_grid, split_list
from knowgraft.formats.headers import layout_of
from knowgraft.formats.options import spelling_key
from knowgraft.formats.records import records_grid
from knowgraft.formats.source import Source
from knowgraft.knowledge import Concept

# A path, a data frame, a Taxonomy, or a list of names, (name, definition) pairs or concepts.
TermsLike = Any

MAX_NAME_CHARACTERS = 2000
_TABLES = (".csv", ".tsv", ".parquet", *WORKBOOKS)
# Many a term is also a usual header ("class", "title"), so a lone column is headed only by one of these.
_LONE_HEADERS = ("name", "names", "term", "terms", "label", "labels", "newterm", "newterms")
# SemEval-2018 marks each term so.
_TERM_TYPE = re.compile(r"\t(Concept|Entity)$|(?<=[a-z]) +(Concept|Entity)$")


@dataclass(frozen=True)
class TermList:
    source: str
    terms: list[Concept]  # in the order given, with any repeats; an id is empty where none was given


def _term_header(cells: Sequence[str]) -> int:
    roles = layout_of(cells, None).roles
    return len(roles) if "name" in roles and len(roles) > 1 else 0


def read_terms(given: TermsLike) -> TermList:
    """A table with `name` and perhaps `id`, `definition` and `synonyms`; or one term a line."""
    if isinstance(given, str | os.PathLike):
        grid = _term_grid(Source(given))
    elif hasattr(given, "columns"):
        grid = frame_grid("the data frame", given)
    else:
        rows = list(map(_row_of, given))
        columns = [[cell_text(row[at]) for row in rows] for at in range(4)]
        grid = Grid("the terms", ["name", "definition", "id", "synonyms"], columns, range(1, len(rows) + 1), "item")
    roles = {"name": 0} if len(grid.header) == 1 else layout_of(grid.header, None).roles
    if "name" not in roles:
        raise grid.error(f"none of the columns {grid.header[:12]} holds the names. Use the header name,definition.")
    roles = {"id": roles["code"]} | roles if "code" in roles else roles
    blank = [""] * len(grid.lines)
    wanted = (
        grid.columns[roles[role]] if role in roles else blank for role in ("id", "name", "definition", "synonyms")
    )
    terms, named = [], dict[str, str]()
    for row, (term_id, name, definition, synonyms) in enumerate(zip(*wanted, strict=True)):
        if not name and (definition or synonyms or term_id):
            raise grid.error("the row has no name. Fill it in, or delete the row.", row)
        if len(name) > MAX_NAME_CHARACTERS:
            raise grid.error(f"the name is longer than the limit of {MAX_NAME_CHARACTERS:,} characters.", row)
        if term_id and named.setdefault(term_id, name) != name:
            raise grid.error(
                f"the id {term_id!r} is {name!r} here and {named[term_id]!r} above. Give each its own.", row
            )
        if name and [column[row] for column in grid.columns] != grid.header:
            terms.append(
                Concept(
                    term_id, " ".join(name.split()), definition, (), tuple(split_list(synonyms)) if synonyms else ()
                )
            )
    if not terms:
        raise grid.error("there are no terms.")
    return TermList(grid.name, terms)


def _row_of(item: Any) -> tuple[Any, ...]:
    if isinstance(item, Concept):
        return item.name, item.definition, item.id, item.synonyms
    if isinstance(item, dict):
        return tuple(map(item.get, ("name", "definition", "id", "synonyms")))
    return (*item[:2], "", "", "") if isinstance(item, list | tuple) else (item, "", "", "")


def has_term_types(source: Source) -> bool:
    """Whether it is one of SemEval-2018's lists. Ask before looking for a header, which "Concept" can pass for."""
    return len(re.findall(r"\t(?:Concept|Entity)\s*\n", source.head)) > source.head.count("\n") / 2


def _term_grid(source: Source) -> Grid:
    if source.suffix in (".json", ".jsonl", ".ndjson"):
        records = (
            source.json
            if source.suffix == ".json"
            else [source.parse_json(line, at) for at, line in enumerate(source.lines(), 1) if line.strip()]
        )
        if not isinstance(records, list):
            raise source.error('expected a list of names, or of records such as {"name": ..., "definition": ...}.')
        return records_grid(source.name, [each if isinstance(each, dict) else {"name": each} for each in records])
    binary = source.suffix in (".parquet", *WORKBOOKS)
    if binary or (not has_term_types(source) and looks_like_table(source, _term_header)):
        grid = read_grid(source, _term_header)
        if _term_header(grid.header) or source.suffix == ".parquet":
            return grid
    lines = [] if binary else ["" if line.startswith("```") else line.strip() for line in source.lines()]
    if sum("\t" + line.rpartition("\t")[2] in ("\tConcept", "\tEntity") for line in lines) > len(lines) / 2:
        lines = [_TERM_TYPE.sub("", line) for line in lines]
    filled = list(filter(None, lines))
    marks = "\t,;" if source.suffix in _TABLES else "\t"
    if binary or (filled and any(all(mark in line for line in filled[len(filled) > 3 :]) for mark in marks)):
        return _in_columns(source)
    if source.suffix in _TABLES:
        lines = [line[1:-1].replace('""', '"') if re.fullmatch(r'".*"', line) else line for line in lines]
    return _lone_column(Grid(source.name, [""], [lines], range(1, len(lines) + 1)), source.suffix in _TABLES)


def _in_columns(source: Source) -> Grid:
    """A table in which no two columns have a known header."""
    grid = read_grid(source, _term_header, headerless=True)
    columns = [column for column in grid.columns if any(column)]
    if headed := [column for column in columns if _lone_header(column, True)]:
        columns = headed[:1]
    if len(columns) == 1:
        return _lone_column(Grid(grid.name, [""], columns, grid.lines, grid.unit), True)
    if len(columns) == 2 and all(cell.isdecimal() for cell in columns[0]):  # as TExEval has them
        return Grid(grid.name, ["id", "name"], columns, grid.lines, grid.unit)
    raise grid.error("it has several columns, but no header that says which holds the names. Add name,definition.")


def _lone_header(cells: list[str], may_have_title: bool) -> int:
    """How many cells the header takes, with any title above it."""
    first = [at for at, cell in enumerate(cells[:30]) if cell][: 3 if may_have_title else 1]
    return next((at + 1 for at in first if spelling_key(cells[at]) in _LONE_HEADERS), 0)


def _lone_column(grid: Grid, may_have_title: bool) -> Grid:
    start = _lone_header(grid.columns[0], may_have_title)
    return Grid(grid.name, [""], [grid.columns[0][start:]], grid.lines[start:], grid.unit)
