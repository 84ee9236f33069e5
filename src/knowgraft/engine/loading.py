"""The one model loader: a folder's config, its tokenizer, and its network in float32."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

import torch
import transformers

from knowgraft.engine.adapters import merge_adapter
from knowgraft.engine.grafts.storing import load_graft
from knowgraft.engine.locating import ModelSource, locate
from knowgraft.engine.options import EngineOptions
from knowgraft.errors import KnowgraftError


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
def loading(source: ModelSource, seed: int = 0) -> Iterator[list[logging.LogRecord]]:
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


def weight_options(options: EngineOptions) -> dict[str, Any]:
    return {"dtype": torch.float32} | ({} if options.allow_pickle else {"use_safetensors": True})


def check_tokenizer(tokenizer: Any, source: ModelSource) -> None:
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise KnowgraftError(f"{source.name} has no tokenizer files. Save its tokenizer into the same folder.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token


def load_config(source: ModelSource, options: EngineOptions) -> Any:
    if source.kind != "network":
        raise KnowgraftError(f"{source.name} is a baseline with no network. Give a transformer model.")
    if base := source.read_json("adapter_config.json").get("base_model_name_or_path"):
        return load_config(locate(base, options), options)
    with loading(source):
        return transformers.AutoConfig.from_pretrained(source.path, trust_remote_code=options.trust_remote_code)


def refuse_embedding_options(options: EngineOptions) -> None:
    if options.layer is not None or options.pooling != "auto" or options.prompt:
        raise KnowgraftError("--layer, --pooling and --prompt shape embeddings, and this uses none. Leave them out.")


def load_tokenizer(source: ModelSource, options: EngineOptions) -> Any:
    with loading(source):
        tokenizer = transformers.AutoTokenizer.from_pretrained(source.path, trust_remote_code=options.trust_remote_code)
    check_tokenizer(tokenizer, source)
    return tokenizer


def load_network(
    source: ModelSource, options: EngineOptions, auto_class: str, seed: int = 0, **settings: Any
) -> tuple[Any, list[str]]:
    """A network with a task's head, and the weights that were filled in at random."""
    refuse_embedding_options(options)
    trust = {"trust_remote_code": options.trust_remote_code}
    with loading(source, seed):
        network, report = getattr(transformers, auto_class).from_pretrained(
            source.path, output_loading_info=True, **trust, **weight_options(options), **settings
        )
    merge_adapter(network)
    if source.is_grafted:
        load_graft(network, load_tokenizer(source, options), source)
    return network.eval(), sorted(report["missing_keys"])
