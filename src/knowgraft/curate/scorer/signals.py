"""For each query, the concepts that resemble it or that it mentions. None of this depends on edges."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from knowgraft.curate.scorer.bags import weighted
from knowgraft.curate.scorer.generality import COUNTED_MENTIONS, Generality
from knowgraft.curate.scorer.lexical import mentions
from knowgraft.curate.scorer.terms import FULL, NAME, OPENING, Terms
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.neighbours import HIDDEN, nearest
from knowgraft.retrieval.search import GATHERED_BYTES, Floats, largest, slices, softmax, spread
from knowgraft.runtime.threads import threaded_map

NEIGHBOURS = 40
# A word in more concepts than this finds no neighbours, which keeps the search linear.
MAX_FREQUENCY = 400
# name: (the query's view, the concept's view)
SEARCHES = {
    "alike": (FULL, FULL),
    "named alike": (NAME, NAME),
    "opens alike": (OPENING, OPENING),
    "genus": (OPENING, NAME),
}


class Signals:
    """`weights` holds matrices of queries by concepts. `nearest` is each query's best similarity in each search."""

    def __init__(
        self,
        queries: Terms,
        pool: Terms,
        own: Indices | None = None,
        hidden: csr_array | None = None,
        voters: NDArray[np.bool_] | None = None,
        progress: Progress = no_progress,
        pool_traits: Generality | None = None,
    ) -> None:
        """Queries that are in the pool give their places as `own`. Each is blind to its row of `hidden`.

        Where only some of the pool have parents, `voters` marks them, and they are searched apart. `pool_traits` spares
        working them out again.
        """
        self.queries = queries
        self.pool = pool
        self.own = own
        self.voters = voters
        self._known_traits = pool_traits
        if hidden is None:
            places = np.zeros((len(queries), 0), np.int64) if own is None else own[:, None]
            hidden = spread(np.ones(places.shape, np.float32), places, len(pool))
        self.hidden = hidden.astype(bool)
        self.groups = [np.arange(len(pool))] if voters is None else [np.flatnonzero(voters), np.flatnonzero(~voters)]
        self.weights: dict[str, csr_array] = {}
        self.nearest: dict[str, Floats] = {}
        self._search_vectors(progress)
        self._search_words()

    @property
    def closeness(self) -> Floats:
        """How near each query is to anything in the pool."""
        return (self.nearest["alike"] + self.nearest["named alike"]) / 2

    def visible(self, matrix: csr_array, rows: Indices | slice = slice(None)) -> csr_array:
        return csr_array(matrix - matrix.multiply(self.hidden[rows]))

    @cached_property
    def mentions(self) -> dict[str, csr_array]:
        if self.own is not None:
            return {kind: self.visible(matrix[self.own]) for kind, matrix in self.pool.own_mentions.items()}
        found = mentions(self.queries.wording, self.pool.wording)
        return {kind: self.visible(matrix) for kind, matrix in found.items()}

    @cached_property
    def mentioned(self) -> dict[str, csr_array]:
        """The same shape as `mentions`, for concepts that mention the query."""
        if self.own is not None:
            return {kind: csr_array(matrix.T)[self.own] for kind, matrix in self.pool.own_mentions.items()}
        return {kind: csr_array(matrix.T) for kind, matrix in mentions(self.pool.wording, self.queries.wording).items()}

    @cached_property
    def pool_traits(self) -> Generality:
        if self._known_traits:
            return self._known_traits
        matrices = (self.pool.own_mentions[kind] for kind in COUNTED_MENTIONS)
        return Generality.of(self.pool, self.pool, [matrix.sum(axis=0) - matrix.diagonal() for matrix in matrices])

    @cached_property
    def query_traits(self) -> Generality:
        if self.own is not None:
            return self.pool_traits[self.own]
        return Generality.of(self.queries, self.pool, [self.mentioned[kind].sum(axis=1) for kind in COUNTED_MENTIONS])

    @cached_property
    def bags(self) -> dict[str, tuple[csr_array, csr_array]]:
        """The queries' and the pool's."""
        held = self.pool.own_weights
        if self.own is None:
            asked = weighted(self.queries.bags, self.pool.bags)
        else:
            asked = {kind: matrix[self.own] for kind, matrix in held.items()}
        return {kind: (asked[kind], held[kind]) for kind in held}

    def _search_vectors(self, progress: Progress) -> None:
        done: dict[tuple[int, int], list[tuple[Floats, Indices]]] = {}
        for step, (name, (asked, held)) in enumerate(SEARCHES.items()):
            progress("Searching", step, len(SEARCHES))
            views = asked * any(self.queries.listed.definitions), held * any(self.pool.listed.definitions)
            if views not in done:
                done[views] = [self._nearest(*views, group) for group in self.groups]
            self.nearest[name] = np.max([near[:, 0] for near, _ in done[views]], axis=0).clip(min=0)
            self.weights[name] = self._joined(
                [(softmax(20 * near) * (near > HIDDEN), places) for near, places in done[views]]
            )
            if name == "alike":
                self.weights["loosely alike"] = self._joined(
                    [(softmax(6 * near) * (near > HIDDEN), places) for near, places in done[views]]
                )
                self.weights["explained by"] = self._joined(
                    [(self._regress(places, near > HIDDEN), places) for near, places in done[views]]
                )
        progress("Searching", 1, 1)

    def _nearest(self, asked: int, held: int, group: Indices) -> tuple[Floats, Indices]:
        """Similarities, of which `HIDDEN` marks a hidden concept, and places in the pool."""
        is_whole = len(group) == len(self.pool)
        pool = self.pool.vectors[slice(None) if is_whole else group, held]
        hidden = self.hidden if is_whole else self.hidden[:, group]
        near, places = nearest(self.queries.vectors[:, asked], pool, NEIGHBOURS, hidden)
        return near, group[places]

    def _regress(self, places: Indices, seen: NDArray[np.bool_]) -> Floats:
        """Kernel ridge weights. Unlike a plain vote, they do not count ten near-copies as ten witnesses."""
        # Names and texts count alike, so where they are the same the names' products count twice.
        views = OPENING if any(self.pool.listed.definitions) or any(self.queries.listed.definitions) else 1
        pool = self.pool.vectors[:, :views]
        count = places.shape[1]

        def weights(rows: slice) -> Floats:
            products = np.empty((rows.stop - rows.start, count, count + 1), np.float32)
            for some in slices(len(products), max(1, GATHERED_BYTES // (count * pool[0].nbytes))):
                neighbours = pool[places[rows][some]].reshape(some.stop - some.start, count, -1)
                products[some, :, :-1] = neighbours @ neighbours.mT
                products[some, :, -1:] = neighbours @ self.queries.vectors[rows, :views][some].reshape(
                    len(neighbours), -1, 1
                )
            kernel = np.exp(products * (2 / views) - 2) * seen[rows, :, None]
            among = kernel[:, :, :-1] * seen[rows, None] + 0.3 * np.eye(count, dtype=np.float32)
            return np.linalg.solve(among, kernel[:, :, -1:])[..., 0]

        return np.concatenate(list(threaded_map(weights, list(slices(len(places), 256)))))

    def _joined(self, parts: list[tuple[Floats, Indices]]) -> csr_array:
        values, places = map(np.hstack, zip(*parts, strict=True))
        return spread(values, places, len(self.pool))

    def _search_words(self) -> None:
        for kind in ("name", "head", "opening", "text", "letters"):
            asked, held = self.bags[kind]
            found = [self._sharing_words(asked, held, group, kind) for group in self.groups]
            self.weights[f"shares {kind}"] = sum(found[1:], found[0])
        self.weights["defined"] = self.mentions["defined as"] + self.mentions["defined first by"]
        self.weights["named"] = (
            self.mentions["headed most by"] + self.mentions["named after"] / 2 + self.mentions["ends in letters of"]
        )

    def _sharing_words(self, asked: csr_array, held: csr_array, group: Indices, kind: str) -> csr_array:
        index = csr_array(held[group].T)
        frequencies = np.diff(index.indptr)
        index.data[np.repeat(frequencies > MAX_FREQUENCY, frequencies)] = 0
        index.eliminate_zeros()
        index = csr_array((index.data, group[index.indices], index.indptr), shape=held.shape[::-1])

        def best(rows: slice) -> tuple[Floats, Indices]:
            return largest(self.visible(asked[rows] @ index, rows), NEIGHBOURS)

        parts = threaded_map(best, list(slices(asked.shape[0], 1024)))
        weights = vstack([spread(_shares(near), places, len(self.pool)) for near, places in parts], format="csr")
        return csr_array(weights)


def _shares(similarities: Floats) -> Floats:
    """Weights that favour the nearest, and sum to less than 1 when even that one is far."""
    sharpened = similarities**3
    return sharpened / (sharpened.sum(axis=1, keepdims=True) + 0.05)
