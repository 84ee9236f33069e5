"""Concepts, and the edges from each to its parents."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import algorithms
from knowgraft.knowledge.algorithms import Indices


@dataclass(frozen=True)
class Concept:
    id: str
    name: str
    definition: str = ""
    parents: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Omission:
    """Things of one kind that were left out, and why."""

    reason: str
    count: int
    items: tuple[str, ...] = ()

    def __str__(self) -> str:
        shown = self.items[:5]
        examples = f" ({'; '.join(shown)}{'; ...' if self.count > len(shown) else ''})" if shown else ""
        return f"{self.reason}: {self.count:,}{examples}"


@dataclass(frozen=True)
class Origin:
    """Where knowledge was read from, how, and what was left out."""

    source: str = "the taxonomy"
    format: str = "objects"
    left_out: tuple[Omission, ...] = ()
    reading: str = ""  # for tables and records, which column was taken for what
    encoding: str = ""
    files: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the reading options that were given


@dataclass(frozen=True, eq=False, repr=False)
class Taxonomy:
    """An immutable hierarchy. It may have several roots, several parents a concept, and repeated names.

    A concept's position in `ids` is its index in every other column. `edges` holds (child, parent) indices.
    """

    ids: tuple[str, ...]
    names: tuple[str, ...]
    definitions: tuple[str, ...]
    synonyms: tuple[tuple[str, ...], ...]
    edges: Indices
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        object.__setattr__(self, "edges", algorithms.unique_edges(self.edges, len(self.ids)))
        self.edges.flags.writeable = False

    @classmethod
    def from_concepts(cls, concepts: Iterable[Concept]) -> Self:
        rows = list(concepts)
        index = {concept.id: position for position, concept in enumerate(rows)}
        for position, concept in enumerate(rows):
            if index[concept.id] != position:
                raise KnowgraftError(f"Two concepts have the id {concept.id!r}. Give each its own.")
            for parent in concept.parents:
                if parent not in index:
                    raise KnowgraftError(f"{concept.id!r} has the unknown parent {parent!r}. Add that concept.")
        return cls(
            ids=tuple(index),
            names=tuple(concept.name for concept in rows),
            definitions=tuple(concept.definition for concept in rows),
            synonyms=tuple(tuple(concept.synonyms) for concept in rows),
            edges=np.array([(index[c.id], index[parent]) for c in rows for parent in c.parents], dtype=np.int64),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Concept]:
        return map(self._concept, range(len(self)))

    def __contains__(self, concept_id: object) -> bool:
        return concept_id in self.index

    def __getitem__(self, concept_id: str) -> Concept:
        return self._concept(self.index[concept_id])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Taxonomy) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Taxonomy({len(self):,} concepts, {len(self.edges):,} edges, {len(self.roots):,} roots)"

    def _concept(self, index: int) -> Concept:
        parents = tuple(sorted(self.ids[parent] for parent in self.parents[index]))
        return Concept(self.ids[index], self.names[index], self.definitions[index], parents, self.synonyms[index])

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self)), strict=True))

    @cached_property
    def parents(self) -> list[list[int]]:
        return algorithms.adjacency(self.edges, len(self))

    @cached_property
    def children(self) -> list[list[int]]:
        return algorithms.adjacency(self.edges[:, ::-1], len(self))

    @cached_property
    def roots(self) -> Indices:
        return np.flatnonzero(np.bincount(self.edges[:, 0], minlength=len(self)) == 0)

    @cached_property
    def leaves(self) -> Indices:
        return np.flatnonzero(np.bincount(self.edges[:, 1], minlength=len(self)) == 0)

    @cached_property
    def downward(self) -> rx.PyDiGraph:
        """The graph with an arrow from each parent to its child."""
        return algorithms.digraph(self.edges[:, ::-1], len(self))

    @cached_property
    def depths(self) -> Indices:
        """Edges to the nearest root; -1 for a concept that only a cycle leads to."""
        return algorithms.depths(self.downward, self.roots)

    @cached_property
    def main_parents(self) -> Indices:
        """The parent on the shortest way to a root (the first by id, at a draw); -1 for a root."""
        depths = self.depths.tolist()
        ids = self.ids
        return np.array(
            [min(above, key=lambda index: (depths[index], ids[index]), default=-1) for above in self.parents]
        )

    @cached_property
    def trees(self) -> Indices:
        """For each concept, the number of the connected part that holds it."""
        labels = np.empty(len(self), dtype=np.int64)
        for label, members in enumerate(rx.weakly_connected_components(self.downward)):
            labels[list(members)] = label
        return labels

    @cached_property
    def digest(self) -> str:
        """Identifies the content, whatever the format and the order of its rows."""
        parents = (sorted(self.ids[parent] for parent in own) for own in self.parents)
        rows = sorted(zip(self.ids, self.names, self.definitions, parents, map(sorted, self.synonyms), strict=True))
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()

    def lineage(self, concept: int) -> list[int]:
        """The way down from a root to a concept, by main parents. On a cycle it starts where it would repeat."""
        path: dict[int, None] = {}
        while concept >= 0 and concept not in path:
            path[concept] = None
            concept = int(self.main_parents[concept])
        return list(path)[::-1]

    def find(self, id_or_name: str) -> int:
        """The index of the concept with this id, or else of the only one with this name."""
        if id_or_name in self.index:
            return self.index[id_or_name]
        wanted = id_or_name.strip().casefold()
        matches = [index for index, name in enumerate(self.names) if name.casefold() == wanted]
        matches = [index for index in matches if self.names[index] == id_or_name] or matches
        if not matches:
            raise KnowgraftError(f"{self.origin.source} has no concept with the id or name {id_or_name!r}.")
        if len(matches) > 1:
            listed = ", ".join(repr(self.ids[index]) for index in matches[:10])
            raise KnowgraftError(
                f"{self.origin.source} has {len(matches)} concepts named {id_or_name!r}. Give one id: {listed}."
            )
        return matches[0]

    def subset(self, keep: NDArray[np.bool_], reason: str | None = None) -> Self:
        """The marked concepts and the edges between them. With a reason, the rest is recorded as left out."""
        kept = np.flatnonzero(keep).tolist()
        dropped = len(self) - len(kept)
        return replace(
            self,
            ids=tuple(self.ids[index] for index in kept),
            names=tuple(self.names[index] for index in kept),
            definitions=tuple(self.definitions[index] for index in kept),
            synonyms=tuple(self.synonyms[index] for index in kept),
            edges=(np.cumsum(keep) - 1)[self.edges[keep[self.edges].all(axis=1)]],
            origin=self._omitting(Omission(reason, dropped)) if reason and dropped else self.origin,
        )

    def in_text_order(self) -> Self:
        """The same taxonomy whatever the order of its rows, so that no draw is settled by that order."""
        order = sorted(
            range(len(self)), key=lambda index: (self.names[index], self.definitions[index], self.ids[index])
        )
        columns: dict[str, Any] = {
            name: tuple(getattr(self, name)[index] for index in order)
            for name in ("ids", "names", "definitions", "synonyms")
        }
        return replace(self, **columns, edges=np.argsort(order)[self.edges])

    def described(self) -> dict[str, Any]:
        """What a result records of it."""
        return {"source": self.origin.source, "concepts": len(self), "digest": self.digest}

    def path_names(self, concept: int) -> list[str]:
        return [self.names[step] for step in self.lineage(concept)]

    def branch(self, root: str) -> Self:
        """One concept, given by id or name, and all below it."""
        top = self.find(root)
        keep = np.zeros(len(self), dtype=bool)
        keep[[top, *rx.descendants(self.downward, top)]] = True
        return self.subset(keep, f"concepts outside the branch of {self.names[top]!r}")

    def cycles(self) -> list[list[int]]:
        """One cycle from each tangle, as indices from child to parent, ending where it began."""
        return algorithms.cycles(self.downward)

    def describe_path(self, path: Iterable[int]) -> str:
        labels = [
            self.names[index] + ("" if self.ids[index] == self.names[index] else f" [{self.ids[index]}]")
            for index in path
        ]
        return " -> ".join(labels if len(labels) <= 20 else [*labels[:10], "...", *labels[-9:]])

    def require_acyclic(self) -> Self:
        if cycles := self.cycles():
            others = f" (and {len(cycles) - 1} more)" if len(cycles) > 1 else ""
            raise KnowgraftError(
                f"{self.origin.source} has a cycle, from child to parent: {self.describe_path(cycles[0])}{others}. "
                "Remove one of these edges, or pass `break_cycles=True`."
            )
        return self

    def break_cycles(self) -> Self:
        """Set aside each edge that makes a concept the child of its own descendant, and record it."""
        closing = algorithms.closing_edges(self.downward, self.depths)
        if not closing:
            return self
        keep = [(parent, child) not in closing for child, parent in self.edges.tolist()]
        listed = tuple(self.describe_path((child, parent)) for parent, child in sorted(closing))
        omission = Omission("edges set aside to break cycles", len(listed), listed)
        return replace(self, edges=self.edges[keep], origin=self._omitting(omission))

    def _omitting(self, omission: Omission) -> Origin:
        return replace(self.origin, left_out=(*self.origin.left_out, omission))
