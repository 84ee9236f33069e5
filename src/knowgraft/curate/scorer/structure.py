"""A hierarchy as matrices, whether its edges are known or only likely."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.retrieval.search import Floats

MAX_STEPS = 24
MAX_GUESSED_STEPS = 6
FAINT = 0.02


class Structure:
    def __init__(self, parents: csr_array, guessed: bool = False) -> None:
        """`parents[child, parent]` is an edge's weight. A guessed edge is evidence; a known one would be the answer."""
        self.parents = parents.astype(np.float32)
        self.guessed = guessed
        self.size: int = parents.shape[0]

    @classmethod
    def of(cls, taxonomy: Taxonomy) -> Structure:
        """A concept's parents share a weight of 1, so what lies below a concept can be subtracted exactly."""
        child, parent = taxonomy.edges.T
        return cls(csr_array((1 / np.bincount(child)[child], (child, parent)), shape=(len(taxonomy),) * 2))

    @classmethod
    def unknown(cls, size: int) -> Structure:
        return cls(csr_array((size, size)), guessed=True)

    @cached_property
    def children(self) -> csr_array:
        return csr_array(self.parents.T)

    @cached_property
    def grandparents(self) -> csr_array:
        return self.parents @ self.parents

    @cached_property
    def ancestors(self) -> csr_array:
        total = step = self.parents
        for _ in range(MAX_GUESSED_STEPS if self.guessed else MAX_STEPS):
            step = step @ self.parents
            if self.guessed:
                step.data[step.data < FAINT] = 0
                step.eliminate_zeros()
            if not step.nnz:
                break
            total = total + step
        return total

    @cached_property
    def branches(self) -> csr_array:
        """For each concept, itself and all below it."""
        return csr_array(self.ancestors.T + eye_array(self.size, dtype=np.float32))

    @cached_property
    def main_parents(self) -> Indices:
        """The heaviest parent; any concept for a root, whose `rootedness` is 0."""
        return np.asarray(self.parents.argmax(axis=1), dtype=np.int64)

    @cached_property
    def rootedness(self) -> Floats:
        return np.minimum(self.parents.sum(axis=1), 1)  # type: ignore[no-any-return]
