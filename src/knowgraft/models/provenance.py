"""What a result records of the model that gave it."""

from dataclasses import asdict, dataclass
from typing import Any

from knowgraft.models.embedder import Embedder
from knowgraft.models.options import ModelOptions
from knowgraft.models.resolve import ModelSource
from knowgraft.result import ModelResult


@dataclass(frozen=True, kw_only=True, repr=False)
class EmbedderResult(ModelResult):
    """The result of a job that ranks concepts by one model's vectors."""

    backend: str
    data: dict[str, Any]
    seed: int


def provenance(source: ModelSource, precision: str, options: ModelOptions, **own_options: Any) -> dict[str, Any]:
    """The fields of a `ModelResult`."""
    return {
        "model": source.name,
        "revision": source.revision,
        "precision": precision,
        "options": own_options | asdict(options),
    }


def embedder_provenance(embedder: Embedder, precision: str, backend: str, **options: Any) -> dict[str, Any]:
    """The fields of an `EmbedderResult`, but for `data`."""
    own = {"backend": backend, "seed": embedder.seed}
    return provenance(embedder.source, precision, embedder.options, **options) | own
