"""What nests in a JSON or YAML document: which objects are records, and which fields hold their children."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from knowgraft.formats.grids import cell_text
from knowgraft.formats.headers import hint_of, parse_columns, roles_of
from knowgraft.formats.options import ReadOptions, spelling_key
from knowgraft.formats.record_grids import flattened, is_value
from knowgraft.formats.source import Source

Record = dict[str, Any]

_CHILDREN = frozenset(
    "children subcategories subclasses narrower childnodes nodes items subs subtopics categories concepts terms "
    "childrencategory subitems child childids subcategory sub".split()
)
# Lists that say something about a record.
_ABOUT = frozenset(
    "attributes properties translations labels names titles descriptions tags keywords images links examples notes "
    "references mappings related sources xrefs inclusions exclusions includes excludes".split()
)
_NAMING = ("name", "id", "code", "definition")


@lru_cache(maxsize=10_000)
def holds_children(key: str) -> bool:
    return spelling_key(key) in _CHILDREN


def are_records(objects: Sequence[Record], listed: bool) -> bool:
    """Whether these objects' keys are fields. If not, they are the names of concepts."""
    if listed and any(len(each) > 1 and any(value and is_value(value) for value in each.values()) for each in objects):
        return True
    uses = Counter(key for each in objects for key, value in each.items() if is_value(value) or holds_children(key))
    for key, count in uses.items():
        is_field = hint_of(key).role in (*_NAMING, "parent") or holds_children(key)
        # Concepts may be called "Label" or "Items", but not in most of a concept's siblings.
        if (
            is_field
            and count > len(objects) / 2
            and (count > 1 or listed or (key[:1].islower() and hint_of(key).is_exact))
        ):
            return True
    return False


def _has_objects(value: Any) -> bool:
    return not is_value(value) and (bool(value) if isinstance(value, dict) else dict in map(type, flattened(value)))


def _may_hold_children(key: str) -> bool:
    return spelling_key(key) not in _ABOUT and hint_of(key).role in (None, "children", "name")


def named_key(record: Record, options: ReadOptions) -> list[str]:
    if not options.columns:
        return []
    titles = parse_columns(options.columns).get("children", [])
    return [key for key in record for title in titles if spelling_key(key) == spelling_key(title)]


def asks_for_table(options: ReadOptions) -> bool:
    """Whether `columns` says that a field, and not the nesting, has the hierarchy."""
    return bool(parse_columns(options.columns).keys() & {"parent", "path", "levels", "code", "depth"})


def are_nested(records: Sequence[Record], options: ReadOptions) -> bool:
    """Whether they hold other records: as children, or else as their ancestors."""
    keys = list(dict.fromkeys(key for record in records for key, value in record.items() if _has_objects(value)))
    if any(map(holds_children, keys)) or named_key(dict.fromkeys(keys), options):
        return True
    if not keys or asks_for_table(options):
        return False
    keys = [key for key in keys if any(isinstance(record.get(key), list) for record in records)]
    has_parents = "parent" in roles_of(list(dict.fromkeys(key for record in records for key in record)))
    return not has_parents and any(_may_hold_children(key) or hint_of(key).role == "path" for key in keys)


def lists_names(records: Sequence[Record], options: ReadOptions, any_key: bool) -> bool:
    keys = {key for record in records for key, value in record.items() if value and isinstance(value, list)}
    if "parent" in roles_of([key for record in records[:100] for key in record]) and not any_key:
        return False
    is_told = any(map(holds_children, keys)) or bool(named_key(dict.fromkeys(keys), options))
    return is_told or (any_key and sum(map(_may_hold_children, keys)) == 1)


@dataclass(eq=False)
class Node:
    """A record, a key of an object, or a bare text in a list."""

    parent: Node | None
    kind: str  # the field that holds it
    record: Record | None = None
    text: str = ""  # its key, or else the bare text
    keyed_in: Record | None = None
    definition: str = ""
    fields: dict[str, str] = field(default_factory=dict)  # which of its record's fields plays which role
    id: str = ""


