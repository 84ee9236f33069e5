"""Kernel ridge regression from a term's vector to its hypernyms, as features for the ranker.

Unlike a vote of the nearest terms, it weighs every training term. A training term's own features come from the closed
form for leaving it out, so the ranker learns how far they can be trusted on new terms.
"""

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, dense_dots, unit
from knowgraft.retrieval.shortlists import Shortlists

SHARPNESS = 2.0
PENALTY = 1.0


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(SHARPNESS * (first @ second.T - 1))  # type: ignore[no-any-return]


class HypernymRidge:
    def __init__(self, terms: Floats, hypernyms: csr_array, pool: Floats) -> None:
        """`terms` and `pool` are unit vectors. `hypernyms` marks, for each of the terms, its hypernyms in the pool."""
        self._terms = terms
        self._pool = pool
        self._inverse = np.linalg.inv(_kernel(terms, terms) + PENALTY * np.eye(len(terms), dtype=np.float32))
        known = np.unique(hypernyms.indices)
        self._hypernyms = hypernyms[:, known]
        # Each candidate's column among the known hypernyms, or one past the last.
        self._places = np.full(len(pool), len(known))
        self._places[known] = np.arange(len(known))
        self._hypernym_sums = self._hypernyms @ pool[known]

    def weights(self, queries: Floats) -> Floats:
        """(queries, training terms): how much each term's hypernyms count."""
        weights: Floats = _kernel(queries, self._terms) @ self._inverse
        return weights

    def left_out_weights(self, rows: Indices) -> Floats:
        """The same for some of the training terms, each as if it had not been trained on."""
        weights: Floats = -self._inverse[rows] / self._inverse[rows, rows][:, None]
        weights[np.arange(len(rows)), rows] = 0
        return weights

    def described(self, lists: Shortlists, weights: Floats) -> Shortlists:
        """With two votes for each candidate, and its cosine to the expected hypernym."""
        # The first vote favours terms with few hypernyms, whose first rank counts the most.
        damping = self._hypernyms.sum(axis=1) ** -0.5
        places = self._places[lists.candidates]
        features = []
        for name, own in (("damped ridge vote", weights * damping), ("ridge vote", weights)):
            votes = np.pad(own @ self._hypernyms, ((0, 0), (0, 1)))
            features.append((name, np.arcsinh(20 * np.take_along_axis(votes, places, axis=1))))
        expected = unit(weights @ self._hypernym_sums)
        cosines = dense_dots(expected[:, None], self._pool[:, None], lists.candidates)[0, 0]
        return lists.adding([*features, ("cosine to the expected hypernym", cosines)])
