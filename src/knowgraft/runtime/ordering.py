"""The order in which training meets its examples."""

import numpy as np
from numpy.typing import NDArray


def drawn_order(count: int, length: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Passes over `count` examples, each in a new order, up to this length."""
    return np.concatenate([random.permutation(count) for _ in range(-(-length // count))])[:length]
