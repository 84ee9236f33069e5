"""95% bootstrap intervals."""

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
RESAMPLES = 2000


def resampling_weights(units: int, seed: int) -> NDArray[np.float64]:
    """How often each unit (a column) is drawn in each resample (a row). Share them to pair two results."""
    draws = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), size=RESAMPLES)
    return draws.astype(np.float64)


def percentile_interval(resampled: NDArray[np.float64]) -> Interval:
    """Resamples in which the figure does not exist (NaN) are passed over."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)
