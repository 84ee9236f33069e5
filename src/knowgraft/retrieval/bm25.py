"""BM25 (Robertson et al. 1994) with RM3 feedback (Abdul-Jaleel et al. 2004), over passages of words."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from knowgraft.errors import KnowgraftError
from knowgraft.retrieval.search import largest, spread

# BM25's k1 and b, and RM3's passages, words and weight of the query, as Anserini has them.
K1 = 0.9
B = 0.4
FEEDBACK_PASSAGES = 10
FEEDBACK_WORDS = 10
QUERY_WEIGHT = 0.5
PASSAGE_WORDS = 80


class BM25Index:
    def __init__(self, texts: Iterable[tuple[str, ...]]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # it takes a second, which few jobs need

        self.passages = [
            words[index : index + PASSAGE_WORDS] for words in texts for index in range(0, len(words), PASSAGE_WORDS)
        ]
        self.counter = CountVectorizer(
            analyzer=lambda words: [word for word in words if word.isalnum()], dtype=np.float32
        )
        try:
            counts = csr_array(self.counter.fit_transform(self.passages))
        except ValueError as error:
            raise KnowgraftError("The corpus has no words. Give a text file with a passage a line.") from error
        frequencies = np.bincount(counts.indices)
        lengths = counts.sum(axis=1)
        rarity = np.log1p((len(lengths) - frequencies + 0.5) / (frequencies + 0.5))
        # Feedback would otherwise be all "the" and "of".
        self.language = csr_array(_shares(counts).multiply(frequencies <= max(0.1 * len(lengths), 3)))
        damping = np.repeat(K1 * (1 - B + B * lengths / lengths.mean()), np.diff(counts.indptr))
        counts.data = (rarity[counts.indices] * counts.data / (counts.data + damping)).astype(np.float32)
        self.index = csr_array(counts.T)

    def search(self, queries: csr_array, count: int) -> csr_array:
        """The BM25 scores of the best passages for weighted words."""
        return _best(queries @ self.index, count)

    def expanded(self, queries: csr_array) -> csr_array:
        feedback = _best(self.search(queries, FEEDBACK_PASSAGES) @ self.language, FEEDBACK_WORDS)
        return csr_array(QUERY_WEIGHT * _shares(queries) + (1 - QUERY_WEIGHT) * _shares(feedback))


def _shares(weights: csr_array) -> csr_array:
    return csr_array(weights.multiply(1 / np.maximum(weights.sum(axis=1), 1e-30)[:, None]))


def _best(scores: csr_array, count: int) -> csr_array:
    return spread(*largest(csr_array(scores), count), scores.shape[1])
