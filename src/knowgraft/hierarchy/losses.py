"""The losses. Their arithmetic takes distances, not a model."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from knowgraft.hierarchy.properties import COLUMNS, COMPARISONS

# How steeply the ternary loss tells near from far, per standard deviation of the untouched model's distances.
SHARPNESS = 4.0
MARGIN = 1.5
TRIPLET_MARGIN = 0.1
WEIGHTS = {"P-A": 0.3, "P-S": 1, "P-F": 1, "A-S": 1, "A-F": 3, "S-F": 0.5}


def ternary_loss(near: Tensor, far: Tensor, spread: float) -> Tensor:
    return functional.softplus((near - far) * (SHARPNESS / spread) + MARGIN)


def triplet_loss(near: Tensor, far: Tensor, spread: float) -> Tensor:
    """The thesis's equation 5.1, without its stray minus sign."""
    return functional.relu(near - far + TRIPLET_MARGIN)


LOSSES: dict[str, Callable[[Tensor, Tensor, float], Tensor]] = {"ternary": ternary_loss, "triplet": triplet_loss}


def property_loss(
    distances: Tensor, kinds: NDArray[np.int8], weights: dict[str, float], loss: str, spread: float
) -> Tensor:
    """The loss over every ternary among some concepts, with each property weighted as given, whatever its count."""
    flat, size = distances.flatten(), len(kinds)
    total = flat.sum() * 0
    for name, near, far in COMPARISONS:
        if name not in weights:
            continue
        anchors, left = np.nonzero(kinds == near)
        pairs, right = np.nonzero(kinds[anchors] == far)
        if len(pairs):
            rows = anchors[pairs] * size
            # index_select, unlike indexing, adds up its gradients in a fixed order, which resuming relies on.
            sides = [flat.index_select(0, torch.from_numpy(rows + at).to(flat.device)) for at in (left[pairs], right)]
            total = total + weights[name] / len(COLUMNS[name]) * LOSSES[loss](sides[0], sides[1], spread).mean()
    return total / sum(weights.values())


def property_weights(properties: Sequence[str]) -> dict[str, float]:
    return {name: WEIGHTS[name] for name in properties}
