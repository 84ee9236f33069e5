"""The one path from texts to vectors, for every kind of model."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from knowgraft.cache import Entry, VectorCache
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.models import static
from knowgraft.models.backends import Encoder, check_numbers, open_encoder, planned_backend
from knowgraft.models.options import EmbeddingKeywords, ModelOptions
from knowgraft.models.prefixes import prefix_of
from knowgraft.models.resolve import ModelLike, ModelSource, resolve_model
from knowgraft.parameters import Seed, checked
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime import distributed

if TYPE_CHECKING:
    from knowgraft.models.sentence_encoder import SentenceEncoder

# Texts tokenized, and stored, at a time: it bounds memory, and what an interrupted run loses.
CHUNK = 16_384


@dataclass(frozen=True)
class Embeddings:
    vectors: NDArray[np.float32]  # a row a text
    truncated: int  # texts cut at the model's length limit
    precision: str
    prefix: str = ""  # what the model read before each text
    backend: str = "torch"  # the library that ran the model: onnxruntime, torch or numpy


class Embedder:
    """A model that is loaded only when a text is missing from the cache."""

    def __init__(
        self, model: ModelLike | ModelSource, options: ModelOptions, seed: int = 0, only_ranks: bool = False
    ) -> None:
        """A job that `only_ranks` candidates needs no exact vectors, and gets the fastest ones by default."""
        self._only_ranks = only_ranks
        self.source = resolve_model(model, options)
        self.seed = seed
        self.prefix = prefix_of(self.source, options)
        self.is_prompt_chosen = bool(options.prompt or self.source.metadata)  # by the user, or in teaching
        self.options = self.prefix.named_in(options)
        self.notices = self.prefix.notices(self.source.name)
        cached = options.cache and self.source.kind == "network"
        identity = self.options.affecting_vectors() | {"prefix": self.prefix.text, "prompts": self.prefix.prompts}
        identity |= {"backend": planned_backend(options), "only_ranks": only_ranks and options.precision == "auto"}
        self._cache = VectorCache(self.source.revision, identity) if cached else None

    @cached_property
    def encoder(self) -> Encoder:
        return open_encoder(self.source, self.options, self._only_ranks, self.notices)

    @property
    def torch_options(self) -> ModelOptions:
        """For the same model in torch, to read its layers or to tune a copy."""
        return replace(self.options, precision="auto") if self.options.precision == "int8" else self.options

    @cached_property
    def layered_encoder(self) -> SentenceEncoder | None:
        """None for a model that has no layers to read or to tune."""
        from knowgraft.models.sentence_encoder import SentenceEncoder, load_encoder

        encoder = load_encoder(self.source, self.torch_options) if self.source.kind == "network" else None
        return encoder if isinstance(encoder, SentenceEncoder) else None

    def embed(self, texts: Sequence[str], progress: Progress = no_progress, cached: bool = True) -> Embeddings:
        """Texts that will not come again need not be `cached`."""
        if not len(texts):
            raise KnowgraftError("There is no text to embed.")
        if self.source.kind != "network":
            vectors, truncated = static.embed(self.source, texts, self.seed, self.notices)
            return Embeddings(vectors, truncated, "float32", backend="numpy")
        distinct = list(dict.fromkeys(texts))
        entries = distributed.on_main_process(lambda: self._stored(distinct)) if cached else {}
        if len(entries) < len(distinct):
            # What "auto" means can change with the machine.
            engine = self.encoder.precision, self.encoder.backend
            entries = {text: entry for text, entry in entries.items() if entry[2:] == engine}
        missing = sorted((text for text in distinct if text not in entries), key=len)
        for start in range(0, len(missing), CHUNK):
            chunk = missing[start : start + CHUNK]

            def report(job: str, done: float, total: float, start: int = start, size: int = len(chunk)) -> None:
                progress(job, start + size * done / total, len(missing))

            vectors, cuts = self.encoder.embed(chunk, report)
            check_numbers(vectors, self.source)
            fresh = {text: (vector, cut, *engine) for text, vector, cut in zip(chunk, vectors, cuts, strict=True)}
            if cached and not distributed.rank():
                self._store(fresh)
            entries |= fresh
        rows = [entries[text] for text in texts]
        truncated = sum(row[1] for row in rows)
        _, _, precision, backend = rows[0]
        return Embeddings(np.array([row[0] for row in rows]), truncated, precision, self.prefix.text, backend)

    def _stored(self, texts: list[str]) -> dict[str, Entry]:
        try:
            return self._cache.get(texts) if self._cache else {}
        except (sqlite3.Error, OSError) as error:
            self._give_up_cache(error)
            return {}

    def _store(self, entries: dict[str, Entry]) -> None:
        try:
            if self._cache:
                self._cache.put(entries)
        except (sqlite3.Error, OSError) as error:
            self._give_up_cache(error)

    def _give_up_cache(self, error: Exception) -> None:
        if self._cache:
            self.notices.append(f"Ran without the cache {self._cache.path} ({error}). It is safe to delete.")
        self._cache = None


@checked
def embed(
    texts: Sequence[str],
    model: ModelLike = DEFAULT_MODEL,
    *,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> Embeddings:
    """A vector for each text.

    Args:
        texts: One text, or several.
        model: A Hub name, a folder, a loaded model, a file of word vectors, or "random".
        seed: Seeds the random vectors.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    listed = [texts] if isinstance(texts, str) else list(texts)
    return Embedder(model, ModelOptions(**model_options), seed).embed(listed, progress)
