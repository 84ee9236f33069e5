"""What the commands share in taking their inputs and recording them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Concept, Taxonomy
from knowgraft.models import Embedder
from knowgraft.models.provenance import provenance as model_provenance
from knowgraft.result import ModelResult

MAX_CONCEPTS = 1_000_000


@dataclass(frozen=True, kw_only=True, repr=False)
class CurationResult(ModelResult):
    backend: str
    data: dict[str, Any]
    seed: int


def provenance(embedder: Embedder, precision: str, backend: str, **options: Any) -> dict[str, Any]:
    """The fields of a `CurationResult`, but for `data`."""
    own = {"backend": backend, "seed": embedder.seed}
    return model_provenance(embedder.source, precision, embedder.options, **options) | own


def described(taxonomy: Taxonomy) -> dict[str, Any]:
    return {"source": taxonomy.origin.source, "concepts": len(taxonomy), "digest": taxonomy.digest}


def check_size(source: str, size: int, limit: int = MAX_CONCEPTS) -> None:
    if size > limit:
        raise KnowgraftError(f"{source} has {size:,} terms, past the limit of {limit:,}. Take one part at a time.")


def numbered(terms: Iterable[Concept]) -> Taxonomy:
    """Terms without edges, and with their positions as ids."""
    return Taxonomy.from_concepts(replace(term, id=str(index), parents=()) for index, term in enumerate(terms))


def in_text_order(taxonomy: Taxonomy) -> Taxonomy:
    """The same taxonomy whatever the order of its rows, so that no draw is settled by that order."""
    order = sorted(
        range(len(taxonomy)),
        key=lambda index: (taxonomy.names[index], taxonomy.definitions[index], taxonomy.ids[index]),
    )
    columns = {
        name: tuple(getattr(taxonomy, name)[index] for index in order)
        for name in ("ids", "names", "definitions", "synonyms")
    }
    return replace(taxonomy, **columns, edges=np.argsort(order)[taxonomy.edges])  # type: ignore[arg-type]
