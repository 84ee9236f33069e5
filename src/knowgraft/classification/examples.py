"""Labelled items as the classifier learns from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from knowgraft.classification.classes import Classes
from knowgraft.classification.reading import ItemVectors
from knowgraft.knowledge import Indices


@dataclass(frozen=True)
class Examples:
    """One for each label of each item."""

    vectors: ItemVectors
    items: Indices  # rows of the vectors
    labels: Indices  # concepts
    all_labels: Sequence[Sequence[int]] | None = None  # of each item, where any has several

    @classmethod
    def of(cls, vectors: ItemVectors, concepts: Sequence[Sequence[int]]) -> Self:
        items = np.repeat(np.arange(len(concepts)), list(map(len, concepts)))
        labels = np.fromiter(chain.from_iterable(concepts), np.int64)
        return cls(vectors, items, labels, concepts if len(labels) > len(concepts) else None)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Indices) -> Examples:
        return Examples(self.vectors, self.items[rows], self.labels[rows], self.all_labels)

    def also_right(self, rows: Indices | slice, classes: Classes) -> NDArray[np.bool_] | bool:
        """(rows, classes): those of an item's other labels. They are no rivals to this one, or each would lower it."""
        if self.all_labels is None:
            return False
        every = classes.marks([self.all_labels[item] for item in self.items[rows]]) @ classes.meant
        return (every.toarray() > 0) & (classes.meant[self.labels[rows]].toarray() == 0)  # type: ignore[no-any-return]
