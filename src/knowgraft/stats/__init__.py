"""Intervals, significance and ranking metrics."""

from knowgraft.stats.intervals import Interval, percentile_interval, resampling_weights
from knowgraft.stats.ranking import average_precision, calibration_error, spearman
from knowgraft.stats.significance import almost_stochastic_dominance

__all__ = [
    "Interval",
    "almost_stochastic_dominance",
    "average_precision",
    "calibration_error",
    "percentile_interval",
    "resampling_weights",
    "spearman",
]
