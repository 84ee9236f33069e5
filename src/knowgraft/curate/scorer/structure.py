"""A hierarchy as matrices, whether its edges are known or only likely."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from knowgraft.curate.scorer.terms import Floats
from knowgraft.knowledge import Indices, Taxonomy

MAX_STEPS, MAX_GUESSED_STEPS = 24, 6
FAINT = 0.02


class Structure:
    def __init__(self, parents: csr_array, guessed: bool = False) -> None:
        """`parents[child, parent]` is an edge's weight. A guessed edge is evidence; a known one would be the answer."""
        self.parents, self.guessed = parents.astype(np.float32), guessed
        self.size: int = parents.shape[0]

    @classmethod
    def of(cls, taxonomy: Taxonomy) -> "Structure":
        """A concept's parents share a weight of 1, so what lies below a concept can be subtracted exactly."""
        child, parent = taxonomy.edges.T
        return cls(csr_array((1 / np.bincount(child)[child], (child, parent)), shape=(len(taxonomy),) * 2))

    @classmethod
    def unknown(cls, size: int) -> "Structure":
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


def pick(matrix: csr_array, columns: Indices) -> Floats:
    """`matrix[row, columns[row, k]]` for every row and k."""
    if not matrix.nnz:
        return np.zeros(columns.shape, np.float32)
    if matrix.shape[1] <= 32 * columns.shape[1]:
        return np.take_along_axis(matrix.toarray(), columns, axis=1)
    matrix.sort_indices()
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return np.asarray(matrix[rows, columns.ravel()], np.float32).reshape(columns.shape)


def spread(values: Floats, columns: Indices, width: int) -> csr_array:
    """The reverse of `pick`."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    matrix = csr_array((values.flatten(), columns.flatten(), starts), shape=(len(columns), width))
    matrix.eliminate_zeros()
    return matrix


def largest(matrix: csr_array, count: int) -> tuple[Floats, Indices]:
    """Each row's largest positive values and their columns, padded with zeros. At a draw the first column wins."""
    matrix.sort_indices()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    # The bits of a positive float sort as the float does.
    bits = np.maximum(matrix.data, 0).astype(np.float32).view(np.int32)
    order = np.argsort((rows << 32) - bits, kind="stable")
    ranks = np.arange(len(order)) - matrix.indptr[rows]
    kept = (ranks < count) & (matrix.data[order] > 0)
    values, columns = np.zeros((matrix.shape[0], count), np.float32), np.zeros((matrix.shape[0], count), np.int64)
    values[rows[kept], ranks[kept]] = matrix.data[order[kept]]
    columns[rows[kept], ranks[kept]] = matrix.indices[order[kept]]
    return values, columns
