"""Train a network and a head on one task, and predict with them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from threading import Event
from typing import Any

import numpy as np
from torch import Tensor, nn

from knowgraft.downstream.extracting import Extracting
from knowgraft.downstream.metrics import FEW_SHOT, Counts, Metric
from knowgraft.downstream.tasks import Choice, Example, Relations, Similarity, Task, Typing
from knowgraft.engine import batching
from knowgraft.engine.checkpoints import Checkpoint
from knowgraft.engine.training import INTERRUPTED, Schedule, TrainingLog, train
from knowgraft.engine.tuning import Body
from knowgraft.progress import Progress, no_progress

TASKS: dict[str, type[Task]] = {
    "choice": Choice,
    "typing": Typing,
    "relations": Relations,
    "qa": Extracting,
    "similarity": Similarity,
}
# A step has this many rows, or fewer where they are long.
BATCH, BATCH_TOKENS = 16, 4096
# Without --epochs, small data gets more passes, for this many steps.
EPOCHS, MIN_STEPS, MAX_EPOCHS = 3, 60, 20


@dataclass(frozen=True)
class Recipe:
    epochs: float | None
    learning_rate: float | None
    max_length: int


def predictions(
    task: Task, frozen: Body, head: nn.Module, examples: Sequence[Example], progress: Progress = no_progress
) -> list[tuple[Any, float]]:
    outputs = iter(frozen.outputs([each for example in examples for each in example.inputs], head, progress))
    return [task.predict(list(islice(outputs, len(example.inputs))), example) for example in examples]


def counted(
    task: Task, head: nn.Module, examples: Sequence[Example], metric: Metric, progress: Progress = no_progress
) -> Counts:
    frozen = task.body.snapshot()
    if metric is FEW_SHOT:  # the relations are new, so the head is of no use
        answers: list[Any] = frozen.outputs([example.inputs[0] for example in examples], nn.Identity(), progress)
    else:
        answers = [answer for answer, _ in predictions(task, frozen, head, examples, progress)]
    return np.asarray(metric.count([example.item for example in examples], answers), np.float64)


def fit(
    task: Task,
    head: nn.Module,
    examples: Sequence[Example],
    dev: Sequence[Example],
    metric: Metric,
    recipe: Recipe,
    seed: int,
    checkpoint: Checkpoint | None,
    interrupt: Event | None,
    progress: Progress,
) -> TrainingLog:
    """The weights end as they were at the best score on dev."""
    body, random = task.body, np.random.default_rng(seed)
    lengths = np.array([sum(len(each.tokens) for each in example.inputs) for example in examples])
    size = min(len(examples), BATCH, max(1, round(BATCH_TOKENS / lengths.mean())))
    epochs = recipe.epochs or min(MAX_EPOCHS, max(EPOCHS, MIN_STEPS * size / len(examples)))
    steps = math.ceil(epochs * len(examples) / size)
    batches = batching.even_batches(batching.drawn_order(len(examples), steps * size, random), lengths, size, random)

    def loss_at(step: int) -> Tensor:
        chosen = [examples[at] for at in batches[step]]
        return task.loss(head(body.features([each for example in chosen for each in example.inputs])), chosen)

    def evaluate() -> float:
        return float(metric.score(counted(task, head, dev, metric).sum(axis=0)))

    rate = recipe.learning_rate or 5e-5 * 768 / max(body.width, 128)
    groups = [(body.weights(), rate), (list(head.parameters()), 10 * rate)]
    schedule = Schedule(steps, evaluations=max(2, min(round(epochs), 4)), patience=5, keeps_start=False)
    log = train(groups, loss_at, evaluate, schedule, checkpoint, interrupt, progress)
    if log.stopped == INTERRUPTED:
        raise KeyboardInterrupt
    return log
