"""What the taxonomy alone says of each class, and how well an item fits that."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array

from knowgraft.classification.classes import Classes
from knowgraft.classification.reading import ItemVectors, summing
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.knowledge.concept_text import NAME_AND_DEFINITION, concept_texts, name_parts
from knowgraft.progress import Progress
from knowgraft.retrieval.centring import CentredEmbedder
from knowgraft.retrieval.neighbours import nearest
from knowgraft.retrieval.search import Floats, unit
from knowgraft.retrieval.tfidf import Vocabulary, hashed_counts

MOST_SYNONYMS = 30
DEFINITION_WORDS = 60
DEFINITION_WEIGHT = 1.3  # in a prototype, beside the mean of the labels
CROWD = 10

Signal = tuple[str, Floats]  # anything that broadcasts to (items, classes)


@dataclass(frozen=True)
class Prototypes:
    """A label is a concept's name, one of its synonyms, or a part of a name such as "Gloves/Mittens"."""

    vectors: Floats  # a row a class
    family_vectors: Floats  # of it and its siblings
    crowding: Floats  # its mean cosine to the nearest other classes. One in a crowd is near to too many items.
    label_counts: Indices
    label_vectors: Floats
    label_words: csr_array  # (words, labels)

    @classmethod
    def of(cls, classes: Classes, embedder: CentredEmbedder, progress: Progress) -> tuple[Self, Vocabulary]:
        taxonomy = classes.taxonomy
        concepts = classes.concepts.tolist()
        labels = [_labels(taxonomy, concept) for concept in concepts]
        flat = list(chain.from_iterable(labels))
        described = concept_texts(taxonomy, NAME_AND_DEFINITION, DEFINITION_WORDS)
        embedded = embedder.embed([*flat, *(described[concept] for concept in concepts)], progress)
        label_vectors, definitions = np.split(embedded, [len(flat)])
        by_class = summing(list(map(len, labels)))
        means = unit(by_class @ label_vectors)
        parents = classes.parents[concepts]
        # A root has no family but itself.
        families = unit(parents @ unit(parents.T @ means) + 1e-3 * means)
        itself = csr_array(eye_array(len(means)))
        crowding = nearest(means, means, max(1, min(CROWD, len(means) - 1)), itself)[0].mean(axis=1)
        counts = hashed_counts(flat)
        vocabulary = Vocabulary.of(by_class @ counts)
        prototypes = cls(
            vectors=unit(means + DEFINITION_WEIGHT * definitions),
            family_vectors=families,
            crowding=crowding,
            label_counts=np.diff(by_class.indptr),
            label_vectors=label_vectors,
            label_words=csr_array(vocabulary.vectors(counts).T),
        )
        return prototypes, vocabulary

    def signals(self, items: ItemVectors) -> Iterator[Signal]:
        starts = np.cumsum(self.label_counts) - self.label_counts
        yield "prototype", items.dense @ self.vectors.T
        yield "family", items.dense @ self.family_vectors.T
        yield "crowding", self.crowding
        yield "nearest label", np.maximum.reduceat(items.dense @ self.label_vectors.T, starts, axis=1)
        words = np.maximum.reduceat((items.label_words @ self.label_words).toarray(), starts, axis=1)
        yield "words", words
        yield "same words", np.square(np.square(np.square(words)))


def _labels(taxonomy: Taxonomy, concept: int) -> list[str]:
    name = taxonomy.names[concept]
    synonyms = sorted(taxonomy.synonyms[concept], key=lambda text: (len(text), text))[:MOST_SYNONYMS]
    return list(dict.fromkeys((name, *name_parts(name), *synonyms)))
