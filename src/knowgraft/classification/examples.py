"""Labelled items as the classifier learns from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from knowgraft.classification.reading import ItemVectors
from knowgraft.knowledge import Indices


@dataclass(frozen=True)
class Examples:
    """One for each label of each item."""

    vectors: ItemVectors
    items: Indices  # rows of the vectors
    labels: Indices  # concepts

    @classmethod
    def of(cls, vectors: ItemVectors, concepts: Sequence[Sequence[int]]) -> Self:
        items = np.repeat(np.arange(len(concepts)), list(map(len, concepts)))
        return cls(vectors, items, np.fromiter(chain.from_iterable(concepts), np.int64))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Indices) -> Examples:
        return Examples(self.vectors, self.items[rows], self.labels[rows])
