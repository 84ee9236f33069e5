"""What a causal network holds at each token: a key for nearest-neighbour search, and its last state."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knowgraft.errors import KnowgraftError
from knowgraft.models import batching
from knowgraft.models.architectures import architecture_of
from knowgraft.models.batching import Tokens
from knowgraft.models.lm.batches import plain_batches
from knowgraft.models.lm.info import LMInfo
from knowgraft.models.lm.model import LanguageModel
from knowgraft.models.lm.requests import CausalLayout, Request
from knowgraft.models.options import ModelOptions
from knowgraft.models.resolve import ModelSource
from knowgraft.progress import Progress, no_progress

_SAMPLED_WEIGHTS = 4096
_TOKENS_WITH_LOGITS = 1024


class TappedNetwork:
    """What a memory needs of a causal network, which may be one that the user loaded."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self.output_layer: nn.Module = network.get_output_embeddings()

    def fingerprint(self) -> str:
        """Of the weights: the same wherever the model is kept, and whether it is loaded in float32 or bfloat16."""
        digests = []
        for weight in self._network.parameters():
            sample = weight.detach().flatten()[:: max(1, weight.numel() // _SAMPLED_WEIGHTS) | 1]
            digests.append(hashlib.sha256(sample.bfloat16().float().cpu().numpy().tobytes()).digest())
        return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:32]

    def tapped(self) -> AbstractContextManager[Tap]:
        return tapped(self._network)


@dataclass
class Tap:
    """From the latest forward pass, each (rows, tokens, width)."""

    keys: Tensor
    states: Tensor


class _KeysAreKnownError(Exception):
    """Ends a forward pass early."""


@contextmanager
def tapped(network: Any, keys_only: bool = False) -> Iterator[Tap]:
    """A key is what the last feed-forward layer reads (Khandelwal et al. 2020), or the state where there is none."""
    tap = Tap(torch.empty(0), torch.empty(0))
    body = network.get_decoder()
    body = network.base_model if body is network else body
    names = architecture_of(network.config).feed_forward
    layers = [module for name, module in body.named_modules() if name.rpartition(".")[2] in names]

    def take_keys(_: object, arguments: tuple[Tensor, ...]) -> None:
        tap.keys = arguments[0]
        if keys_only:
            raise _KeysAreKnownError

    def take_states(_: object, __: object, output: Any) -> None:
        tap.states = output[0]
        tap.keys = tap.keys.view(*tap.states.shape[:2], -1) if layers else tap.states

    with ExitStack() as hooks:
        for layer in layers[-1:]:
            hooks.enter_context(layer.register_forward_pre_hook(take_keys))
        hooks.enter_context(body.register_forward_hook(take_states))
        yield tap


class HiddenStates(NamedTuple):
    """Of one sequence. The keys and states have a row a token."""

    number: int
    keys: Tensor
    states: Tensor
    chances: Tensor  # the log-probability of every next token, from the first wanted position on


class HiddenStateExtractor(LanguageModel):
    layout: CausalLayout

    def __init__(self, source: ModelSource, options: ModelOptions) -> None:
        kind = LMInfo(source, options).kind
        if kind != "causal":
            raise KnowgraftError(
                f"{source.name} is a {kind} model, and a memory needs a causal one, such as distilgpt2."
            )
        super().__init__(source, options)

    @property
    def taps(self) -> TappedNetwork:
        return TappedNetwork(self.network)

    @property
    def start(self) -> int:
        return self.layout.start

    def keys(self, sequences: Sequence[Tokens]) -> list[NDArray[np.float16]]:
        def work(members: list[int]) -> list[NDArray[np.float16]]:
            tokens = batching.padded([sequences[index] for index in members], 0).inputs["input_ids"].to(self.device)
            with tapped(self.network, keys_only=True) as tap, suppress(_KeysAreKnownError):
                self.network(input_ids=tokens, use_cache=False)  # padding comes last, where no token attends to it
            keys = tap.keys.view(*tokens.shape, -1).half().cpu().numpy()
            return [own[: len(sequences[index])] for index, own in zip(members, keys, strict=True)]

        return batching.in_batches(work, sequences, batching.batch_tokens(self.device) * 2 // 3, "", no_progress)

    def last_states(self, sequences: Sequence[Tokens], job: str, progress: Progress) -> list[Tensor]:
        """For each sequence, a row a token."""

        def work(members: list[int]) -> list[Tensor]:
            tokens = batching.padded([sequences[index] for index in members], 0).inputs["input_ids"].to(self.device)
            with tapped(self.network) as tap:
                self.network.base_model(input_ids=tokens, use_cache=False)
            return [own[: len(sequences[index])] for index, own in zip(members, tap.states.float().cpu(), strict=True)]

        return self.infer(work, sequences, job, progress)

    def read(self, sequences: Sequence[Tokens], firsts: Sequence[int]) -> Iterator[HiddenStates]:
        """In any order."""
        requests = [Request(tokens, first, tokens[first:]) for tokens, first in zip(sequences, firsts, strict=True)]
        for batch in plain_batches(requests, _TOKENS_WITH_LOGITS):
            with torch.no_grad(), tapped(self.network) as tap:
                logits, rows = self._head.logits(batch)
            chances = logits.log_softmax(1).cpu()
            keys = tap.keys.float().cpu()
            states = tap.states.float().cpu()
            done = 0
            for index in batch.members:
                row = batch.places[done] // keys.shape[1]
                length = len(sequences[index])
                count = len(requests[index].targets)
                first = int(rows[done])
                yield HiddenStates(index, keys[row, :length], states[row, :length], chances[first : first + count])
                done += count
