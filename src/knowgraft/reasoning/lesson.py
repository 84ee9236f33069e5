"""One stage of teaching a classifier to reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from threading import Event

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from knowgraft.engine.batching import drawn_order, even_batches
from knowgraft.engine.checkpoints import Checkpoint
from knowgraft.engine.classifier import Classifier, Pair
from knowgraft.engine.training import Schedule, TrainingLog, train
from knowgraft.progress import Progress
from knowgraft.reasoning.examples import NEEDED_ROLES, Example
from knowgraft.reasoning.fitting import fitted

BATCH = 16
MAX_DEV = 600
# Without --epochs, a stage sees at least this many examples.
USUAL_EXAMPLES, MAX_USUAL_EPOCHS = 16_000, 10


@dataclass(frozen=True)
class Recipe:
    epochs: float | None
    learning_rate: float | None
    hints: bool
    max_seconds: float | None


def encoded(
    classifier: Classifier, examples: Sequence[Example], with_starts: bool = False
) -> tuple[list[Example], list[Pair], int]:
    def encode(some: Sequence[Example]) -> list[Pair]:
        return classifier.tokenize(
            [each.context_text for each in some], [each.hypothesis.text for each in some], with_starts
        )

    return fitted(examples, encode, lambda pair: len(pair.tokens), classifier.limit)


class Hints(nn.Module):
    """Two side tasks for training alone: which sentences are needed, and each of the two things that decide the label.

    A label is "the fact is affirmed" XOR "the hypothesis is negated". Neither says anything of it alone, so without
    help a small model stays at chance for a long time.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(width, 3))

    def loss(self, states: Tensor, examples: Sequence[Example], pairs: Sequence[Pair]) -> Tensor:
        logits, needed = states.float() @ self.weights, torch.full(states.shape[:2], -1.0)
        for row, (example, pair) in enumerate(zip(examples, pairs, strict=True)):
            ends = list(accumulate(len(each.text) + 1 for each in example.context))
            marks = np.array([*(each.role in NEEDED_ROLES if each.role else -1 for each in example.context), -1])
            starts = np.array(pair.starts)
            needed[row, : len(starts)] = torch.from_numpy(
                marks[np.where(starts < 0, -1, np.searchsorted(ends, starts, "right"))]
            )
        parts = torch.tensor([[each.hypothesis.negated, each.hypothesis.negated != each.label] for each in examples])
        # Asked of every token: the first alone would give too faint a signal to find the fact by.
        real = torch.arange(states.shape[1]) < torch.tensor([len(pair.tokens) for pair in pairs])[:, None]
        wanted = torch.cat([needed[..., None], torch.where(real[..., None], parts[:, None].float(), -1)], 2).to(
            logits.device
        )
        losses = binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (wanted >= 0)
        return (losses.sum((0, 1)) / (wanted >= 0).sum((0, 1)).clamp(min=1)).sum()


def teach_stage(
    classifier: Classifier,
    examples: Sequence[Example],
    dev: Sequence[Example],
    recipe: Recipe,
    seed: int,
    checkpoint: Checkpoint,
    interrupt: Event,
    progress: Progress,
) -> tuple[TrainingLog, int]:
    """The log, and how many contexts were shortened."""
    random, network = np.random.default_rng(seed), classifier.network
    epochs = recipe.epochs or min(MAX_USUAL_EPOCHS, max(1, USUAL_EXAMPLES / len(examples)))
    steps = max(1, round(epochs * len(examples) / BATCH))
    order = drawn_order(len(examples), steps * BATCH, random)
    used, order = np.unique(order, return_inverse=True)
    examples, pairs, shortened = encoded(classifier, [examples[at] for at in used], recipe.hints)
    lengths = np.array([len(pair.tokens) for pair in pairs])
    batches = even_batches(order, lengths, BATCH, random)
    dev, dev_pairs, _ = encoded(classifier, [dev[at] for at in random.permutation(len(dev))[:MAX_DEV]])
    width = network.config.hidden_size
    hints = Hints(width).to(classifier.device)

    def loss_at(step: int) -> Tensor:
        chosen, chosen_pairs = [examples[at] for at in batches[step]], [pairs[at] for at in batches[step]]
        output = classifier.forward(chosen_pairs, states=recipe.hints)
        loss = cross_entropy(
            output.logits.float(), torch.tensor([int(each.label) for each in chosen], device=classifier.device)
        )
        return loss + hints.loss(output.hidden_states[-1], chosen, chosen_pairs) if recipe.hints else loss

    def evaluate() -> float:
        return float(100 * np.mean(classifier.snapshot().logits(dev_pairs).argmax(1) == [each.label for each in dev]))

    rate = recipe.learning_rate or 2e-4 * (384 / max(width, 384)) ** 2
    head = [weight for name, weight in network.named_parameters() if not name.startswith(network.base_model_prefix)]
    groups = [(list(network.base_model.parameters()), rate), ([*head, *hints.parameters()], 10 * rate)]
    # Accuracy can sit at chance before it takes off, so a flat stretch is no reason to stop.
    schedule = Schedule(steps, evaluations=4, patience=5, max_seconds=recipe.max_seconds, keeps_start=False)
    return train(groups, loss_at, evaluate, schedule, checkpoint, interrupt, progress), shortened
