"""The one model loader: any folder becomes a sentence-transformers pipeline in float32."""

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
from knowgraft.engine.locating import ModelSource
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


def load_pipeline(source: ModelSource, options: EngineOptions, device: torch.device) -> SentenceTransformer:
    try:
        with quiet_libraries() as warnings, torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # for an unused pooler that the checkpoint lacks, and that would be saved
            pipeline = SentenceTransformer(
                str(source.path),
                device=str(device),
                trust_remote_code=options.trust_remote_code,
                model_kwargs={"dtype": torch.float32} | ({} if options.allow_pickle else {"use_safetensors": True}),
            )
    except Exception as error:  # a damaged folder fails in many libraries, each in its own way
        if "trust_remote_code" in str(error):
            raise KnowgraftError(
                f"{source.name} brings its own code. Pass --trust-remote-code if you trust it."
            ) from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise KnowgraftError(f"Cannot load {source.name}: {cause}. Check that its files are complete.") from error
    # transformers fills in missing weights at random, and only says so. Nothing here uses the pooler.
    lines = [line for warning in warnings for line in warning.getMessage().splitlines()]
    if missing := [line.split()[0] for line in lines if "MISSING" in line and "|" in line and "pooler" not in line]:
        raise KnowgraftError(
            f"{source.name} lacks weights that its config asks for, such as {missing[0]}. Save it again."
        )
    first = pipeline[0]
    if not isinstance(first, Transformer):
        return pipeline.eval()
    if len(first.tokenizer) <= len(first.tokenizer.all_special_ids):
        raise KnowgraftError(f"{source.name} has no tokenizer files. Save its tokenizer into the same folder.")
    merge_adapter(first.model)
    if first.tokenizer.pad_token is None:
        first.tokenizer.pad_token = first.tokenizer.eos_token or first.tokenizer.unk_token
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
