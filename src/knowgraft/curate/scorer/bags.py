"""Which words, stems and runs of letters some terms have, weighted by how rare they are in a pool of terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from scipy.sparse import csr_array

from knowgraft.curate.scorer.lexical import LexicalFeatures
from knowgraft.knowledge.words import STOP

STEM_LETTERS = 5
# The bag in which a bag's words are counted, where that is not "text".
_COUNTED_IN = {"letters": "letters", "name stems": "stems", "stems": "stems"}


@dataclass(frozen=True)
class Bag:
    columns: dict[str, int]  # by word
    marks: csr_array  # (terms, words)

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]]) -> Bag:
        words = list(chain.from_iterable(texts))
        columns = {word: column for column, word in enumerate(dict.fromkeys(words))}
        indices = np.fromiter(map(columns.__getitem__, words), np.int64, len(words))
        starts = np.cumsum([0, *map(len, texts)])
        marks = csr_array((indices != columns.get(STOP, -1), indices, starts), shape=(len(texts), len(columns)))
        marks.sum_duplicates()
        marks.eliminate_zeros()
        return cls(columns, marks)

    def stemmed(self) -> Bag:
        stems = Bag.of([[word[:STEM_LETTERS]] for word in self.columns])
        return Bag(stems.columns, self.marks @ stems.marks)


def bags_of(wording: LexicalFeatures) -> dict[str, Bag]:
    names = Bag.of(wording.names)
    texts = Bag.of([name + definition for name, definition in zip(wording.names, wording.definitions, strict=True)])
    spaced = (f" {' '.join(name)} " for name in wording.names)
    return {
        "name": names,
        "head": Bag.of(wording.heads),
        "opening": Bag.of(wording.openings),
        "text": texts,
        "name stems": names.stemmed(),
        "stems": texts.stemmed(),
        "letters": Bag.of([[name[index : index + 4] for index in range(len(name) - 3)] for name in spaced]),
    }


def weighted(bags: dict[str, Bag], pool: dict[str, Bag]) -> dict[str, csr_array]:
    """Rows of length 1 over the pool's words, in which a word counts by how rare it is there."""
    found = {}
    for kind, bag in bags.items():
        counted = pool[_COUNTED_IN.get(kind, "text")]
        size, unknown = counted.marks.shape
        counts = np.maximum(np.bincount(counted.marks.indices, minlength=unknown + 1), 1)
        places = np.fromiter(map(counted.columns.get, bag.columns, repeat(unknown)), np.int64)[bag.marks.indices]
        weights = np.log1p(size / counts[places], dtype=np.float32)
        rows = np.repeat(np.arange(bag.marks.shape[0]), np.diff(bag.marks.indptr))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        known = places < unknown
        shape = bag.marks.shape[0], unknown + 1
        found[kind] = csr_array((weights[known], (rows[known], places[known])), shape=shape)
    return found
