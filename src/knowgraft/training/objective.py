"""What a trainer supplies: a backbone, a plan, and the loss of each batch."""

import random
from abc import ABC, abstractmethod
from threading import Event

from torch import Tensor, nn

from knowgraft.errors import KnowgraftError
from knowgraft.models.backbone import Backbone
from knowgraft.progress import Progress
from knowgraft.runtime.seeding import seeded
from knowgraft.training.checkpoints import Checkpoint
from knowgraft.training.config import TrainingPlan
from knowgraft.training.log import TrainingLog
from knowgraft.training.loop import train
from knowgraft.training.optimizer import ParameterGroups
from knowgraft.training.schedule import Schedule


class Objective(ABC):
    backbone: Backbone
    plan: TrainingPlan
    seed: int
    head: nn.Module | None = None  # what is trained and saved beside the backbone
    head_rate_factor: float = 10  # it starts from nothing, so it learns faster
    # How often `evaluate` is called, and what follows from it: see `Schedule`. With 0, the last step is kept.
    evaluations = 0
    patience = 3
    keeps_start = True
    share_done = 0.0  # under a time limit, the clock may be ahead of the steps

    @abstractmethod
    def loss(self, batch: int) -> Tensor:
        """Of the batch of this number, below `plan.batches`. It depends on nothing else but the weights."""

    def evaluate(self) -> float:
        """The score on dev. The step where it is highest is kept."""
        raise NotImplementedError

    def parameter_groups(self) -> ParameterGroups:
        rate = self.plan.learning_rate
        head = list(self.head.parameters()) if self.head else []
        return [(self.backbone.trainable_parameters(), rate), (head, self.head_rate_factor * rate)]

    def fit(
        self, max_seconds: float | None, checkpoint: Checkpoint | None, interrupt: Event | None, progress: Progress
    ) -> TrainingLog:
        """Train the backbone and the head, in place."""
        self.backbone.set_frozen(self.plan.freeze)
        groups = self.parameter_groups()
        if not any(weights for weights, _ in groups):
            raise KnowgraftError(f"`freeze={self.plan.freeze!r}` leaves nothing to train. Freeze less.")
        plan = self.plan
        schedule = Schedule(
            plan.steps, self.evaluations or 1, self.patience, max_seconds, self.keeps_start, plan.accumulation
        )

        def noting(job: str, done: float, total: float) -> None:
            self.share_done = done / total
            progress(job, done, total)

        loss_at = self._loss_with_dropout if plan.dropout else self.loss
        return train(
            groups, loss_at, self.evaluate if self.evaluations else None, schedule, checkpoint, interrupt, noting
        )

    def _loss_with_dropout(self, batch: int) -> Tensor:
        self.backbone.set_dropout(self.plan.dropout)
        try:
            with seeded(random.Random(f"{self.seed} dropout {batch}").getrandbits(32), self.backbone.device):
                return self.loss(batch)
        finally:
            self.backbone.set_dropout(0)
