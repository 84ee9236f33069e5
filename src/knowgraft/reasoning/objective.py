"""One stage of teaching a classifier to reason."""

from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from knowgraft.models.grouping import even_batches
from knowgraft.models.pair_classifier import EncodedPair, PairClassifier
from knowgraft.reasoning.examples import NEEDED_ROLES, Example
from knowgraft.reasoning.truncation import encoded_pairs
from knowgraft.runtime.ordering import drawn_order
from knowgraft.training.config import TrainingConfig, TrainingDefaults
from knowgraft.training.objective import Objective
from knowgraft.training.optimizer import ParameterGroups

MAX_DEV = 600
# A stage sees at least 16,000 examples.
DEFAULTS = TrainingDefaults(
    batch_size=16,
    learning_rate=2e-4,
    width=384,
    min_width=384,
    width_power=2,
    min_steps=1000,
    max_epochs=10,
    freeze="none",
)


class ReasoningObjective(Objective):
    """One stage: the label's loss, and side tasks whose weights are `hints`."""

    backbone: PairClassifier
    hints: nn.Module
    defaults: ClassVar[TrainingDefaults] = DEFAULTS
    evaluations = 4
    patience = 5  # accuracy can sit at chance before it takes off, so a flat stretch is no reason to stop
    keeps_start = False
    shortened = 0  # contexts that lost distractors

    def __init__(self, classifier: PairClassifier, examples: int, config: TrainingConfig, seed: int) -> None:
        self.backbone = classifier
        self.seed = seed
        self.plan = config.plan(self.defaults, examples, classifier.width)

    def _sample_dev(self, dev: Sequence[Example], random: np.random.Generator) -> None:
        sample = [dev[index] for index in random.permutation(len(dev))[:MAX_DEV].tolist()]
        self._dev, self._dev_pairs, _ = encoded_pairs(self.backbone, sample)

    def evaluate(self) -> float:
        predicted = self.backbone.snapshot().logits(self._dev_pairs).argmax(1)
        return float(100 * np.mean(predicted == [example.label for example in self._dev]))

    def parameter_groups(self) -> ParameterGroups:
        head = self.backbone.new_head_parameters()
        in_head = set(head)
        body = [weight for weight in self.backbone.trainable_parameters() if weight not in in_head]
        rate = self.plan.learning_rate
        return [(body, rate), ([*head, *self.hints.parameters()], self.head_rate_factor * rate)]

    def _label_loss(self, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        labels = torch.tensor([int(example.label) for example in examples], device=logits.device)
        return cross_entropy(logits.float(), labels)


class Hints(nn.Module):
    """Two side tasks for training alone: which sentences are needed, and each of the two things that decide the label.

    A label is "the fact is affirmed" XOR "the hypothesis is negated". Neither says anything of it alone, so without
    help a small model stays at chance for a long time.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(width, 3))

    def loss(self, states: Tensor, examples: Sequence[Example], pairs: Sequence[EncodedPair]) -> Tensor:
        logits = states.float() @ self.weights
        needed = torch.full(states.shape[:2], -1.0)
        for row, (example, pair) in enumerate(zip(examples, pairs, strict=True)):
            ends = list(accumulate(len(statement.text) + 1 for statement in example.context))
            marks = np.array(
                [*(statement.role in NEEDED_ROLES if statement.role else -1 for statement in example.context), -1]
            )
            starts = np.array(pair.starts)
            needed[row, : len(starts)] = torch.from_numpy(
                marks[np.where(starts < 0, -1, np.searchsorted(ends, starts, "right"))]
            )
        parts = torch.tensor(
            [[example.hypothesis.negated, example.hypothesis.negated != example.label] for example in examples]
        )
        # Asked of every token: the first alone would give too faint a signal to find the fact by.
        real = torch.arange(states.shape[1]) < torch.tensor([len(pair.tokens) for pair in pairs])[:, None]
        wanted = torch.cat([needed[..., None], torch.where(real[..., None], parts[:, None].float(), -1)], 2).to(
            logits.device
        )
        losses = binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (wanted >= 0)
        return (losses.sum((0, 1)) / (wanted >= 0).sum((0, 1)).clamp(min=1)).sum()


class PlainObjective(ReasoningObjective):
    """The examples as they are."""

    hints: Hints

    def __init__(
        self,
        classifier: PairClassifier,
        examples: Sequence[Example],
        dev: Sequence[Example],
        config: TrainingConfig,
        seed: int,
        is_hinted: bool,
    ) -> None:
        super().__init__(classifier, len(examples), config, seed)
        self._is_hinted = is_hinted
        random = np.random.default_rng(seed)
        size = self.plan.batch_size
        # Only the examples that are drawn are tokenized.
        used, order = np.unique(drawn_order(len(examples), self.plan.batches * size, random), return_inverse=True)
        drawn = [examples[index] for index in used.tolist()]
        self._examples, self._pairs, self.shortened = encoded_pairs(classifier, drawn, is_hinted)
        self._batches = even_batches(order, np.array([len(pair.tokens) for pair in self._pairs]), size, random)
        self.hints = Hints(classifier.width).to(classifier.device)
        self._sample_dev(dev, random)

    def loss(self, batch: int) -> Tensor:
        examples = [self._examples[index] for index in self._batches[batch]]
        pairs = [self._pairs[index] for index in self._batches[batch]]
        output = self.backbone.forward(pairs, states=self._is_hinted)
        loss = self._label_loss(output.logits, examples)
        return loss + self.hints.loss(output.hidden_states[-1], examples, pairs) if self._is_hinted else loss
