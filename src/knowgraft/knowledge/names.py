"""Find names in text, as whole words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from ahocorasick_rs import AhoCorasick, Implementation
from numpy.typing import NDArray

from knowgraft.knowledge.passages import leftmost_longest

FUNCTION_WORDS = frozenset(
    "a about after all also an and any are as at be because been before being between both but by can could did do "
    "does during each for from had has have he her here his how i if in into is it its may me more most my no not of "
    "on one or other our over she should since so some such than that the their them then there these they this those "
    "through to under until up us was we were what when where which while who whose will with would you your".split()
)
# Scripts that put no space between words: Thai, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
# Where a name may start.
WORD_START = re.compile(rf"(?<!\w)\S|{_UNSPACED.pattern}")
_ALIKE = {
    "\u2019": "'",
    "\u2018": "'",
    "\u2010": " ",
    "\u2011": " ",
    "\u2013": " ",
    "-": " ",
    "_": " ",
    "\u03c2": "\u03c3",
}

Match = tuple[int, int, tuple[int, ...]]  # start, end, and the numbers of the names that are written so
# How far it starts from its pattern, its lower case, the numbers of its names, and whether any of those has a capital.
_Spelling = tuple[int, str, tuple[int, ...], bool]


@cache
def _tables() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """A character for a character, so that offsets hold: into lower case; and with all but words blanked, too."""
    letters = [" " if each.isspace() else _ALIKE.get(each, each.lower()[0]) for each in map(chr, range(0x10000))]
    kinds = [unicodedata.category(letter) for letter in letters]
    lowered = np.array(
        [63 if kind == "Cs" else ord(letter) for letter, kind in zip(letters, kinds, strict=True)], "<u4"
    )
    return lowered, np.where([kind[0] in "LNM" for kind in kinds], lowered, 32).astype("<u4")


def _folded(text: str) -> tuple[str, str]:
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    lowered, blanked = (np.where(codes > 0xFFFF, codes, table.take(codes, mode="clip")) for table in _tables())
    return lowered.tobytes().decode("utf-32-le"), blanked.tobytes().decode("utf-32-le")


def continues_word(before: str, piece: str) -> bool:
    return before[-1:].isalnum() and piece[:1].isalnum() and not _UNSPACED.match(piece)


def is_telling(name: str) -> bool:
    """Whether it can stand for an entity wherever it occurs. "US" can; "us", "The" and "C" cannot."""
    if len(name) < 2:
        return bool(_UNSPACED.match(name))
    return (name[0].isalnum() or any(map(str.isalnum, name))) and (name.isupper() or name.lower() not in FUNCTION_WORDS)


class PhraseFinder[Symbol: (str, int)]:
    """Names in a text that is already cut into words or tokens. For plain text there is `NameFinder`."""

    def __init__(self, phrases: Iterable[tuple[Symbol, ...]]) -> None:
        self._phrases: set[tuple[Symbol, ...]] = set(phrases) - {()}
        lengths: dict[Symbol, set[int]] = {}
        for phrase in self._phrases:
            lengths.setdefault(phrase[0], set()).add(len(phrase))
        self._lengths: dict[Symbol, list[int]] = {first: sorted(own, reverse=True) for first, own in lengths.items()}

    def find(self, text: tuple[Symbol, ...]) -> Iterator[tuple[int, int]]:
        """The start and end of every occurrence, also where they overlap: by start, and then the longest first."""
        for start, symbol in enumerate(text):
            for length in self._lengths.get(symbol, ()):
                end = start + length
                if end <= len(text) and text[start:end] in self._phrases:
                    yield start, end


class NameFinder:
    """Letter case matters only as far as it tells things apart.

    A name with a capital is not found in lower case ("Apple" in "an apple"), unless the line has no capital at all.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        forms = []
        for number, name in enumerate(self.names):
            if not is_telling(name):
                continue
            forms.append((number, name if name.isascii() else unicodedata.normalize("NFC", name)))
            if not name.isascii() and (apart := unicodedata.normalize("NFD", name)) != forms[-1][1]:
                forms.append((number, apart))
        lowered, blanked = _folded("".join([form for _, form in forms]))
        patterns: dict[str, tuple[_Spelling, ...]] = {}
        end = 0
        for number, form in forms:
            start = end
            end += len(form)
            before = after = " "
            if not form.isascii():
                before, after = ("" if _UNSPACED.match(form[edge]) else " " for edge in (0, -1))
            words = f"{before}{blanked[start:end]}{after}"
            spelling = len(before) - 1, lowered[start:end], (number,), form.lower() != form
            patterns[words] = _with_spelling(patterns[words], spelling) if words in patterns else (spelling,)
        # Sorted patterns build in half the time. A DFA would search a little faster, and take far longer to build.
        ordered = sorted(patterns)
        self._spellings = list(map(patterns.__getitem__, ordered))
        self._automaton = AhoCorasick(ordered, store_patterns=False, implementation=Implementation.ContiguousNFA)

    def find(self, text: str) -> list[Match]:
        lowered, blanked = _folded(text)
        found = []
        spellings = self._spellings
        for pattern, place, _ in self._automaton.find_matches_as_indexes(f" {blanked} ", overlapping=True):
            for shift, key, numbers, is_capitalised in spellings[pattern]:
                start = place + shift
                if lowered.startswith(key, start):
                    end = start + len(key)
                    is_plain = not is_capitalised or (text[start].isupper() and key not in FUNCTION_WORDS)
                    if fitting := numbers if is_plain else self._in_this_case(numbers, text, start, end):
                        found.append((start, end, fitting))
        return leftmost_longest(found)

    def _in_this_case(self, numbers: tuple[int, ...], text: str, start: int, end: int) -> tuple[int, ...]:
        surface = text[start:end]
        if surface.lower() in FUNCTION_WORDS:
            return numbers if surface.isupper() else ()
        if not surface.islower():
            return numbers
        line = "".join(
            (text[max(0, start - 200) : start].rpartition("\n")[2], text[start : end + 200].partition("\n")[0])
        )
        return numbers if line.islower() else tuple(index for index in numbers if self.names[index].islower())


def _with_spelling(spellings: tuple[_Spelling, ...], new: _Spelling) -> tuple[_Spelling, ...]:
    """Names that differ only in letter case share one spelling."""
    shift, key, numbers, is_capitalised = new
    for index, (_, other, earlier, was_capitalised) in enumerate(spellings):
        if other == key:
            joined = shift, key, earlier + numbers, is_capitalised or was_capitalised
            return *spellings[:index], joined, *spellings[index + 1 :]
    return *spellings, new
