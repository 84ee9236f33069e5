"""Triples between labelled entities."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from knowgraft.knowledge import algorithms
from knowgraft.knowledge.algorithms import Indices
from knowgraft.knowledge.taxonomy import Origin, Taxonomy

IS_A = "is-a"


def filled[T](ids: Iterable[str], column: Iterable[T]) -> dict[str, T]:
    return {entity: value for entity, value in zip(ids, column, strict=True) if value}


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable knowledge graph. `edges` holds, for each relation, (head, tail) indices into `ids`."""

    ids: tuple[str, ...]
    labels: tuple[str, ...]
    edges: dict[str, Indices]
    origin: Origin = field(default_factory=Origin)
    # By id, for the entities that have them.
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        edges = {name: algorithms.unique_edges(pairs, len(self.ids)) for name, pairs in sorted(self.edges.items())}
        for pairs in edges.values():
            pairs.flags.writeable = False
        object.__setattr__(self, "edges", {name: pairs for name, pairs in edges.items() if len(pairs)})

    @classmethod
    def from_taxonomy(cls, taxonomy: Taxonomy) -> Self:
        said = filled(taxonomy.ids, taxonomy.synonyms), filled(taxonomy.ids, taxonomy.definitions)
        return cls(taxonomy.ids, taxonomy.names, {IS_A: taxonomy.edges}, taxonomy.origin, *said)

    @classmethod
    def from_triples(cls, triples: Iterable[tuple[str, str, str]], labels: Mapping[str, str], source: str) -> Self:
        """An entity that `labels` lacks is called by its id."""
        index = {entity: position for position, entity in enumerate(labels)}
        pairs: dict[str, list[list[int]]] = {}
        for head, relation, tail in triples:
            pairs.setdefault(relation, []).append([index.setdefault(each, len(index)) for each in (head, tail)])
        edges = {relation: np.array(own, np.int64) for relation, own in pairs.items()}
        return cls(tuple(index), tuple(labels.get(each, each) for each in index), edges, Origin(source, "triples"))

    @classmethod
    def merge(cls, graphs: Iterable[Graph]) -> Self:
        """The union. Entities with the same id are one entity; a label that is more than the id wins."""
        sources = list(graphs)
        labels: dict[str, str] = {}
        for graph in sources:
            for entity, label in zip(graph.ids, graph.labels, strict=True):
                if labels.get(entity, entity) == entity:
                    labels[entity] = label
        index = {entity: position for position, entity in enumerate(labels)}
        parts: dict[str, list[Indices]] = {}
        for graph in sources:
            renumbered = np.array([index[entity] for entity in graph.ids], dtype=np.int64)
            for relation, pairs in graph.edges.items():
                parts.setdefault(relation, []).append(renumbered[pairs])
        origin = Origin(
            source=", ".join(graph.origin.source for graph in sources),
            format=", ".join(dict.fromkeys(graph.origin.format for graph in sources)),
            left_out=tuple(omission for graph in sources for omission in graph.origin.left_out),
        )
        edges = {relation: np.concatenate(pairs) for relation, pairs in parts.items()}
        aliases: dict[str, tuple[str, ...]] = {}
        for entity, own in (pair for graph in sources for pair in graph.aliases.items()):
            aliases[entity] = tuple(dict.fromkeys((*aliases.get(entity, ()), *own)))
        descriptions = {entity: text for graph in reversed(sources) for entity, text in graph.descriptions.items()}
        return cls(tuple(labels), tuple(labels.values()), edges, origin, aliases, descriptions)

    @cached_property
    def index(self) -> dict[str, int]:
        return {entity: index for index, entity in enumerate(self.ids)}

    @cached_property
    def named(self) -> dict[str, list[int]]:
        """The entities that have each name or alias."""
        found: dict[str, list[int]] = {}
        for index, (entity, label) in enumerate(zip(self.ids, self.labels, strict=True)):
            for name in dict.fromkeys((label, *self.aliases[entity])) if entity in self.aliases else (label,):
                found.setdefault(name, []).append(index)
        return found

    @cached_property
    def triples(self) -> Indices:
        """A row each: the positions of the head, the relation and the tail."""
        rows = [np.insert(pairs, 1, index, axis=1) for index, pairs in enumerate(self.edges.values())]
        return np.concatenate([np.zeros((0, 3), np.int64), *rows])

    @property
    def relations(self) -> tuple[str, ...]:
        return tuple(self.edges)

    def __len__(self) -> int:
        return sum(map(len, self.edges.values()))

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        """(head id, relation, tail id)."""
        for relation, pairs in self.edges.items():
            for head, tail in pairs.tolist():
                yield self.ids[head], relation, self.ids[tail]

    def __repr__(self) -> str:
        return f"Graph({len(self):,} triples, {len(self.ids):,} entities, {len(self.edges):,} relations)"

    def degree_of_hierarchy(self, relation: str) -> float:
        """Krackhardt's hierarchy: 1 for a relation that never leads back, 0 for a symmetric one."""
        used, pairs = np.unique(self.edges[relation], return_inverse=True)
        return algorithms.degree_of_hierarchy(algorithms.digraph(pairs.reshape(-1, 2), len(used)))
