"""Vectors without what all of a model's vectors share. One model's cosines are then much like another's."""

from collections.abc import Sequence

from knowgraft.knowledge.general_text import general_sentences
from knowgraft.models import Embedder
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.search import Floats, unit

SENTENCES = 128


class CentredEmbedder:
    def __init__(self, embedder: Embedder, centre: Floats | None = None) -> None:
        """By default the centre is that of general sentences."""
        self.embedder = embedder
        sentences = general_sentences(measured=False)
        embedded = embedder.embed(sentences[:: len(sentences) // SENTENCES] if centre is None else sentences[:1])
        self.engine = embedded.precision, embedded.backend
        self.centre: Floats = unit(embedded.vectors).mean(axis=0) if centre is None else centre

    def embed(self, texts: Sequence[str], progress: Progress = no_progress, cached: bool = True) -> Floats:
        """Unit vectors."""
        vectors = unit(self.embedder.embed(texts, progress, cached).vectors)
        vectors -= self.centre
        return unit(vectors)
