"""JSON and JSON Lines: records, nested objects, and maps of names."""

import json
import re
import uuid
from typing import Any

from knowgraft.formats.editing.change import Change, Lines
from knowgraft.formats.editing.rows import Cells, row_edits
from knowgraft.formats.grids import Grid, cell_text, split_list
from knowgraft.formats.headers import layout_of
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
    text = json.dumps(
        marked(document), indent=indent[1] if indent else None, ensure_ascii=like.isascii() and "\\u" in like
    )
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
        (_edit_nested if "nodes" in places else _edit_child_lists)(change, records)
    if "lines" not in places:
        if isinstance(records, list):
            records[:] = [record for record in records if record is not _GONE]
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
            lines[number - 1] = None if record is _GONE else dumped(record, lines[number - 1])
    lines.insert_after(places["lines"][-1] - 1, *(dumped(record, "") for record in records[len(before) :]))
    return lines.to_bytes()


_GONE = object()


def _like(model: Any, text: str, language: str) -> Any:
    """Text as the kind of value that other records have here."""
    if isinstance(model, list):
        return [_like(next(iter(model), ""), item, language) for item in split_list(text)]
    if isinstance(model, dict) and text:
        return {"id": _like(model["id"], text, language)} if "id" in model else {language: text}
    return Number(text) if isinstance(model, Number) and re.fullmatch(r"0|-?[1-9]\d*", text) else text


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
                [_like(next(iter(model), ""), text, change.options.language)]
                if whole
                else _like(model, text, change.options.language)
            )
            values[grid.header[at]] = value if text else blanks[at]
        return record | values

    records += [filled(records[place[copied]] if copied else {}, cells) for copied, cells in edits.added]
    for number, cells in edits.changed.items():
        records[place[number]] = filled(records[place[number]], cells)
    for number in edits.removed:
        records[place[number]] = _GONE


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


def _edit_nested(change: Change, top: Any) -> None:
    """A concept is a record with a list of children, a key of an object, or a bare name in a list."""
    change.require_one_parent()
    after, nodes = change.after, change.draft.places["nodes"]
    records = [node for node, key in nodes.values() if key is None]
    usual_key = next((key for record in records for key in child_keys(record)), "children")

    def holder_of(concept: int) -> Any:
        """What holds a concept's children, made if it has none."""
        if concept < 0:
            return top
        if after.ids[concept] not in nodes:  # a bare name grows into a key or a record
            siblings = holder_of(after.main_parents[concept])
            siblings[_position(siblings, after.names[concept])] = made(concept)
        node, key = nodes[after.ids[concept]]
        key = key if key is not None else next(iter(child_keys(node)), usual_key)
        if isinstance(node.get(key), str) and node[key]:
            raise change.refusal(f"{after.names[concept]!r} holds a text, where its children would go")
        if not isinstance(node.get(key), list | dict):
            node[key] = []
        if records and isinstance(node[key], dict):
            node[key] = [node[key]] if node[key] else []
        return node[key]

    def made(concept: int) -> dict[str, Any]:
        found = after[after.ids[concept]]
        if not records:
            nodes[found.id] = {found.name: []}, found.name
            return nodes[found.id][0]  # type: ignore[no-any-return]
        keys = list(dict.fromkeys(key for record in records for key in record))
        texts = {"id": found.id, "code": found.id, "name": found.name, "definition": found.definition}
        roles = layout_of(keys, change.options.columns).roles
        models = {
            role: next(record[keys[at]] for record in records if keys[at] in record) for role, at in roles.items()
        }
        record = {
            keys[roles[role]]: _like(models[role], text, change.options.language)
            for role, text in texts.items()
            if text and role in roles
        }
        nodes[found.id] = record, None
        return record

    def take(concept: int) -> Any:
        node, key = nodes.get(after.ids[concept], (after.names[concept], None))
        if key is not None:
            value = node.pop(key)
            nodes[after.ids[concept]] = {key: value}, key
            return nodes[after.ids[concept]][0]
        siblings = holder_of(change.before.main_parents[concept])
        if not isinstance(siblings, list):
            raise change.refusal(f"{after.names[concept]!r} is the whole document, so it cannot move")
        at = _position(siblings, node)
        siblings[at], taken = _GONE, siblings[at]
        if siblings is not top:
            del siblings[at]
        return taken

    def put(concept: int, item: Any) -> None:
        siblings = holder_of(after.main_parents[concept])
        if isinstance(siblings, list):
            siblings.append(item)
        elif records:
            raise change.refusal(f"it has one root, and {after.names[concept]!r} would be another")
        else:
            (key, value), *_ = (item if isinstance(item, dict) else {item: []}).items()
            siblings[key] = value
            nodes[after.ids[concept]] = siblings, key

    taken = {concept: take(concept) for concept in change.moves}
    taken |= {concept: made(concept) if records else after.names[concept] for concept in change.added}
    for concept in sorted(taken, key=lambda at: after.depths[at]):
        put(concept, taken[concept])


def _position(items: list[Any], wanted: Any) -> int:
    return next(
        at for at, item in enumerate(items) if item is wanted or (isinstance(item, str) and cell_text(item) == wanted)
    )
