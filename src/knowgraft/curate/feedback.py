"""A first ranking from a corpus: BM25 with RM3 feedback finds passages, and the passages name candidates."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from knowgraft.curate.scorer.signals import slices
from knowgraft.curate.scorer.structure import largest, spread
from knowgraft.curate.scorer.wording import Wording, words_of
from knowgraft.errors import KnowgraftError

# BM25's k1 and b, and RM3's passages, words and weight of the query, as Anserini has them.
K1, B = 0.9, 0.4
FEEDBACK_PASSAGES, FEEDBACK_WORDS, QUERY_WEIGHT = 10, 10, 0.5
PASSAGES, PASSAGE_WORDS = 100, 80


class Corpus:
    def __init__(self, lines: Sequence[str]) -> None:
        texts = map(words_of, lines)
        self.passages = [
            words[at : at + PASSAGE_WORDS] for words in texts for at in range(0, len(words), PASSAGE_WORDS)
        ]
        self.counter = CountVectorizer(
            analyzer=lambda words: [word for word in words if word.isalnum()], dtype=np.float32
        )
        try:
            counts = csr_array(self.counter.fit_transform(self.passages))
        except ValueError as error:
            raise KnowgraftError("The corpus has no words. Give a text file with a passage a line.") from error
        frequencies, lengths = np.bincount(counts.indices), counts.sum(axis=1)
        rarity = np.log1p((len(lengths) - frequencies + 0.5) / (frequencies + 0.5))
        # Feedback would otherwise be all "the" and "of".
        self.language = csr_array(normalize(counts, "l1").multiply(frequencies <= max(0.1 * len(lengths), 3)))
        damping = np.repeat(K1 * (1 - B + B * lengths / lengths.mean()), np.diff(counts.indptr))
        counts.data = (rarity[counts.indices] * counts.data / (counts.data + damping)).astype(np.float32)
        self.index = csr_array(counts.T)

    def search(self, queries: csr_array, count: int) -> csr_array:
        """The BM25 scores of the best passages for weighted words."""
        return _best(queries @ self.index, count)

    def expanded(self, queries: csr_array) -> csr_array:
        feedback = _best(self.search(queries, FEEDBACK_PASSAGES) @ self.language, FEEDBACK_WORDS)
        return csr_array(QUERY_WEIGHT * normalize(queries, "l1") + (1 - QUERY_WEIGHT) * normalize(feedback, "l1"))

    def rank(self, terms: Wording, vocabulary: Wording) -> csr_array:
        """(terms, vocabulary): the summed scores of a term's passages that name a candidate, by how rare that is."""
        queries = csr_array(self.counter.transform(terms.names))
        found = csr_array(
            vstack([self.search(self.expanded(queries[rows]), PASSAGES) for rows in slices(len(terms.names), 32)])
        )
        named = Counter(
            (passage, owner)
            for passage in np.unique(found.indices).tolist()
            for start, end, _ in vocabulary.spans_in(self.passages[passage])
            for owner in vocabulary.owners[self.passages[passage][start:end]]
        )
        passages, owners = np.array(list(named), np.int64).reshape(-1, 2).T
        naming = csr_array(
            (np.ones(len(named), np.float32), (passages, owners)), shape=(len(self.passages), len(vocabulary.names))
        )
        rarity = (
            self.counter.transform(vocabulary.names)
            .sign()
            .multiply(np.log1p(len(self.passages) / np.diff(self.index.indptr)))
        )
        return csr_array((found.power(3) @ naming).multiply(rarity.max(axis=1).toarray().ravel() ** 2))


def _best(scores: csr_array, count: int) -> csr_array:
    return spread(*largest(csr_array(scores), count), scores.shape[1])
