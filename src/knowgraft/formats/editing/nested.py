"""Nested JSON, changed in place."""

import re
from typing import Any

from knowgraft.formats.editing.change import Change
from knowgraft.formats.grids import cell_text, split_list
from knowgraft.formats.headers import layout_of
from knowgraft.formats.records import child_keys
from knowgraft.formats.source import Number

# Stands in for a removed record, so that the others keep their places.
GONE = object()


def shaped_like(model: Any, text: str, language: str) -> Any:
    """Text as the kind of value that other records have here."""
    if isinstance(model, list):
        return [shaped_like(next(iter(model), ""), item, language) for item in split_list(text)]
    if isinstance(model, dict) and text:
        return {"id": shaped_like(model["id"], text, language)} if "id" in model else {language: text}
    return Number(text) if isinstance(model, Number) and re.fullmatch(r"0|-?[1-9]\d*", text) else text


def edit_nested(change: Change, top: Any) -> None:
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
            keys[roles[role]]: shaped_like(models[role], text, change.options.language)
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
        siblings[at], taken = GONE, siblings[at]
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
