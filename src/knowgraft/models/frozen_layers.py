"""The outputs of an encoder's frozen lowest layers, kept so that training runs only the layers above them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knowgraft.models import batching
from knowgraft.models.architectures import architecture_of
from knowgraft.models.backbone import Backbone
from knowgraft.models.batching import Batch, Tokens
from knowgraft.models.grouping import by_length
from knowgraft.models.thinning import TokenSample, sample_tokens

MAX_BYTES = 400 << 20


class FrozenLayers:
    def __init__(self, backbone: Backbone, count: int, expected: Iterable[Tokens]) -> None:
        """The network must be one that packs. Of the `expected` sequences, the first that fit are kept.

        All are computed now, since a state's rounding depends on its batch, and a resumed run must get the same ones.
        """
        self._backbone = backbone
        self._count = count
        # As fast as the usual size, and hundreds of megabytes leaner.
        self.batch_tokens = batching.batch_tokens(backbone.device) // 4
        owner, _, self._name = architecture_of(backbone.config).graft_layers.rpartition(".")
        self._owner = backbone.network.base_model.get_submodule(owner)
        self._layers = getattr(self._owner, self._name)
        room = MAX_BYTES // (backbone.width * torch.float16.itemsize)
        distinct = list(dict.fromkeys(expected))
        fitting = bisect_right(list(accumulate(map(len, distinct))), room)
        self._kept = self._computed(distinct[:fitting])

    @contextmanager
    def skipped(self, sequences: Sequence[Tokens], thinning: np.random.Generator | None = None) -> Iterator[Batch]:
        """Gives a batch on which, meanwhile, the network starts above the frozen layers.

        With `thinning`, those upper layers read only a sample of each long sequence.
        """
        fresh = self._computed([tokens for tokens in dict.fromkeys(sequences) if tokens not in self._kept])
        samples = [sample_tokens(len(tokens), thinning) for tokens in sequences]
        whole = (fresh[tokens] if tokens in fresh else self._kept[tokens] for tokens in sequences)
        states = torch.cat([own[sample.kept] for own, sample in zip(whole, samples, strict=True)])
        batch, places = self._laid_out(samples)
        places = places.to(states.device)

        def substituted(_: object, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            rows = torch.zeros_like(arguments[0]).flatten(0, 1).index_copy_(0, places, states.to(arguments[0].dtype))
            return rows.view_as(arguments[0]), *arguments[1:]

        with self._only(self._layers[self._count :]), self._layers[self._count].register_forward_pre_hook(substituted):
            yield batch

    def _laid_out(self, samples: Sequence[TokenSample]) -> tuple[Batch, Tensor]:
        """A packed batch whose output has a state for every token, sampled or not; and the sampled ones' places."""
        batch = self._backbone.batch([(0,) * len(sample.kept) for sample in samples], pack=True)
        assert batch.places is not None
        places = batch.places[batch.mask.bool()]
        sizes = torch.from_numpy(np.concatenate([sample.sizes for sample in samples]))
        mask = batch.inputs["attention_mask"]
        weights = torch.zeros(batch.inputs["input_ids"].numel()).index_copy_(0, places, sizes.log())
        mask += weights.view(len(mask), 1, 1, -1).to(mask.dtype)
        runs = batching.padded([tuple(np.repeat(range(len(sample.sizes)), sample.sizes)) for sample in samples], 0)
        return Batch(batch.inputs, runs.mask, batch.places.gather(1, runs.inputs["input_ids"])), places

    @torch.no_grad()
    def _computed(self, sequences: Sequence[Tokens]) -> dict[Tokens, Tensor]:
        lengths = list(map(len, sequences))
        # One block, since small ones that last would keep the freed memory between them from being used again.
        block = torch.empty(sum(lengths), self._backbone.width, dtype=torch.float16, device=self._backbone.device)
        found = block.split(lengths)
        with self._only(self._layers[: self._count]):
            for members in by_length(sequences, self.batch_tokens):
                states = self._backbone.states(self._backbone.batch([sequences[index] for index in members]))
                for index, own in zip(members, states, strict=True):
                    found[index].copy_(own[: lengths[index]])
        return dict(zip(sequences, found, strict=True))

    @contextmanager
    def _only(self, layers: Any) -> Iterator[None]:
        setattr(self._owner, self._name, layers)
        try:
            yield
        finally:
            setattr(self._owner, self._name, self._layers)
