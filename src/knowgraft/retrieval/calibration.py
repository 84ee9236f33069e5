"""From a ranker's logits to probabilities that mean what they say, fitted on held-out leaves."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from knowgraft.evaluation import calibration_error
from knowgraft.result import Table
from knowgraft.retrieval.search import Floats, softmax

Doubles = NDArray[np.float64]
CALIBRATION_FOLDS = 5


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of a candidate's share. Where concepts have several parents, their probabilities can sum past 1."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fitted(cls, logits: Floats, right: NDArray[np.bool_]) -> Calibration:
        """On each list's best candidate. It is drawn towards no change where the lists are few."""
        from scipy.optimize import minimize

        shares, hits = _ranked(logits, right)
        stated = _log_odds(shares[:, 0])

        def cost(values: Doubles) -> float:
            odds = np.exp(values[0]) * stated + values[1]
            return float(np.logaddexp(0, np.where(hits[:, 0], -odds, odds)).sum() + 5 * values @ values)

        log_slope, shift = minimize(cost, np.zeros(2)).x
        return cls(float(np.exp(log_slope)), float(shift))

    def __call__(self, shares: Doubles) -> Doubles:
        return np.exp(-np.logaddexp(0, -self.slope * _log_odds(shares) - self.shift))


@dataclass(frozen=True)
class HeldOutScores:
    """How the scorer did on leaves, each unseen by its ranker and its calibration. Shares run from 0 to 100."""

    concepts: int
    top_1: float
    top_3: float
    mrr: float
    calibration_error: float

    @classmethod
    def of(cls, logits: Floats, right: NDArray[np.bool_]) -> HeldOutScores:
        shares, hits = _ranked(logits, right)
        ranks = np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, np.inf)
        error = calibration_error(_cross_calibrated(logits, right, shares[:, 0]), hits[:, 0])
        return cls(len(ranks), *(100 * float(np.mean(each)) for each in (ranks == 1, ranks <= 3, 1 / ranks, error)))

    def table(self) -> Table:
        columns = ("leaves", "first is right", "right in the first three", "MRR", "calibration error")
        return Table("How far to trust it: the taxonomy's own leaves, held out (%)", columns, [astuple(self)])


def _cross_calibrated(logits: Floats, right: NDArray[np.bool_], best_shares: Doubles) -> Doubles:
    """Each leaf's confidence, by a calibration that was fitted on other leaves."""
    folds = np.arange(len(logits)) % CALIBRATION_FOLDS
    confidences = np.empty(len(logits))
    for fold in np.unique(folds):
        own = folds == fold
        confidences[own] = Calibration.fitted(logits[~own], right[~own])(best_shares[own])
    return confidences


def _ranked(logits: Floats, right: NDArray[np.bool_]) -> tuple[Doubles, NDArray[np.bool_]]:
    order = np.argsort(-logits[:, :-1], axis=1, kind="stable")
    shares = softmax(logits).astype(np.float64)
    return np.take_along_axis(shares, order, axis=1), np.take_along_axis(right, order, axis=1)


def _log_odds(shares: Doubles) -> Doubles:
    bounded = np.clip(shares, 1e-12, 1 - 1e-6)
    return np.log(bounded / (1 - bounded))
