"""Vectors without what all of a model's vectors share. One model's cosines are then much like another's."""

from collections.abc import Sequence

from knowgraft.knowledge.general_text import general_sentences
from knowgraft.models import Embedder
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.search import Floats, slices, unit

SENTENCES = 128


def centre_of(unrelated: Floats) -> Floats:
    return unit(unrelated).mean(axis=0)


def from_centre(vectors: Floats, centre: Floats) -> Floats:
    """As unit vectors, and in place, since they may be most of a job's memory."""
    for rows in slices(len(vectors), 1024):
        vectors[rows] = unit(unit(vectors[rows]) - centre)
    return vectors


class CentredEmbedder:
    def __init__(self, embedder: Embedder, centre: Floats | None = None) -> None:
        """By default the centre is that of general sentences."""
        self.embedder = embedder
        sentences = general_sentences(measured=False)
        embedded = embedder.embed(sentences[:: len(sentences) // SENTENCES] if centre is None else sentences[:1])
        self.engine = embedded.precision, embedded.backend
        self.centre: Floats = centre_of(embedded.vectors) if centre is None else centre

    def embed(self, texts: Sequence[str], progress: Progress = no_progress, cached: bool = True) -> Floats:
        """Unit vectors."""
        return from_centre(self.embedder.embed(texts, progress, cached).vectors, self.centre)
