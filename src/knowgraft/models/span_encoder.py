"""Any model's network without its own head. It gives the means of spans, for a small new head to read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.models.architectures import ARCHITECTURES, position_limit
from knowgraft.models.backbone import Backbone
from knowgraft.models.batching import Tokens
from knowgraft.models.loading import load_config
from knowgraft.progress import Progress, no_progress


class SpanInput(NamedTuple):
    tokens: Tokens
    second: int  # where the second text starts; the length, if there is none
    spans: tuple[range, ...] | None = ()  # the head reads the mean of each and of all; with None, each token


def span_means(states: Tensor, spans: Sequence[Sequence[range]]) -> Tensor:
    """(sequences, spans, width), from any backbone's states. Each sequence has as many spans."""
    bounds = torch.tensor([[(span.start, span.stop) for span in own] for own in spans])
    places = torch.arange(states.shape[1])
    inside = ((places >= bounds[..., :1]) & (places < bounds[..., 1:])).to(states)
    return inside / inside.sum(2, keepdim=True) @ states


class SpanEncoder(Backbone):
    def _load(self, dtype: torch.dtype, seed: int, **settings: Any) -> None:
        refusal = KnowgraftError(f"{self.source.name} has no network to train. Give a transformer model.")
        if self.source.kind != "network":
            raise refusal
        is_plain = not self.source.read_json("modules.json")
        if is_plain and load_config(self.source, self.options).model_type in ARCHITECTURES:
            super()._load(dtype, seed)
            return
        # A pipeline's settings may change the tokenizer, and its network may be in a folder of its own. The library
        # also knows how to load the encoder of an encoder-decoder alone.
        from knowgraft.models.pipelines import has_network, load_pipeline

        pipeline, missing = load_pipeline(self.source, self.options, dtype)
        if not has_network(pipeline):
            raise refusal
        self._check_missing(missing)
        self.network = pipeline[0].model
        self.tokenizer = pipeline[0].tokenizer

    def _check_missing(self, missing: list[str]) -> None:
        super()._check_missing([name for name in missing if "pooler" not in name])  # nothing uses the pooler

    def _set_up(self) -> None:
        # Not the tokenizer's limit, which for a sentence embedder is only the length that it was trained at.
        self.limit = position_limit(self.config)

    @property
    def module(self) -> nn.Module:
        return self._encoder  # type: ignore[no-any-return]

    def token_of(self, mark: str) -> int:
        return self.text.encode([Statement(f"a {mark}")])[0].tokens[-1]

    @cached_property
    def pair_frame(self) -> tuple[Tokens, Tokens, Tokens]:
        """The tokens before, between and after two texts."""
        found = self.tokenizer("a", "a")
        tokens = tuple(found["input_ids"])
        first = [index for index, owner in enumerate(found.sequence_ids()) if owner == 0]
        second = [index for index, owner in enumerate(found.sequence_ids()) if owner == 1]
        between = tokens[first[-1] + 1 : second[0]] or (self.token_of("|"),)
        return tokens[: first[0]], between, tokens[second[-1] + 1 :]

    def pair(self, first: Tokens, second: Tokens) -> SpanInput:
        before, between, after = self.pair_frame
        return SpanInput(before + first + between + second + after, len(before + first + between))

    def features(self, inputs: Sequence[SpanInput]) -> Tensor:
        segments = None
        if getattr(self.config.get_text_config(), "type_vocab_size", 0) > 1:
            segments = [(0,) * row.second + (1,) * (len(row.tokens) - row.second) for row in inputs]
        states = self.states(self.batch([row.tokens for row in inputs], segments=segments))
        if inputs[0].spans is None:
            return states
        return span_means(states, [(*(row.spans or ()), range(len(row.tokens))) for row in inputs]).flatten(1)

    def outputs(
        self, inputs: Sequence[SpanInput], head: nn.Module, progress: Progress = no_progress
    ) -> list[NDArray[np.float32]]:
        def work(members: list[int]) -> Any:
            return head(self.features([inputs[index] for index in members])).cpu().numpy()

        return self.infer(work, [row.tokens for row in inputs], "Predicting", progress)
