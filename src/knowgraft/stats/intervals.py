"""95% bootstrap intervals."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]
RESAMPLES = 2000
# More units than this are pooled at random. The bootstrap holds, and a saved result stays small.
MAX_UNITS = 256


def resampling_units(hashes: ArrayLike) -> NDArray[np.int64]:
    """Each row's unit, from 0. Rows with equal hashes are drawn together."""
    return np.unique(hashes, return_inverse=True)[1] % MAX_UNITS


def resampling_weights(units: int, seed: int) -> NDArray[np.float64]:
    """How often each unit (a column) is drawn in each resample (a row). Share them to pair two results."""
    draws = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), size=RESAMPLES)
    return draws.astype(np.float64)


def percentile_interval(resampled: NDArray[np.float64]) -> Interval:
    """Resamples in which the figure does not exist (NaN) are passed over."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)
