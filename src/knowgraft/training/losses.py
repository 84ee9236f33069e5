"""Losses that more than one method uses."""

import torch
from torch import Tensor


def any_label_loss(logits: Tensor, is_right: Tensor) -> Tensor:
    """Each row's cross-entropy, where any of its marked classes will do."""
    return logits.logsumexp(1) - logits.masked_fill(~is_right, -torch.inf).logsumexp(1)
