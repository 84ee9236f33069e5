"""The outputs of an encoder's frozen lowest layers, kept so that training runs only the layers above them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from knowgraft.models import batching
from knowgraft.models.architectures import architecture_of
from knowgraft.models.backbone import Backbone
from knowgraft.models.batching import Batch, Tokens
from knowgraft.models.grouping import by_length

MAX_BYTES = 400 << 20


class FrozenLayers:
    def __init__(self, backbone: Backbone, count: int, expected: Iterable[Tokens]) -> None:
        """The network must be one that packs. Of the `expected` sequences, the first that fit are kept.

        All are computed now, since a state's rounding depends on its batch, and a resumed run must get the same ones.
        """
        self._backbone = backbone
        self._count = count
        owner, _, self._name = architecture_of(backbone.config).graft_layers.rpartition(".")
        self._owner = backbone.network.base_model.get_submodule(owner)
        self._layers = getattr(self._owner, self._name)
        room = MAX_BYTES // (backbone.width * torch.float16.itemsize)
        distinct = list(dict.fromkeys(expected))
        fitting = bisect_right(list(accumulate(map(len, distinct))), room)
        self._kept = self._computed(distinct[:fitting])

    @contextmanager
    def skipped(self, batch: Batch, sequences: Sequence[Tokens]) -> Iterator[None]:
        """Meanwhile the network, given this packed batch of these sequences, starts above the frozen layers."""
        fresh = self._computed([tokens for tokens in dict.fromkeys(sequences) if tokens not in self._kept])
        states = torch.cat([fresh[tokens] if tokens in fresh else self._kept[tokens] for tokens in sequences])
        assert batch.places is not None
        places = batch.places[batch.mask.bool()].to(states.device)

        def substituted(_: object, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            rows = torch.zeros_like(arguments[0]).flatten(0, 1).index_copy_(0, places, states.to(arguments[0].dtype))
            return rows.view_as(arguments[0]), *arguments[1:]

        with self._only(self._layers[self._count :]), self._layers[self._count].register_forward_pre_hook(substituted):
            yield

    @torch.no_grad()
    def _computed(self, sequences: Sequence[Tokens]) -> dict[Tokens, Tensor]:
        found: dict[Tokens, Tensor] = {}
        with self._only(self._layers[: self._count]):
            for members in by_length(sequences, batching.batch_tokens(self._backbone.device)):
                some = [sequences[index] for index in members]
                states = self._backbone.states(self._backbone.batch(some)).half()
                found |= {tokens: own[: len(tokens)] for tokens, own in zip(some, states, strict=True)}
        return found

    @contextmanager
    def _only(self, layers: Any) -> Iterator[None]:
        setattr(self._owner, self._name, layers)
        try:
            yield
        finally:
            setattr(self._owner, self._name, self._layers)
