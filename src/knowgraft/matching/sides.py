"""The two taxonomies as the matcher reads them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.knowledge.ancestry import ancestry, parent_matrix
from knowgraft.knowledge.words import Words
from knowgraft.matching.wording import SharedWords, content_words, spaced, substitutions
from knowgraft.progress import Progress
from knowgraft.retrieval.centring import CentredEmbedder
from knowgraft.retrieval.search import Floats, unit
from knowgraft.retrieval.tfidf import Vocabulary, hashed_counts

MOST_LABELS = 6  # of a concept, whose vectors are compared. Any of its labels can be found equal.
DEFINITION_WORDS = 40
PATH_STEPS = 3


class Labels:
    """The names and synonyms of a taxonomy's concepts."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        names = zip(taxonomy.names, taxonomy.synonyms, strict=True)
        every = [list(dict.fromkeys(map(spaced, (name, *sorted(synonyms))))) for name, synonyms in names]
        self.all_words: list[list[Words]] = [list(map(content_words, own)) for own in every]
        self.texts = [label for own in every for label in own[:MOST_LABELS]]
        self.words = [words for own in self.all_words for words in own[:MOST_LABELS]]
        sizes = np.array([min(len(own), MOST_LABELS) for own in every])
        places = np.arange(sizes.max())
        # (concepts, labels): their places in `texts`. A concept with fewer repeats its name.
        self.rows: Indices = (np.cumsum(sizes) - sizes)[:, None] + places * (places < sizes[:, None])
        self.owners: Indices = np.repeat(np.arange(len(sizes)), sizes)


@dataclass(frozen=True)
class Side:
    taxonomy: Taxonomy
    labels: Labels
    lexicon: SharedWords
    label_vectors: Floats  # a row a label
    letters: csr_array  # the same
    path_vectors: Floats  # a row a concept
    definition_vectors: Floats  # zero where there is none

    def __len__(self) -> int:
        return len(self.taxonomy)

    @cached_property
    def padded_vectors(self) -> Floats:
        """(concepts, labels, dimensions)."""
        return self.label_vectors[self.labels.rows]

    @cached_property
    def name_vectors(self) -> Floats:
        return self.label_vectors[self.labels.rows[:, 0]]

    @cached_property
    def parent_vectors(self) -> Floats:
        return unit(self.parents @ self.name_vectors)

    @cached_property
    def word_numbers(self) -> Indices:
        return self.lexicon.numbered(self.labels.words)

    @cached_property
    def name_keys(self) -> Indices:
        return np.array([self.lexicon.keys[own[0]] for own in self.labels.all_words])

    @cached_property
    def keys(self) -> csr_array:
        """(concepts, the lexicon's keys): which sets of words each has as a label."""
        every = enumerate(self.labels.all_words)
        pairs = np.array([(concept, self.lexicon.keys[words]) for concept, own in every for words in set(own)])
        return csr_array((np.ones(len(pairs), np.float32), pairs.T), shape=(len(self), len(self.lexicon.keys)))

    @cached_property
    def parents(self) -> csr_array:
        return parent_matrix(self.taxonomy)

    @cached_property
    def children(self) -> csr_array:
        return csr_array(self.parents.T)

    @cached_property
    def ancestors(self) -> csr_array:
        found = ancestry(self.taxonomy)
        found.setdiag(0)
        found.eliminate_zeros()
        return found

    @cached_property
    def context(self) -> csr_array:
        """(concepts, words): those of its ancestors' names."""
        names = self.word_numbers[self.labels.rows[:, 0]]
        rows, places = np.nonzero(names)
        shape = len(self), len(self.lexicon.words)
        return self.ancestors @ csr_array((np.ones(len(rows), np.float32), (rows, names[rows, places])), shape)


def read_sides(source: Taxonomy, target: Taxonomy, embedder: CentredEmbedder, progress: Progress) -> tuple[Side, Side]:
    both = Labels(source), Labels(target)
    synonyms = [own for labels in both for own in labels.all_words]
    lexicon = SharedWords([words for own in synonyms for words in own])
    texts = [
        lexicon.words[1:],
        both[0].texts,
        *_paths_and_definitions(source),
        both[1].texts,
        *_paths_and_definitions(target),
    ]
    vectors = embedder.embed(list(chain.from_iterable(texts)), progress)
    words, *parts = np.split(vectors, np.cumsum(list(map(len, texts)))[:-1])
    lexicon.learn(np.pad(words, ((1, 0), (0, 0))), substitutions(synonyms))
    counts = hashed_counts([" ".join(words) for labels in both for words in labels.words], pairs=False)
    letters = Vocabulary.of(counts).vectors(counts)

    def side(taxonomy: Taxonomy, labels: Labels, own_letters: csr_array, own: list[Floats]) -> Side:
        definitions = np.zeros_like(own[1])
        definitions[[bool(text) for text in taxonomy.definitions]] = own[2]
        return Side(taxonomy, labels, lexicon, own[0], own_letters, own[1], definitions)

    first = len(both[0].texts)
    return side(source, both[0], letters[:first], parts[:3]), side(target, both[1], letters[first:], parts[3:])


def _paths_and_definitions(taxonomy: Taxonomy) -> tuple[list[str], list[str]]:
    paths = [" > ".join(map(spaced, taxonomy.path_names(index)[-PATH_STEPS:])) for index in range(len(taxonomy))]
    return paths, [" ".join(text.split()[:DEFINITION_WORDS]) for text in taxonomy.definitions if text]
