"""An item's shares of the classes: from a weighted sum of named signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from knowgraft.cache.arrays import Arrays
from knowgraft.classification.adaptation import Adaptation
from knowgraft.classification.classes import Classes
from knowgraft.classification.decoding import Decoder
from knowgraft.classification.learned import Correction, LearnedWeights
from knowgraft.classification.metrics import Grades, grade
from knowgraft.classification.prototypes import Prototypes, Signal
from knowgraft.classification.reading import ItemReader, ItemVectors
from knowgraft.classification.shares import BinaryRelevance, Tempering
from knowgraft.models import Embedder
from knowgraft.retrieval.centring import CentredEmbedder
from knowgraft.retrieval.search import Floats, slices
from knowgraft.retrieval.tfidf import Vocabulary
from knowgraft.runtime.threads import threaded_map

SCORES_AT_ONCE = 1 << 22
MOST_ROWS = 256


@dataclass(frozen=True)
class Scorer:
    classes: Classes
    method: str
    reader: ItemReader
    prototypes: Prototypes
    learned: LearnedWeights | None
    weights: dict[str, float]  # by signal
    adaptation: Adaptation | None = None
    to_shares: Tempering | BinaryRelevance = field(default_factory=Tempering)

    @property
    def several(self) -> bool:
        return isinstance(self.to_shares, BinaryRelevance)

    def signals(self, items: ItemVectors) -> Iterator[Signal]:
        yield from self.prototypes.signals(items)
        if self.adaptation:
            yield from self.adaptation.signals(items)
        if self.learned:
            yield from self.learned.signals(items, self._correction)

    @cached_property
    def _correction(self) -> Correction | None:
        if not self.learned or not self.learned.head:
            return None
        from knowgraft.classification.learning import new_head

        head = new_head(self.method, self.classes, len(self.learned.mapping))
        head.take(self.learned.head)
        return head.corrected

    def logits(self, signals: Iterator[Signal]) -> Floats:
        name, values = next(signals)
        total = self.weights[name] * values
        for name, values in signals:
            total += self.weights[name] * values
        return total

    def parts(self, size: int) -> list[slice]:
        """Of so many items, each small enough for all its scores."""
        widest = max(len(self.prototypes.label_vectors), len(self.classes.taxonomy))
        return list(slices(size, int(np.clip(SCORES_AT_ONCE // widest, 8, MOST_ROWS))))

    def map_shares[T](self, work: Callable[[slice, Floats], T], items: ItemVectors) -> Iterator[T]:
        """`work` takes some of the items' rows, and their shares."""
        return threaded_map(
            lambda rows: work(rows, self.to_shares(self.logits(self.signals(items[rows])))), self.parts(len(items))
        )

    def grades(self, decoder: Decoder, items: ItemVectors, gold: Sequence[Sequence[int]]) -> Grades:
        return Grades.joined(self.map_shares(lambda rows, shares: grade(decoder, shares, gold[rows]), items))

    def to_arrays(self) -> Arrays:
        reader = self.reader
        parts = {
            "labels": reader.label_vocabulary,
            "items": reader.item_vocabulary,
            "prototypes": self.prototypes,
            "learned": self.learned,
            "adaptation": self.adaptation,
        }
        arrays = {
            "centre": reader.embedder.centre,
            "relevance" if self.several else "tempering": np.array(self.to_shares),
        }
        for name, part in parts.items():
            for own in fields(part) if part is not None else ():  # type: ignore[arg-type]
                arrays |= _flattened(f"{name}/{own.name}", getattr(part, own.name))
        return arrays

    @classmethod
    def from_arrays(
        cls, arrays: Arrays, weights: dict[str, float], embedder: Embedder, classes: Classes, method: str
    ) -> Self:
        def part(name: str, kind: Any) -> Any:
            return kind(*(_restored(f"{name}/{own.name}", arrays) for own in fields(kind)))

        reader = ItemReader(
            CentredEmbedder(embedder, arrays["centre"]), part("labels", Vocabulary), part("items", Vocabulary)
        )
        learned = part("learned", LearnedWeights) if "learned/mapping" in arrays else None
        adaptation = part("adaptation", Adaptation) if "adaptation/centre" in arrays else None
        to_shares = (
            BinaryRelevance(*arrays["relevance"].tolist())
            if "relevance" in arrays
            else Tempering(*arrays["tempering"].tolist())
        )
        return cls(
            classes,
            method,
            reader,
            part("prototypes", Prototypes),
            learned,
            weights,
            adaptation,
            to_shares,
        )


def _flattened(name: str, value: Any) -> Arrays:
    if isinstance(value, csr_array):
        value = {"data": value.data, "indices": value.indices, "indptr": value.indptr, "shape": np.array(value.shape)}
    return {f"{name}/{key}": own for key, own in value.items()} if isinstance(value, dict) else {name: value}


def _restored(name: str, arrays: Arrays) -> Any:
    if name in arrays:
        return arrays[name]
    inner = {key.removeprefix(f"{name}/"): own for key, own in arrays.items() if key.startswith(f"{name}/")}
    if "indptr" not in inner:
        return inner
    return csr_array((inner["data"], inner["indices"], inner["indptr"]), tuple(inner["shape"]))
