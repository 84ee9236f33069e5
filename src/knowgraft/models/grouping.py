"""Which sequences go into one batch. It needs no torch, so every back end uses it."""

from collections.abc import Iterator, Sequence

import numpy as np

from knowgraft.knowledge import Indices
from knowgraft.runtime.ordering import drawn_order

POOL_BATCHES = 50


def by_length(sequences: Sequence[Sequence[int]], tokens_a_batch: int) -> Iterator[list[int]]:
    """Positions of the sequences, in batches of nearly equal length, longest first."""
    order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    start = 0
    while start < len(order):
        longest = len(sequences[order[start]])
        batch = order[start : start + max(1, tokens_a_batch // longest)]
        # A smaller batch beats a padded one where lengths fall steeply, or where enough are just as long.
        shortest = longest if len(sequences[batch[len(batch) // 3]]) == longest and len(batch) > 32 else 0.8 * longest
        batch = [index for index in batch if len(sequences[index]) >= shortest]
        start += len(batch)
        yield batch


def by_equal_length(lengths: Sequence[tuple[int, ...]], tokens_a_batch: int) -> Iterator[list[int]]:
    """The same for a network that must see no padding. Each row has the lengths of all its parts."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for index, own in enumerate(lengths):
        groups.setdefault(own, []).append(index)
    for own, members in groups.items():
        size = max(1, tokens_a_batch // sum(own))
        yield from (members[start : start + size] for start in range(0, len(members), size))


def training_batches(lengths: Sequence[int] | Indices, count: int, size: int, random: np.random.Generator) -> Indices:
    """`count` rows of `size` examples, which have these lengths."""
    return even_batches(drawn_order(len(lengths), count * size, random), np.asarray(lengths), size, random)


def even_batches(order: Indices, lengths: Indices, size: int, random: np.random.Generator) -> Indices:
    """A row a step. Stretches of the order are sorted by length first, so that a batch needs little padding."""
    # A stretch longer than one pass would put an example's repeats side by side.
    stretch = size * max(1, min(POOL_BATCHES, len(lengths) // size))
    pools = (
        pool[np.argsort(lengths[pool], kind="stable")] for pool in np.split(order, range(stretch, len(order), stretch))
    )
    return np.concatenate([random.permutation(pool.reshape(-1, size)) for pool in pools])
