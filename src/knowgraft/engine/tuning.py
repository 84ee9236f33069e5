"""Any model's network without its own head, under a small new one for a task."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers.sentence_transformer.modules import Transformer
from torch import Tensor, nn

from knowgraft.engine import batching, kernels
from knowgraft.engine.batching import Tokens
from knowgraft.engine.loading import refuse_embedding_options
from knowgraft.engine.locating import ModelSource
from knowgraft.engine.options import EngineOptions
from knowgraft.engine.pipelines import load_pipeline
from knowgraft.engine.tokens import TextTokenizer
from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.progress import Progress, no_progress


class Input(NamedTuple):
    tokens: Tokens
    second: int  # where the second text starts; the length, if there is none
    spans: tuple[range, ...] | None = ()  # the head reads the mean of each and of all; with None, each token


class Body:
    def __init__(self, source: ModelSource, options: EngineOptions) -> None:
        refuse_embedding_options(options)
        self.device = kernels.choose_device(options.device)
        first = load_pipeline(source, options, self.device)[0] if source.kind == "network" else None
        if not isinstance(first, Transformer):
            raise KnowgraftError(f"{source.name} has no network to train. Give a transformer model.")
        self.network, self.text = first.model.requires_grad_(True), TextTokenizer(first.tokenizer, source.name)
        # Few rows of this large table would move, and updating it all would take a third of each step.
        self.network.get_input_embeddings().requires_grad_(False)
        config = self.network.config.get_text_config()
        self.width: int = config.hidden_size
        # Not the tokenizer's limit, which for a sentence embedder is only the length that it was trained at.
        self.limit = batching.position_limit(config)
        self.precision, self._frozen = kernels.choose_precision(options.precision, self.network, self.device), False
        self._has_segments = getattr(config, "type_vocab_size", 0) > 1
        kernels.choose_attention(self.network, self.device, self.limit)

    def snapshot(self) -> Self:
        """A copy for fast inference."""
        frozen = copy.copy(self)
        frozen.network, frozen._frozen = copy.deepcopy(self.network), True
        kernels.speed_up(frozen.network, self.device, kernels.DTYPES[self.precision])
        return frozen

    def weights(self) -> list[nn.Parameter]:
        return [weight for weight in self._encoder.parameters() if weight.requires_grad]

    @property
    def _encoder(self) -> nn.Module:
        encoder: nn.Module = self.network.get_encoder() if hasattr(self.network, "decoder") else self.network
        return encoder

    def token_of(self, mark: str) -> int:
        return self.text.encode([Statement(f"a {mark}")])[0].tokens[-1]

    @cached_property
    def pair_frame(self) -> tuple[Tokens, Tokens, Tokens]:
        """The tokens before, between and after two texts."""
        found = self.text.tokenizer("a", "a")
        tokens, owners = tuple(found["input_ids"]), found.sequence_ids()
        first, second = ([at for at, owner in enumerate(owners) if owner == text] for text in (0, 1))
        between = tokens[first[-1] + 1 : second[0]] or (self.token_of("|"),)
        return tokens[: first[0]], between, tokens[second[-1] + 1 :]

    def pair(self, first: Tokens, second: Tokens) -> Input:
        before, between, after = self.pair_frame
        return Input(before + first + between + second + after, len(before + first + between))

    def features(self, inputs: Sequence[Input]) -> Tensor:
        batch = batching.padded([each.tokens for each in inputs], self.text.tokenizer.pad_token_id)
        arguments, places = dict(batch.inputs), torch.arange(batch.mask.shape[1])
        if self._has_segments:
            arguments["token_type_ids"] = batch.mask * (places >= torch.tensor([[each.second] for each in inputs]))
        with kernels.mixed_precision(self.device, self.precision, self._frozen):
            states: Tensor = self._encoder(**{name: each.to(self.device) for name, each in arguments.items()})[
                0
            ].float()
        if inputs[0].spans is None:
            return states
        spans = [(*(each.spans or ()), range(len(each.tokens))) for each in inputs]
        bounds = torch.tensor([[(span.start, span.stop) for span in own] for own in spans])
        inside = ((places >= bounds[..., :1]) & (places < bounds[..., 1:])).to(states)
        return (inside / inside.sum(2, keepdim=True) @ states).flatten(1)

    def outputs(
        self, inputs: Sequence[Input], head: nn.Module, progress: Progress = no_progress
    ) -> list[NDArray[np.float32]]:
        def work(members: list[int]) -> Any:
            return head(self.features([inputs[at] for at in members])).cpu().numpy()

        return batching.in_batches(
            work, [each.tokens for each in inputs], batching.batch_tokens(self.device), "Predicting", progress
        )
