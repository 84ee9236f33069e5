"""A language model of any kind, to be trained on blanks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from knowgraft.engine import batching, kernels
from knowgraft.engine.adapters import add_adapter
from knowgraft.engine.language.outputs import Outputs
from knowgraft.engine.language.reader import TextReader, headless
from knowgraft.engine.language.requests import Cloze
from knowgraft.engine.language.runs import Run
from knowgraft.engine.layouts import GRAFT
from knowgraft.engine.loading import load_network
from knowgraft.engine.locating import ModelSource
from knowgraft.engine.options import EngineOptions


class Learner(TextReader):
    def __init__(self, source: ModelSource, options: EngineOptions, adapter: bool = False) -> None:
        super().__init__(source, options)
        self.device = kernels.choose_device(options.device)
        self.network, missing = load_network(source, options, self.auto_class)
        if missing:
            raise headless(source, f"it lacks {missing[0]}")
        self.precision = kernels.choose_precision(options.precision, self.network, self.device, learning=True)
        self.width: int = self.network.config.get_text_config().hidden_size
        # Few rows of these large tables would move, and updating them all would take a third of each step.
        for table in (self.network.get_input_embeddings(), self.network.get_output_embeddings()):
            table.weight.requires_grad_(False)
        if adapter:
            add_adapter(self.network, source)
        kernels.choose_attention(self.network.to(self.device).eval(), self.device, self.limit)
        self._outputs = Outputs(self.network)

    def weights(self) -> list[nn.Parameter]:
        return [weight for weight in self.network.parameters() if weight.requires_grad]

    def predict(self, rows: Sequence[Cloze]) -> Tensor:
        """The logits at each place of each row."""
        with kernels.mixed_precision(self.device, self.precision):
            logits, owners = self._outputs.logits(self._run(rows))
        return logits[owners]

    def predict_with_states(self, rows: Sequence[Cloze]) -> tuple[Tensor, Tensor]:
        with kernels.mixed_precision(self.device, self.precision):
            return self._outputs.logits_and_states(self._run(rows))

    def _run(self, rows: Sequence[Cloze]) -> Run:
        config, texts, pad = self.network.config, [row.tokens for row in rows], self.text.tokenizer.pad_token_id
        # Entities would see each other across a shared row, and inference takes a token's column for its position.
        shares = torch.is_grad_enabled() and not hasattr(self.network.base_model, GRAFT)
        if shares and self.kind == "masked" and config.model_type in batching.PACKABLE:
            batch = batching.packed(texts, pad, batching.first_position(config), kernels.DTYPES[self.precision])
        else:
            batch = batching.padded(texts, pad)
        laid = torch.arange(batch.mask.numel()).view(batch.mask.shape) if batch.places is None else batch.places
        places = [own[at] for own, row in zip(laid.tolist(), rows, strict=True) for at in row.places]
        if self.kind != "encoder-decoder":
            return Run(batch.inputs, [], places)
        inputs = batching.padded([row.source for row in rows], pad).inputs
        return Run(inputs | {"decoder_input_ids": batch.inputs["input_ids"]}, [], places, list(range(len(rows))))
