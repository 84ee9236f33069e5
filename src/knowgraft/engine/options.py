"""How a model is loaded and read."""

from dataclasses import dataclass
from typing import TypedDict

from knowgraft.errors import check_choice

POOLINGS = ("auto", "mean", "cls", "last")
PRECISIONS = ("auto", "float32", "bfloat16")


class EngineKeywords(TypedDict, total=False):
    """The keyword arguments that every function with a model takes: the fields of `EngineOptions`."""

    pooling: str
    layer: int | None
    prompt: str | None
    device: str
    precision: str
    cache: bool
    trust_remote_code: bool
    allow_pickle: bool


@dataclass(frozen=True)
class EngineOptions:
    pooling: str = "auto"
    layer: int | None = None
    prompt: str | None = None
    device: str = "auto"
    precision: str = "auto"
    cache: bool = True
    trust_remote_code: bool = False
    allow_pickle: bool = False

    def __post_init__(self) -> None:
        check_choice("--pooling", self.pooling, POOLINGS)
        check_choice("--precision", self.precision, PRECISIONS)

    def affecting_vectors(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("pooling", "layer", "prompt", "device", "precision")}
