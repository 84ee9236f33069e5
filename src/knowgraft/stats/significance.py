"""Whether scores really differ: t-tests, and Almost Stochastic Dominance (del Barrio et al. 2018; Dror et al. 2019)."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowgraft.stats.intervals import RESAMPLES, Interval


def violation_ratio(better: NDArray[np.float64], worse: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of the squared gap between two quantile functions in which `better` is the lower (last axis)."""
    n, m = better.shape[-1], worse.shape[-1]
    # Both functions are steps, so this integrates exactly over the steps of either.
    cuts = np.union1d(np.arange(n + 1) * m, np.arange(m + 1) * n)
    gap = np.sort(better)[..., cuts[:-1] // m] - np.sort(worse)[..., cuts[:-1] // n]
    area = gap**2 * np.diff(cuts)
    total = area.sum(axis=-1)
    return np.where(total > 0, (area * (gap < 0)).sum(axis=-1) / np.where(total > 0, total, 1), 0.5)


def almost_stochastic_dominance(better: Sequence[float], worse: Sequence[float], seed: int = 0) -> float:
    """A 95% upper bound on the violation ratio: 0 is full dominance, and below 0.5 is almost dominance."""
    first, second = np.asarray(better, dtype=np.float64), np.asarray(worse, dtype=np.float64)
    random = np.random.default_rng(seed)
    resampled = violation_ratio(*(random.choice(scores, (RESAMPLES, len(scores))) for scores in (first, second)))
    return float(min(1.0, violation_ratio(first, second) + NormalDist().inv_cdf(0.95) * resampled.std()))


class Estimate(NamedTuple):
    mean: float
    interval: Interval
    p: float  # two-sided, that the truth is 0


def estimate(by_seed: NDArray[np.float64], resampled: NDArray[np.float64]) -> Estimate:
    """The variance over resampled test rows plus that of the seeds' mean, on Satterthwaite's degrees of freedom."""
    from scipy.special import stdtr, stdtrit

    mean, seeds = float(by_seed.mean()), len(by_seed)
    of_seeds = by_seed.var(ddof=1) / seeds if seeds > 1 else 0.0
    if (error := float(np.sqrt(resampled.var() + of_seeds))) < 1e-9:
        return Estimate(mean, (mean, mean), float(abs(mean) < 1e-9))
    freedom = (seeds - 1) * error**4 / of_seeds**2 if of_seeds > 1e-6 * error**2 else 1e12
    margin = float(stdtrit(freedom, 0.975)) * error
    return Estimate(mean, (mean - margin, mean + margin), float(2 * stdtr(freedom, -abs(mean) / error)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(1.0, float(each)) for each in adjusted[np.argsort(order)]]
