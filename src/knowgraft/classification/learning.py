"""What labelled items teach: a linear map of the items' vectors, a vector for each of their words, and a shift for each
class. All start at no change, so a class with no example stays where the taxonomy put it."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from knowgraft.classification.classes import Classes
from knowgraft.classification.examples import Examples
from knowgraft.classification.learned import SCALE, LearnedWeights
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress
from knowgraft.registry.classifiers import CLASSIFIERS
from knowgraft.retrieval.search import Floats
from knowgraft.runtime.ordering import drawn_order
from knowgraft.runtime.seeding import seeded
from knowgraft.training.loop import train
from knowgraft.training.losses import any_label_loss
from knowgraft.training.schedule import Schedule, rate_share

BATCH = 64
EPOCHS = 6
LEAST_STEPS = 150
MOST_STEPS = 4000  # past these, the batches grow
MOST_EXAMPLES = 2_000_000
MAP_RATE = 3e-4
BIAS_RATE = 2e-2
HEAD_RATE = 1e-2
WORD_DROPOUT = 0.3
# For `RowAdagrad`: the first rate, and the length of gradient from which it falls.
WORD_STEPS = 2.0, 0.15
CLASS_STEPS = 0.2, 1.0


class Head(nn.Module):
    """The loss, and any further scores. A variant overrides either."""

    def __init__(self, classes: Classes, width: int) -> None:
        super().__init__()
        self.classes = classes

    def correction(self, items: Tensor, concepts: Tensor) -> Tensor | float:
        """What is added to the logits, (items, classes)."""
        return 0.0

    def loss(self, logits: Tensor, labels: Indices) -> Tensor:
        is_meant = torch.from_numpy(self.classes.meant[labels].toarray() > 0)
        return any_label_loss(logits, is_meant).mean()

    @torch.no_grad()
    def corrected(self, items: Floats, concepts: Floats) -> Floats:
        return np.asarray(self.correction(torch.from_numpy(items), torch.from_numpy(concepts)), np.float32)

    def take(self, weights: dict[str, Floats]) -> None:
        self.load_state_dict({name: torch.from_numpy(weight) for name, weight in weights.items()})


class RowAdagrad:
    """A large table, of which a rare row moves little. Adam would move all alike, and take far longer."""

    def __init__(self, table: Tensor, rate: float, damping: float) -> None:
        self.table = table
        self._rate = rate * damping
        self._squares = torch.full((len(table),), damping**2)

    def step(self, rows: Tensor, gradients: Tensor, share: float) -> None:
        self._squares[rows] += gradients.square().sum(1)
        self.table.index_add_(0, rows, gradients * self._squares[rows].rsqrt()[:, None], alpha=-self._rate * share)


def new_head(method: str, classes: Classes, width: int, seed: int = 0) -> Head:
    with seeded(seed):
        head: Head = CLASSIFIERS[method].load()(classes, width)
    return head


def learn(
    examples: Examples, prototypes: Floats, classes: Classes, method: str, seed: int, progress: Progress
) -> LearnedWeights:
    width = prototypes.shape[1]
    head = new_head(method, classes, width, seed)
    mapping = nn.Parameter(torch.eye(width))
    bias = nn.Parameter(torch.zeros(len(classes)))
    concepts = RowAdagrad(torch.tensor(prototypes), *CLASS_STEPS)
    words = RowAdagrad(torch.zeros(examples.vectors.item_words.shape[1], width), *WORD_STEPS)
    shown = max(min(EPOCHS * len(examples), MOST_EXAMPLES), len(examples))
    steps = min(max(shown // BATCH, LEAST_STEPS), MOST_STEPS)
    size = min(len(examples), max(BATCH, shown // steps))
    random = np.random.default_rng(seed)
    batches = drawn_order(len(examples), steps * size, random).reshape(steps, size)

    def loss_at(step: int) -> Tensor:
        rate = rate_share((step + 0.5) / steps)
        items = examples.vectors[examples.items[batches[step]]]
        used, columns = np.unique(items.item_words.indices, return_inverse=True)
        is_kept = random.random(len(columns), np.float32) >= WORD_DROPOUT
        weights = items.item_words.data * is_kept / np.float32(1 - WORD_DROPOUT)
        own_words = csr_array((weights, columns, items.item_words.indptr), (size, len(used)))
        shifts = torch.from_numpy(own_words @ words.table.numpy()[used]).requires_grad_()
        classes_now = concepts.table.clone().requires_grad_()

        def move_words(gradient: Tensor) -> None:
            words.step(torch.from_numpy(used), torch.from_numpy(own_words.T @ gradient.numpy()) * (size / BATCH), rate)

        shifts.register_hook(move_words)
        classes_now.register_hook(
            lambda gradient: concepts.step(torch.arange(len(classes)), gradient * (size / BATCH), rate)
        )
        vectors = torch.from_numpy(items.dense) @ mapping + shifts
        logits = SCALE * vectors @ classes_now.T + bias + head.correction(vectors, classes_now)
        logits = logits.masked_fill(torch.as_tensor(examples.also_right(batches[step], classes)), -torch.inf)
        return head.loss(logits, examples.labels[batches[step]])

    groups = [([mapping], MAP_RATE), ([bias], BIAS_RATE), (list(head.parameters()), HEAD_RATE)]
    train(groups, loss_at, None, Schedule(steps, 1, keeps_start=False), progress=progress)
    extra = {name: weight.numpy() for name, weight in head.state_dict().items()}
    meant = classes.meant[examples.labels]
    shares = csr_array(meant.multiply(1 / meant.sum(axis=1)[:, None]))
    return LearnedWeights(
        mapping=mapping.detach().numpy(),
        word_vectors=words.table.numpy(),
        class_vectors=concepts.table.numpy(),
        bias=bias.detach().numpy(),
        head=extra,
        counts=shares.sum(axis=0),
    )
