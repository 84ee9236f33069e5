"""Which library runs an encoder, and in which precision. Where that is ONNX Runtime, choosing imports no torch."""

import ctypes
import os
import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.models.options import ModelOptions
from knowgraft.models.prefixes import prefix_of
from knowgraft.models.resolve import ModelSource
from knowgraft.progress import Progress, no_progress

# Below this mean cosine to float32, int8 is used only when it is asked for.
LEAST_COSINE = 0.98


class Encoder(Protocol):
    backend: str
    precision: str

    def embed(self, texts: Sequence[str], progress: Progress = no_progress) -> tuple[NDArray[np.float32], list[bool]]:
        """A row a text, and whether each text was cut."""


def planned_backend(options: ModelOptions) -> str:
    """What is known before anything is loaded. With "auto", torch must say whether there is a GPU."""
    if options.precision == "int8":
        options.check_int8()
        return "onnxruntime"
    if options.precision == "bfloat16" or options.device not in ("auto", "cpu"):
        return "torch"
    return "auto" if options.device == "auto" and _may_have_gpu() else "onnxruntime"


def open_encoder(source: ModelSource, options: ModelOptions, only_ranks: bool, notices: list[str]) -> Encoder:
    """`only_ranks` lets "auto" mean int8 on a CPU, and bfloat16 on a GPU. Otherwise it means float32."""
    backend = planned_backend(options)
    if backend == "auto":
        from knowgraft.models.kernels import choose_device

        backend = "onnxruntime" if choose_device("auto").type == "cpu" else "torch"
    is_rough = options.precision == "int8" or (options.precision == "auto" and only_ranks)
    # A model that the caller has loaded may be in training, so its conversion would serve only once.
    is_worth_converting = is_rough or not source.copy
    if backend == "onnxruntime" and is_worth_converting and (found := _converted(source, options, is_rough, notices)):
        return found

    from knowgraft.models.sentence_encoder import load_encoder

    return load_encoder(source, options if only_ranks else options.exact())


def check_numbers(vectors: NDArray[np.float32], source: ModelSource) -> None:
    if not np.isfinite(vectors).all():
        raise KnowgraftError(
            f"{source.name} gives vectors that are not numbers. Check its weights, or try `precision='float32'`."
        )


def _converted(source: ModelSource, options: ModelOptions, is_rough: bool, notices: list[str]) -> Encoder | None:
    from knowgraft.models.onnx.conversions import converted
    from knowgraft.models.onnx.encoder import OnnxEncoder

    outcome = converted(source, options, "int8" if is_rough else "float32")
    if options.precision == "int8":
        if outcome.conversion is None:
            raise KnowgraftError(f"{source.name} cannot run in int8, since {outcome.obstacle}. Leave out `precision`.")
        if outcome.cosine < LEAST_COSINE:
            notices.append(f"int8 changes {source.name} much: its mean cosine to float32 is {outcome.cosine:.2f}.")
    elif not outcome.cosine >= LEAST_COSINE:
        outcome = converted(source, options, "float32")
    return OnnxEncoder(outcome.conversion, prefix_of(source, options)) if outcome.conversion else None


def _may_have_gpu() -> bool:
    """Whether a driver that torch could use is installed: Apple's, AMD's or NVIDIA's."""
    if (sys.platform, platform.machine()) == ("darwin", "arm64") or os.path.exists("/dev/kfd"):
        return True
    with suppress(OSError):
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        return True
    return False
