"""The head that turns texts into vectors, by a sentence-transformers model's own pooling and later modules."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knowgraft.errors import KnowgraftError
from knowgraft.models import batching, kernels
from knowgraft.models.architectures import position_limit
from knowgraft.models.backbone import Backbone
from knowgraft.models.backends import check_numbers
from knowgraft.models.batching import Batch, Tokens
from knowgraft.models.frozen_layers import FrozenLayers
from knowgraft.models.grouping import by_length
from knowgraft.models.options import ModelOptions
from knowgraft.models.pipelines import load_pipeline, pools_a_network
from knowgraft.models.prefixes import prefix_of
from knowgraft.models.resolve import ModelSource
from knowgraft.progress import Progress, no_progress

Vectors = NDArray[np.float32]


class NoLayersError(KnowgraftError):
    """The pipeline is a router, or static vectors."""


class SentenceEncoder(Backbone):
    backend = "torch"

    def _load(self, dtype: torch.dtype, seed: int, **settings: Any) -> None:
        name = self.source.name
        if self.source.is_grafted:
            raise KnowgraftError(f"{name} has entity vectors, which embedding cannot use. Give a model without.")
        self.pipeline, missing = load_pipeline(self.source, self.options, dtype)
        if not pools_a_network(self.pipeline):
            raise NoLayersError(f"{name} is not one transformer followed by pooling, which teaching needs.")
        self._check_missing(missing)
        self.network = self.pipeline[0].model
        self.tokenizer = self.pipeline[0].tokenizer
        for module in list(self.pipeline)[1:]:
            module.to(self.device, torch.float32)

    def _set_up(self) -> None:
        layer = self.options.layer
        depth = self.depth
        # Layer 0 is the input embeddings.
        if layer is not None and not -depth - 1 <= layer <= depth:
            raise KnowgraftError(f"{self.source.name} has layers 0 to {depth}, so `layer={layer}` is not one.")
        self.prefix = prefix_of(self.source, self.options)
        # Saved with a taught model. None becomes its default, or code that adds the prefix itself would double it.
        self.pipeline.prompts.update(self.prefix.prompts)
        self.limit = min(self.pipeline.max_seq_length, position_limit(self.config))
        self.pipeline.max_seq_length = self.limit
        self._prompt_length = self.pipeline.preprocess([""], prompt=self.prefix.text).get("prompt_length")

    @property
    def module(self) -> nn.Module:
        return self.pipeline  # type: ignore[no-any-return]

    def save(self, folder: Path) -> dict[str, Any]:
        self.pipeline.save(str(folder), create_model_card=False)
        return {}

    def tokenize(self, texts: Sequence[str]) -> tuple[list[Tokens], list[bool]]:
        """Each text's tokens, and whether it was cut at the length limit."""
        prompted = [self.prefix.before(text) + text for text in texts]
        whole = self.tokenizer(prompted, return_attention_mask=False, return_token_type_ids=False, verbose=False)
        sequences = [tuple(ids) for ids in whole["input_ids"]]
        cuts = [len(ids) > self.limit for ids in sequences]
        first = self.pipeline[0]
        has_own_way = "message" in first.modality_config or first.processing_kwargs
        for index in range(len(texts)) if has_own_way else np.flatnonzero(cuts).tolist():
            features = self.pipeline.preprocess([texts[index]], prompt=self.prefix.before(texts[index]))
            sequences[index] = tuple(features["input_ids"][features["attention_mask"].bool()].tolist())
        return [ids or (self.tokenizer.pad_token_id or 0,) for ids in sequences], cuts

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> tuple[Vectors, list[bool]]:
        """A row a text, and whether each text was cut."""
        sequences, cuts = self.tokenize(texts)
        return self.embed_tokens(sequences, progress=progress), cuts

    def embed_tokens(
        self, sequences: list[Tokens], frozen: FrozenLayers | None = None, progress: Progress = no_progress
    ) -> Vectors:
        def read(some: list[Tokens]) -> Tensor:
            return self.forward(some, frozen) if frozen else self.vectors(self.batch(some))

        return self._embedded(sequences, read, progress, frozen.batch_tokens if frozen else None)

    def embed_every_layer(self, texts: Sequence[str], progress: Progress = no_progress) -> Vectors:
        """(texts, layers, dimensions), from one pass."""

        def pooled_layers(some: list[Tokens]) -> Tensor:
            batch = self.batch(some)
            return torch.stack([self._pool(states, batch) for states in self.layer_states(batch)], dim=1)

        return self._embedded(self.tokenize(texts)[0], pooled_layers, progress)

    def forward(
        self,
        sequences: Sequence[Tokens],
        frozen: FrozenLayers | None = None,
        thinning: np.random.Generator | None = None,
    ) -> Tensor:
        """Vectors with gradients. With `thinning`, the layers above the frozen ones read a sample of a long text."""

        def vectors_of(some: list[Tokens]) -> Tensor:
            if frozen is None:
                return self.vectors(self.batch(some, pack=True))
            with frozen.skipped(some, thinning) as batch:
                return self.vectors(batch)

        if self.can_pack:
            groups = batching.by_row_width(sequences)
        else:
            groups = list(by_length(sequences, batching.batch_tokens(self.device)))
        parts = [vectors_of([sequences[index] for index in group]) for group in groups]
        order = torch.tensor([index for group in groups for index in group], device=self.device)
        return torch.cat(parts).index_select(0, order.argsort())

    def _embedded(
        self,
        sequences: list[Tokens],
        read: Callable[[list[Tokens]], Tensor],
        progress: Progress,
        tokens_a_batch: int | None = None,
    ) -> Vectors:
        # Texts that tokenize alike get the very same vector, so that they tie.
        numbers: dict[Tokens, int] = {}
        rows = [numbers.setdefault(tokens, len(numbers)) for tokens in sequences]
        distinct = list(numbers)

        def work(members: list[int]) -> Vectors:
            return read([distinct[index] for index in members]).cpu().numpy()

        vectors: Vectors = np.array(self.infer(work, distinct, "Embedding", progress, tokens_a_batch))
        check_numbers(vectors, self.source)
        return vectors[rows]

    def _pool(self, states: Tensor, batch: Batch) -> Tensor:
        features: dict[str, Any] = {"token_embeddings": states.float(), "attention_mask": batch.mask.to(self.device)}
        if self._prompt_length is not None:
            features["prompt_length"] = self._prompt_length
        pooled: Tensor = self.pipeline[1](features)["sentence_embedding"]
        return pooled

    def vectors(self, batch: Batch) -> Tensor:
        if self.options.layer is not None:
            return self._pool(self.layer_states(batch)[self.options.layer], batch)
        features = {"sentence_embedding": self._pool(self.states(batch), batch)}
        for module in list(self.pipeline)[2:]:
            features = module(features)
        return features["sentence_embedding"][:, : self.pipeline.truncate_dim]


class PipelineEncoder:
    """A pipeline with no layers to read, which sentence-transformers runs itself."""

    backend = "torch"
    precision = "float32"

    def __init__(self, source: ModelSource, options: ModelOptions) -> None:
        if options.layer is not None or options.pooling != "auto":
            raise KnowgraftError(f"{source.name} has no layers to choose or pool. Leave out `layer` and `pooling`.")
        self._pipeline = load_pipeline(source, options, torch.float32)[0].to(kernels.choose_device(options.device))
        self._prefix = prefix_of(source, options).text

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> tuple[Vectors, list[bool]]:
        vectors = self._pipeline.encode(list(texts), prompt=self._prefix)
        return vectors.astype(np.float32), [False] * len(texts)


def load_encoder(source: ModelSource, options: ModelOptions) -> SentenceEncoder | PipelineEncoder:
    """For inference."""
    try:
        return SentenceEncoder(source, options)
    except NoLayersError:
        return PipelineEncoder(source, options)
