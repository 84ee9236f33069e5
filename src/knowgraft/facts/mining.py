"""Templates from a corpus: the words between a fact's subject and its object (Jiang et al. 2020)."""

import re
from collections.abc import Iterable, Iterator, Sequence

from knowgraft.knowledge.facts import Fact

MAX_WORDS_BETWEEN = 10
_TOKEN = re.compile(r"\w+|[^\w\s]")
# A stop after an initial or a title ends no sentence.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?]\s+(?:$|[A-Z])")
Name = tuple[str, ...]


def mined_templates(facts: Sequence[Fact], lines: Iterable[str]) -> dict[str, dict[str, int]]:
    """For each relation, each template with the number of distinct facts that were found written so."""
    relations: dict[tuple[Name, Name], set[str]] = {}
    for fact in facts:
        relations.setdefault((_name(fact.subject), _name(fact.object)), set()).add(fact.relation)
    names = {name for pair in relations for name in pair if name}
    lengths: dict[str, set[int]] = {}
    for name in names:
        lengths.setdefault(name[0], set()).add(len(name))
    found: dict[str, dict[str, set[tuple[Name, Name]]]] = {}
    for line in lines:
        for first, middle, second in _neighbours(line, names, lengths):
            for pair, template in (((first, second), "[X]{}[Y]."), ((second, first), "[Y]{}[X].")):
                if pair in relations and not _SENTENCE_END.search(middle) and not re.search(r"\[[XYxy]\]", middle):
                    closed = template.format(re.sub(r"\s+", " ", middle))[:-1] + ")" * _open_brackets(middle) + "."
                    for relation in relations[pair]:
                        found.setdefault(relation, {}).setdefault(closed, set()).add(pair)
    return {relation: {template: len(pairs) for template, pairs in own.items()} for relation, own in found.items()}


def _name(text: str) -> Name:
    return tuple(word.lower() for word in _TOKEN.findall(text))


def _open_brackets(text: str) -> int:
    return text.count("(") - text.count(")")


def _neighbours(line: str, names: set[Name], lengths: dict[str, set[int]]) -> Iterator[tuple[Name, str, Name]]:
    words = _name(line)
    mentions = [
        (at, at + length)
        for at, word in enumerate(words)
        for length in lengths.get(word, ())
        if at + length <= len(words) and words[at : at + length] in names
    ]
    spans = [match.span() for match in _TOKEN.finditer(line)] if len(mentions) > 1 else []
    for number, (start, end) in enumerate(mentions):
        for later in range(number + 1, len(mentions)):
            other, other_end = mentions[later]
            if other - end > MAX_WORDS_BETWEEN:
                break
            if other > end:
                yield words[start:end], line[spans[end - 1][1] : spans[other][0]], words[other:other_end]
