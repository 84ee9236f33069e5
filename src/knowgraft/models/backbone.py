"""The one wrapper of a loaded network. Each head is a subclass, which says what to load and how to read the output."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.general_text import general_sentences
from knowgraft.models import adapters, batching, kernels
from knowgraft.models.architectures import GRAFT, architecture_of, first_position, position_limit
from knowgraft.models.batching import Batch, Tokens
from knowgraft.models.entity_hooks.graft import Graft
from knowgraft.models.entity_hooks.lexicon import Names
from knowgraft.models.entity_hooks.storing import saved_apart
from knowgraft.models.loading import load_config, load_network, load_tokenizer
from knowgraft.models.options import ModelOptions
from knowgraft.models.resolve import ModelSource
from knowgraft.models.tokens import TextTokenizer
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime.seeding import seeded


class Backbone:
    """Loading, device, precision, batches, training state and saving, for every kind of model.

    Args:
        source: The model's files.
        options: How to load it.
        trainable: Whether it is for training. Otherwise it is rewritten for fast inference.
        adapter: Train a LoRA adapter, and leave the weights alone.
        seed: For weights that start at random: those of a new head or adapter.
    """

    auto_class = "AutoModel"
    limit: int  # the most tokens that a text may have

    def __init__(
        self, source: ModelSource, options: ModelOptions, trainable: bool = False, adapter: bool = False, seed: int = 0
    ) -> None:
        self.source = source
        self.options = options
        if options.precision == "int8":
            options.check_int8(trainable)
        self.device = kernels.choose_device("cpu" if options.precision == "int8" else options.device)
        self.is_frozen = False
        self.has_adapter = adapter
        self._load(self._dtype_to_load(weights_change=trainable and not adapter), seed)
        self.network.to(self.device)
        self.precision = options.precision if options.precision != "auto" else self._auto_precision()
        self._set_up()
        kernels.choose_attention(self.network, self.device, self.limit)
        if adapter:
            with seeded(seed):
                adapters.add_adapter(self.network, source, also_trained=self.new_head_parameters())
        self._may_train = [weight for weight in self.module.parameters() if weight.requires_grad]
        if not trainable:
            self.freeze()

    # What a head may change.

    def _load(self, dtype: torch.dtype, seed: int, **settings: Any) -> None:
        self.tokenizer = load_tokenizer(self.source, self.options)
        self.network, missing = load_network(self.source, self.options, self.auto_class, dtype, seed, **settings)
        self._check_missing(missing)

    def _check_missing(self, missing: list[str]) -> None:
        """`missing` names the weights that the files lack, which were filled in at random."""
        if missing:
            raise KnowgraftError(f"{self.source.name} lacks weights that its config asks for, such as {missing[0]}.")

    def _auto_precision(self) -> str:
        # Causal models carry a few huge activations, beside which bfloat16 loses the rest.
        return "float32" if self.is_causal else kernels.fastest_precision(self.device)

    def _set_up(self) -> None:
        self.limit = min(self.tokenizer.model_max_length, position_limit(self.config))

    def _speed_up(self) -> None:
        kernels.speed_up(self.network, self.device, self.dtype)

    def new_head_parameters(self) -> list[nn.Parameter]:
        """The network's own parameters that are there for the task, and so are trained even under an adapter."""
        return []

    @property
    def module(self) -> nn.Module:
        """All that holds weights to train."""
        return self.network  # type: ignore[no-any-return]

    # What is known of it.

    def _dtype_to_load(self, weights_change: bool) -> torch.dtype:
        # Small changes, by training or by merging an adapter, would be rounded away.
        if self.options.precision != "bfloat16" or weights_change or self.source.is_grafted:
            return torch.float32
        if self.source.is_adapter and load_config(self.source, self.options).dtype != torch.bfloat16:
            return torch.float32
        return torch.bfloat16

    @property
    def config(self) -> Any:
        return self.network.config

    @property
    def width(self) -> int:
        return int(self.config.get_text_config().hidden_size)

    @property
    def depth(self) -> int:
        return int(self.config.get_text_config().num_hidden_layers)

    @property
    def dtype(self) -> torch.dtype:
        return kernels.DTYPES[self.precision]

    @property
    def token_vectors(self) -> Tensor:
        """The input embeddings, a row a token."""
        return self.network.get_input_embeddings().weight.detach()  # type: ignore[no-any-return]

    @cached_property
    def text(self) -> TextTokenizer:
        return TextTokenizer(self.tokenizer, self.source.name)

    @cached_property
    def is_causal(self) -> bool:
        return any(getattr(module, "is_causal", False) for module in self.network.modules())

    @property
    def can_pack(self) -> bool:
        # Entities would see each other across a shared row.
        return architecture_of(self.config).packs and not hasattr(self.network.base_model, GRAFT)

    # Running it.

    def batch(
        self,
        sequences: Sequence[Tokens],
        *,
        segments: Sequence[Tokens] | None = None,
        visible: Sequence[Tensor | None] | None = None,
        positions: Sequence[Tokens | None] | None = None,
        pack: bool = False,
    ) -> Batch:
        """Lay sequences out for the network.

        Args:
            sequences: Tokens, with any special ones.
            segments: Each token's type, for a network that takes them.
            visible: For each sequence, None or a matrix of which token (row) may attend to which (column).
            positions: For each sequence, None or its tokens' positions, counted from 0.
            pack: Let several share a row, if the network allows it and nothing else is given.
        """
        pad = self.tokenizer.pad_token_id or 0
        is_shaped = any(own is not None for given in (visible, positions) for own in given or ())
        if pack and self.can_pack and not is_shaped and segments is None:
            return batching.packed(sequences, pad, first_position(self.config), self.dtype)
        batch = batching.padded(sequences, pad)
        if segments is not None:
            batch.inputs["token_type_ids"] = batching.padded(segments, 0).inputs["input_ids"]
        if is_shaped:
            if not architecture_of(self.config).takes_mask:
                raise KnowgraftError(
                    f"{self.source.name} is a {self.config.model_type}, which cannot be told which tokens see which. "
                    "Give a model such as BERT, RoBERTa, GPT-2 or Qwen."
                )
            batch.inputs["attention_mask"] = batching.visibility_mask(batch.mask, visible, self.is_causal, self.dtype)
            batch.inputs["position_ids"] = batching.position_ids(batch.mask, positions) + first_position(self.config)
        return batch

    def autocast(self) -> torch.autocast:
        """A frozen network's weights are in its precision already."""
        is_mixed = self.precision == "bfloat16" and not self.is_frozen
        return torch.autocast(self.device.type, torch.bfloat16, enabled=is_mixed)

    def run(self, batch: Batch, module: Any = None, **settings: Any) -> Any:
        """The output of the network, or of one of its modules."""
        inputs = {name: tensor.to(self.device) for name, tensor in batch.inputs.items()}
        with self.autocast():
            return (self.network if module is None else module)(**inputs, **settings, return_dict=True)

    @property
    def _encoder(self) -> Any:
        """The network without its head, and without its decoder if it has both."""
        return self.network.get_encoder() if self.config.is_encoder_decoder else self.network.base_model

    def states(self, batch: Batch) -> Tensor:
        """The last layer's, whatever the head: (sequences, longest, width), in float32."""
        return batch.unpacked(self.run(batch, self._encoder).last_hidden_state).float()

    def layer_states(self, batch: Batch) -> list[Tensor]:
        """The same for the embeddings and for every layer."""
        output = self.run(batch, self._encoder, output_hidden_states=True)
        return [batch.unpacked(states) for states in output.hidden_states]

    def infer[T](
        self,
        work: Callable[[list[int]], Iterable[T]],
        sequences: Sequence[Tokens],
        job: str,
        progress: Progress = no_progress,
        tokens_a_batch: int | None = None,
    ) -> list[T]:
        """`work` takes the indices of a batch's sequences, and gives a result for each."""
        tokens_a_batch = tokens_a_batch or batching.batch_tokens(self.device)
        return batching.in_batches(work, sequences, tokens_a_batch, job, progress)

    def freeze(self) -> Self:
        """Switch, for good, to the fastest kernels for inference."""
        self.merge_adapter()
        if self.precision == "int8":
            self._quantize()
        self._speed_up()
        self.is_frozen = True
        return self

    def _quantize(self) -> None:
        from knowgraft.models.onnx.linear import use_int8

        samples = self.tokenizer(general_sentences(measured=False)[:48], truncation=True, max_length=self.limit)
        kernels.freeze(self.network, self.dtype)
        use_int8(self.network, lambda: self.states(self.batch([tuple(tokens) for tokens in samples["input_ids"]])))

    def snapshot(self, precision: str | None = None) -> Self:
        """A model for inference, which gives what this one would if it were saved and loaded now in that precision."""
        if kernels.is_large(self.network):  # there may be no room for a copy
            return self
        shared = [self.tokenizer, vars(self).get("text")]
        twin = copy.deepcopy(self, {id(part): part for part in shared})
        twin.precision = precision or self.precision
        return twin.freeze()

    # Training it.

    def set_frozen(self, part: str) -> None:
        """`part` is "none", "embeddings", "all", or how many of the lowest layers stay with the embeddings."""
        for weight in self._may_train:
            weight.requires_grad_(True)
        for weight in self._parameters_of(part):
            weight.requires_grad_(False)

    def _parameters_of(self, part: str) -> list[nn.Parameter]:
        if part == "none":
            return []
        tables = (self.network.get_input_embeddings(), self.network.get_output_embeddings())
        embeddings = [table.weight for table in tables if table is not None]
        if part == "embeddings":
            return embeddings
        if part == "all":
            head = set(self.new_head_parameters())
            return [weight for weight in self._may_train if weight not in head]
        depth = self.depth
        if int(part) > depth:
            raise KnowgraftError(f"{self.source.name} has {depth} layers, so `freeze={part}` is too many. Use fewer.")
        body = self._encoder
        body = getattr(body, "language_model", body)  # not the layers for images
        layers = next((own for own in body.modules() if isinstance(own, nn.ModuleList) and len(own) == depth), None)
        if layers is None:
            raise KnowgraftError(f"The layers of {self.source.name} share weights. Use `freeze='embeddings'`.")
        parameters = list(body.parameters())
        first_in_layers = next(layers.parameters())
        below = parameters[: next(index for index, weight in enumerate(parameters) if weight is first_in_layers)]
        return [*embeddings, *below, *layers[: int(part)].parameters()]

    def trainable_parameters(self) -> list[nn.Parameter]:
        return [weight for weight in self._may_train if weight.requires_grad]

    def set_dropout(self, probability: float) -> None:
        """Everywhere that the network has dropout. 0 turns it off, as inference needs."""
        self.network.train(probability > 0)
        if probability:
            for module in self.network.modules():
                if isinstance(module, nn.Dropout):
                    module.p = probability
                for name in ("dropout", "attention_dropout"):
                    if isinstance(getattr(module, name, None), float):
                        setattr(module, name, probability)

    def attach(self, graft: type[Graft], names: Names, vectors: Tensor, mapping: Tensor) -> Graft:
        """Put entity vectors into the network. The graft's own weights are not among `trainable_parameters`."""
        return graft(self.network, self.text, names, vectors, mapping)

    def merge_adapter(self) -> None:
        if self.has_adapter:
            adapters.merge_adapter(self.network)
        self.has_adapter = False

    def save(self, folder: Path) -> dict[str, Any]:
        """Write an ordinary model's files. Gives what knowgraft's record must say of them."""
        with saved_apart(self.network, folder) as record:
            self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        return record
