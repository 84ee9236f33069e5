"""JSON and JSON Lines: records, nested objects, and maps of names."""

import json
import re
import uuid
from typing import Any

from knowgraft.formats.editing.change import Change, Lines
from knowgraft.formats.editing.nested import GONE, edit_nested, shaped_like
from knowgraft.formats.editing.rows import Cells, row_edits
from knowgraft.formats.grids import Grid
from knowgraft.formats.records import child_keys
from knowgraft.formats.source import Number


def dumped(document: Any, like: str) -> str:
    """JSON in the indentation of a text, with numbers as they were written."""
    mark = uuid.uuid4().hex

    def marked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: marked(item) for key, item in value.items()}
        return (
            [marked(item) for item in value]
            if isinstance(value, list)
            else mark + value
            if isinstance(value, Number)
            else value
        )

    indent = re.search(r"\n([ \t]*)\S", like.strip())
    separators = ("," if indent else ", ", " : " if '" : ' in like[:1000] else ": ")
    escaped = like.isascii() and "\\u" in like
    text = json.dumps(marked(document), indent=indent and indent[1], separators=separators, ensure_ascii=escaped)
    return re.sub(f'"{mark}([^"]*)"', r"\1", text)


def rewritten(change: Change) -> bytes:
    """The source's document, which was changed in place."""
    return Lines(change.source).rewritten(dumped(change.source.json, change.source.text) + "\n")


def edit(change: Change) -> bytes:
    places = change.draft.places
    records = places["records"]
    before = list(map(repr, records)) if "lines" in places else []
    if "grid" in places:
        (_edit_records if isinstance(records, list) else _edit_parent_map)(change, places["grid"], records)
    else:
        (edit_nested if "nodes" in places else _edit_child_lists)(change, records)
    if "lines" not in places:
        if isinstance(records, list):
            records[:] = [record for record in records if record is not GONE]
        holder = places["holder"]
        if (
            isinstance(holder, dict)
            and isinstance(records, list)
            and not any(records is value for value in holder.values())
        ):
            keyed = {record["id"]: record for record in records}  # {id: record}
            own = any("id" in record for record in holder.values())
            holder.clear()
            holder |= {
                key: {name: value for name, value in record.items() if own or name != "id"}
                for key, record in keyed.items()
            }
        return rewritten(change)
    lines = Lines(change.source)
    for number, old, record in zip(places["lines"], before, records, strict=False):
        if repr(record) != old:
            lines[number - 1] = None if record is GONE else dumped(record, lines[number - 1])
    lines.insert_after(places["lines"][-1] - 1, *(dumped(record, "") for record in records[len(before) :]))
    return lines.to_bytes()


def _edit_records(change: Change, grid: Grid, records: list[Any]) -> None:
    listing = [at for at, key in enumerate(grid.header) if any(isinstance(record.get(key), list) for record in records)]
    edits, numbers = row_edits(change, listing), change.draft.places.get("lines") or range(1, len(records) + 1)
    place = {number: at for at, number in enumerate(numbers)}
    models = [next((record[key] for record in records if record.get(key)), "") for key in grid.header]
    blanks = [
        next((record[key] for record in records if key in record and not record[key]), None) for key in grid.header
    ]

    def filled(record: dict[str, Any], cells: Cells) -> dict[str, Any]:
        values = {}
        for at, text in sorted(cells.items()):
            model = [] if isinstance(blanks[at], list) and not models[at] else models[at]
            # One parent's id may itself hold the separator of a list.
            whole = isinstance(model, list) and text in change.after
            value = (
                [shaped_like(next(iter(model), ""), text, change.options.language)]
                if whole
                else shaped_like(model, text, change.options.language)
            )
            values[grid.header[at]] = value if text else blanks[at]
        return record | values

    records += [filled(records[place[copied]] if copied else {}, cells) for copied, cells in edits.added]
    for number, cells in edits.changed.items():
        records[place[number]] = filled(records[place[number]], cells)
    for number in edits.removed:
        records[place[number]] = GONE
    _update_children(change, records)


def _update_children(change: Change, records: list[Any]) -> None:
    """Records may list their children beside their parent, and the two must go on agreeing."""
    ids, before = change.after.ids, change.before
    touched = {ids[parent] for _, parent in (*change.lost, *change.gained)}
    for concept_id, record in zip(change.draft.places.get("ids", ()), records, strict=False):
        if concept_id in touched and record is not GONE:
            old, new = ([ids[at] for at in each.children[before.index[concept_id]]] for each in (before, change.after))
            for key in (key for key in child_keys(record) if sorted(map(str, record[key])) == sorted(old)):
                model, kept = next(iter(record[key]), ""), [child for child in record[key] if child in new]
                record[key] = kept + [shaped_like(model, child, "") for child in new if child not in old]


def _edit_parent_map(change: Change, grid: Grid, parents: dict[str, Any]) -> None:
    change.require_one_parent()
    after = change.after
    for concept in [*change.moves, *change.added]:
        parents[after.ids[concept]] = next((after.ids[at] for at in after.parents[concept]), None)


def _edit_child_lists(change: Change, children: dict[str, list[str]]) -> None:
    ids = change.after.ids
    for child, parent in change.lost:
        children[ids[parent]] = [name for name in children[ids[parent]] if name != ids[child]]
        if not change.after.parents[child]:
            children.setdefault(ids[child], [])
    for child, parent in change.gained:
        children.setdefault(ids[parent], []).append(ids[child])
