"""Which concepts are a query's candidate parents."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import FULL
from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import slices, spread

CANDIDATES = 48
PAIRS_AT_ONCE = 512 * CANDIDATES


class CandidateSearch:
    def __init__(self, signals: Signals, structure: Structure, width: int = CANDIDATES) -> None:
        self.signals = signals
        self.structure = structure
        self.width = width
        self.children, self.grandchildren, self.descendants = (
            matrix.sum(axis=0) for matrix in (structure.parents, structure.grandparents, structure.ancestors)
        )

    def first_ranking(self) -> csr_array:
        """(queries, concepts): the rough scores that decide who is a candidate."""
        parts = [self._merit(rows, *self._weights_and_votes(rows)) for rows in self._parts()]
        return self.signals.visible(vstack(parts, format="csr"))

    def _parts(self, queries: Indices | None = None) -> list[Indices]:
        rows = np.arange(len(self.signals.queries)) if queries is None else queries
        return [rows[part] for part in slices(len(rows), max(1, PAIRS_AT_ONCE // self.width))]

    def _weights_and_votes(self, rows: Indices) -> tuple[dict[str, csr_array], dict[str, csr_array]]:
        """Some queries' signals, and those signals passed up to parents."""
        weights = {name: matrix[rows] for name, matrix in self.signals.weights.items()}
        return weights, {name: matrix @ self.structure.parents for name, matrix in weights.items()}

    def _merit(self, rows: Indices, weights: dict[str, csr_array], votes: dict[str, csr_array]) -> csr_array:
        direct, voted = (abs(sum(matrices.values())) for matrices in (weights, votes))
        merit = direct + 2 * voted + 0.3 * (voted @ self.structure.parents) + self.signals.mentions["defined by"][rows]
        if self.structure.guessed:
            merit = merit + 10 * self._own(self.structure.parents, rows) + self._own(self.structure.ancestors, rows)
        general = self._most_general
        count = len(rows)
        bonus = np.tile(0.7 ** np.arange(len(general), dtype=np.float32), (count, 1))
        merit = merit + spread(bonus, np.tile(general, (count, 1)), self.structure.size)
        return merit if self.signals.voters is None else csr_array(merit.multiply(~self.signals.voters))

    @cached_property
    def _most_general(self) -> Indices:
        """Concepts that are likely parents of anything."""
        traits = self.signals.pool_traits
        merit = self.children + np.sqrt(self.descendants) + 0.2 * traits.mentioned.sum(axis=0) + traits.central[FULL]
        return np.argsort(-merit, kind="stable")[: self.width + 1]

    def _own(self, matrix: csr_array, rows: Indices) -> csr_array:
        """The queries' own rows; empty ones for new terms."""
        own = self.signals.own
        return csr_array((len(rows), matrix.shape[1]), dtype=np.float32) if own is None else matrix[own[rows]]
