"""From plain passages to linked ones: names by dictionary, ambiguity by context, and then dates and other spans."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from knowgraft.formats.entities import Knowledge
from knowgraft.knowledge.dates import date_spans
from knowgraft.knowledge.names import FUNCTION_WORDS, Match, NameFinder
from knowgraft.knowledge.passages import Mention, Passage
from knowgraft.models import ModelLike, ModelOptions, resolve_model
from knowgraft.runtime.garbage import collector_paused

BLOCK_CHARACTERS = 200_000
# The evidence for a candidate: a neighbour in the graph that is mentioned nearby, and words of its description.
NEIGHBOUR_WEIGHT = 3.0
WORD_WEIGHT = 1.0
OWN_NAME_WEIGHT = 1.0
DEGREE_WEIGHT = 0.5
CONTEXT_CHARACTERS = 300
CONTEXT_MENTIONS = 10
MAX_CANDIDATES = 50
_WORD = re.compile(r"\w{3,}")
Tagging = Callable[[Sequence[str]], list[list[Mention]]]


def tagger_for(model: ModelLike | None, options: ModelOptions) -> Tagging | None:
    if model is None:
        return None
    source = resolve_model(model, options)

    from knowgraft.models.tagger import Tagger

    return Tagger(source, options)


class Linker:
    def __init__(self, knowledge: Knowledge | None, dates: bool = True, tagger: Tagging | None = None) -> None:
        self.knowledge = knowledge
        self.dates = dates
        self.tagger = tagger
        self.counts = Counter[str]()
        self.missing: dict[str, str] = {}  # some entities that the text names and the graph lacks: where

    def __call__(self, passages: Iterable[Passage]) -> Iterator[Passage]:
        for block in _blocks(passages):
            block = self._with_names(block)
            tagged = self.tagger([passage.text for passage in block]) if self.tagger else [[]] * len(block)
            for passage, spans in zip(block, tagged, strict=True):
                dates = [Mention(*span, "", "date") for span in date_spans(passage.text)] if self.dates else []
                yield passage.adding([*dates, *spans]) if dates or spans else passage

    @collector_paused()
    def _with_names(self, block: Sequence[Passage]) -> list[Passage]:
        plain = [passage for passage in block if not passage.is_linked]
        found = iter(self._dictionary.link(plain) if self.knowledge and plain else plain)
        return [self._checked(passage) if passage.is_linked else next(found) for passage in block]

    @cached_property
    def _dictionary(self) -> Dictionary:
        assert self.knowledge
        return Dictionary(self.knowledge, self.counts)

    def _checked(self, passage: Passage) -> Passage:
        """A mention of an entity that the graph lacks stays, as a span with no entity."""
        if self.knowledge is None:
            return passage
        mentions = []
        for mention in passage.mentions:
            entity = mention.entity and self.knowledge.id_of(mention.entity)
            if mention.entity and not entity and self.knowledge.ids_are_names:
                entity = self.knowledge.id_of(passage.surface(mention))
            if mention.entity and not entity:
                self.counts["missing"] += 1
                if len(self.missing) < 3:
                    self.missing.setdefault(mention.entity, passage.place)
            mentions.append(mention._replace(entity=entity))
        return passage._replace(mentions=tuple(mentions))

    def notices(self) -> list[str]:
        notices = list(self.knowledge.facts.notices) if self.knowledge else []
        if self.missing:
            examples = "; ".join(f"{entity!r} in {place}" for entity, place in self.missing.items())
            notices.append(
                f"{self.counts['missing']:,} mentions are of entities missing from the graph, and lose their link: "
                f"{examples}."
            )
        return notices


def _blocks(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    block = []
    size = 0
    for passage in passages:
        block.append(passage)
        if (size := size + len(passage.text) + 1) >= BLOCK_CHARACTERS:
            yield block
            block = []
            size = 0
    if block:
        yield block


class Dictionary:
    def __init__(self, knowledge: Knowledge, counts: Counter[str]) -> None:
        self.graph = knowledge.graph
        self._counts = counts
        self.finder = NameFinder(self.graph.named)
        self._meanings = list(self.graph.named.values())
        self._only_meanings: dict[tuple[int, ...], str] = {
            (index,): self.graph.ids[own[0]] for index, own in enumerate(self._meanings) if len(own) == 1
        }
        heads, _, tails = self.graph.triples.T
        size = len(self.graph.ids)
        links = sparse.csr_array((np.ones(len(heads), bool), (heads, tails)), shape=(size, size))
        self._links = (links + links.T).tocsr()
        self._degrees = np.diff(self._links.indptr)
        self._candidates = lru_cache(200_000)(self._ranked)
        self._profile = lru_cache(100_000)(self._find_profile)
        self._has_profiles = lru_cache(200_000)(self._find_any_profile)

    def link(self, passages: Sequence[Passage]) -> Iterator[Passage]:
        # One search for the whole block. No name holds the character that parts its passages.
        matches = self.finder.find("\0".join([passage.text for passage in passages]))
        taken = 0
        shift = 0
        only = self._only_meanings
        starts = [match[0] for match in matches]
        for passage in passages:
            first = taken
            taken = bisect_left(starts, shift + len(passage.text), taken)
            # A mention is made as a bare tuple would be, which takes a third of the time.
            mentions = [
                tuple.__new__(
                    Mention,
                    (
                        start - shift,
                        end - shift,
                        only.get(names)
                        or self._chosen(
                            passage.text,
                            shift,
                            matches[max(first, index - CONTEXT_MENTIONS) : min(taken, index + CONTEXT_MENTIONS + 1)],
                            matches[index],
                        ),
                        "",
                    ),
                )
                for index, (start, end, names) in enumerate(matches[first:taken], first)
            ]
            yield Passage(passage.text, tuple(mentions), passage.place, id=passage.id)
            shift += len(passage.text) + 1

    def _ranked(self, names: tuple[int, ...]) -> dict[int, float]:
        """What the names may mean, and each meaning's score without any context."""
        priors = {
            entity: DEGREE_WEIGHT * math.log1p(self._degrees[entity])
            + OWN_NAME_WEIGHT * (self.graph.labels[entity].lower() == self.finder.names[name].lower())
            for name in names
            for entity in self._meanings[name]
        }
        return dict(sorted(priors.items(), key=lambda each: (-each[1], self.graph.ids[each[0]]))[:MAX_CANDIDATES])

    def _chosen(self, text: str, shift: int, around: Sequence[Match], match: Match) -> str:
        start = match[0] - shift
        end = match[1] - shift
        priors = self._candidates(match[2])
        if len(priors) == 1:
            return self.graph.ids[next(iter(priors))]
        self._counts["ambiguous"] += 1
        if not self._has_profiles(match[2]):  # so no context could tell them apart
            return self.graph.ids[next(iter(priors))]
        nearby = {
            entity
            for _, _, names in around
            if names != match[2]
            for name in names
            for entity in self._meanings[name][:MAX_CANDIDATES]
        }
        words = _words(f"{text[max(0, start - CONTEXT_CHARACTERS) : start]} {text[end : end + CONTEXT_CHARACTERS]}")

        def score(entity: int) -> float:
            neighbours, described = self._profile(entity)
            return priors[entity] + NEIGHBOUR_WEIGHT * len(neighbours & nearby) + WORD_WEIGHT * len(described & words)

        return self.graph.ids[max(priors, key=score)]

    def _find_any_profile(self, names: tuple[int, ...]) -> bool:
        return any(any(self._profile(entity)) for entity in self._candidates(names))

    def _find_profile(self, entity: int) -> tuple[set[int], set[str]]:
        neighbours = self._links.indices[self._links.indptr[entity] : self._links.indptr[entity + 1]]
        described = _words(self.graph.descriptions.get(self.graph.ids[entity], ""))
        return set(neighbours.tolist()), described - FUNCTION_WORDS - _words(self.graph.labels[entity])


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
