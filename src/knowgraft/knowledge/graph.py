"""Triples between labelled entities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from knowgraft.knowledge import algorithms
from knowgraft.knowledge.algorithms import Indices
from knowgraft.knowledge.taxonomy import Origin, Taxonomy

IS_A = "is-a"


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable knowledge graph. `edges` holds, for each relation, (head, tail) indices into `ids`."""

    ids: tuple[str, ...]
    labels: tuple[str, ...]
    edges: dict[str, Indices]
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        edges = {name: algorithms.unique_edges(pairs, len(self.ids)) for name, pairs in sorted(self.edges.items())}
        for pairs in edges.values():
            pairs.flags.writeable = False
        object.__setattr__(self, "edges", {name: pairs for name, pairs in edges.items() if len(pairs)})

    @classmethod
    def from_taxonomy(cls, taxonomy: Taxonomy) -> Self:
        return cls(taxonomy.ids, taxonomy.names, {IS_A: taxonomy.edges}, taxonomy.origin)

    @classmethod
    def merge(cls, graphs: Iterable["Graph"]) -> Self:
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
        return cls(tuple(labels), tuple(labels.values()), edges, origin)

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
