"""How long to train, and at what rate. It needs no torch, since the reranker is trained without."""

from dataclasses import dataclass

WARM_UP = 0.06  # of the training
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Schedule:
    steps: int
    evaluations: int = 6  # evenly spaced, the last at the end
    patience: int = 3  # evaluations without a better score before it stops
    max_seconds: float | None = None
    keeps_start: bool = True  # whether the weights before any step may be the best, which under a new head they may not
    accumulation: int = 1  # batches a step


def rate_share(share_done: float) -> float:
    """Of the peak learning rate. It rises and then falls to 0, both in a straight line."""
    return max(0.0, min(share_done / WARM_UP, (1 - share_done) / (1 - WARM_UP)))
