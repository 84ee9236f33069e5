"""What the items to be classified say without any label: one step of expectation maximisation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowgraft.classification.prototypes import Signal
from knowgraft.classification.reading import ItemVectors
from knowgraft.retrieval.search import Floats

LEAST_ITEMS = 500
MOST_ITEMS = 5000
DOUBT = 3  # a class's mean counts for half if it has this many items


@dataclass(frozen=True)
class Adaptation:
    centre: Floats  # of the items
    class_vectors: Floats  # the mean of each class's likely items, from that centre
    log_shares: Floats

    @classmethod
    def of(cls, vectors: Floats, shares: Iterable[tuple[slice, Floats]]) -> Self:
        """`shares` are those that the taxonomy alone gives to each part of the items."""
        centre = vectors.mean(axis=0)
        sums = counts = np.zeros((), np.float32)
        for rows, own in shares:
            sums = sums + own.T @ (vectors[rows] - centre)
            counts = counts + own.sum(axis=0)
        return cls(centre, sums / (counts[:, None] + DOUBT), np.log(counts / len(vectors) + 0.3 / len(counts)))

    def signals(self, items: ItemVectors) -> Iterator[Signal]:
        yield "other items", (items.dense - self.centre) @ self.class_vectors.T
        yield "share of the items", self.log_shares
