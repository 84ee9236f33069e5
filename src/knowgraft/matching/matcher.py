"""The probabilities that a target concept is a source concept's equal, or else the nearest one that is broader."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.sparse import csr_array

from knowgraft.cache.arrays import Arrays
from knowgraft.matching.candidates import by_wording, shortlisted
from knowgraft.matching.features import Relatives, first_anchors, worded
from knowgraft.matching.sides import Side
from knowgraft.retrieval.reranker import Reranker, TrainingLists, ranker_in, train_reranker
from knowgraft.retrieval.shortlists import RerankedLists, Shortlists

# Made by benchmarks/train_matcher.py. It holds the names and weights of features, and no word or concept.
WEIGHTS = Path(__file__).with_name("rankers.safetensors")
EQUAL = "equal"
BROADER = "broader"
# Like the last, but it also met targets that cover another field. It ranks less well, and knows when none is broader.
PLACED = "placed"
LEAST_TO_LEARN = 20
MOST_STEPS = 200
LEARNING_RATE = 1e-3


@cache
def _shipped() -> Arrays:
    return load_file(WEIGHTS)


@dataclass(frozen=True)
class Direction:
    """From one side to the other."""

    source: Side
    target: Side

    @cached_property
    def _by_wording(self) -> list[csr_array]:
        return by_wording(self.source, self.target)

    def equal_lists(self, known: csr_array) -> Shortlists:
        """`known` marks the pairs that are known to be equal."""
        lists = worded(self.source, self.target, *shortlisted([*self._by_wording, known]))
        return self._with_relatives(
            lists, Relatives(self.source, self.target, overruled(first_anchors(lists, len(self.target)), known))
        )

    def broader_lists(self, equal: csr_array) -> Shortlists:
        """`equal` holds the probabilities of being equal."""
        relatives = Relatives(self.source, self.target, equal)
        by_label, _, by_path, _ = self._by_wording
        rankings = [
            *self._by_wording,
            relatives.inherited,
            relatives.inherited,
            relatives.above_siblings,
            relatives.above_children,
            by_label @ self.target.parents,
            self.source.parents @ by_path,
        ]
        return self._with_relatives(worded(self.source, self.target, *shortlisted(rankings)), relatives)

    def _with_relatives(self, lists: Shortlists, relatives: Relatives) -> Shortlists:
        return lists.adding(
            (name, np.broadcast_to(values, lists.filled.shape)) for name, values in relatives.features(lists.candidates)
        )


def overruled(equal: csr_array, known: csr_array) -> csr_array:
    """A concept whose equal is known has no other."""
    is_free = [(known.sum(axis=axis) == 0).astype(np.float32) for axis in (1, 0)]
    return csr_array(equal.multiply(is_free[0][:, None]).multiply(is_free[1][None]) + known)


def probabilities(name: str, lists: Shortlists, known: csr_array, taught: Sequence[int], seed: int) -> csr_array:
    """By the ranker of this name. It first learns from the rows `taught`, whose right answers `known` marks."""
    ranker = ranker_in(_shipped(), name)
    if len(taught) >= LEAST_TO_LEARN:
        ranker = _adapted(ranker, lists, known, taught, seed)
    return RerankedLists(lists.candidates, lists.filled, ranker.logits(lists)).matrix(known.shape[1])


def _adapted(ranker: Reranker, lists: Shortlists, known: csr_array, taught: Sequence[int], seed: int) -> Reranker:
    """Known pairs seldom say which concepts have no match. So as many other rows keep the answers that they get now."""
    random = np.random.default_rng(seed)
    others = random.permutation(np.setdiff1d(lists.queries, taught))[: len(taught)]
    chosen = lists[np.concatenate([taught, others]).astype(np.int64)]
    right = chosen.among(known[chosen.queries])
    logits = ranker.logits(lists[others])
    drawn = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    right[len(taught) :] = drawn[:, None] == np.arange(right.shape[1])
    steps = min(MOST_STEPS, len(taught) // 2)
    return train_reranker(
        ranker, TrainingLists.of(ranker, chosen, right), np.arange(len(chosen)), steps, LEARNING_RATE, seed
    )
