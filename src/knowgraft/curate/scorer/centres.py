"""The summed vectors of each concept's relatives, and queries' cosines to them."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import FULL, NAME
from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, dense_dots

# A concept is in its own branch, and among its own ancestors.
SUMS = ("children's names", "children", "branch", "ancestors")


class Centres:
    def __init__(self, vectors: Floats, structure: Structure) -> None:
        """`vectors` are those of `Terms`."""
        self._vectors = vectors
        self._structure = structure
        self._inner = np.flatnonzero(np.diff(structure.children.indptr))
        # Most concepts are leaves, and share the last row of `_below`.
        self._rows = np.full(structure.size, len(self._inner))
        self._rows[self._inner] = np.arange(len(self._inner))

    @cached_property
    def _below(self) -> Floats:
        """(concepts with children + 1, 3, dimensions): the sums of children's names, children and descendants."""
        children = self._structure.children[self._inner]
        descendants = csr_array(self._structure.ancestors.T)[self._inner]
        sums = self._summed(children, NAME), self._summed(children, FULL), self._summed(descendants, FULL)
        return np.pad(np.stack(sums, axis=1), ((0, 1), (0, 0), (0, 0)))

    def _summed(self, weights: csr_array, view: int) -> Floats:
        used, columns = np.unique(weights.indices, return_inverse=True)
        narrow = csr_array((weights.data, columns, weights.indptr), shape=(weights.shape[0], len(used)))
        return narrow @ self._vectors[used, view]  # type: ignore[no-any-return]

    def branches(self, concepts: Indices) -> Floats:
        return self._vectors[concepts, FULL] + self._below[self._rows[concepts], 2]  # type: ignore[no-any-return]

    def products(self, probes: Floats, candidates: Indices, with_texts: Floats) -> tuple[Floats, Floats, Floats]:
        """Three things of the candidates' `SUMS`, each ending in (queries, candidates).

        They are the sums' products with the probes, as (probes, sums, ...); their squared lengths, as (sums, ...);
        and the product of each candidate's text with its children's. `with_texts` has the probes' with that text.
        """
        products = np.zeros((probes.shape[1], len(SUMS), *candidates.shape), np.float32)
        products[:, 2:] = with_texts[:, None]
        squares = np.zeros((len(SUMS), *candidates.shape), np.float32)
        if not len(self._inner):
            squares[2:] = 1
            return products, squares, np.zeros(candidates.shape, np.float32)
        distinct, places = np.unique(candidates, return_inverse=True)
        texts = self._vectors[distinct, FULL]
        below = self._below[self._rows[distinct]]
        above = self._summed(self._structure.ancestors[distinct], FULL)
        products[:, :3] += dense_dots(probes, below, places)
        products[:, 3:] += dense_dots(probes, above[:, None], places)
        for index, sums in enumerate((below[:, 0], below[:, 1], below[:, 2] + texts, above + texts)):
            squares[index] = np.vecdot(sums, sums)[places]
        return products, squares, np.vecdot(below[:, 1], texts)[places]
