"""JSON, nested or flat, JSON Lines, and networkx graphs."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats import tables
from knowgraft.formats.draft import Draft
from knowgraft.formats.grids import Grid, cell_text, split_list
from knowgraft.formats.headers import layout_of
from knowgraft.formats.options import ReadOptions, relation_name, spelling_key
from knowgraft.formats.source import Source
from knowgraft.knowledge import IS_A, Concept, Taxonomy

FORMAT_NAME, FORMAT_VERSION = "knowgraft-taxonomy", 1
_CHILDREN = frozenset(
    "children subcategories subclasses narrower childnodes nodes items subs subtopics categories concepts terms "
    "childrencategory subitems child".split()
)


def read_json(source: Source, options: ReadOptions) -> Draft:
    document = source.json
    if isinstance(document, dict) and document.get("format") == FORMAT_NAME:
        if document.get("format_version") not in (str(FORMAT_VERSION), str(float(FORMAT_VERSION))):
            raise source.error("it was written by a newer knowgraft. Upgrade knowgraft to read it.")
        document = document.get("concepts", [])
    records = _unwrapped(document)
    draft = _read(source, records, options, "JSON")
    draft.places |= {"records": records, "holder": document}
    return draft


def read_json_lines(source: Source, options: ReadOptions) -> Draft:
    if source.head.lstrip().startswith("["):
        return read_json(source, options)
    parsed = list(source.json_lines())
    numbers, values = [number for number, _, _ in parsed], [value for _, _, value in parsed]
    draft = _read(source, values, options, "JSON Lines", numbers)
    draft.places |= {"records": values, "holder": values, "lines": numbers}
    return draft


def _unwrapped(document: Any) -> Any:
    """The records in {"version": 2, "categories": [...]}, or in {id: record}."""
    if not isinstance(document, dict):
        return document
    values = list(document.values())
    of_records = all(isinstance(value, dict) for value in values)
    if of_records and any(spelling_key(key).startswith("parent") for value in values for key in value):
        return [{"id": key} | value for key, value in document.items()]
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    named = "name" in layout_of(list(document), None).roles
    wraps = len(lists) == 1 and not any(isinstance(value, list) for value in values if value is not lists[0])
    if wraps and (not named or "parent" in layout_of(list(lists[0][-1]), None).roles):
        return lists[0] if "name" in layout_of(list(lists[0][0]), None).roles or len(values) > 1 else document
    return document


def _text(value: Any, options: ReadOptions) -> str:
    while isinstance(value, dict):  # {"en": ..., "ja": ...}, or a parent given as {"id": ...}
        value = value["id"] if "id" in value else options.in_language(value) if value else None
    return cell_text([_text(item, options) for item in value] if isinstance(value, list) else value)


def records_grid(
    name: str, records: list[dict[str, Any]], options: ReadOptions | None = None, lines: list[int] | None = None
) -> Grid:
    keys, options = list(dict.fromkeys(key for record in records for key in record)), options or ReadOptions()
    columns = [[_text(record.get(key), options) for record in records] for key in keys]
    return Grid(name, keys, columns, lines or range(1, len(records) + 1), "line" if lines else "record")


def _read(source: Source, document: Any, options: ReadOptions, name: str, lines: list[int] | None = None) -> Draft:
    if isinstance(document, list) and document and all(isinstance(record, dict) for record in document):
        keys = list(dict.fromkeys(key for record in document for key in record))
        nested = any(isinstance(child, dict) for record in document for child in _children(record))
        layout = layout_of(keys, options.columns)
        lists_children = any(map(_children, document)) and layout.shape == "hierarchical codes"
        if layout.shape and not nested and not lists_children:
            draft = tables.from_grid(records_grid(source.name, document, options, lines), options)
            draft.format = draft.format.replace("table", name)
            return draft
    if isinstance(document, dict) and "nodes" in document and document.keys() & {"edges", "links"}:
        raise source.error("nodes and edges in separate lists are not read. Save the edges as a child,parent table.")
    of_names = isinstance(document, dict) and all(isinstance(value, str | None) for value in document.values())
    if of_names and any(parent in document for parent in document.values()):  # {"dog": "pet", "pet": "animal"}
        columns = [list(document), list(map(cell_text, document.values()))]
        return tables.from_grid(
            Grid(source.name, ["child", "parent"], columns, range(1, len(document) + 1), "entry"), options
        )
    of_lists = isinstance(document, dict) and all(map(_is_list_of_names, document.values()))
    if of_lists and any(child in document for children in document.values() for child in children):
        return _read_adjacency(document, Draft(f"{name} lists of children"))
    if not isinstance(document, dict | list):
        raise source.error("it holds a single value, not a taxonomy.")
    return _read_nested(document, options, Draft(f"nested {name}"))


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _read_adjacency(document: dict[str, list[str]], draft: Draft) -> Draft:
    """{"animal": ["pet"], "pet": ["dog"]}: a name is one concept wherever it stands."""
    for parent, children in document.items():
        draft.add(parent)
        for child in children:
            draft.add(child)
            draft.link(child, parent)
    return draft


def child_keys(record: dict[str, Any]) -> list[str]:
    return [key for key, value in record.items() if isinstance(value, list | dict) and spelling_key(key) in _CHILDREN]


def _children(record: dict[str, Any]) -> list[Any]:
    held = filter(None, map(record.get, child_keys(record)))
    return [child for value in held for child in (value if isinstance(value, list) else [value])]


def _read_nested(document: Any, options: ReadOptions, draft: Draft) -> Draft:
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    by_reference = []
    nodes = draft.places["nodes"] = {}  # concept: (its record, None), or (the object that has it as a key, that key)
    waiting: list[tuple[Any, str | None]] = [(document, None)]
    while waiting:
        node, parent = waiting.pop()
        if isinstance(node, list):
            waiting += [(item, parent) for item in reversed(node)]
        elif not isinstance(node, dict):
            if text := cell_text(node):
                by_reference.append((text, parent))
        else:
            keys = tuple(node)
            if keys not in layouts:
                layouts[keys] = layout_of(keys, options.columns).roles
            fields = {role: node[keys[at]] for role, at in layouts[keys].items()}
            label = fields.get("name", fields.get("id", fields.get("code")))
            translated = isinstance(label, dict) and label and all(isinstance(text, str) for text in label.values())
            if not (isinstance(label, str) or translated):  # {"Animals": {"Birds": [...]}}: the keys are the names
                below = [(value, draft.add_below(parent, key.strip())) for key, value in node.items()]
                nodes.update((concept_id, (node, key)) for (_, concept_id), key in zip(below, node, strict=True))
                for value, concept_id in reversed(below):
                    if isinstance(value, str):
                        draft.add(concept_id, "", "" if value.isdecimal() else value)
                    elif isinstance(value, dict | list):
                        waiting.append((value, concept_id))
                continue
            given_id = _text(fields.get("id", fields.get("code")), options)
            concept_id = draft.add_below(parent, _text(label, options), given_id or None)
            synonyms = split_list(_text(fields.get("synonyms"), options))
            draft.add(concept_id, "", _text(fields.get("definition"), options), synonyms)
            nodes.setdefault(concept_id, (node, None))
            waiting.append((_children(node), concept_id))
    explicit = {concept_id for concept_id, name in zip(draft.ids, draft.names, strict=True) if concept_id != name}
    for text, parent in by_reference:
        if text in explicit and parent is not None:
            draft.link(text, parent)
        else:
            draft.add_below(parent, text)
    return draft


def from_networkx(graph: Any, options: ReadOptions) -> Draft:
    """Arrows go from parent to child or, if fewer concepts then have several parents, from child to parent."""
    if not graph.is_directed():
        raise KnowgraftError("The networkx graph is undirected, so it has no parents. Use a DiGraph.")
    draft = Draft("networkx")
    for node, attributes in graph.nodes(data=True):
        keys = list(attributes)
        roles = layout_of(list(map(str, keys)), options.columns).roles
        name, definition, synonyms = (
            _text(attributes[keys[roles[role]]], options) if role in roles else ""
            for role in ("name", "definition", "synonyms")
        )
        draft.add(str(node), name, definition, split_list(synonyms))
    arrows = list(_arrows(graph))
    plain = [(tail, head) for head, tail, relation in arrows if relation is None]
    if len({child for child, _ in plain}) < len({parent for _, parent in plain}):
        plain = [(parent, child) for child, parent in plain]
        draft.format += " (arrows from child to parent)"
    for child, parent in plain:
        draft.link(child, parent, IS_A)
    for head, tail, relation in arrows:
        if relation is not None:
            draft.link(head, tail, relation_name(relation))
    return draft


def _arrows(graph: Any) -> Iterator[tuple[str, str, str | None]]:
    edges = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    for head, tail, *key, attributes in edges:
        relation = attributes.get("relation", key[0] if key else None)
        yield str(head), str(tail), relation if isinstance(relation, str) else None


def write_json(taxonomy: Taxonomy) -> bytes:
    def line(concept: Concept) -> str:
        return json.dumps(asdict(concept), ensure_ascii=False)

    concepts = ",\n".join(map(line, taxonomy))
    return f'{{"format": "{FORMAT_NAME}", "format_version": {FORMAT_VERSION}, "concepts": [\n{concepts}\n]}}\n'.encode()
