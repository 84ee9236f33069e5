"""Nearest neighbours among unit vectors: exact, or by FAISS where that is faster."""

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, highest, pick, slices
from knowgraft.runtime.threads import threaded_map

HIDDEN = -2  # below any cosine
SIMILARITIES_AT_ONCE = 1 << 24
QUERIES_AT_ONCE = 48, 384  # the fewest and the most; each product lays the whole pool out again
# An index costs as much as so many exact similarities: to train, for each vector added, and for each query.
INDEX_COSTS = 250_000_000, 2500, 12_000
PROBED_CELLS = 32
SPARE = 16  # further neighbours, to stand in for hidden ones
RESCORED = 2.5  # candidates by their codes, for each neighbour


def nearest(queries: Floats, pool: Floats, count: int, hidden: csr_array) -> tuple[Floats, Indices]:
    """The cosines, highest first, and the rows of the pool. `hidden` marks pairs that may not be."""
    count = min(count, len(pool))
    if len(queries) * len(pool) <= np.dot(INDEX_COSTS, (1, len(pool), len(queries))):
        return exact_nearest(queries, pool, count, hidden)
    return approximate_nearest(queries, pool, count, hidden)


def exact_nearest(queries: Floats, pool: Floats, count: int, hidden: csr_array) -> tuple[Floats, Indices]:
    # The best lie in the groups of columns with the highest maxima, which are far quicker to find.
    size = max(1, int((len(pool) / count) ** 0.5))
    groups = -(-len(pool) // size)

    def best(rows: slice) -> tuple[Floats, Indices]:
        similarities = np.empty((rows.stop - rows.start, size * groups), np.float32)
        np.matmul(queries[rows], pool.T, out=similarities[:, : len(pool)])
        similarities[:, len(pool) :] = -np.inf
        similarities[hidden[rows].nonzero()] = HIDDEN
        maxima = similarities.reshape(-1, size, groups).max(axis=1)
        chosen = np.argpartition(maxima, -count, axis=1)[:, -count:]
        columns = (chosen[:, None] + groups * np.arange(size)[:, None]).reshape(len(chosen), -1)
        return _highest(np.take_along_axis(similarities, columns, axis=1), columns, count)

    at_once = int(np.clip(SIMILARITIES_AT_ONCE // len(pool), *QUERIES_AT_ONCE))
    parts = threaded_map(best, list(slices(len(queries), at_once)))
    cosines, places = zip(*parts, strict=True)
    return np.concatenate(cosines), np.concatenate(places)


def approximate_nearest(queries: Floats, pool: Floats, count: int, hidden: csr_array) -> tuple[Floats, Indices]:
    """Cells and 4-bit codes find the candidates, and their cosines are exact."""
    import faiss

    def padded(vectors: Floats) -> Floats:
        return np.pad(vectors, ((0, 0), (0, -vectors.shape[1] % 8)))

    held = padded(pool)
    cells = int(len(pool) ** 0.5)
    layout = f"IVF{cells},PQ{held.shape[1] // 4}x4fs,RFlat"
    index = faiss.index_factory(held.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
    index.train(held[:: max(1, len(held) // (40 * cells))])
    index.add(held)
    del held
    for name, value in (("nprobe", PROBED_CELLS), ("k_factor_rf", RESCORED)):
        faiss.ParameterSpace().set_index_parameter(index, name, value)
    found = [index.search(padded(queries[rows]), count + SPARE) for rows in slices(len(queries), 8192)]
    cosines, places = map(np.concatenate, zip(*found, strict=True))
    cosines[(places < 0) | (pick(hidden, places.clip(min=0)) > 0)] = HIDDEN
    cosines, places = _highest(cosines, places, count)
    if len(short := np.flatnonzero(cosines[:, -1] == HIDDEN)):
        cosines[short], places[short] = exact_nearest(queries[short], pool, count, hidden[short])
    return cosines, places


def _highest(values: Floats, places: Indices, count: int) -> tuple[Floats, Indices]:
    best, columns = highest(values, count)
    return best, np.take_along_axis(places, columns, axis=1)
