"""What a reader found, and the one place where it becomes a taxonomy or a graph."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from knowgraft.errors import KnowgraftError
from knowgraft.formats.options import name_key, relation_name
from knowgraft.knowledge import IS_A, Graph, Indices, Omission, Origin, Taxonomy
from knowgraft.knowledge.graph import filled
from knowgraft.parameters import parse_list

PATH_SEPARATOR = " > "
MAX_PATH_ID = 1000
EXAMPLES_KEPT = 20
OTHER_SPELLINGS = "other spellings of a parent, read as that parent"


@dataclass
class Draft:
    """Concepts and links by id, before anything is checked."""

    format: str
    ids: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    synonyms: list[tuple[str, ...]] = field(default_factory=list)
    index: dict[str, int] = field(default_factory=dict)
    # relation -> (head ids, tail ids)
    links: defaultdict[str, tuple[list[str], list[str]]] = field(default_factory=lambda: defaultdict(lambda: ([], [])))
    aliases: dict[str, str] = field(default_factory=dict)  # an alternative or replaced id -> the id to use
    obsolete: set[str] = field(default_factory=set)
    others: dict[str, str] = field(default_factory=dict)  # labels of entities that are not concepts
    left_out: list[Omission] = field(default_factory=list)
    places: dict[Any, Any] = field(default_factory=dict)  # where the reader found things, for the format's editor
    only_linked: bool = False  # triples have entities, which become concepts by taking part in the hierarchy
    reading: str = ""
    encoding: str = ""
    files: tuple[str, ...] = ()

    def add(self, concept_id: str, name: str = "", definition: str = "", synonyms: Iterable[str] = ()) -> None:
        """Declare a concept. Declaring it again fills what it lacked."""
        name = name.strip()
        definition = definition.strip()
        index = self.index.setdefault(concept_id, len(self.ids))
        if index == len(self.ids):
            self.ids.append(concept_id)
            self.names.append(name or concept_id)
            self.definitions.append(definition)
            self.synonyms.append(())
        else:
            self.names[index] = name if name and self.names[index] == concept_id else self.names[index]
            self.definitions[index] = self.definitions[index] or definition
        if synonyms:
            self.synonyms[index] = tuple(
                dict.fromkeys(filter(None, (*self.synonyms[index], *map(str.strip, synonyms))))
            )

    def link(self, head: str, tail: str, relation: str = IS_A) -> None:
        heads, tails = self.links[relation]
        heads.append(head)
        tails.append(tail)

    def add_below(self, parent: str | None, name: str, concept_id: str | None = None) -> str:
        """Declare a concept that is known by its place: one name under two parents is two concepts."""
        if concept_id is None:
            # A ">" within a name is doubled, so that it cannot pass for a step in the path.
            step = name.replace(">", ">>")
            above = parent if parent is None or len(parent) < MAX_PATH_ID else _short_digest(parent)
            concept_id = step if above is None else above + PATH_SEPARATOR + step
        self.add(concept_id, name)
        if parent is not None:
            self.link(concept_id, parent)
        return concept_id

    def add_paths(self, paths: Sequence[tuple[str, ...]], ids: Sequence[str]) -> list[str]:
        """Declare every concept on these paths, and return the id of each path's last. An id may be empty."""
        paths = self._in_one_spelling(paths, ids)
        given = {path: concept_id for path, concept_id in zip(paths, ids, strict=True) if concept_id}
        known: dict[tuple[str, ...], str] = {}
        ends = []
        for path, concept_id in zip(paths, ids, strict=True):
            start = len(path)
            while start and path[:start] not in known:
                start -= 1
            for end in range(start + 1, len(path) + 1):
                known[path[:end]] = self.add_below(known.get(path[: end - 1]), path[end - 1], given.get(path[:end]))
            if concept_id and concept_id != known[path]:
                self.add_below(known.get(path[:-1]), path[-1], concept_id)
            ends.append(concept_id or known[path])
        return ends

    def _in_one_spelling(self, paths: Sequence[tuple[str, ...]], ids: Sequence[str]) -> Sequence[tuple[str, ...]]:
        """ "FOOD > Fruit" is below "Food". Leaves that differ in case stay apart, as do concepts with their own ids."""
        counts = Counter(name for path in paths for name in path)
        keys = {name: name_key(name) for name in counts}
        if len(set(keys.values())) == len(keys):
            return paths
        folded = [tuple(map(keys.__getitem__, path)) for path in paths]
        with_ids = Counter(key for key, _ in {(key, given) for key, given in zip(folded, ids, strict=True) if given})
        usual: dict[tuple[str, ...], str] = {}
        for path, key in zip(paths, folded, strict=True):
            for depth, name in enumerate(path[:-1], start=1):
                if with_ids[key[:depth]] < 2:
                    usual[key[:depth]] = max(usual.get(key[:depth], name), name, key=counts.__getitem__)
        respelled = [
            tuple(usual.get(key[:depth], name) for depth, name in enumerate(path, start=1))
            for path, key in zip(paths, folded, strict=True)
        ]
        changed = {
            old: None
            for pair in zip(paths, respelled, strict=True)
            for old, new in zip(*pair, strict=True)
            if old != new
        }
        self.omit(OTHER_SPELLINGS, list(changed))
        return respelled

    def absorb(self, other: Draft, prefix: str = "") -> None:
        """Take in what another file of the same taxonomy holds, with a prefix before each of its ids."""
        for index, concept_id in enumerate(other.ids):
            self.add(prefix + concept_id, other.names[index], other.definitions[index], other.synonyms[index])
        for relation, sides in other.links.items():
            for own, side in zip(self.links[relation], sides, strict=True):
                own += (prefix + concept_id for concept_id in side)
        self.aliases |= {prefix + old: prefix + new for old, new in other.aliases.items()}
        self.obsolete |= {prefix + concept_id for concept_id in other.obsolete}
        self.others |= other.others
        self.left_out += other.left_out

    def retire(self, concept_id: str, replaced_by: str | None = None) -> None:
        self.obsolete.add(concept_id)
        if replaced_by:
            self.aliases[concept_id] = replaced_by

    def omit(self, reason: str, items: Sequence[str]) -> None:
        if items:
            self.left_out.append(Omission(reason, len(items), tuple(items[:EXAMPLES_KEPT])))

    def to_taxonomy(self, source: str, relation: str) -> Taxonomy:
        followed = list(
            dict.fromkeys(relation_name(name) for name in parse_list(relation, spaces_separate=False) or [relation])
        )
        if not self.ids and not self.others:
            raise KnowgraftError(f"{source} holds no concepts that could be read as {self.format}.")
        for name in followed:
            if name not in self.links and (name != IS_A or self.only_linked):
                known = ", ".join(sorted(self.links)[:40]) or "none"
                raise KnowgraftError(f"{source} has no relation {name!r}. Give `relation` one of its own: {known}.")
        if IS_A not in followed:
            self._declare_others(followed)
        self.omit("obsolete or deprecated terms", sorted(self.obsolete))
        edges = np.concatenate([self._resolve(name) for name in followed])
        loops = edges[:, 0] == edges[:, 1]
        self.omit("self-loops, from a concept to itself", [self.names[index] for index in np.unique(edges[loops, 0])])
        if unused := {name: len(heads) for name, (heads, _) in sorted(self.links.items()) if name not in followed}:
            listed = tuple(f"{name}: {count:,}" for name, count in unused.items())
            self.left_out.append(Omission("links of other relations (see --relation)", sum(unused.values()), listed))
        columns = tuple(self.ids), tuple(self.names), tuple(self.definitions), tuple(self.synonyms)
        taxonomy = Taxonomy(*columns, edges[~loops], self._origin(source))
        if IS_A in followed and not self.only_linked:
            return taxonomy
        linked = np.bincount(taxonomy.edges.ravel(), minlength=len(taxonomy)) > 0
        return taxonomy.subset(linked, f"terms with no {' or '.join(followed)} link")

    def to_graph(self, source: str) -> Graph:
        self._declare_others(self.links)
        edges = {relation: self._resolve(relation) for relation in self.links}
        origin = self._origin(source)
        said = filled(self.ids, self.synonyms), filled(self.ids, self.definitions)
        return Graph(tuple(self.ids), tuple(self.names), edges, origin, *said)

    def _origin(self, source: str) -> Origin:
        return Origin(source, self.format, tuple(self.left_out), self.reading, self.encoding, self.files)

    def _declare_others(self, relations: Iterable[str]) -> None:
        for relation in relations:
            if self.others:
                for side in self.links[relation]:
                    for entity in side:
                        if entity in self.others and entity not in self.index:
                            self.add(entity, self.others[entity])

    def _resolve(self, relation: str) -> Indices:
        heads, tails = self.links.get(relation, ([], []))
        sides = [np.fromiter(map(self.index.get, side, repeat(-1)), np.int64, len(side)) for side in (heads, tails)]
        lost: defaultdict[str, list[str]] = defaultdict(list)
        for index in np.flatnonzero((sides[0] < 0) | (sides[1] < 0)).tolist():
            if heads[index] in self.obsolete:
                continue
            sides[0][index] = self._live_index(heads[index])
            sides[1][index] = self._live_index(tails[index])
            if min(sides[0][index], sides[1][index]) < 0:
                state = "obsolete" if tails[index] in self.obsolete else "not declared in this file"
                lost[state].append(f"{heads[index]} -> {tails[index]}")
        for state, links in lost.items():
            self.omit(f"{relation} links to a term that is {state}", links)
        edges = np.column_stack(sides)
        return edges[(edges >= 0).all(axis=1)]

    def _live_index(self, concept_id: str) -> int:
        seen = set()
        while concept_id not in self.index and concept_id in self.aliases and concept_id not in seen:
            seen.add(concept_id)
            concept_id = self.aliases[concept_id]
        return self.index.get(concept_id, -1)


def _short_digest(text: str) -> str:
    return "#" + hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
