"""Items as vectors and as words. Each column of an item counts the same, however long it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from knowgraft.formats.item_tables import Fields
from knowgraft.knowledge import Indices
from knowgraft.knowledge.passages import Passage
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.centring import CentredEmbedder
from knowgraft.retrieval.search import Floats, slices, unit
from knowgraft.retrieval.tfidf import Vocabulary, hashed_counts, unit_rows

PART_CHARACTERS = 600  # which fit the shortest models, in English
ITEMS_AT_ONCE = 4096
MOST_CACHED = 20_000  # the vectors of more items than this would crowd out the rest of the cache


@dataclass(frozen=True)
class ItemVectors:
    dense: Floats
    label_words: csr_array  # over the vocabulary of the taxonomy
    item_words: csr_array  # over that of the labelled items

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Indices | slice) -> ItemVectors:
        return ItemVectors(self.dense[rows], self.label_words[rows], self.item_words[rows])


def summing(sizes: Sequence[int] | Indices) -> csr_array:
    """(groups, members): it adds up each run of so many rows."""
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return csr_array((np.ones(starts[-1], np.float32), np.arange(starts[-1]), starts), (len(sizes), starts[-1]))


def _parts(text: str) -> list[str]:
    return (
        [text]
        if len(text) <= PART_CHARACTERS
        else [part.text for part in Passage(text).pieces(PART_CHARACTERS)] or [text]
    )


@dataclass(frozen=True)
class ItemReader:
    embedder: CentredEmbedder
    label_vocabulary: Vocabulary
    item_vocabulary: Vocabulary

    def read(self, items: Sequence[Fields], cached: bool, progress: Progress = no_progress) -> ItemVectors:
        dense = np.empty((len(items), len(self.embedder.centre)), np.float32)
        words = []
        for rows in slices(len(items), ITEMS_AT_ONCE):
            texts = [text for fields in items[rows] for text in fields]
            by_item = summing(list(map(len, items[rows])))
            dense[rows] = unit(by_item @ self._embedded(texts, cached))
            counts = hashed_counts(texts)
            words.append(
                (
                    by_item @ self.label_vocabulary.vectors(counts),
                    unit_rows(by_item @ self.item_vocabulary.vectors(counts)),
                )
            )
            progress("Reading items", rows.stop, len(items))
        return ItemVectors(dense, *(vstack(own, format="csr") for own in zip(*words, strict=True)))

    def _embedded(self, texts: Sequence[str], cached: bool) -> Floats:
        """A long text is the mean of its parts, by their lengths."""
        parts = list(map(_parts, texts))
        flat = [part for own in parts for part in own]
        vectors = self.embedder.embed(flat, cached=cached) * np.array(list(map(len, flat)), np.float32)[:, None]
        return unit(summing(list(map(len, parts))) @ vectors)
