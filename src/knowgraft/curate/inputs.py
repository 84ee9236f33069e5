"""What the curating commands share in taking their inputs."""

from collections.abc import Iterable
from dataclasses import replace

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Concept, Taxonomy

MAX_CONCEPTS = 1_000_000


def check_size(source: str, size: int, limit: int = MAX_CONCEPTS) -> None:
    if size > limit:
        raise KnowgraftError(f"{source} has {size:,} terms, past the limit of {limit:,}. Take one part at a time.")


def numbered(terms: Iterable[Concept]) -> Taxonomy:
    """Terms without edges, and with their positions as ids."""
    return Taxonomy.from_concepts(replace(term, id=str(index), parents=()) for index, term in enumerate(terms))
