"""Box embeddings for typing (Onoe et al. 2021): the share of an item's box that lies within a concept's.

The paper trains a box for each type, and takes that share as its probability. Here a concept's box is a function of
its vector, so one with no example has a box too, and the share multiplies the odds that the vectors give.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from knowgraft.classification.classes import Classes
from knowgraft.classification.learning import Head

SIDES = 12
SOFTNESS = 0.25  # of a box's edges, without which boxes that are apart would have no gradient


def log_share_within(inner: Tensor, outer: Tensor) -> Tensor:
    """(inner, outer), from boxes as (boxes, 2, sides): the lower corner and the upper."""
    lower = torch.maximum(inner[:, None, 0], outer[None, :, 0])
    upper = torch.minimum(inner[:, None, 1], outer[None, :, 1])
    return _log_volume(upper - lower) - _log_volume(inner[:, 1] - inner[:, 0])[:, None]


def _log_volume(sides: Tensor) -> Tensor:
    return (softplus(sides / SOFTNESS) + 1e-9).log().sum(-1)


def _boxes(numbers: Tensor) -> Tensor:
    centres, sizes = numbers.chunk(2, dim=1)
    return torch.stack([centres - softplus(sizes), centres + softplus(sizes)], dim=1)


class BoxHead(Head):
    def __init__(self, classes: Classes, width: int) -> None:
        super().__init__(classes, width)
        self.item_box = nn.Linear(width, 2 * SIDES)
        self.concept_box = nn.Linear(width, 2 * SIDES)

    def correction(self, items: Tensor, concepts: Tensor) -> Tensor:
        return log_share_within(_boxes(self.item_box(items)), _boxes(self.concept_box(concepts)))
