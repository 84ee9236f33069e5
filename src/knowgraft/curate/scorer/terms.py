"""Terms as the scorer sees them: words, weighted bags of words, and vectors."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.cache import Arrays, remembered
from knowgraft.curate.scorer.bags import Bag, bags_of, weighted
from knowgraft.curate.scorer.lexical import OPENING_WORDS, LexicalFeatures, mentions, without_subject
from knowgraft.knowledge import Taxonomy
from knowgraft.knowledge.concept_text import NAME_AND_DEFINITION, concept_texts
from knowgraft.models import Embedder, Embeddings
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.centring import centre_of, from_centre
from knowgraft.retrieval.search import Floats, unit

NAME, FULL, OPENING = range(3)
VIEWS = ("name", "text", "opening")
# Of a definition. On dev, more add nothing to what its later words give as words.
EMBEDDED_WORDS = 16
NAME_IN_TEXT = 0.4
# Eight words each, for the names of classes, of shop departments, of topics, and of single things.
ANCHORS = (
    "category type kind group class things general various",
    "supplies equipment accessories products goods parts gear materials",
    "policy studies management system field affairs activity theory",
    "spoon badger tulip button anchovy trombone pebble sock",
)
ANCHOR_NAMES = ("a class", "a department", "a topic", "a single thing")
UNRELATED_TEXTS = Path(__file__).with_name("unrelated.txt")


@dataclass(frozen=True, eq=False)
class Terms:
    listed: Taxonomy  # its edges are not looked at
    vectors: Floats  # (terms, NAME | FULL | OPENING, dimensions), of length 1
    anchors: Floats  # the mean vector of each of `ANCHORS`
    precision: str
    backend: str

    @classmethod
    def embedded(
        cls, listed: Taxonomy, embedder: Embedder, progress: Progress = no_progress, reads_openings: bool = True
    ) -> Terms:
        """Without `reads_openings`, what a text adds to its name stands in for its opening, at no cost."""
        views: list[Iterable[str]] = [listed.names]
        if any(listed.definitions):
            views.append(concept_texts(listed, NAME_AND_DEFINITION, EMBEDDED_WORDS))
            views.append(
                map(_opening, listed.names, listed.definitions, strict=True) if reads_openings else listed.names
            )
        texts = list(chain.from_iterable(zip(*views, strict=True)))
        embedded = centred([*texts, *" ".join(ANCHORS).split()], embedder, progress)
        vectors, anchors = np.split(embedded.vectors, [len(texts)])
        vectors = vectors.reshape(len(listed), len(views), -1)
        if len(views) > 1 and not reads_openings:
            vectors[:, OPENING] = unit(vectors[:, FULL] - NAME_IN_TEXT * vectors[:, NAME])
        anchors = anchors.reshape(len(ANCHORS), -1, anchors.shape[1]).mean(axis=1)
        return cls(listed, _in_views(vectors), anchors, embedded.precision, embedded.backend)

    @classmethod
    def remembered(cls, listed: Taxonomy, embedder: Embedder, progress: Progress, reads_openings: bool) -> Terms:
        """The same for a taxonomy that is met again and again. One file is read far faster than each text's vector."""

        def arrays() -> Arrays:
            terms = cls.embedded(listed, embedder, progress, reads_openings)
            engine = np.frombuffer(f"{terms.precision} {terms.backend}".encode(), np.uint8)
            return {"vectors": terms.distinct_vectors, "anchors": terms.anchors, "engine": engine}

        if embedder.source.kind != "network":
            return cls.embedded(listed, embedder, progress, reads_openings)
        identity = embedder.source.revision, embedder.prefix, listed.digest, reads_openings
        found = remembered(arrays, "scorers", embedder.options, *identity)
        return cls(listed, _in_views(found["vectors"]), found["anchors"], *found["engine"].tobytes().decode().split())

    def __len__(self) -> int:
        return len(self.listed)

    def subset(self, keep: NDArray[np.bool_]) -> Terms:
        return replace(self, listed=self.listed.subset(keep), vectors=_in_views(self.distinct_vectors[keep]))

    @property
    def distinct_vectors(self) -> Floats:
        """Without definitions, only the names'."""
        return self.vectors if any(self.listed.definitions) else self.vectors[:, :1]

    @cached_property
    def wording(self) -> LexicalFeatures:
        return LexicalFeatures(self.listed)

    @cached_property
    def own_mentions(self) -> dict[str, csr_array]:
        return mentions(self.wording, self.wording)

    @cached_property
    def bags(self) -> dict[str, Bag]:
        return bags_of(self.wording)

    @cached_property
    def own_weights(self) -> dict[str, csr_array]:
        """Each bag, with words weighted by how rare they are among these terms."""
        return weighted(self.bags, self.bags)


def centred(texts: list[str], embedder: Embedder, progress: Progress = no_progress) -> Embeddings:
    """Unit vectors. Models differ in how alike they find unrelated texts, so that is taken out."""
    embedded = embedder.embed([*texts, *UNRELATED_TEXTS.read_text(encoding="utf-8").splitlines()], progress)
    vectors, unrelated = np.split(embedded.vectors, [len(texts)])
    return replace(embedded, vectors=from_centre(vectors, centre_of(unrelated)))


def _opening(name: str, definition: str) -> str:
    return " ".join(without_subject(definition).split()[:OPENING_WORDS]) if definition else name


def _in_views(vectors: Floats) -> Floats:
    """With names alone, the three views are one, and share their memory."""
    return np.broadcast_to(vectors, (len(vectors), len(VIEWS), vectors.shape[2]))
