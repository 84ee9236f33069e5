"""Train a network and a head on one task, and predict with them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor, nn

from knowgraft.downstream.extractive_qa import ExtractiveQA
from knowgraft.downstream.metrics import FEW_SHOT, Counts, Metric
from knowgraft.downstream.tasks import Choice, Classification, EncodedItem, Relations, Similarity, Task, Typing
from knowgraft.models.grouping import training_batches
from knowgraft.models.span_encoder import SpanEncoder
from knowgraft.progress import Progress, no_progress
from knowgraft.training.config import TrainingConfig, TrainingDefaults
from knowgraft.training.objective import Objective

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "choice": Choice,
    "typing": Typing,
    "relations": Relations,
    "qa": ExtractiveQA,
    "similarity": Similarity,
}
DEFAULTS = TrainingDefaults(batch_size=16, learning_rate=5e-5, epochs=3, min_steps=60, max_epochs=20)
# Long rows come fewer to a batch.
BATCH_TOKENS = 4096


def predictions(
    task: Task, frozen: SpanEncoder, head: nn.Module, examples: Sequence[EncodedItem], progress: Progress = no_progress
) -> list[tuple[Any, float]]:
    outputs = iter(frozen.outputs([each for example in examples for each in example.inputs], head, progress))
    return [task.predict(list(islice(outputs, len(example.inputs))), example) for example in examples]


def counted(
    task: Task, head: nn.Module, examples: Sequence[EncodedItem], metric: Metric, progress: Progress = no_progress
) -> Counts:
    frozen = task.body.snapshot()
    if metric is FEW_SHOT:  # the relations are new, so the head is of no use
        answers: list[Any] = frozen.outputs([example.inputs[0] for example in examples], nn.Identity(), progress)
    else:
        answers = [answer for answer, _ in predictions(task, frozen, head, examples, progress)]
    return np.asarray(metric.count([example.item for example in examples], answers), np.float64)


class TaskObjective(Objective):
    backbone: SpanEncoder
    head: nn.Module
    patience = 5
    keeps_start = False

    def __init__(
        self,
        task: Task,
        head: nn.Module,
        examples: Sequence[EncodedItem],
        dev: Sequence[EncodedItem],
        metric: Metric,
        config: TrainingConfig,
        seed: int,
    ) -> None:
        self.backbone = task.body
        self.head = head
        self.seed = seed
        self._task = task
        self._examples = examples
        self._dev = dev
        self._metric = metric
        lengths = np.array([sum(len(row.tokens) for row in example.inputs) for example in examples])
        usual_size = min(DEFAULTS.batch_size, max(1, round(BATCH_TOKENS / lengths.mean())))
        self.plan = config.plan(replace(DEFAULTS, batch_size=usual_size), len(examples), task.body.width)
        self.evaluations = max(2, min(round(self.plan.epochs), 4))
        self._batches = training_batches(lengths, self.plan.batches, self.plan.batch_size, np.random.default_rng(seed))

    def loss(self, batch: int) -> Tensor:
        chosen = [self._examples[index] for index in self._batches[batch]]
        features = self.backbone.features([row for example in chosen for row in example.inputs])
        return self._task.loss(self.head(features), chosen)

    def evaluate(self) -> float:
        return float(self._metric.score(counted(self._task, self.head, self._dev, self._metric).sum(axis=0)))
