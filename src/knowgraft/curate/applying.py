"""`apply`: the accepted rows of a review sheet, written into a copy of the taxonomy's file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from knowgraft.curate.revision import Applied, Revision
from knowgraft.curate.sheet import read_sheet, short_digest
from knowgraft.errors import KnowgraftError
from knowgraft.formats import ReadKeywords, read_taxonomy
from knowgraft.formats.editing import Editor
from knowgraft.formats.options import ReadOptions
from knowgraft.output import StrPath, atomic_output, check_apart, check_output
from knowgraft.result import Result, Table


@dataclass(frozen=True, kw_only=True, repr=False)
class Application(Result):
    command = "apply"
    out: str
    changes: list[Applied]
    skipped: list[str]  # accepted rows that change nothing
    not_accepted: int

    def tables(self) -> list[Table]:
        rows = [(each.action, each.name, each.id, each.old_parent, each.new_parent) for each in self.changes]
        summary = f"Wrote {self.out}. Changes made: {len(rows):,}. Rows not accepted: {self.not_accepted:,}."
        return [
            Table("Changes", ("action", "concept", "id", "old parent", "new parent"), rows),
            Table.of_lines("Accepted, but nothing to change", self.skipped),
            Table.of_lines("Result", [summary]),
        ]


def apply(
    sheet: StrPath, to: StrPath, out: StrPath, *, overwrite: bool = False, **reading: Unpack[ReadKeywords]
) -> Application:
    """Write a copy of the file `to` with a sheet's accepted rows in it: all of them, or none."""
    check_apart(out, to, sheet)
    check_output(out, overwrite)
    review, editor = read_sheet(sheet), Editor(to, ReadOptions(**reading))
    if Path(os.fspath(out).lower().removesuffix(".gz")).suffix != editor.source.suffix:
        raise KnowgraftError(f"The copy keeps the format of {to}, so {out} should end in {editor.source.suffix!r}.")
    if not review.accepted:
        raise KnowgraftError(f"{sheet} has no accepted row. Write yes in the accept column of each row to apply.")
    stale = bool(review.digests - {short_digest(read_taxonomy(editor.taxonomy, **reading))})
    revision = Revision(editor, stale)
    after = revision.make(review.accepted)
    data, written = editor.edited(after, packed=os.fspath(out).lower().endswith(".gz"))
    with atomic_output(out, overwrite) as staged:
        staged.write_bytes(data)
    notices = [f"{sheet} was made for another version of {to}. Every accepted row still fits this one."] * stale
    for what, wanted, found in (
        ("definitions", after.definitions, written.definitions),
        ("synonyms", after.synonyms, written.synonyms),
    ):
        if sum(map(bool, wanted)) > sum(map(bool, found)):
            notices.append(f"{to} has no place for {what}, so the new terms' {what} are only in the sheet.")
    return Application(
        out=os.fspath(out),
        changes=revision.applied,
        skipped=revision.skipped,
        not_accepted=review.rows - len(review.accepted),
        notices=notices,
    )
