"""Metrics that depend only on the order of scores."""

import numpy as np
from numpy.typing import ArrayLike


def spearman(left: ArrayLike, right: ArrayLike) -> float:
    """Rank correlation; 0 where one side is constant, since it then orders nothing."""
    from scipy.stats import spearmanr

    if len(np.unique(left)) < 2 or len(np.unique(right)) < 2:
        return 0.0
    return float(spearmanr(left, right).statistic)


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(labels, scores))
