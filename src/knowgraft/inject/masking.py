"""What each way of masking hides of one passage."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from knowgraft.engine.language import Encoded
from knowgraft.knowledge.names import FUNCTION_WORDS
from knowgraft.knowledge.passages import Mention, Passage

MASKED_SHARE, MAX_PHRASE_WORDS = 0.15, 4
# Of two linked entities, the object of their fact is hidden this many times as often: it is what gets asked.
OBJECT_WEIGHT = 4.0
_NAME = re.compile(r"(?<=[\w,;:)] )[A-ZÀ-Þ][\w'-]+(?: [A-ZÀ-Þ][\w'-]+)*")


@dataclass(frozen=True)
class Example:
    """A passage as tokens, of which the model reads the first `length`."""

    encoded: Encoded
    length: int
    mentions: list[tuple[Mention, range]]
    objects: frozenset[str]  # entities that are the tail of a fact whose head is here too

    @property
    def tokens(self) -> tuple[int, ...]:
        return self.encoded.tokens[: self.length]

    def words(self) -> list[range]:
        return [word for word in self.encoded.word_ranges() if word.stop <= self.length]


def with_names(passage: Passage) -> Passage:
    """With runs of capitalised words as spans, for text that has neither a graph nor a tagger."""
    return passage.adding(Mention(*match.span(), "", "name") for match in _NAME.finditer(passage.text))


def _filled(first: Sequence[range], units: Sequence[range], length: int, draw: random.Random) -> list[range]:
    """`first`, and units that overlap nothing chosen until the usual share of tokens is hidden."""
    chosen, budget = list(first), max(1, round(MASKED_SHARE * length))
    taken = {at for span in chosen for at in span}
    for unit in draw.sample(units, len(units)):
        if len(taken) >= budget:
            break
        if taken.isdisjoint(unit):
            chosen.append(unit)
            taken.update(unit)
    return sorted(chosen, key=lambda span: span.start)


def _one_mention(example: Example, draw: random.Random, entities_only: bool) -> list[range]:
    usable = [(mention, span) for mention, span in example.mentions if mention.entity or not entities_only]
    weights = [OBJECT_WEIGHT if mention.entity in example.objects else 1.0 for mention, _ in usable]
    return [draw.choices(usable, weights)[0][1]] if usable else []


def random_tokens(example: Example, draw: random.Random) -> list[range]:
    return _filled([], [range(at, at + 1) for at in range(example.length)], example.length, draw)


def phrases(example: Example, draw: random.Random) -> list[range]:
    """A phrase is a mention, or a few words in a row with no function word or punctuation among them."""
    units, run = [span for _, span in example.mentions], list[range]()
    inside = {at for span in units for at in span}
    for word in [*example.words(), range(0)]:
        text = example.encoded.piece(word.start, word.stop - 1).strip().lower() if word else ""
        belongs = any(map(str.isalnum, text)) and text not in FUNCTION_WORDS and inside.isdisjoint(word)
        if run and (not belongs or len(run) == MAX_PHRASE_WORDS):
            units.append(range(run[0].start, run[-1].stop))
            run = []
        run += [word] * belongs
    return _filled([], units, example.length, draw) or random_tokens(example, draw)


def entities(example: Example, draw: random.Random) -> list[range]:
    """One entity, and whole words outside all mentions for the rest of the share."""
    inside = {at for _, span in example.mentions for at in span}
    words = [word for word in example.words() if inside.isdisjoint(word)]
    return _filled(_one_mention(example, draw, True), words, example.length, draw) or random_tokens(example, draw)


def salient(example: Example, draw: random.Random) -> list[range]:
    """One entity, date or name, and nothing else."""
    return _one_mention(example, draw, False) or random_tokens(example, draw)


Masking = Callable[[Example, random.Random], list[range]]
MASKINGS: dict[str, Masking] = {"random": random_tokens, "phrase": phrases, "entity": entities, "salient": salient}
