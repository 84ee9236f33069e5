"""Arithmetic on each query's few candidates, whose scores are sparse or whose vectors are gathered."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices

Floats = NDArray[np.float32]
# The vectors that are gathered at a time stay in one core's cache.
GATHERED_BYTES = 1 << 19
_VALUE_BITS = 31


def unit(vectors: Floats) -> Floats:
    found: Floats = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[..., None]
    return found


def softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def highest(values: Floats, count: int) -> tuple[Floats, Indices]:
    """Each row's highest values, in falling order, and their columns."""
    count = min(count, values.shape[1])
    rows = np.arange(len(values))[:, None]
    best = np.argpartition(values, -count, axis=1)[:, -count:]
    best = best[rows, np.argsort(-values[rows, best], axis=1, kind="stable")]
    return values[rows, best], best


def pick(matrix: csr_array, columns: Indices) -> Floats:
    """`matrix[row, columns[row, k]]` for every row and k."""
    if not matrix.nnz:
        return np.zeros(columns.shape, np.float32)
    if matrix.shape[1] <= 32 * columns.shape[1]:
        return np.take_along_axis(matrix.toarray(), columns, axis=1)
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
    column_bits = int(matrix.shape[1]).bit_length()
    most_rows = 1 << (63 - _VALUE_BITS - column_bits)
    if matrix.shape[0] > most_rows:
        parts = [largest(matrix[rows], count) for rows in slices(matrix.shape[0], most_rows)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
    # One integer holds an entry's row, value and column, since the bits of a positive float sort as the float does.
    all_ones = (1 << _VALUE_BITS) - 1
    sizes = np.diff(matrix.indptr)
    keys = np.repeat(np.arange(len(sizes)) << _VALUE_BITS, sizes)
    keys |= all_ones - np.maximum(matrix.data.astype(np.float32, copy=False).view(np.int32), 0)
    keys <<= column_bits
    keys |= matrix.indices
    keys.sort()
    ranks = np.arange(count)
    best = np.append(keys, 0)[np.minimum(matrix.indptr[:-1, None] + ranks, len(keys))]
    values = (~(best >> column_bits) & all_ones).astype(np.int32) * (ranks < sizes[:, None])
    return values.view(np.float32), (best & (1 << column_bits) - 1) * (values > 0)


def dense_dots(probes: Floats, table: Floats, places: Indices) -> Floats:
    """Each query's probes times each of its candidates' vectors.

    Args:
        probes: (queries, probes, dimensions).
        table: (rows, vectors, dimensions).
        places: (queries, candidates): rows of the table.

    Returns:
        (probes, vectors, queries, candidates).
    """
    width = places.shape[1]
    found = np.empty((len(places), width * table.shape[1], probes.shape[1]), np.float32)
    for rows in slices(len(places), max(1, GATHERED_BYTES // (width * table[0].nbytes))):
        np.matmul(table[places[rows]].reshape(rows.stop - rows.start, -1, table.shape[2]), probes[rows].mT, found[rows])
    return np.ascontiguousarray(found.reshape(*places.shape, table.shape[1], -1).transpose(3, 2, 0, 1))


def sparse_dots(probes: Sequence[csr_array], table: csr_array, places: Indices) -> Floats:
    """The same for sparse vectors: (probes, queries, candidates). Each of `probes` has a row a query."""
    words = np.unique(np.concatenate([probe.indices for probe in probes]))
    # The queries become dense over their own few words, after one that stands for all others.
    numbers = np.zeros(table.shape[1], np.int32)
    numbers[words] = np.arange(1, len(words) + 1)
    starts = np.arange(len(places)) * (len(words) + 1)
    dense = np.zeros((len(places) * (len(words) + 1), len(probes)), np.float32)
    for index, probe in enumerate(probes):
        dense[np.repeat(starts, np.diff(probe.indptr)) + numbers[probe.indices], index] = probe.data
    held = table[places.ravel()]
    columns = np.repeat(starts, np.diff(held.indptr[:: places.shape[1]])) + numbers[held.indices]
    products = csr_array((held.data, columns, held.indptr), shape=(places.size, len(dense))) @ dense
    return products.T.reshape(len(probes), *places.shape)  # type: ignore[no-any-return]


def slices(size: int, step: int) -> Iterator[slice]:
    return (slice(start, min(size, start + step)) for start in range(0, size, step))
