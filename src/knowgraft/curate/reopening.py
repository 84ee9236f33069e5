"""A taxonomy's file, opened for editing as it was read when a review sheet was made."""

import json
from dataclasses import dataclass
from typing import Any

from knowgraft.curate.sheet import Basis, Review
from knowgraft.errors import KnowgraftError
from knowgraft.formats import read_taxonomy
from knowgraft.formats.editing import Editor
from knowgraft.formats.options import ReadOptions
from knowgraft.formats.remembered import chosen
from knowgraft.formats.review import short_digest, split_label
from knowgraft.output import StrPath

# These choose a part of what was read, and so may differ among sheets that were joined.
_SELECTING = ("root", "break_cycles")


@dataclass(frozen=True)
class Reopened:
    editor: Editor
    stale: bool  # the sheet was made for another version
    branch: set[str]  # the ids of the concepts that it was made for


def reopen(path: StrPath, review: Review, options: ReadOptions) -> Reopened:
    """Read the file at `path` with the options that `review` records. Those in `options` take their place."""
    given = chosen(options)
    recorded = _recorded(review, given)
    # A copy from `convert` holds the same taxonomy, but no longer needs the options that described the first file.
    for_copy = {name: value for name, value in recorded.items() if name == "language"}

    def as_copy() -> Reopened | None:
        try:
            opened = None if for_copy == recorded else _opened(path, review, for_copy | given)
        except KnowgraftError:
            return None
        return opened if opened and not opened.stale else None

    try:
        opened = _opened(path, review, recorded | given)
    except KnowgraftError as error:
        if copy := as_copy():
            return copy
        if recorded:
            listed = json.dumps(recorded, default=str, ensure_ascii=False)
            raise KnowgraftError(f"{error} (The sheet's column 'read with' gave: {listed}.)") from error
        raise
    if "language" not in given and all(basis.options is None for basis in review.bases):
        opened = _in_language_of_rows(path, review, given, opened)
    return (as_copy() or opened) if opened.stale else opened


def _recorded(review: Review, given: dict[str, Any]) -> dict[str, Any]:
    """The options for reading the whole file, where the user gives no others."""
    found = [
        {name: value for name, value in basis.options.items() if name not in _SELECTING and name not in given}
        for basis in review.bases
        if basis.options is not None
    ]
    for other in found[1:]:
        if differing := sorted(name for name in found[0] | other if found[0].get(name) != other.get(name)):
            raise KnowgraftError(
                f"The rows of {review.name} differ in the {differing[0]} that they were made with, as the column "
                "'read with' shows. Apply each part as a sheet of its own."
            )
    return found[0] if found else {}


def _opened(path: StrPath, review: Review, options: dict[str, Any]) -> Reopened:
    editor = Editor(path, ReadOptions(**options))
    stale = False
    branch: set[str] = set()
    # A sheet that was written by hand has no basis.
    for basis in review.bases or [Basis("", None)]:
        selection = {name: value for name, value in ((basis.options or {}) | options).items() if name in _SELECTING}
        try:
            part = read_taxonomy(editor.taxonomy, **selection)
        except KnowgraftError:
            if "root" in options:
                raise
            stale = True  # the sheet's root has since been renamed or removed
            continue
        stale = stale or basis.digest not in ("", short_digest(part))
        branch.update(part.ids)
    return Reopened(editor, stale, branch)


def _in_language_of_rows(path: StrPath, review: Review, given: dict[str, Any], opened: Reopened) -> Reopened:
    """A sheet that records no options shows its language by the names in it."""
    cells = [cell for _, row in review.accepted for cell in (row.old_parent, row.new_parent)]
    cells += [row.concept for _, row in review.accepted if row.action != "add"]
    names = {split_label(cell)[0] for cell in cells}
    unknown = names.difference(opened.editor.taxonomy.names)
    language = opened.editor.language_of(unknown)
    if language is None:
        return opened
    translated = _opened(path, review, given | {"language": language})
    return translated if len(names.difference(translated.editor.taxonomy.names)) < len(unknown) else opened