class DocumentWalk:
    """A document's nodes, each after its parent."""

    def __init__(self, source: Source, content: Any, options: ReadOptions) -> None:
        self.source = source
        self.options = options
        objects = list(_objects(content))
        self.object_count = len(objects)
        # What a record holds beside its children is no children, also in a leaf.
        self.beside_children = {key for each in objects if any(map(holds_children, each)) for key in each}
        self.recursive = {
            key
            for each in objects
            if not self.beside_children.issuperset(each)
            for key, value in each.items()
            if isinstance(value, list) and any(isinstance(item, dict) and key in item for item in value)
        }
        # Where each level has a key of its own, the last may be a list of bare names.
        self.has_one_key = bool(self.beside_children or self.recursive)
        # Among names such as "Cash", a key such as "account_type" that holds a text is a field.
        containers = [key for each in objects[:1000] for key, value in each.items() if not is_value(value)]
        self.has_capitals = sum(not key.islower() for key in containers) > 0.8 * len(containers) > 0
        self.text_uses = Counter(key for each in objects for key, value in each.items() if is_value(value))
        self.fields_aside: dict[str, None] = {}
        self.child_keys: set[str] = set()
        self.nodes: list[Node] = []
        waiting: list[tuple[Any, Node]] = list(self._found(content, None, ""))[::-1]
        while waiting:
            held, node = waiting.pop()
            self.nodes.append(node)
            waiting += [each for kind, value in held for each in self._found(value, node, kind)][::-1]

    def _found(self, value: Any, parent: Node | None, kind: str) -> Iterator[tuple[Any, Node]]:
        """The nodes in a value, each with the (kind, value) pairs that hold its own children."""
        if isinstance(value, list):
            items = list(flattened(value))
            of_records = are_records([item for item in items if isinstance(item, dict)], listed=True)
            for item in items:
                if isinstance(item, dict) and of_records:
                    yield self._record(Node(parent, kind, item))
                else:
                    yield from self._found(item, parent, kind)
        elif not isinstance(value, dict):
            if text := cell_text(value):
                yield (), Node(parent, kind, text=text)
        elif self._is_one_record(value):
            yield self._record(Node(parent, kind, value))
        else:
            of_records = are_records([item for item in value.values() if isinstance(item, dict) and item], listed=False)
            for key, item in value.items():
                if self.has_capitals and key.islower() and is_value(item) and ("_" in key or self.text_uses[key] > 2):
                    self.fields_aside[key] = None
                    continue
                node = Node(parent, kind, text=key, keyed_in=value)
                if isinstance(item, dict) and item and of_records:
                    yield self._record(replace(node, record=item))
                elif isinstance(item, dict | list):
                    yield [(kind, item)], node
                else:
                    yield (), replace(node, definition=item if isinstance(item, str) and not item.isdecimal() else "")

    def _is_one_record(self, value: Record) -> bool:
        texts = [key for key, item in value.items() if item and is_value(item)]
        if not texts:
            return False
        if named_key(value, self.options) or any(holds_children(key) and not is_value(value[key]) for key in value):
            return True
        held = [item for each in value.values() if isinstance(each, list) for item in each[:20]]
        if any(isinstance(item, dict) and not item.keys().isdisjoint(texts) for item in held):
            return True
        return any(hint_of(key).role in ("name", "id") and hint_of(key).is_exact and key[:1].islower() for key in texts)

    def _record(self, node: Node) -> tuple[Any, Node]:
        record = node.record or {}
        holders = [key for key, value in record.items() if not is_value(value)]
        keys = named_key(record, self.options) or list(filter(holds_children, holders))
        if not keys:
            lists = [
                key for key in holders if isinstance(record[key], list) and record[key] and _may_hold_children(key)
            ]
            keys = [
                key
                for key in lists
                if key not in self.beside_children
                and (_has_objects(record[key]) or key in self.recursive or not self.has_one_key)
            ]
            keys = [key for key in keys if key in self.recursive] or keys
            if len(keys) > 1:
                choices = " or ".join(f"`columns={'children=' + key!r}`" for key in keys)
                raise self.source.error(f"a record has several lists that could be its children. Give {choices}.")
        self.child_keys.update(keys)
        return [(key, record[key]) for key in keys if record[key]], node


def _objects(content: Any) -> Iterator[Record]:
    waiting = [content]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
