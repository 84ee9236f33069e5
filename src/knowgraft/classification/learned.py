"""What was learned from labelled items, and how well an item fits that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from knowgraft.classification.prototypes import Signal
from knowgraft.classification.reading import ItemVectors
from knowgraft.retrieval.search import Floats

SCALE = 20  # from a cosine to a logit

# From the vectors of items and of classes, to what a method's own head adds to their logits.
Correction = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class LearnedWeights:
    mapping: Floats
    word_vectors: Floats
    class_vectors: Floats
    bias: Floats
    head: dict[str, Floats]
    counts: Floats  # of each class's examples

    def signals(self, items: ItemVectors, correction: Correction | None) -> Iterator[Signal]:
        vectors = items.dense @ self.mapping + items.item_words @ self.word_vectors
        logits = SCALE * vectors @ self.class_vectors.T + self.bias
        yield "learned", logits + correction(vectors, self.class_vectors) if correction else logits
        yield "examples", np.log(self.counts + 0.3)
