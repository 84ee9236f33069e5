"""The rows of a downstream task."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.verbaliser import Span


@dataclass(frozen=True, slots=True)
class Item:
    place: str  # its file and row, for messages
    text: str = ""  # a passage or a sentence
    question: str = ""  # or the second of two sentences
    options: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()  # in the text: the entities, or where the first answer stands
    labels: tuple[str, ...] = ()  # the right option, types, relation or answers
    value: float = 0.0  # of two sentences' similarity
    gains: tuple[int, ...] = ()  # of a query's documents, which are its labels
    part: str = ""  # such as "middle" or "2 hops", to report it under
    split: str = ""  # train, dev or test, where the row says so
    source_format: str = ""  # where that decides the metric

    def error(self, message: str) -> KnowgraftError:
        return KnowgraftError(f"{self.place}: {message}")

    @property
    def group(self) -> str:
        """Rows about one text are never parted."""
        return self.text or "\0".join((self.question, *sorted(self.options)))

    @property
    def content(self) -> str:
        return repr((self.text, self.question, self.options, self.spans, self.labels, self.value, *self.gains))


def digest(items: Sequence[Item]) -> str:
    return hashlib.sha256("\n".join(item.content for item in items).encode()).hexdigest()
