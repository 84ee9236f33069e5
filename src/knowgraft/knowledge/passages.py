"""Text in which entities are marked."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from knowgraft.knowledge.verbaliser import Span

PASSAGE_CHARACTERS = 400  # of a piece to train on
# A text may be cut after a sentence, or failing that at a space.
_CUTS = re.compile(r"(?<=[^\W\d_A-Z]{2}[.!?])\s+|(?<=[。！？])|\n"), re.compile(r"\s+")  # noqa: RUF001


class Mention(NamedTuple):
    start: int  # in characters
    end: int
    entity: str = ""  # an id; empty for a span that is only salient, such as a date
    type: str = ""


class Passage(NamedTuple):
    text: str
    mentions: tuple[Mention, ...] = ()  # in order, and apart
    place: str = ""
    is_linked: bool = False  # by whoever wrote the file, even if it has no mention
    id: str = ""  # where the file gives one

    def surface(self, mention: Mention) -> str:
        return self.text[mention.start : mention.end]

    def adding(self, spans: Iterable[Mention]) -> Passage:
        """With those of the spans that overlap no mention, nor an earlier span."""
        kept = list(self.mentions)
        for span in spans:
            index = bisect_left(kept, span)
            if (not index or kept[index - 1].end <= span.start) and (
                index == len(kept) or span.end <= kept[index].start
            ):
                kept.insert(index, span)
        return self._replace(mentions=tuple(kept))

    def renamed(self, number: int, name: str, entity: str) -> Passage:
        """With another entity in the place of one mention."""
        old = self.mentions[number]
        later = self.mentions[number + 1 :]
        shift = len(name) - (old.end - old.start)
        new = old._replace(end=old.end + shift, entity=entity)
        mentions = (*self.mentions[:number], new, *_shifted(later, shift))
        return self._replace(text=self.text[: old.start] + name + self.text[old.end :], mentions=mentions)

    def pieces(self, characters: int) -> Iterator[Passage]:
        """Of at most about this length. No mention is cut."""
        start = 0
        first = 0
        while start < len(self.text):
            end = self._cut(start, start + characters)
            last = first
            while last < len(self.mentions) and self.mentions[last].start < end:
                end = max(end, self.mentions[last].end)
                last = last + 1
            if self.text[start:end].strip():
                yield self._replace(text=self.text[start:end], mentions=_shifted(self.mentions[first:last], -start))
            start = end
            first = last

    def _cut(self, start: int, end: int) -> int:
        if end >= len(self.text):
            return len(self.text)
        found = ([match.end() for match in pattern.finditer(self.text, start + 1, end)] for pattern in _CUTS)
        return next((cuts[-1] for cuts in found if cuts), end)


def _shifted(mentions: Iterable[Mention], by: int) -> tuple[Mention, ...]:
    return tuple(mention._replace(start=mention.start + by, end=mention.end + by) for mention in mentions)


def leftmost_longest[Spanned: tuple[Any, ...]](spans: Iterable[Spanned]) -> list[Spanned]:
    """Of spans that overlap, the one that starts first, and of those the longest. Each begins with (start, end)."""
    kept: list[Spanned] = []
    last: Span = (-1, -1)
    for span in sorted(spans):
        if span[0] == last[0]:
            kept[-1] = span
            last = span[:2]
        elif span[0] >= last[1]:
            kept.append(span)
            last = span[:2]
    return kept
