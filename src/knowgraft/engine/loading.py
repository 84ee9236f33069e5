"""The one model loader: a folder becomes a sentence-transformers pipeline, or a network with a head, in float32."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from knowgraft.engine.adapters import merge_adapter
from knowgraft.engine.grafts.storing import load_graft
from knowgraft.engine.locating import ModelSource, locate
from knowgraft.engine.options import EngineOptions
from knowgraft.errors import KnowgraftError

_POOLING_MODES = {"mean": "mean", "cls": "cls", "last": "lasttoken"}


@contextmanager
def quiet_libraries() -> Iterator[list[logging.LogRecord]]:
    """Hide their bars, and collect their warnings, most of which are about task heads that embedding does not use."""
    collector = BufferingHandler(capacity=10_000)
    loggers = [logging.getLogger(name) for name in ("transformers", "sentence_transformers")]
    settings = [(logger.level, logger.handlers, logger.propagate) for logger in loggers]
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    for logger in loggers:
        logger.setLevel(logging.WARNING)
        logger.handlers, logger.propagate = [collector], False
    try:
        yield collector.buffer
    finally:
        for logger, (level, handlers, propagate) in zip(loggers, settings, strict=True):
            logger.setLevel(level)
            logger.handlers, logger.propagate = handlers, propagate
        if had_bars:
            transformers.logging.enable_progress_bar()


@contextmanager
def _loading(source: ModelSource, seed: int = 0) -> Iterator[list[logging.LogRecord]]:
    try:
        with quiet_libraries() as warnings, torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)  # for weights that the checkpoint lacks: an unused pooler, or a new head
            yield warnings
    except Exception as error:  # a damaged folder fails in many libraries, each in its own way
        if "trust_remote_code" in str(error):
            raise KnowgraftError(
                f"{source.name} brings its own code. Pass --trust-remote-code if you trust it."
            ) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise KnowgraftError(f"Cannot load {source.name}: {cause}. Check that its files are complete.") from error


def _weight_options(options: EngineOptions) -> dict[str, Any]:
    return {"dtype": torch.float32} | ({} if options.allow_pickle else {"use_safetensors": True})


def _check_tokenizer(tokenizer: Any, source: ModelSource) -> None:
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise KnowgraftError(f"{source.name} has no tokenizer files. Save its tokenizer into the same folder.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token


def load_config(source: ModelSource, options: EngineOptions) -> Any:
    if source.kind != "network":
        raise KnowgraftError(f"{source.name} is a baseline with no network. Give a transformer model.")
    if base := source.read_json("adapter_config.json").get("base_model_name_or_path"):
        return load_config(locate(base, options), options)
    with _loading(source):
        return transformers.AutoConfig.from_pretrained(source.path, trust_remote_code=options.trust_remote_code)


def refuse_embedding_options(options: EngineOptions) -> None:
    if options.layer is not None or options.pooling != "auto" or options.prompt:
        raise KnowgraftError("--layer, --pooling and --prompt shape embeddings, and this uses none. Leave them out.")


def load_tokenizer(source: ModelSource, options: EngineOptions) -> Any:
    with _loading(source):
        tokenizer = transformers.AutoTokenizer.from_pretrained(source.path, trust_remote_code=options.trust_remote_code)
    _check_tokenizer(tokenizer, source)
    return tokenizer


def load_network(
    source: ModelSource, options: EngineOptions, auto_class: str, seed: int = 0, **settings: Any
) -> tuple[Any, list[str]]:
    """A network with a task's head, and the weights that were filled in at random."""
    refuse_embedding_options(options)
    trust = {"trust_remote_code": options.trust_remote_code}
    with _loading(source, seed):
        network, report = getattr(transformers, auto_class).from_pretrained(
            source.path, output_loading_info=True, **trust, **_weight_options(options), **settings
        )
    merge_adapter(network)
    if source.is_grafted:
        load_graft(network, load_tokenizer(source, options), source)
    return network.eval(), sorted(report["missing_keys"])


def load_pipeline(source: ModelSource, options: EngineOptions, device: torch.device) -> SentenceTransformer:
    with _loading(source) as warnings:
        pipeline = SentenceTransformer(
            str(source.path),
            device=str(device),
            trust_remote_code=options.trust_remote_code,
            model_kwargs=_weight_options(options),
        )
    # transformers fills in missing weights at random, and only says so. Nothing here uses the pooler.
    lines = [line for warning in warnings for line in warning.getMessage().splitlines()]
    if missing := [line.split()[0] for line in lines if "MISSING" in line and "|" in line and "pooler" not in line]:
        raise KnowgraftError(
            f"{source.name} lacks weights that its config asks for, such as {missing[0]}. Save it again."
        )
    first = pipeline[0]
    if not isinstance(first, Transformer):
        return pipeline.eval()
    _check_tokenizer(first.tokenizer, source)
    merge_adapter(first.model)
    if source.is_grafted:
        load_graft(first.model, first.tokenizer, source)
    plain = not source.read_json("modules.json")
    if plain:
        # A model with no pipeline of its own reads the text as it is, not as a turn in a chat.
        first.modality_config.pop("message", None)
    if plain or options.pooling != "auto":
        own = next((module for module in pipeline if isinstance(module, Pooling)), None)
        mode: Any = _POOLING_MODES.get(options.pooling, "mean")
        del pipeline[1:]
        pipeline.append(Pooling(first.get_embedding_dimension(), mode, own.include_prompt if own else True))
    return pipeline.eval()
