"""What every method of `teach facts` is: a subclass of `FactObjective`, which turns a batch's examples into a loss."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from threading import Event
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from knowgraft.inject.dataset import InjectionDataset
from knowgraft.inject.masking import TokenizedPassage, tokenize_passages
from knowgraft.knowledge.passages import Passage
from knowgraft.models.grouping import training_batches
from knowgraft.models.lm.requests import Cloze
from knowgraft.models.lm.trainable import TrainableLM
from knowgraft.progress import Progress
from knowgraft.training.checkpoints import Checkpoint
from knowgraft.training.config import TrainingConfig, TrainingDefaults
from knowgraft.training.distillation.predictions import PredictionDistillation, TeacherOutput
from knowgraft.training.log import TrainingLog
from knowgraft.training.objective import Objective

DEFAULTS = TrainingDefaults(batch_size=32, learning_rate=1e-4, epochs=8, min_steps=120, max_steps=3000, min_epochs=1)


def blank_loss(logits: Tensor, rows: Sequence[Cloze]) -> Tensor:
    """Each row counts alike, however many tokens it hides. `logits` has a row for each target."""
    targets = torch.tensor([token for row in rows for token in row.targets], device=logits.device)
    shares = torch.tensor([1 / len(row.targets) for row in rows for _ in row.targets], device=logits.device)
    return functional.cross_entropy(logits, targets, reduction="none") @ shares / len(rows)


class FactObjective(Objective):
    """A method fills in `lengths` and `batch_loss`, and perhaps `prepare`, `set_up` and `figures`."""

    backbone: TrainableLM
    defaults: ClassVar[TrainingDefaults] = DEFAULTS
    head_rate_factor = 5
    distillation: PredictionDistillation | None = None

    def __init__(
        self,
        model: TrainableLM,
        dataset: InjectionDataset,
        options: Any,
        config: TrainingConfig,
        retention: float,
        seed: int,
    ) -> None:
        self.backbone = model
        self.dataset = dataset
        self.options = options  # the method's own, of the class that its row names
        self.seed = seed
        self._retention = retention
        self.set_up()
        self.plan = config.plan(self.defaults, max(1, len(self.lengths())), model.width)

    @classmethod
    def prepare(cls, dataset: InjectionDataset) -> None:
        """Narrow the data to what the method can use, or refuse it. No model is loaded yet."""

    def set_up(self) -> None:
        """Make any new layers."""

    @abstractmethod
    def lengths(self) -> list[int]:
        """Of the examples, roughly. A batch holds examples of like length."""

    @abstractmethod
    def batch_loss(self, chosen: Sequence[int], draw: random.Random) -> Tensor:
        """Of the examples with these indices. All that is random must come from `draw`."""

    def figures(self) -> dict[str, float]:
        """What is particular to the method, measured after teaching."""
        return {}

    def fit(
        self, max_seconds: float | None, checkpoint: Checkpoint | None, interrupt: Event | None, progress: Progress
    ) -> TrainingLog:
        plan = self.plan
        self._batches = training_batches(
            self.lengths(), plan.batches, plan.batch_size, np.random.default_rng(self.seed)
        )
        if self._retention and plan.freeze != "all":
            self.distillation = PredictionDistillation(self.backbone, self._retention, plan.batches)
        return super().fit(max_seconds, checkpoint, interrupt, progress)

    def loss(self, batch: int) -> Tensor:
        return self.batch_loss(self._batches[batch].tolist(), random.Random(f"{self.seed} {batch}"))

    def draw_retained(self, draw: random.Random) -> list[TeacherOutput]:
        return self.distillation.draw(draw) if self.distillation else []

    def cloze_loss(self, rows: Sequence[Cloze], draw: random.Random) -> Tensor:
        """For filling these blanks, and for keeping old answers, from one pass."""
        retained = self.draw_retained(draw)
        own = sum(len(row.places) for row in rows)
        logits = self.backbone.predict([*rows, *(output.row for output in retained)])
        loss = blank_loss(logits[:own], rows)
        return loss + self.distillation.loss(logits[own:], retained) if self.distillation else loss


class TextObjective(FactObjective):
    """For a method whose examples are the passages."""

    def lengths(self) -> list[int]:
        return [len(passage.text) for passage in self.dataset.passages]

    def tokenized(self, passages: Sequence[Passage]) -> list[TokenizedPassage]:
        return tokenize_passages(self.backbone, self.dataset, passages)


class MaskedTextObjective(TextObjective):
    """For a method that only chooses what to hide of each passage."""

    @abstractmethod
    def mask(self, passage: TokenizedPassage, draw: random.Random) -> list[range]:
        """The tokens to hide, as spans that are in order and apart."""

    def passages_of(self, chosen: Sequence[int]) -> list[TokenizedPassage]:
        tokenized = self.tokenized([self.dataset.passages[index] for index in chosen])
        return [passage for passage in tokenized if passage.length] or self.tokenized([Passage("a")])

    def clozes(self, passages: Sequence[TokenizedPassage], draw: random.Random) -> list[Cloze]:
        return [self.backbone.layout.cloze(passage.tokens, self.mask(passage, draw)) for passage in passages]

    def batch_loss(self, chosen: Sequence[int], draw: random.Random) -> Tensor:
        return self.cloze_loss(self.clozes(self.passages_of(chosen), draw), draw)
