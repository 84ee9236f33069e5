"""Which facts all the models can be asked, in which way, and with which templates."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from knowgraft.engine.language import TextReader
from knowgraft.errors import KnowgraftError
from knowgraft.facts.answers import STATEMENTS_AT_A_TIME, Answers, ClosedAnswers, OpenAnswers
from knowgraft.knowledge import stable_hash
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.knowledge.wordings import subject_first

# A table is asked openly if that leaves out no more than a fifth of its facts.
OPEN_SHARE = 0.8
ANSWER_FIRST = "the answer comes before the subject, which a causal model then cannot see"
TWO_BLANKS = "the sentence has more than one blank"
NO_CHOICE = "there is no wrong answer to choose"


class Exam:
    """`known` has every fact that counts as right, `facts` those to ask, and `asked` those that can be."""

    def __init__(
        self,
        facts: Sequence[Fact],
        known: Facts,
        readers: Sequence[TextReader],
        answers: str,
        vocabulary: Sequence[str] | None,
        scored: str,
        choices: int,
    ) -> None:
        self.known, self.readers, self._choices = known, readers, choices
        self.objects = list(dict.fromkeys(fact.object for fact in known.facts))
        if answers == "auto":
            answers = "open" if vocabulary or known.protocol == "open" else "closed" if known.protocol else "auto"
        self.is_open = answers == "open" or (answers == "auto" and self._mostly_single_tokens(facts))
        self.answer_only = (known.protocol if scored == "auto" else scored) == "answer"
        self.words = common_words(readers, vocabulary) if self.is_open else []
        self.answers: list[Answers] = [
            OpenAnswers(each, self.words, self.objects) if self.is_open else ClosedAnswers(each, self.answer_only)
            for each in readers
        ]
        self._objects_of = {name: sorted({fact.object for fact in own}) for name, own in known.by_relation.items()}
        self.facts, self.obstacles = self.prepared(facts)
        self.asked = [fact for fact, obstacle in zip(self.facts, self.obstacles, strict=True) if not obstacle]
        self.left_out = dict(Counter(filter(None, self.obstacles)).most_common())
        pairs = zip(facts, self.facts, strict=True)
        self.dropped_templates = {each for old, new in pairs for each in old.templates if each not in new.templates}
        if not self.asked:
            fix = "Use --answers closed" if self.is_open else "Add facts with other objects, or use --answers open"
            raise KnowgraftError(f"No fact of {known.source} can be asked: {next(iter(self.left_out))}. {fix}.")

    def _mostly_single_tokens(self, facts: Sequence[Fact]) -> bool:
        single = set(common_words(self.readers, self.objects))
        askable = sum(fact.object in single and any(map(self._suits_blanks, fact.templates)) for fact in facts)
        return askable >= OPEN_SHARE * len(facts)

    def _suits_blanks(self, template: str) -> bool:
        return subject_first(template) or all(each.kind != "causal" for each in self.readers)

    def usable(self, templates: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(self._suits_blanks, templates) if self.is_open else templates)

    def prepared(self, facts: Sequence[Fact]) -> tuple[list[Fact], list[str]]:
        """The facts with their choices and usable templates, and why each cannot be asked, if it cannot."""
        if self.is_open:
            ready = [replace(fact, templates=self.usable(fact.templates), choices=()) for fact in facts]
            obstacles = [ANSWER_FIRST * (not fact.templates) for fact in ready]
        else:
            ready = [fact if fact.choices else replace(fact, choices=self._drawn(fact)) for fact in facts]
            obstacles = [NO_CHOICE * self.known.right_answers[fact.question].issuperset(fact.choices) for fact in ready]
        for at, fact in enumerate(ready):
            obstacles[at] = obstacles[at] or TWO_BLANKS * any(each.count("[Y]") > 1 for each in fact.templates)
        questions = [(at, template) for at, fact in enumerate(ready) for template in fact.templates]
        for answers in self.answers:
            for start in range(0, len(questions), STATEMENTS_AT_A_TIME):
                some = questions[start : start + STATEMENTS_AT_A_TIME]
                for (at, _), text in zip(some, answers.encode([(ready[at], each) for at, each in some]), strict=True):
                    obstacles[at] = obstacles[at] or answers.obstacle(ready[at], text)
        return ready, obstacles

    def _drawn(self, fact: Fact) -> tuple[str, ...]:
        """The relation's objects, or the right one among some wrong ones. Neither the seed nor the order matters."""
        objects, right = self._objects_of[fact.relation], self.known.right_answers[fact.question]
        if len(objects) <= self._choices:
            return tuple(objects)
        draw = random.Random(stable_hash("\0".join((*fact.question, fact.object))))
        drawn = draw.sample(objects, min(len(objects), self._choices + len(right)))
        return tuple(sorted([fact.object, *[each for each in drawn if each not in right][: self._choices - 1]]))

    def notices(self) -> list[str]:
        dropped = f"Templates left out as {ANSWER_FIRST}: {len(self.dropped_templates):,}."
        facts = [f"Facts left out as {why}: {count:,}." for why, count in self.left_out.items()]
        return facts + [dropped] * bool(self.dropped_templates)

    def describe(self) -> str:
        if self.is_open:
            return f"open, over {len(self.words):,} words"
        fewest, most = (extreme(len(fact.choices) for fact in self.asked) for extreme in (min, max))
        return f"closed, over {fewest}{f' to {most}' * (most > fewest)} answers"


def common_words(readers: Sequence[TextReader], vocabulary: Sequence[str] | None) -> list[str]:
    """Those of the vocabulary, or else of the models' own, that every model has as one token."""
    words = list(vocabulary or sorted({word for reader in readers for word in reader.text.words()}))
    for reader in readers:
        words = [word for word, token in zip(words, reader.text.single_tokens(words), strict=True) if token >= 0]
    return words


def sampled(facts: Sequence[Fact], limit: int | None) -> list[Fact]:
    """At most `limit` of each relation, in their order, and the same ones whatever that order or the seed."""
    if limit is None:
        return list(facts)
    taken, kept = Counter[str](), set()
    for at in sorted(range(len(facts)), key=lambda at: shuffle_key(facts[at])):
        taken[facts[at].relation] += 1
        if taken[facts[at].relation] <= limit:
            kept.add(at)
    return [facts[at] for at in sorted(kept)]


def shuffle_key(fact: Fact) -> tuple[int, str]:
    return stable_hash("\0".join(fact.question)), fact.object
