"""Pairs of concepts that are known to match: SSSOM, OAEI's alignment format, a table, or a review sheet of `match`."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.formats import xml_guard
from knowgraft.formats.concept_references import ConceptFinder
from knowgraft.formats.grids import Grid
from knowgraft.formats.options import spelling_key, spellings
from knowgraft.formats.record_grids import records_grid
from knowgraft.formats.review import is_accepted
from knowgraft.formats.rows import columns_by_role, grid_of
from knowgraft.formats.source import Source
from knowgraft.formats.sssom import curie_map_of
from knowgraft.formats.vocabularies import RDF
from knowgraft.knowledge import Taxonomy
from knowgraft.knowledge.mappings import BROAD, CLOSE, EXACT, INVERSES, NARROW, RELATED, KnownPair

# A path, a data frame, or a list of dictionaries or of (source, target) pairs.
PairsLike = Any

MATCH_SHEET_FORMAT_VERSION = 1
_COLUMNS = spellings(
    {
        "source": "subjectid source sourceid sourceconcept sourcepath sourcename subject from entity1 srcentity",
        "target": "objectid target targetid targetconcept targetpath targetname object to entity2 tgtentity",
        "predicate": "predicateid predicate relation matchtype",
        "modifier": "predicatemodifier",
        "accept": "accept",
        "suggested": "suggested",
        "version": "version",
    }
)
_PREDICATES = spellings(
    {
        EXACT: "exactmatch exact equivalentclass equivalent sameas same equal =",
        CLOSE: "closematch close",
        BROAD: "broadmatch broad broader subclassof <",
        NARROW: "narrowmatch narrow narrower superclassof >",
        RELATED: "relatedmatch related hasdbxref seealso ?",
    }
)
_NO_TERM = "sssom:NoTermFound"


class _Written(NamedTuple):
    source: str
    target: str
    predicate: str
    holds: bool
    place: str


def read_pairs(given: PairsLike, source: Taxonomy, target: Taxonomy) -> list[KnownPair]:
    """The file may run from the target to the source."""
    written, curie_map = _written(given)
    if not written:
        name = given if isinstance(given, str | os.PathLike) else "The table"
        raise KnowgraftError(f"{name} holds no pairs. Give source,target; in a review sheet, write yes under accept.")
    sources = ConceptFinder(source)
    targets = ConceptFinder(target)

    def cell_for(finder: ConceptFinder, cell: str) -> str:
        prefix, _, local = cell.partition(":")
        return curie_map[prefix] + local if prefix in curie_map and not finder.candidates(cell) else cell

    def fit(first: ConceptFinder, second: ConceptFinder) -> int:
        return sum(
            bool(first.candidates(cell_for(first, row.source)) and second.candidates(cell_for(second, row.target)))
            for row in written
        )

    if fit(targets, sources) > fit(sources, targets):
        written = [
            row._replace(source=row.target, target=row.source, predicate=INVERSES.get(row.predicate, row.predicate))
            for row in written
        ]
    return [
        KnownPair(
            sources.one(cell_for(sources, row.source), row.place),
            targets.one(cell_for(targets, row.target), row.place),
            *row[2:],
        )
        for row in written
    ]


def _written(given: PairsLike) -> tuple[list[_Written], dict[str, str]]:
    curie_map: dict[str, str] = {}
    if isinstance(given, list | tuple):
        records = [
            each if isinstance(each, dict) else dict(zip(("source", "target", "predicate"), each, strict=False))
            for each in given
        ]
        return list(_of_table(records_grid("the pairs", records))) if records else [], curie_map
    if isinstance(given, str | os.PathLike):
        file = Source(given)
        if file.head.lstrip().startswith("<"):
            return list(_of_alignment(file)), curie_map
        if file.head.startswith("#") and (block := re.match(r"(?:#.*\n)+", file.text)):
            curie_map = curie_map_of(block[0], file.name)
            # Empty lines keep the rows' numbers.
            file.text = "\n" * block[0].count("\n") + file.text[block.end() :]
            file.head = file.text.lstrip("\n")[: len(file.head)]
        given = file
    return list(_of_table(grid_of(given, _COLUMNS, ("source", "target")))), curie_map


def _predicate(cell: str, place: str) -> str:
    name = re.split(r"[:#/]", cell)[-1]
    found = _PREDICATES.get(spelling_key(name) or name)
    if cell and found is None:
        raise KnowgraftError(f"{place}: the relation is {cell!r}. Use exact, close, broad, narrow or related.")
    return found or ""


def _of_table(grid: Grid) -> Iterator[_Written]:
    columns = columns_by_role(grid.header, _COLUMNS)
    if not {"source", "target"} <= columns.keys():
        raise grid.error(f"expected the columns source,target or subject_id,object_id, and found {grid.header[:12]}.")
    grid.require_values(columns.values())
    for row, line in enumerate(grid.lines):
        cells = dict.fromkeys(_COLUMNS.values(), "") | {
            role: grid.columns[index][row] for role, index in columns.items()
        }
        if not (cells["source"] or cells["target"]) or grid.row(row) == grid.header or _NO_TERM in cells.values():
            continue
        place = f"{grid.name}, {grid.unit} {line}"
        holds = cells["modifier"].casefold() != "not"
        if "accept" in columns:
            if version := re.fullmatch(r"v(\d+)", cells["version"].lower()):
                check_format_version(grid.name, int(version[1]), MATCH_SHEET_FORMAT_VERSION)
            is_corrected = cells["suggested"] not in ("", f"{cells['predicate']} {cells['target']}") and cells["target"]
            holds = is_accepted(cells["accept"], grid, row) or bool(is_corrected)
            if not (holds or cells["accept"]) or not cells["target"]:
                continue
        if not cells["source"] or not cells["target"]:
            raise grid.error("the pair lacks a concept. Fill it in, or delete the row.", row)
        yield _Written(cells["source"], cells["target"], _predicate(cells["predicate"], place), holds, place)


def _of_alignment(file: Source) -> Iterator[_Written]:
    xml_guard.root_element(file)
    for cell in xml_guard.plain_tree(file).iter("{*}Cell"):
        place = f"{file.name}, line {cell.sourceline}"
        entities = [cell.find(f"{{*}}entity{number}") for number in (1, 2)]
        first, second = ("" if entity is None else entity.get(f"{{{RDF}}}resource", "") for entity in entities)
        if not first or not second:
            raise KnowgraftError(f"{place}: the cell does not name two concepts. Give each entity an rdf:resource.")
        yield _Written(first, second, _predicate(cell.findtext("{*}relation", "=").strip(), place), True, place)
