"""The registry of writers. Each says what it cannot hold."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from knowgraft.errors import KnowgraftError, check_choice
from knowgraft.formats import obo, rdf, records
from knowgraft.formats.grids import FORMULA, join_list
from knowgraft.knowledge import Omission, Taxonomy
from knowgraft.output import StrPath, atomic_output

XLSX_MAX_ROWS, XLSX_MAX_CHARACTERS = 1_048_576, 32_767
MAX_OUTLINE_CHARACTERS = 1 << 30

Written = tuple[bytes, list[Omission]]


def _rows(taxonomy: Taxonomy) -> Iterator[list[str]]:
    """A row for each parent."""
    width = 5 if any(taxonomy.synonyms) else 4
    yield ["id", "name", "definition", "parent", "synonyms"][:width]
    for concept in taxonomy:
        for parent in concept.parents or ("",):
            yield [concept.id, concept.name, concept.definition, parent, join_list(concept.synonyms)][:width]


def _csv(taxonomy: Taxonomy, delimiter: str) -> Written:
    text = io.StringIO()
    rows = (["'" + cell if FORMULA.match(cell) else cell for cell in row] for row in _rows(taxonomy))
    csv.writer(text, delimiter=delimiter).writerows(rows)
    # Without a byte order mark, Excel would misread anything but ASCII.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig"), []


def _xlsx(taxonomy: Taxonomy) -> Written:
    import xlsxwriter

    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Taxonomy")
        sheet.set_column(0, 4, 30, book.add_format({"num_format": "@"}))
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(_rows(taxonomy)):
            if number >= XLSX_MAX_ROWS or max(map(len, row)) > XLSX_MAX_CHARACTERS:
                raise KnowgraftError(
                    f"A sheet holds {XLSX_MAX_ROWS:,} rows and {XLSX_MAX_CHARACTERS:,} characters a cell, and the "
                    f"concept {row[0][:80]!r} goes past that. Write CSV or JSON instead."
                )
            for column, cell in enumerate(row):
                if cell.startswith("<r>") and cell.endswith("</r>"):  # the library would take it for its own markup
                    sheet.write_rich_string(number, column, cell[0], cell[1], cell[2:])
                elif cell:
                    sheet.write_string(number, column, cell)
    return data.getvalue(), []


def _outline(taxonomy: Taxonomy) -> Written:
    taxonomy.require_acyclic()
    lines, seen, repeated, size = [], set(), [], 0
    waiting = [(root, 0) for root in reversed(taxonomy.roots.tolist())]
    flat = [" ".join(name.split()) for name in taxonomy.names]
    while waiting:
        concept, depth = waiting.pop()
        if concept in seen:
            repeated.append(concept)
            continue
        seen.add(concept)
        lines.append("  " * depth + "- " + re.sub(r"([\\`*\[\]<])", r"\\\1", flat[concept]))
        if (size := size + len(lines[-1])) > MAX_OUTLINE_CHARACTERS:
            raise KnowgraftError("The taxonomy is too deep for an outline, which would pass 1 GiB. Write CSV or JSON.")
        waiting += [(child, depth + 1) for child in reversed(taxonomy.children[concept])]
    every = range(len(taxonomy))
    places = {(tuple(taxonomy.parents[at]), flat[at]): at for at in every}
    lost = {
        "ids": [at for at in every if taxonomy.ids[at].rpartition(" > ")[2] != taxonomy.names[at]],
        "definitions": [at for at in every if taxonomy.definitions[at]],
        "synonyms": [at for at in every if taxonomy.synonyms[at]],
        "parents beyond a concept's first": repeated,
        "line breaks and runs of spaces in names": [at for at in every if flat[at] != taxonomy.names[at]],
        "differences between siblings of one name": sorted(set(every).difference(places.values())),
    }
    omissions = [Omission(what, len(who), tuple(flat[at] for at in who[:20])) for what, who in lost.items() if who]
    return ("\n".join(lines) + "\n").encode(), omissions


# name: (suffixes, a function of the taxonomy and its language)
WRITERS: dict[str, tuple[tuple[str, ...], Callable[[Taxonomy, str], Written]]] = {
    "csv": ((".csv",), lambda taxonomy, _: _csv(taxonomy, ",")),
    "tsv": ((".tsv",), lambda taxonomy, _: _csv(taxonomy, "\t")),
    "xlsx": ((".xlsx",), lambda taxonomy, _: _xlsx(taxonomy)),
    "json": ((".json",), lambda taxonomy, _: (records.write_json(taxonomy), [])),
    "skos": ((".ttl",), lambda taxonomy, language: (rdf.write_skos(taxonomy, language), [])),
    "obo": ((".obo",), lambda taxonomy, _: (obo.write(taxonomy), [])),
    "outline": ((".md", ".txt"), lambda taxonomy, _: _outline(taxonomy)),
}


def writer_for(path: StrPath, to: str | None) -> str:
    if to is not None:
        check_choice("--to", to, WRITERS)
        return to
    for name, (suffixes, _) in WRITERS.items():
        if Path(path).suffix.lower() in suffixes:
            return name
    known = ", ".join(suffix for suffixes, _ in WRITERS.values() for suffix in suffixes)
    raise KnowgraftError(f"Cannot tell which format to write to {path}. End its name in one of {known}, or pass --to.")


def write_taxonomy(
    taxonomy: Taxonomy, path: StrPath, *, to: str | None = None, language: str = "en", overwrite: bool = False
) -> list[Omission]:
    """Write a taxonomy, and return what the format could not hold."""
    try:
        data, lost = WRITERS[writer_for(path, to)][1](taxonomy, language)
    except ValueError as error:  # half a surrogate pair, or a malformed language tag
        raise KnowgraftError(f"Cannot write {path}: {error}. Correct that in the source or the options.") from error
    with atomic_output(path, overwrite) as staged:
        staged.write_bytes(data)
    return lost
