"""Run a network, with its last steps taken only at the places whose predictions are wanted."""

from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from knowgraft.engine import kernels
from knowgraft.engine.language.runs import Run
from knowgraft.engine.layouts import GRAFT, LAYOUTS

# The logits of this many tokens stay in the processor's cache while they are summed.
VOCABULARY_BLOCK = 1024


class Outputs:
    def __init__(self, network: Any) -> None:
        self.network, self.layer = network, network.get_output_embeddings()
        config = network.config
        self._narrows, self._layers = self.layer, list[nn.Module]()
        moved = getattr(getattr(network.base_model, GRAFT, None), "moves_tokens", False)
        if config.model_type in LAYOUTS and not getattr(config, "chunk_size_feed_forward", 0) and not moved:
            layers, *self._projections, after_attention = LAYOUTS[config.model_type]
            self._layers = list(network.base_model.get_submodule(layers))
            self._narrows = self._layers[-1].get_submodule(after_attention)
        self._is_linear: bool | None = None

    def logits(self, run: Run) -> tuple[Tensor, Tensor]:
        """A row for each distinct place, and which row each of the run's places has."""
        distinct, rows = self._distinct(run)
        return self._forward(run, distinct), rows

    def logits_and_states(self, run: Run) -> tuple[Tensor, Tensor]:
        """A row of each for each of the run's places. The states are the last layer's."""
        taken: list[Tensor] = []
        with self.network.base_model.register_forward_hook(lambda _, __, found: taken.append(found[0].flatten(0, 1))):
            logits, rows = self.logits(run)
        return logits[rows], (taken[0][rows] if self._layers else taken[0][run.places]).float()

    def log_probabilities(self, run: Run, targets: Tensor) -> Tensor:
        distinct, rows = self._distinct(run)
        if self._is_linear is None:
            self._is_linear = self._ends_in_its_layer(run)
        if not self._is_linear:
            return self._forward(run, distinct).log_softmax(1)[rows, targets]
        states = self._states(run, distinct)
        totals = []
        for block in self._blocks:
            logits = block(states).float()
            # The same as logsumexp, in one pass over memory instead of four.
            totals.append(logits[:, 0] - logits.log_softmax(1)[:, 0])
        own = torch.linalg.vecdot(states[rows].float(), self.layer.weight[targets].float())
        bias = 0 if self.layer.bias is None else self.layer.bias[targets]
        found: Tensor = own + bias - torch.stack(totals, 1).logsumexp(1)[rows]
        return found

    def _distinct(self, run: Run) -> tuple[Tensor, Tensor]:
        distinct, rows = torch.tensor(run.places, device=self.network.device).unique(return_inverse=True)
        return distinct, rows

    def _forward(self, run: Run, places: Tensor) -> Tensor:
        inputs: dict[str, Any] = {name: each.to(places.device) for name, each in run.inputs.items()}
        if run.sources is not None:
            states = self.network.get_encoder()(inputs.pop("input_ids"), attention_mask=inputs["attention_mask"])[0]
            inputs["encoder_outputs"] = BaseModelOutput(states[run.sources])
            inputs["attention_mask"] = inputs["attention_mask"][run.sources]
        if self.network.can_generate():
            inputs["use_cache"] = False
        narrowed = []

        def only_there(_: object, arguments: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            narrowed.append(True)
            return tuple(each.flatten(0, 1)[places][None] for each in arguments)

        with ExitStack() as hooks:
            if self._narrows is not None:
                hooks.enter_context(self._narrows.register_forward_pre_hook(only_there, prepend=True))
            if len(self._layers) > 1 and not torch.is_grad_enabled():
                self._skip_projections(hooks, inputs["input_ids"], places)
            logits: Tensor = self.network(**inputs).logits.flatten(0, 1).float()
        return logits if narrowed else logits[places]

    def _skip_projections(self, hooks: ExitStack, tokens: Tensor, places: Tensor) -> None:
        """The first layer's depend on a token and its position alone, and the last needs queries only at the places."""
        every, width = torch.arange(tokens.numel(), device=tokens.device), tokens.shape[1]
        distinct, owners = (tokens.flatten() * width + every % width).unique(return_inverse=True)
        samples = torch.zeros_like(distinct).scatter_(0, owners, every)
        nearest = torch.searchsorted(places, every).clamp(max=len(places) - 1)
        jobs = [(self._layers[0], name, samples, owners) for name in self._projections]
        for layer, name, rows, spread in [*jobs, (self._layers[-1], self._projections[0], places, nearest)]:

            def fewer(_: object, arguments: tuple[Tensor], rows: Tensor = rows) -> Tensor:
                return arguments[0].flatten(0, 1).index_select(0, rows)

            def all_again(_: object, __: object, output: Tensor, spread: Tensor = spread) -> Tensor:
                return output.index_select(0, spread).view(*tokens.shape, -1)

            hooks.enter_context(layer.get_submodule(name).register_forward_pre_hook(fewer))
            hooks.enter_context(layer.get_submodule(name).register_forward_hook(all_again))

    def _states(self, run: Run, places: Tensor) -> Tensor:
        """What the output layer would read. It is given nothing instead."""
        taken = []

        def take(_: object, arguments: tuple[Tensor, ...]) -> Tensor:
            taken.append(arguments[0][0])
            return arguments[0][:, :0]

        with self.layer.register_forward_pre_hook(take):
            self._forward(run, places)
        return taken[0]

    def _ends_in_its_layer(self, run: Run) -> bool:
        """Tried, not looked up: some networks scale, cap or shift the layer's output, or never call it."""
        if not isinstance(self.layer, nn.Linear) or self.network.device.type != "cpu":
            return False
        marks = torch.linspace(-64, 64, self.layer.out_features, dtype=self.layer.weight.dtype)
        sample = {name: each[:1] for name, each in run.inputs.items()}
        with self.layer.register_forward_hook(lambda _, __, logits: marks.expand_as(logits).clone()):
            logits = self._forward(Run(sample, [], [], run.sources and [0]), torch.zeros(1, dtype=torch.long))
        return torch.equal(logits[0], marks.float())

    @cached_property
    def _blocks(self) -> nn.ModuleList:
        blocks = nn.ModuleList()
        for start in range(0, self.layer.out_features, VOCABULARY_BLOCK):
            block, rows = nn.Linear(1, 1, bias=False, device="meta"), slice(start, start + VOCABULARY_BLOCK)
            block.weight = nn.Parameter(self.layer.weight[rows])
            if self.layer.bias is not None:
                block.bias = nn.Parameter(self.layer.bias[rows])
            blocks.append(block)
        kernels.speed_up(blocks, self.network.device, self.layer.weight.dtype)
        return blocks
