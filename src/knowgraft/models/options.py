"""How a model is loaded and read."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self, TypedDict

from knowgraft.errors import KnowgraftError
from knowgraft.parameters import OneOf, keywords_of


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The keywords of every function that runs a model. Only those that embed take the first three.

    Args:
        pooling: How tokens' vectors become a text's. By default the model's own way, or else their mean.
        layer: Read this layer: 0 is the embeddings, -1 the last.
        prompt: The name of one of the model's prompts, or none.
        device: auto, cpu, cuda, cuda:1 or mps.
        precision: Of the arithmetic. int8 is the fastest on a CPU. bfloat16 halves the memory of weights that are
            not trained.
        cache: Keep vectors, converted models and finished runs on disk.
        trust_remote_code: Run code that comes with a model.
        allow_pickle: Load weights that are pickled.
    """

    panel: ClassVar[str] = "Model"
    pooling: Annotated[str, OneOf(("auto", "mean", "cls", "last"))] = "auto"
    layer: int | None = None
    prompt: str | None = None
    device: str = "auto"
    precision: Annotated[str, OneOf(("auto", "float32", "bfloat16", "int8"))] = "auto"
    cache: bool = True
    trust_remote_code: bool = False
    allow_pickle: bool = False

    def exact(self) -> Self:
        """Where "auto" must not trade digits for speed."""
        return replace(self, precision="float32") if self.precision == "auto" else self

    def check_int8(self, trains: bool = False) -> None:
        if trains:
            raise KnowgraftError("A model cannot be trained in int8. Use `precision='bfloat16'`, or leave it out.")
        if self.device not in ("auto", "cpu"):
            raise KnowgraftError(
                f"int8 runs on the CPU alone. Leave out either `precision` or `device={self.device!r}`."
            )

    def affecting_vectors(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("pooling", "layer", "prompt", "device", "precision")}


@keywords_of(ModelOptions)
class ModelKeywords(TypedDict, total=False):
    device: str
    precision: str
    cache: bool
    trust_remote_code: bool
    allow_pickle: bool


@keywords_of(ModelOptions)
class PoolingKeywords(ModelKeywords, total=False):
    pooling: str
    prompt: str | None


@keywords_of(ModelOptions)
class EmbeddingKeywords(PoolingKeywords, total=False):
    layer: int | None
