"""Whether scores really differ: t-tests, and Almost Stochastic Dominance (del Barrio et al. 2018; Dror et al. 2019)."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowgraft.evaluation.bootstrap import NO_WIDTH, RESAMPLES, Interval, allowing_for_unseen

LEAST_P = 1e-9


def violation_ratio(better: NDArray[np.float64], worse: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of the squared gap between two quantile functions in which `better` is the lower (last axis)."""
    n = better.shape[-1]
    m = worse.shape[-1]
    # Both functions are steps, so this integrates exactly over the steps of either.
    cuts = np.union1d(np.arange(n + 1) * m, np.arange(m + 1) * n)
    gap = np.sort(better)[..., cuts[:-1] // m] - np.sort(worse)[..., cuts[:-1] // n]
    area = gap**2 * np.diff(cuts)
    total = area.sum(axis=-1)
    return np.asarray(np.where(total > 0, (area * (gap < 0)).sum(axis=-1) / np.where(total > 0, total, 1), 0.5))


def almost_stochastic_dominance(better: Sequence[float], worse: Sequence[float], seed: int = 0) -> float:
    """A 95% upper bound on the violation ratio: 0 is full dominance, and below 0.5 is almost dominance."""
    first = np.asarray(better, dtype=np.float64)
    second = np.asarray(worse, dtype=np.float64)
    random = np.random.default_rng(seed)
    resampled = violation_ratio(*(random.choice(scores, (RESAMPLES, len(scores))) for scores in (first, second)))
    return min(1.0, float(violation_ratio(first, second) + NormalDist().inv_cdf(0.95) * resampled.std()))


class Estimate(NamedTuple):
    mean: float
    interval: Interval
    p: float  # two-sided, that the truth is 0


NO_DIFFERENCE = Estimate(0.0, (0.0, 0.0), 1.0)  # between a model and itself


class Variance(NamedTuple):
    """One source of an estimate's error, and the degrees of freedom on which its size is known."""

    value: float
    freedom: float = math.inf


def variance_of_mean(by_seed: NDArray[np.float64]) -> Variance:
    """Nothing for one seed, where it cannot be known."""
    seeds = len(by_seed)
    if seeds < 2:
        return Variance(0.0)
    return Variance(float(by_seed.var(ddof=1)) / seeds, seeds - 1)


def variances_between_seeds(first: NDArray[np.float64], second: NDArray[np.float64]) -> list[Variance]:
    """What the seeds add to the difference between two recipes' means."""
    fewer, more = sorted((first, second), key=len)
    of_fewer = variance_of_mean(fewer)
    of_more = variance_of_mean(more)
    if len(fewer) == 1:  # if the recipes are the same, the lone seed varies as the other side's do
        return [Variance(of_more.value * (1 + len(more)), of_more.freedom)]
    total = of_fewer.value + of_more.value
    if len(fewer) < len(more) or not total:  # Welch's degrees of freedom are too many for small, unequal samples
        return [of_fewer, of_more]
    return [Variance(total, of_more.freedom * total**2 / (of_fewer.value**2 + of_more.value**2))]


def estimate(mean: float, variances: Sequence[Variance], units: int, bounds: Interval) -> Estimate:
    """A 95% interval and a p-value, with each source of error under its own Student's t (Banerjee 1961).

    Pooling their degrees of freedom, as Satterthwaite does, finds too many differences with two or three seeds.

    Args:
        mean: The figure.
        variances: Its independent sources of error, such as the test data and the seeds.
        units: How many independent parts the test data has.
        bounds: The least and the most that the figure can be.
    """
    from scipy.optimize import brentq
    from scipy.special import stdtrit

    if not all(math.isfinite(variance.value) for variance in variances):
        return Estimate(mean, bounds, 1.0)

    def margin(p: float) -> float:
        return math.sqrt(sum(stdtrit(freedom, p / 2) ** 2 * value for value, freedom in variances))

    interval = allowing_for_unseen((mean - margin(0.05), mean + margin(0.05)), mean, units, bounds)
    if 2 * margin(0.05) <= NO_WIDTH:
        # All the units agree. For the truth to be 0, this share of the population must have been missed.
        unseen = abs(mean) / (abs(mean) + bounds[1])
        return Estimate(mean, interval, min(1.0, 2 * (1 - unseen) ** units))
    if abs(mean) <= NO_WIDTH:
        return Estimate(mean, interval, 1.0)
    if margin(LEAST_P) <= abs(mean):
        return Estimate(mean, interval, LEAST_P)
    return Estimate(mean, interval, float(brentq(lambda p: margin(p) - abs(mean), LEAST_P, 1)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(1.0, float(each)) for each in adjusted[np.argsort(order)]]
