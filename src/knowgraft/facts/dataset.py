"""Which facts all the models can be asked, in which way, and with which templates."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from knowgraft.errors import KnowgraftError
from knowgraft.facts.answers import STATEMENTS_AT_A_TIME, Answers, ClosedAnswers, FreeAnswers, OpenAnswers
from knowgraft.knowledge import stable_hash
from knowgraft.knowledge.blanks import CLOZE, as_cloze
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.knowledge.wordings import subject_first
from knowgraft.models.lm import LMInfo
from knowgraft.models.lm.prompts import form_notices

# A table is asked openly if that leaves out no more than a fifth of its facts.
OPEN_SHARE = 0.8
ANSWER_FIRST = "the answer comes before the subject, which a causal model then cannot see"
TWO_BLANKS = "the sentence has more than one blank"
NO_CHOICE = "there is no wrong answer to choose"


class ClozeDataset:
    """`known` has every fact that counts as right, `facts` those to ask, and `asked` those that can be."""

    def __init__(
        self,
        facts: Sequence[Fact],
        known: Facts,
        readers: Sequence[LMInfo],
        answers: str,
        vocabulary: Sequence[str] | None,
        scored: str,
        choices: int,
    ) -> None:
        self.readers = readers
        self._choices = choices
        self.objects = list(dict.fromkeys(fact.object for fact in known.facts))
        if answers == "auto":
            answers = "open" if vocabulary or known.protocol == "open" else "closed" if known.protocol else "auto"
        self.protocol = self._chosen(facts) if answers == "auto" else answers
        self.is_open = self.protocol == "open"
        self.is_free = self.protocol == "free"
        self._check_protocol(facts)
        self.known = replace(known, protocol="free") if self.is_free else known
        self.answer_only = (known.protocol if scored == "auto" else scored) == "answer"
        self.words = common_words(readers, vocabulary) if self.is_open else []
        self.answers = list(map(self._answers_of, readers))
        self._objects_of = {name: sorted({fact.object for fact in own}) for name, own in known.by_relation.items()}
        self.facts, self.obstacles = self.prepared(facts)
        self.asked = [fact for fact, obstacle in zip(self.facts, self.obstacles, strict=True) if not obstacle]
        self.left_out = dict(Counter(filter(None, self.obstacles)).most_common())
        pairs = zip(facts, self.facts, strict=True)
        self.dropped_templates = {
            template for old, new in pairs for template in old.templates if template not in new.templates
        }
        if not self.asked:
            is_closed = self.protocol == "closed"
            fix = "Add facts with other objects, or use `answers='open'`" if is_closed else "Use `answers='closed'`"
            raise KnowgraftError(f"No fact of {known.source} can be asked: {next(iter(self.left_out))}. {fix}.")

    def _chosen(self, facts: Sequence[Fact]) -> str:
        """Questions are answered freely, if every model can write an answer to every template."""
        if any(fact.has_question for fact in facts):
            all_suit = all(self._suits_blanks(template) for fact in facts for template in fact.templates)
            if all_suit and all(reader.prompter.question_form != CLOZE for reader in self.readers):
                return "free"
            if any(reader.prompter.takes_turns for reader in self.readers):
                return "closed"
        return "open" if self._mostly_single_tokens(facts) else "closed"

    def _check_protocol(self, facts: Sequence[Fact]) -> None:
        for reader in self.readers:
            if self.is_free and reader.prompter.question_form == CLOZE:
                raise KnowgraftError(
                    f"{reader.name} only fills blanks, and cannot write a free answer. Use `answers='open'` or closed."
                )
            if self.is_open and reader.prompter.takes_turns and any(fact.has_question for fact in facts):
                raise KnowgraftError(
                    f"{reader.name} may reply to a question with a sentence, whose first word is no answer. "
                    "Use `answers='free'` or closed, without `vocabulary`; or give templates with [Y]."
                )

    def _answers_of(self, reader: LMInfo) -> Answers:
        if self.is_free:
            return FreeAnswers(reader, self.known)
        return (
            OpenAnswers(reader, self.words, self.objects) if self.is_open else ClosedAnswers(reader, self.answer_only)
        )

    def forms(self, reader: LMInfo) -> list[str]:
        """How the model gets the templates."""
        templates = {template for fact in self.asked for template in fact.templates}
        return sorted(set(map(reader.prompter.form_of, templates)))

    def _mostly_single_tokens(self, facts: Sequence[Fact]) -> bool:
        single = set(common_words(self.readers, self.objects))
        askable = sum(fact.object in single and any(map(self._suits_blanks, fact.templates)) for fact in facts)
        return askable >= OPEN_SHARE * len(facts)

    def _suits_blanks(self, template: str) -> bool:
        return subject_first(as_cloze(template)) or all(reader.kind != "causal" for reader in self.readers)

    def usable(self, templates: Sequence[str]) -> tuple[str, ...]:
        return tuple(templates if self.protocol == "closed" else filter(self._suits_blanks, templates))

    def prepared(self, facts: Sequence[Fact]) -> tuple[list[Fact], list[str]]:
        """The facts with their choices and usable templates, and why each cannot be asked, if it cannot."""
        if self.protocol != "closed":
            ready = [replace(fact, templates=self.usable(fact.templates), choices=()) for fact in facts]
            obstacles = ["" if fact.templates else ANSWER_FIRST for fact in ready]
        else:
            ready = [fact if fact.choices else replace(fact, choices=self._drawn(fact)) for fact in facts]
            right = self.known.right_answers
            obstacles = [NO_CHOICE if right[fact.question].issuperset(fact.choices) else "" for fact in ready]
        for index, fact in enumerate(ready):
            if not obstacles[index] and any(template.count("[Y]") > 1 for template in fact.templates):
                obstacles[index] = TWO_BLANKS
        questions = [(index, template) for index, fact in enumerate(ready) for template in fact.templates]
        for answers in self.answers:
            for start in range(0, len(questions), STATEMENTS_AT_A_TIME):
                some = questions[start : start + STATEMENTS_AT_A_TIME]
                for (index, _), text in zip(
                    some, answers.encode([(ready[index], each) for index, each in some]), strict=True
                ):
                    obstacles[index] = obstacles[index] or answers.obstacle(ready[index], text)
        return ready, obstacles

    def _drawn(self, fact: Fact) -> tuple[str, ...]:
        """The relation's objects, or the right one among some wrong ones. Neither the seed nor the order matters."""
        objects = self._objects_of[fact.relation]
        right = self.known.right_answers[fact.question]
        if len(objects) <= self._choices:
            return tuple(objects)
        draw = random.Random(stable_hash("\0".join((*fact.question, fact.object))))
        drawn = draw.sample(objects, min(len(objects), self._choices + len(right)))
        return tuple(sorted([fact.object, *[each for each in drawn if each not in right][: self._choices - 1]]))

    def notices(self) -> list[str]:
        dropped = f"Templates left out as {ANSWER_FIRST}: {len(self.dropped_templates):,}."
        facts = [f"Facts left out as {why}: {count:,}." for why, count in self.left_out.items()]
        if self.dropped_templates:
            facts.append(dropped)
        forms = [notice for reader in self.readers for notice in form_notices(reader.name, self.forms(reader))]
        return facts + forms

    def describe(self) -> str:
        if self.is_free:
            return "free answers"
        if self.is_open:
            return f"open, over {len(self.words):,} words"
        fewest, most = (extreme(len(fact.choices) for fact in self.asked) for extreme in (min, max))
        return f"closed, over {fewest} to {most} answers" if most > fewest else f"closed, over {fewest} answers"


def common_words(readers: Sequence[LMInfo], vocabulary: Sequence[str] | None) -> list[str]:
    """Those of the vocabulary, or else of the models' own, that every model has as one token."""
    words = list(vocabulary or sorted({word for reader in readers for word in reader.text.words()}))
    for reader in readers:
        words = [word for word, token in zip(words, reader.text.single_tokens(words), strict=True) if token >= 0]
    return words


def sampled(facts: Sequence[Fact], limit: int | None) -> list[Fact]:
    """At most `limit` of each relation, in their order, and the same ones whatever that order or the seed."""
    if limit is None:
        return list(facts)
    taken = Counter[str]()
    kept = set()
    for index in sorted(range(len(facts)), key=lambda index: shuffle_key(facts[index])):
        taken[facts[index].relation] += 1
        if taken[facts[index].relation] <= limit:
            kept.add(index)
    return [facts[index] for index in sorted(kept)]


def shuffle_key(fact: Fact) -> tuple[int, str]:
    return stable_hash("\0".join(fact.question)), fact.object
