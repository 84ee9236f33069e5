"""Run a network, with its last steps taken only at the places whose predictions are wanted."""

from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from knowgraft.models import kernels
from knowgraft.models.architectures import GRAFT, architecture_of
from knowgraft.models.lm.batches import LMBatch

# The logits of this many tokens stay in the processor's cache while they are summed.
VOCABULARY_BLOCK = 1024


class LMHead:
    def __init__(self, network: Any) -> None:
        self.network = network
        self.layer = network.get_output_embeddings()
        self._narrows = self.layer
        architecture = architecture_of(network.config)
        moves_tokens = getattr(getattr(network.base_model, GRAFT, None), "moves_tokens", False)
        is_chunked = getattr(network.config, "chunk_size_feed_forward", 0)
        if architecture.after_attention and not is_chunked and not moves_tokens:
            last_layer = network.base_model.get_submodule(architecture.graft_layers)[-1]
            self._narrows = last_layer.get_submodule(architecture.after_attention)
        self._is_linear: bool | None = None

    def logits(self, batch: LMBatch) -> tuple[Tensor, Tensor]:
        """A row for each distinct place, and which row each of the batch's places has."""
        distinct, rows = self._distinct(batch)
        return self._forward(batch, distinct), rows

    def logits_and_states(self, batch: LMBatch) -> tuple[Tensor, Tensor]:
        """A row of each for each of the batch's places. The states are the last layer's."""
        taken: list[Tensor] = []
        with self.network.base_model.register_forward_hook(lambda _, __, found: taken.append(found[0].flatten(0, 1))):
            logits, rows = self.logits(batch)
        return logits[rows], taken[0][batch.places if self._narrows is self.layer else rows].float()

    def log_probabilities(self, batch: LMBatch, targets: Tensor) -> Tensor:
        if not self.is_linear(batch):
            logits, rows = self.logits(batch)
            return logits.log_softmax(1)[rows, targets]
        states, rows = self.output_states(batch)
        return self.logits_of(states[rows], targets) - self.log_denominators(states)[rows]

    def is_linear(self, sample: LMBatch) -> bool:
        """Whether the logits are the output layer's own, on the CPU. The next three methods need that."""
        if self._is_linear is None:
            self._is_linear = self._ends_in_its_layer(sample)
        return self._is_linear

    def output_states(self, batch: LMBatch) -> tuple[Tensor, Tensor]:
        """What the output layer would read at each distinct place, and which row each of the batch's places has."""
        distinct, rows = self._distinct(batch)
        taken = []

        def take(_: object, arguments: tuple[Tensor, ...]) -> Tensor:
            taken.append(arguments[0][0])
            return arguments[0][:, :0]

        with self.layer.register_forward_pre_hook(take):
            self._forward(batch, distinct)
        return taken[0], rows

    def logits_of(self, states: Tensor, targets: Tensor) -> Tensor:
        own: Tensor = torch.linalg.vecdot(states.float(), self.layer.weight[targets].float())
        return own if self.layer.bias is None else own + self.layer.bias[targets]

    def log_denominators(self, states: Tensor, low: float = 0, high: float = 1) -> Tensor:
        """The softmax's, over the part of the vocabulary between these shares of it."""
        totals = [torch.full((len(states),), -torch.inf)]
        for block in self._blocks[round(low * len(self._blocks)) : round(high * len(self._blocks))]:
            logits = block(states).float()
            # The same as logsumexp, in one pass over memory instead of four.
            totals.append(logits[:, 0] - logits.log_softmax(1)[:, 0])
        return torch.stack(totals, 1).logsumexp(1)

    def _distinct(self, batch: LMBatch) -> tuple[Tensor, Tensor]:
        distinct, rows = torch.tensor(batch.places, device=self.network.device).unique(return_inverse=True)
        return distinct, rows

    def _forward(self, batch: LMBatch, places: Tensor) -> Tensor:
        inputs: dict[str, Any] = {name: each.to(places.device) for name, each in batch.inputs.items()}
        if batch.sources is not None:
            states = self.network.get_encoder()(inputs.pop("input_ids"), attention_mask=inputs["attention_mask"])[0]
            inputs["encoder_outputs"] = BaseModelOutput(states[batch.sources])
            inputs["attention_mask"] = inputs["attention_mask"][batch.sources]
        if self.network.can_generate():
            inputs["use_cache"] = False
        narrowed = []

        def only_there(_: object, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            narrowed.append(True)
            return tuple(argument.flatten(0, 1)[places][None] for argument in arguments)

        with ExitStack() as hooks:
            if self._narrows is not None:
                hooks.enter_context(self._narrows.register_forward_pre_hook(only_there, prepend=True))
            logits: Tensor = self.network(**inputs).logits.flatten(0, 1).float()
        return logits if narrowed else logits[places]

    def _ends_in_its_layer(self, batch: LMBatch) -> bool:
        """Tried, not looked up: some networks scale, cap or shift the layer's output, or never call it."""
        if not isinstance(self.layer, nn.Linear) or self.network.device.type != "cpu":
            return False
        marks = torch.linspace(-64, 64, self.layer.out_features, dtype=self.layer.weight.dtype)
        sample = {name: each[:1] for name, each in batch.inputs.items()}
        with self.layer.register_forward_hook(lambda _, __, logits: marks.expand_as(logits).clone()):
            logits = self._forward(LMBatch(sample, [], [], batch.sources and [0]), torch.zeros(1, dtype=torch.long))
        return torch.equal(logits[0], marks.float())

    @cached_property
    def _blocks(self) -> nn.ModuleList:
        blocks = nn.ModuleList()
        for start in range(0, self.layer.out_features, VOCABULARY_BLOCK):
            block = nn.Linear(1, 1, bias=False, device="meta")
            rows = slice(start, start + VOCABULARY_BLOCK)
            block.weight = nn.Parameter(self.layer.weight[rows])
            if self.layer.bias is not None:
                block.bias = nn.Parameter(self.layer.bias[rows])
            blocks.append(block)
        kernels.speed_up(blocks, self.network.device, self.layer.weight.dtype)
        return blocks
