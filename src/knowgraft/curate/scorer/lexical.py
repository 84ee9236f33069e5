"""What names and definitions say about each other in so many words."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Taxonomy
from knowgraft.knowledge.names import PhraseFinder
from knowgraft.knowledge.words import STOP, Words, name_words, words_of, written_words

# A definition names its genus early, and the rest costs time.
MAX_WORDS = 48
OPENING_WORDS = 7
MAX_NAME_WORDS = 12
# A name that more concepts than this share ("Other") says nothing of which one is meant.
MAX_NAMESAKES = 20
# These end an English noun phrase. Other languages lose only the features that rest on them.
_LINKS = frozenset("of in for with on to by from at as that which who whose where used having made and or .".split())
_AFTER_HEAD = _LINKS - {"and", "or", "used", "made"}
_FILLERS = frozenset("a an the any one of several various numerous type kind form sort variety is are".split())
_GLUE = _LINKS | _FILLERS
_COPULA = re.compile(r"\b(?:is|are|was|were|refers? to)\s+(?:defined as\s+)?", re.IGNORECASE)


def content_words(text: str) -> dict[str, str]:
    """{word: as it is written}, without the words that only join others."""
    pairs = ((word, written) for written in written_words(text) for word in words_of(written))
    return {word: written for word, written in pairs if word not in _GLUE}


def without_subject(definition: str) -> str:
    """ "A type of beer" from "Ale is a type of beer", so that encyclopaedias read like dictionaries."""
    copula = _COPULA.search(definition, 0, 160)
    if copula is None or re.search(r"\b(that|which|who|whose|where|when)\b|;", definition[: copula.start()]):
        return definition
    return definition[copula.end() :] or definition


def _head_end(name: Words) -> int:
    """Where the head noun ends: after "history" in "natural history of birds"."""
    return next((index for index, word in enumerate(name) if index and word in _AFTER_HEAD), len(name))


class LexicalFeatures:
    """The words of some terms."""

    def __init__(self, terms: Taxonomy) -> None:
        self.names = [name_words(name)[:MAX_WORDS] for name in terms.names]
        self.synonyms = [[name_words(synonym) for synonym in listed] for listed in terms.synonyms]
        self.definitions = [words_of(without_subject(text[:1000]))[:MAX_WORDS] for text in terms.definitions]

    @cached_property
    def heads(self) -> list[Words]:
        return [name[: _head_end(name)][-1:] for name in self.names]

    @cached_property
    def openings(self) -> list[Words]:
        """The first phrase of each definition."""
        trimmed = (words[_first_content(words) :] for words in self.definitions)
        return [words[: min(_head_end(words), OPENING_WORDS)] for words in trimmed]

    @cached_property
    def owners(self) -> dict[Words, list[int]]:
        """The terms that go by each name or synonym."""
        found: dict[Words, list[int]] = {}
        for index, (name, synonyms) in enumerate(zip(self.names, self.synonyms, strict=True)):
            for words in {name, *synonyms} - {()}:
                found.setdefault(words, []).append(index)
        return {words: owners for words, owners in found.items() if len(owners) <= MAX_NAMESAKES}

    @cached_property
    def _finder(self) -> PhraseFinder[str]:
        return PhraseFinder(words for words in self.owners if len(words) <= MAX_NAME_WORDS)

    def spans_in(self, text: Words) -> Iterator[tuple[int, int, bool]]:
        """(start, end, whether no longer name covers it) for each of these terms' names in the text."""
        covered = 0
        for start, end in self._finder.find(text):
            yield start, end, end > covered
            if end - start < len(text):
                covered = max(covered, end)


def _first_content(words: Words) -> int:
    start = words.index(STOP, 1) + 1 if words[:1] == (STOP,) and STOP in words[1:] else 0  # "(biology) a ..."
    return next((index for index in range(start, len(words)) if words[index] not in _FILLERS), 0)


DEFINITION_MENTIONS = ("defined by", "defined early by", "defined first by", "defined as")
NAME_MENTIONS = ("named after", "headed by", "headed most by", "starts with", "same name", "ends in letters of")


def mentions(texts: LexicalFeatures, named: LexicalFeatures) -> dict[str, csr_array]:
    """For each way in which a text can mention a name, a matrix of texts by named terms."""
    first_words = {words[0] for words in named.owners}
    width = len(named.names)
    in_definitions = (
        (row, words, strengths)
        for row, (name, definition) in enumerate(zip(texts.names, texts.definitions, strict=True))
        if not first_words.isdisjoint(definition)
        for words, strengths in _in_definition(definition, name, named)
    )
    in_names = ((row, words, own) for row, name in enumerate(texts.names) for words, own in _in_name(name, named))
    matrices = {}
    for kinds, found in ((DEFINITION_MENTIONS, in_definitions), (NAME_MENTIONS, in_names)):
        cells = list[int]()
        values = list[float]()
        for row, words, strengths in found:
            for owner in named.owners[words]:
                cells.append(row * width + owner)
                values += strengths
        distinct, places = np.unique(np.array(cells, np.int64), return_inverse=True)
        for kind, column in zip(kinds, np.array(values, np.float32).reshape(-1, len(kinds)).T, strict=True):
            strongest = np.zeros(len(distinct), np.float32)
            np.maximum.at(strongest, places, column)
            matrices[kind] = csr_array((strongest, np.divmod(distinct, width)), shape=(len(texts.names), width))
            matrices[kind].eliminate_zeros()
    return matrices


Found = Iterator[tuple[Words, Sequence[float]]]  # a name, and the strength of each kind of mention


def _in_definition(definition: Words, own_name: Words, named: LexicalFeatures) -> Found:
    first = _first_content(definition)
    earlier = 0
    for start, end, longest in named.spans_in(definition):
        words = definition[start:end]
        if words == own_name or (end - start == 1 and words[0] in _GLUE):
            continue
        ends_phrase = end == len(definition) or definition[end] in _LINKS or definition[end].endswith(("ed", "ing"))
        phrases_before = sum(map(_AFTER_HEAD.__contains__, definition[first:start]))
        early = 0.8 ** max(0, start - first)
        yield words, (0.5 + 0.5 * longest, early, longest / (1 + earlier), ends_phrase * 0.4**phrases_before)
        earlier += longest


def _in_name(name: Words, named: LexicalFeatures) -> Found:
    head = _head_end(name)
    for start, end, longest in named.spans_in(name):
        if end - start == len(name):
            yield name, (0, 0, 0, 0, 1, 0)
        else:
            heads = end == head or (start == 0 and end > head)
            yield name[start:end], (0.5 + 0.5 * longest, heads, heads and longest, start == 0, 0, 0)
    last = name[head - 1] if name else ""
    for start in range(2, min(len(last) - 2, 30)):  # "biochemistry", and compounds in German
        if (last[start:],) in named.owners:
            yield (last[start:],), (0, 0, 0, 0, 0, 1 - start / len(last))
