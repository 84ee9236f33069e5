"""Texts as TF-IDF vectors of their words, their pairs of words, and the runs of letters in their words."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices
from knowgraft.knowledge.words import name_words
from knowgraft.retrieval.search import Floats

# Features are hashed, so that texts can be counted a few at a time and with no vocabulary.
BUCKETS = 1 << 23
LETTERS = 4
LONGEST_WORD = 40


def _bucket(feature: str) -> int:
    return zlib.crc32(feature.encode(errors="surrogatepass")) % BUCKETS


@lru_cache(100_000)
def _letter_buckets(word: str) -> list[int]:
    spaced = f" {word[:LONGEST_WORD]} "
    return [_bucket(spaced[start : start + LETTERS]) for start in range(max(1, len(spaced) - LETTERS + 1))]


def _counts(columns: Indices, lengths: Sequence[int], width: int) -> csr_array:
    starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(lengths), width))


def hashed_counts(texts: Sequence[str], pairs: bool = True, letters: bool = True) -> csr_array:
    """(texts, BUCKETS)."""
    split = list(map(name_words, texts))
    words = list(chain.from_iterable(split))
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    running = np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, split), np.int64))
    buckets = np.fromiter((_bucket(f"<{word}>") for word in numbers), np.int64)[running]
    rows = [owners]
    columns = [buckets]
    if pairs:
        is_within = owners[1:] == owners[:-1]
        rows.append(owners[1:][is_within])
        columns.append(((buckets[:-1] * 1_000_003 + buckets[1:] + 1) % BUCKETS)[is_within])
    if letters:
        runs = list(map(_letter_buckets, numbers))
        by_word = _counts(np.fromiter(chain.from_iterable(runs), np.int64), list(map(len, runs)), BUCKETS)[running]
        rows.append(np.repeat(owners, np.diff(by_word.indptr)))
        columns.append(by_word.indices)
    places = np.concatenate(rows), np.concatenate(columns)
    return csr_array((np.ones(len(places[0]), np.float32), places), shape=(len(texts), BUCKETS))


def row_sizes(matrix: csr_array) -> Indices:
    return np.asarray(np.diff(matrix.indptr), np.int64)


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    data = matrix.data / np.repeat(np.maximum(lengths, 1e-12), row_sizes(matrix))
    return csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


@dataclass(frozen=True)
class Vocabulary:
    """The buckets that are kept, and how rare each is."""

    buckets: Indices  # sorted
    rarity: Floats  # with one more at the end, for all that are not kept

    @classmethod
    def of(cls, counts: csr_array, least: int = 1, most_buckets: int = BUCKETS) -> Self:
        """The commonest buckets, of those that are in at `least` so many of the texts."""
        buckets, frequencies = np.unique(counts.indices, return_counts=True)
        commonest = np.sort(np.argsort(-frequencies, kind="stable")[:most_buckets])
        kept = commonest[frequencies[commonest] >= least]
        rarity = np.log((counts.shape[0] + 1) / np.append(frequencies[kept], 1)) + 0.1
        return cls(buckets[kept].astype(np.int64), rarity.astype(np.float32))

    def __len__(self) -> int:
        return len(self.buckets)

    def vectors(self, counts: csr_array) -> csr_array:
        """Rows of length 1 at most: what the vocabulary lacks counts towards that length."""
        places = np.searchsorted(self.buckets, counts.indices)
        is_known = np.append(self.buckets, -1)[places] == counts.indices
        places[~is_known] = len(self)
        weights = (1 + np.log(counts.data)) * self.rarity[places]
        rows = np.repeat(np.arange(counts.shape[0]), row_sizes(counts))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        starts = np.concatenate([[0], np.cumsum(np.bincount(rows[is_known], minlength=counts.shape[0]))])
        kept = weights[is_known].astype(np.float32), places[is_known].astype(np.int32), starts.astype(np.int32)
        return csr_array(kept, shape=(counts.shape[0], len(self)))
