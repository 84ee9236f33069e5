"""The review sheet: proposed changes that a person accepts or corrects in a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowgraft.errors import check_format_version
from knowgraft.formats import remembered
from knowgraft.formats.grids import read_grid
from knowgraft.formats.options import spelling_key
from knowgraft.formats.review import is_accepted, short_digest, write_review
from knowgraft.formats.source import Source
from knowgraft.knowledge import Taxonomy
from knowgraft.output import StrPath

SHEET_FORMAT_VERSION = 2
ACTIONS = ("add", "move", "attach", "detach", "reverse", "review")
# title: width
COLUMNS = {
    "accept": 9,
    "action": 9,
    "concept": 36,
    "old parent": 30,
    "new parent": 30,
    "score": 8,
    "why": 70,
    "other parents": 50,
    "definition": 50,
    "synonyms": 20,
    "version": 20,
    "read with": 20,
}
# Evidence is only there to be read, so what no cell could show ends in a mark that says so.
MAX_EVIDENCE = 10_000
SHORTENED = " [shortened]"
_NEEDED = ("accept", "action", "concept", "newparent")


@dataclass(frozen=True)
class Proposal:
    """A row. Concepts are written "name [id]", which a spreadsheet cannot mistake for a number or a date."""

    action: str
    concept: str
    old_parent: str = ""
    new_parent: str = ""
    score: float = 0.0
    why: str = ""
    other_parents: str = ""
    definition: str = ""
    synonyms: str = ""
    notation: str = ""  # from a column that the user adds


@dataclass(frozen=True)
class Basis:
    """The taxonomy that rows were made for."""

    digest: str
    options: dict[str, Any] | None  # those it was read with; None where the sheet does not record them


@dataclass(frozen=True)
class Review:
    name: str
    accepted: list[tuple[str, Proposal]]  # each with its place in the file
    rows: int
    bases: list[Basis]  # several, where sheets were joined


def _shortened(evidence: str) -> str:
    return evidence if len(evidence) <= MAX_EVIDENCE else evidence[:MAX_EVIDENCE] + SHORTENED


def write_sheet(proposals: Sequence[Proposal], taxonomy: Taxonomy, path: StrPath, overwrite: bool) -> None:
    """Every row records the taxonomy's digest and reading options, since any row may be deleted or copied alone."""
    version = f"v{SHEET_FORMAT_VERSION}-{short_digest(taxonomy)}"
    read_with = remembered.as_text(taxonomy)

    def rows() -> Iterator[list[str | float]]:
        yield list(COLUMNS)
        for proposal in proposals:
            texts = proposal.concept + proposal.definition + proposal.synonyms
            # Saving as plain CSV turns letters that the code page lacks into "?". The last mark lets that show.
            mark = "" if texts.isascii() or "?" in texts else "-u"
            change = proposal.action, proposal.concept, proposal.old_parent, proposal.new_parent
            evidence = round(proposal.score, 3), _shortened(proposal.why), _shortened(proposal.other_parents)
            yield ["", *change, *evidence, proposal.definition, proposal.synonyms, version + mark, read_with]

    write_review(rows(), list(COLUMNS.values()), path, overwrite)


def read_sheet(path: StrPath, folder: Path) -> Review:
    """The sheet at `path`. Files that its reading options name are looked for in the taxonomy's `folder`."""
    grid = read_grid(Source(path), lambda cells: len({*map(spelling_key, cells)}.intersection(_NEEDED)) // 2)
    keys = list(map(spelling_key, grid.header))
    if missing := [title for title in COLUMNS if spelling_key(title) in _NEEDED and spelling_key(title) not in keys]:
        raise grid.error(
            f"it has no column {missing[0]!r}. Give a sheet that `place` or `audit` wrote, with its header."
        )
    accepted = []
    rows = 0
    bases: dict[tuple[str, str], Basis] = {}
    for row, values in enumerate(zip(*grid.columns, strict=True)):
        if list(values) == grid.header:
            continue
        cells = {spelling_key(title): "" for title in COLUMNS} | dict(reversed(list(zip(keys, values, strict=True))))
        if not cells["concept"] and not cells["action"]:
            continue
        rows += 1
        if version := re.fullmatch(r"v(\d+)-(\w+)(-u)?.*", cells["version"].lower()):
            check_format_version(grid.name, int(version[1]), SHEET_FORMAT_VERSION)
            try:
                options = remembered.from_text(cells["readwith"], folder)
            except ValueError as error:
                cause = f"'read with' is not as knowgraft wrote it ({error}). Restore the cell, or empty it."
                raise grid.error(cause, row) from error
            recorded = int(version[1]) > 1 and "readwith" in keys
            bases[version[2], cells["readwith"]] = Basis(version[2], options if recorded else None)
        if not is_accepted(cells["accept"], grid, row):
            continue
        if (action := cells["action"].casefold()) not in ACTIONS:
            raise grid.error(f"the action is {cells['action']!r}. Use one of: {', '.join(ACTIONS)}.", row)
        if version and version[3] and "?" in cells["concept"] + cells["definition"] + cells["synonyms"]:
            raise grid.error(
                "a '?' stands where a letter may have been lost in saving. Retype it and save as CSV UTF-8 or xlsx; "
                "if the '?' is meant, empty the row's version cell.",
                row,
            )
        texts = {name: cells.get(name, "") for name in ("definition", "synonyms", "notation")}
        proposal = Proposal(action, cells["concept"], cells["oldparent"], cells["newparent"], 0.0, **texts)
        accepted.append((f"{grid.name}, {grid.unit} {grid.lines[row]}", proposal))
    return Review(grid.name, accepted, rows, list(bases.values()))
