"""From an item's logits to its shares of the classes. Shares add up along the hierarchy."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from knowgraft.retrieval.search import Floats, highest, softmax

STIFFNESS = 4.0  # how firmly fitted values keep their usual ones, in examples
LEADERS = 3  # the classes that do not count among "the rest"


class Tempering(NamedTuple):
    """A softmax mixed with a flatter one, which stands for the labels that are a surprise. It keeps the order."""

    sharpness: float = 1.0
    flatness: float = 0.4
    flat_share: float = 0.15

    def __call__(self, logits: Floats, offsets: Floats | float = 0.0) -> Floats:
        sharp = self.sharpness * logits
        return (1 - self.flat_share) * softmax(sharp + offsets) + self.flat_share * softmax(
            self.flatness * sharp + offsets
        )


class BinaryRelevance(NamedTuple):
    """For items with several concepts: each class has its own log-odds, a weighted sum of its `leads`.

    A share is then -log(1 - probability), so that a sum of shares gives the probability of at least one class.
    """

    over_best: float = 0.3
    over_rest: float = 0.7
    over_mean: float = 0.0
    shift: float = 0.0

    def __call__(self, logits: Floats) -> Floats:
        *weights, shift = self
        offsets = shift - _references(logits) @ np.array(weights, np.float32)
        return np.logaddexp(0, sum(weights) * logits + offsets[:, None])  # type: ignore[no-any-return]

    @staticmethod
    def leads(logits: Floats, columns: NDArray[np.int64]) -> Floats:
        """(items, columns, 3): how far these classes are ahead of the best, of the rest, and of the mean."""
        return np.take_along_axis(logits, columns, 1)[..., None] - _references(logits)[:, None]

    @classmethod
    def fitted(cls, leads: Sequence[Floats], stands_for: Sequence[Floats], is_right: Sequence[Floats]) -> Self:
        """By logistic regression. Each lead stands for so many classes."""
        from scipy.optimize import minimize

        counts, hits = (np.concatenate(parts).ravel() for parts in (stands_for, is_right))
        features = np.column_stack([np.concatenate(leads).reshape(len(hits), -1), np.ones(len(hits))])
        usual = np.array(cls())

        def cost(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            odds = features @ values
            moved = values - usual
            value = counts @ (np.logaddexp(0, odds) - hits * odds) + moved @ moved
            return value, (counts * (expit(odds) - hits)) @ features + 2 * moved

        # Weights above 0 keep the order.
        bounds = [(0, None), (0.01, None), (0, None), (None, None)]
        return cls(*minimize(cost, usual, jac=True, bounds=bounds).x.tolist())


def _references(logits: Floats) -> Floats:
    leaders, columns = highest(logits, max(1, min(LEADERS, logits.shape[1] - 1)))
    rest = logits.copy()
    if logits.shape[1] > 1:
        np.put_along_axis(rest, columns, -np.inf, axis=1)
    return np.column_stack([leaders[:, 0], logsumexp(rest, axis=1), logits.mean(axis=1)])
