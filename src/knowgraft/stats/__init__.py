"""Intervals, significance and ranking metrics."""

from knowgraft.stats.intervals import Interval, percentile_interval, resampling_units, resampling_weights
from knowgraft.stats.ranking import average_precision, calibration_error, spearman
from knowgraft.stats.significance import Estimate, almost_stochastic_dominance, estimate, holm

__all__ = [
    "Estimate",
    "Interval",
    "almost_stochastic_dominance",
    "average_precision",
    "calibration_error",
    "estimate",
    "holm",
    "percentile_interval",
    "resampling_units",
    "resampling_weights",
    "spearman",
]
