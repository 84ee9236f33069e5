"""Readers of downstream tasks. Each takes a file or a data frame, and whether its rows must have their answers."""

from collections.abc import Callable, Iterator
from typing import Any

from knowgraft.formats.tasks.choices import read_choices
from knowgraft.formats.tasks.labels import read_classification
from knowgraft.formats.tasks.mentions import read_relations, read_typing
from knowgraft.formats.tasks.passages import read_questions, read_similarity
from knowgraft.knowledge.items import Item

READERS: dict[str, Callable[[Any, bool], Iterator[Item]]] = {
    "classification": read_classification,
    "choice": read_choices,
    "typing": read_typing,
    "relations": read_relations,
    "qa": read_questions,
    "similarity": read_similarity,
}
