"""Hierarchy-aware typing (Xu and Barbosa 2018): a near miss costs less than a far one.

The paper adds a share of its ancestors' probabilities to each type's. Here an ancestor's probability is the sum of
those below it, so the loss is that of the label plus a share of the mean loss of its ancestors.
"""

import numpy as np
import torch
from torch import Tensor

from knowgraft.classification.learning import Head
from knowgraft.knowledge import Indices

ANCESTORS_WEIGHT = 0.4


class HierarchyAwareHead(Head):
    def loss(self, logits: Tensor, labels: Indices) -> Tensor:
        rows, ancestors = self.classes.ancestry[labels].nonzero()
        below = torch.from_numpy(self.classes.below[ancestors].toarray())
        owners = torch.from_numpy(rows)
        shares = (logits.softmax(1)[owners] * below).sum(1)
        weights = torch.from_numpy(1 / np.bincount(rows).astype(np.float32))[owners]
        return super().loss(logits, labels) - ANCESTORS_WEIGHT * (weights * (shares + 1e-9).log()).sum() / len(labels)
