"""Proxy-NCA (Movshovitz-Attias et al. 2017): each leaf has a trained vector, to which its texts are drawn.

One softmax over those vectors tells a text from its leaf's siblings, and from every other leaf, with no negatives to
embed. Unlike in the paper, the proxies start from the leaves' own texts, and a leaf's name is held to its proxy, since
the names are all that is left of them in the saved model.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from knowgraft.evaluation.splits import in_split_order
from knowgraft.hierarchy.leaf_task import LeafTask, LeafText
from knowgraft.models.batching import Tokens
from knowgraft.retrieval.search import Floats, unit
from knowgraft.runtime.ordering import drawn_order
from knowgraft.training.losses import any_label_loss

# Chosen on the dev parts of ESCO's titles and WDC's products.
SCALE = 20.0  # from a cosine to a logit
NAME_PULL = 25.0
PROXY_RATE = 1e-3
USUAL_SPREAD = 0.6  # the least mean distance between proxies at which those three hold
USUAL_WIDTH = 384
PARENT_WEIGHT = 0.5  # in a proxy's start, where the name, the synonyms and the definition each have 1
STARTING_SYNONYMS = 6
# Texts of each kind in a batch of the usual size.
NAMES = 48
SYNONYMS = 96
SYNONYMS_BESIDE_ITEMS = 32
DEFINITIONS = 6
ITEMS = 96
ITEM_TOKENS = 1500  # so there are fewer long items
LONGEST_ITEM = 128
MOST_PASSES = 10
ITEM_PASSES = 4  # for which training goes on, up to so many steps:
MOST_ITEM_STEPS = 600

Tokenize = Callable[[list[str]], list[Tokens]]


def starting_proxies(task: LeafTask, embed: Callable[[list[str]], Floats]) -> Floats:
    proxies = unit(embed(task.names))
    by_leaf = groupby(sorted(in_split_order(task.synonyms, lambda each: each.text), key=_leaves), _leaves)
    synonyms = list(chain.from_iterable(islice(own, STARTING_SYNONYMS) for _, own in by_leaf))
    for texts, weight in ((synonyms, 1.0), (task.definitions, 1.0), (task.parents, PARENT_WEIGHT)):
        if texts:
            sums = np.zeros_like(proxies)
            np.add.at(sums, [each.leaves[0] for each in texts], unit(embed([each.text for each in texts])))
            proxies += weight * unit(sums)
    return unit(proxies)


def narrowness(proxies: Floats) -> float:
    """Some models put all texts in a narrow cone, where small differences of cosine must count this much more."""
    centre = proxies.mean(axis=0)
    return max(1.0, USUAL_SPREAD / max(1 - float(centre @ centre), 0.01))


def proxy_rate(proxies: Floats) -> float:
    """In step with how far the proxies' coordinates are apart."""
    return PROXY_RATE * math.sqrt(USUAL_WIDTH / proxies.shape[1] / narrowness(proxies))


def _leaves(text: LeafText) -> tuple[int, ...]:
    return text.leaves


def items_a_batch(task: LeafTask, tokenize: Tokenize) -> int:
    sample = [each.text for each in task.items[:: len(task.items) // 500 + 1]]
    length = np.mean([min(len(tokens), LONGEST_ITEM) for tokens in tokenize(sample)]) if sample else 1
    return min(ITEMS, math.ceil(ITEM_TOKENS / length))


def steps_for_items(task: LeafTask, tokenize: Tokenize) -> int:
    return min(ITEM_PASSES * len(task.items) // items_a_batch(task, tokenize), MOST_ITEM_STEPS)


@dataclass(frozen=True)
class TaskBatch:
    tokens: list[Tokens]  # of the texts, and then of the names
    leaves: list[tuple[int, ...]]  # of each of those
    named: list[int]  # the leaves whose names they are


class TaskBatches:
    """Each kind of text is dealt out in passes of its own. `size` is the batches' share of their usual size."""

    def __init__(self, task: LeafTask, tokenize: Tokenize, batches: int, size: float, seed: int) -> None:
        self._task = task
        self._tokenize = tokenize
        self.name_tokens = tokenize(task.names)
        random = np.random.default_rng(seed)

        def dealt(count: int, usual: int) -> np.ndarray:
            """(batches, texts)."""
            each = min(count, math.ceil(size * usual), math.ceil(MOST_PASSES * count / batches))
            return (drawn_order(count, batches * each, random) if count else np.zeros(0, int)).reshape(batches, each)

        # A leaf of which nothing is known but its name is left to the hierarchy.
        texts = chain(task.synonyms, task.definitions, task.parents, task.items)
        known = np.array(sorted({each.leaves[0] for each in texts if len(each.leaves) == 1}), np.int64)
        self._names = known[dealt(len(known), NAMES)]
        self._synonyms = dealt(len(task.synonyms), SYNONYMS_BESIDE_ITEMS if task.items else SYNONYMS)
        self._definitions = dealt(len(task.definitions), DEFINITIONS)
        self._items = dealt(len(task.items), items_a_batch(task, tokenize))

    def __getitem__(self, batch: int) -> TaskBatch:
        task = self._task
        items = [task.items[index] for index in self._items[batch]]
        texts = [
            *(task.synonyms[index] for index in self._synonyms[batch]),
            *(task.definitions[index] for index in self._definitions[batch]),
            *items,
        ]
        # An item moves its leaf's proxy, so the name must follow. The commonest leaves then get the most care.
        named = [*self._names[batch].tolist(), *(item.leaves[0] for item in items if len(item.leaves) == 1)]
        whole = self._tokenize([each.text for each in texts]) if texts else []
        # The last token may be the one that is pooled.
        tokens = [own if len(own) <= LONGEST_ITEM else (*own[: LONGEST_ITEM - 1], own[-1]) for own in whole]
        return TaskBatch(
            [*tokens, *(self.name_tokens[leaf] for leaf in named)],
            [*(each.leaves for each in texts), *((leaf,) for leaf in named)],
            named,
        )


def proxy_loss(
    vectors: Tensor, proxies: Tensor, leaves: Sequence[tuple[int, ...]], named: Sequence[int], narrow: float = 1.0
) -> Tensor:
    """The last of the vectors are those of the `named` leaves' names. `narrow` is the `narrowness`."""
    distances = narrow * (1 - normalize(vectors) @ normalize(proxies).T)
    is_right = torch.zeros(distances.shape, dtype=torch.bool)
    rows = [row for row, own in enumerate(leaves) for _ in own]
    is_right[rows, list(chain.from_iterable(leaves))] = True
    is_right = is_right.to(distances.device)
    texts = len(vectors) - len(named)
    losses = any_label_loss(-SCALE * distances, is_right)
    names = losses[texts:] + NAME_PULL * (distances[texts:] * is_right[texts:]).sum(dim=1)
    return losses[:texts].sum() / max(texts, 1) + names.sum() / max(len(named), 1)
