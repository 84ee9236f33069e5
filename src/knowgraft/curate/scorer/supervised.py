"""What `hypernyms --train` learns: a ranker that also reads a ridge regression, and a tuned copy of the model."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from knowgraft.cache.arrays import Arrays
from knowgraft.curate.scorer.ridge import HypernymRidge
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import NAME, Terms
from knowgraft.curate.scorer.weights import KNOWN, learned_once, prior
from knowgraft.knowledge import Indices
from knowgraft.models import Embedder
from knowgraft.progress import Progress
from knowgraft.retrieval.reranker import BATCH, TrainingLists, arrays_of, ranker_in, train_reranker
from knowgraft.retrieval.search import Floats
from knowgraft.retrieval.shortlists import Shortlists

if TYPE_CHECKING:
    from knowgraft.curate.scorer.projection import Projection

EPOCHS = 10
RATE = 2e-3
MIN_TERMS_TO_TUNE = 100
NEGATIVES = 10  # from the head of each term's shortlist


class SupervisedScorer:
    def __init__(self, pool: Terms, structure: Structure, rows: Indices, embedder: Embedder) -> None:
        """`rows` are the training terms' places in the pool, and their parents in `structure` are their hypernyms."""
        self._pool = pool
        self._structure = structure
        self._rows = rows
        self._embedder = embedder
        self._hypernyms = structure.parents[rows]
        self._vectors = pool.vectors[:, NAME]
        self._ridge = HypernymRidge(self._vectors[rows], self._hypernyms, self._vectors)

    @cached_property
    def _projection(self) -> Projection | None:
        if len(self._rows) < MIN_TERMS_TO_TUNE:
            return None

        from knowgraft.curate.scorer.projection import Projection

        return Projection.of(self._embedder, self._vectors, self._hypernyms)

    def learned(self, describe: Callable[[], list[Shortlists]], width: int, progress: Progress) -> Arrays:
        """`describe` gives the training terms' shortlists, of that `width`, unless the cache has the result."""
        edges = [side.tolist() for side in self._structure.parents.nonzero()]
        identity = "hypernyms", self._pool.listed.digest, edges, width
        return learned_once(lambda: self._learn(describe(), progress), self._embedder, self._pool.precision, *identity)

    def _learn(self, parts: list[Shortlists], progress: Progress) -> Arrays:
        seed = self._embedder.seed
        lists = Shortlists.joined(
            [self._ridge.described(part, self._ridge.left_out_weights(part.queries)) for part in parts]
        )
        right = lists.among(self._hypernyms)
        useful = np.flatnonzero(right.any(axis=1))
        start = ranker_in(prior(), KNOWN).widened(lists)
        arrays = arrays_of(
            {
                KNOWN: train_reranker(
                    start, TrainingLists.of(start, lists, right), useful, EPOCHS * len(useful) // BATCH, RATE, seed
                )
            }
        )
        if self._projection is not None:
            names = [self._pool.listed.names[row] for row in self._rows]
            arrays |= self._projection.learn(names, lists.candidates[:, :NEGATIVES], seed, progress)
        return arrays

    def logits_for(self, learned: Arrays, queries: Terms) -> Callable[[Shortlists], Floats]:
        """What scores the shortlists of these new terms."""
        ranker = ranker_in(learned, KNOWN)
        correction = None if self._projection is None else self._projection.correction(learned, queries.listed.names)

        def logits(lists: Shortlists) -> Floats:
            weights = self._ridge.weights(queries.vectors[lists.queries, NAME])
            found = ranker.logits(self._ridge.described(lists, weights))
            return correction(lists, found) if correction else found

        return logits
