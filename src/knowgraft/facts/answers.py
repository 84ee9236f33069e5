"""The ways to take an answer: from a vocabulary of single tokens, from a closed set, or as the model writes it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from knowgraft.facts.answer_matcher import AnswerMatcher
from knowgraft.knowledge.blanks import is_question
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.knowledge.verbaliser import fill
from knowgraft.models.lm import Encoded, Floats, LanguageModel, LMInfo, Part
from knowgraft.progress import Progress, no_progress

Question = tuple[Fact, str]  # and the template to ask it with
# The log-probability of an answer that a model cannot write. It is finite, so that scores can be weighted.
IMPOSSIBLE = -1e4
STATEMENTS_AT_A_TIME = 20_000
# Fewer where only ranks are wanted, since a causal model's last states are kept for all of them.
RANKED_AT_A_TIME = 5000
UNKNOWN = "the answer has an unknown token"
TOO_LONG = "the statement is too long"
SEVERAL_TOKENS = "the answer is not one token"
OUTSIDE = "the answer is not in the vocabulary"


class Answers:
    """One model's possible answers. It needs the model's tokenizer alone until the model is asked."""

    capital: bool

    def __init__(self, reader: LMInfo) -> None:
        self.reader = reader

    def encode(self, questions: Sequence[Question]) -> list[Encoded]:
        """With the right answer."""
        return self.reader.prompter.filled(
            [(each, fact.subject, fact.object) for fact, each in questions], self.capital
        )

    def obstacle(self, fact: Fact, encoded: Encoded) -> str:
        """Why the model cannot be asked this, if it cannot."""
        if self.reader.text.has_unknown(encoded, encoded.answer):
            return UNKNOWN
        return TOO_LONG if encoded.length > self.reader.limit else ""


class FreeAnswers(Answers):
    """The model writes what it likes, and that is searched for the relation's objects and their aliases."""

    capital = True

    def __init__(self, reader: LMInfo, known: Facts) -> None:
        super().__init__(reader)
        self._matcher = cache(
            lambda name: AnswerMatcher({fact.object for fact in known.by_relation[name]}, known.aliases)
        )

    def texts(self, model: LanguageModel, questions: Sequence[Question], progress: Progress) -> list[str]:
        return [completion.text for completion in model.complete(self.encode(questions), progress)]

    def named(self, fact: Fact, template: str, text: str) -> set[str]:
        """The objects that the text gives as its answer: several, if they share a name."""
        # Only a question is echoed. A sentence is continued.
        question = fill(template, fact.subject, "").text if is_question(template) else ""
        return self._matcher(fact.relation).named(text, question, fact.subject)


class RankedAnswers(Answers, ABC):
    """Each option gets a score."""

    @abstractmethod
    def options(self, fact: Fact) -> Sequence[str]: ...

    @abstractmethod
    def column(self, fact: Fact, answer: str) -> int | None:
        """Where an answer is among the fact's options."""

    @abstractmethod
    def scores(
        self, model: LanguageModel, questions: Sequence[Question], progress: Progress = no_progress
    ) -> Iterator[tuple[int, Floats]]:
        """In any order: a question's position, and the log-probability of each option."""

    def ranking_scores(
        self, model: LanguageModel, questions: Sequence[Question], progress: Progress = no_progress
    ) -> Iterator[tuple[int, Floats]]:
        """The same, but exact only for the fact's own answer and those that reach it. The rest are just lower."""
        return self.scores(model, questions, progress)

    def contenders(self, fact: Fact, scores: Floats, known: Facts) -> tuple[Floats, int]:
        """The scores with other right answers and impossible ones put last, and the column of the fact's own."""
        gold = self.column(fact, fact.object)
        scores = scores.copy()
        assert gold is not None
        for other in known.right_answers[fact.question]:
            if (column := self.column(fact, other)) not in (None, gold):
                scores[column] = IMPOSSIBLE
        return scores, gold


class OpenAnswers(RankedAnswers):
    """As in LAMA: names go in as they are, and the model gives one token for the blank."""

    capital = False

    def __init__(self, reader: LMInfo, words: Sequence[str], objects: Sequence[str]) -> None:
        super().__init__(reader)
        # An uncased model has one token for "Apple" and "apple", and so one column.
        tokens, firsts = np.unique(reader.text.single_tokens(words), return_index=True)
        self.words = [words[index] for index in firsts[tokens >= 0].tolist()]
        tokens = tokens[tokens >= 0]
        columns = dict(zip(tokens.tolist(), range(len(tokens)), strict=True))
        self._columns = dict(zip(objects, map(columns.get, reader.text.single_tokens(objects).tolist()), strict=True))
        self._tokens_after = cache(lambda lead: tokens if lead == " " else reader.text.single_tokens(self.words, lead))

    def options(self, fact: Fact) -> Sequence[str]:
        return self.words

    def column(self, fact: Fact, answer: str) -> int | None:
        return self._columns[answer]

    def obstacle(self, fact: Fact, encoded: Encoded) -> str:
        if found := super().obstacle(fact, encoded):
            return found
        if encoded.only_answer_token is None:
            return SEVERAL_TOKENS
        return OUTSIDE if self._columns[fact.object] is None else ""

    def scores(
        self, model: LanguageModel, questions: Sequence[Question], progress: Progress = no_progress
    ) -> Iterator[tuple[int, Floats]]:
        done = 0
        for start in range(0, len(questions), STATEMENTS_AT_A_TIME):
            texts = self.encode(questions[start : start + STATEMENTS_AT_A_TIME])
            for members, rows in model.fill(texts):
                for member, row in zip(members, rows, strict=True):
                    text, (begin, _), _ = texts[member].statement
                    # A word is another token after a space than after a bracket, or at the start.
                    tokens = self._tokens_after(text[begin - 1 : begin] if begin else "")
                    yield start + member, np.where(tokens >= 0, row[tokens], IMPOSSIBLE)
                done += len(members)
                progress("Asking", done, len(questions))


class ClosedAnswers(RankedAnswers):
    """As in BEAR: each answer makes a statement, with a capital, and the likeliest statement wins."""

    capital = True

    def __init__(self, reader: LMInfo, answer_only: bool) -> None:
        super().__init__(reader)
        alone: Part = "rest" if reader.kind == "causal" else "answer"
        self.part: Part = alone if answer_only or reader.kind == "encoder-decoder" else "text"
        self._unwritable = cache(self._find_unwritable)

    def options(self, fact: Fact) -> Sequence[str]:
        return fact.choices

    def column(self, fact: Fact, answer: str) -> int | None:
        return fact.choices.index(answer) if answer in fact.choices else None

    def contenders(self, fact: Fact, scores: Floats, known: Facts) -> tuple[Floats, int]:
        scores, gold = super().contenders(fact, scores, known)
        # Such an answer's score is that of the unknown token, which stands for every rare word at once.
        scores[[index for index, answer in enumerate(fact.choices) if self._unwritable(answer)]] = IMPOSSIBLE
        return scores, gold

    def _find_unwritable(self, answer: str) -> bool:
        (encoded,) = self.reader.text.encode([fill("a [Y]", "", answer)])
        return self.reader.text.has_unknown(encoded, encoded.answer)

    def scores(
        self, model: LanguageModel, questions: Sequence[Question], progress: Progress = no_progress
    ) -> Iterator[tuple[int, Floats]]:
        return self._totals(model, questions, progress, are_whole=True)

    def ranking_scores(
        self, model: LanguageModel, questions: Sequence[Question], progress: Progress = no_progress
    ) -> Iterator[tuple[int, Floats]]:
        return self._totals(model, questions, progress, are_whole=False)

    def _totals(
        self, model: LanguageModel, questions: Sequence[Question], progress: Progress, are_whole: bool
    ) -> Iterator[tuple[int, Floats]]:
        ends = np.cumsum([0, *(len(fact.choices) for fact, _ in questions)])
        size = STATEMENTS_AT_A_TIME if are_whole else RANKED_AT_A_TIME
        cuts = [0, *np.flatnonzero(np.diff(ends[:-1] // size)) + 1, len(questions)]
        for start, stop in pairwise(cuts):
            rows = [
                (template, fact.subject, answer) for fact, template in questions[start:stop] for answer in fact.choices
            ]

            def report(_: str, done: float, __: float, before: int = ends[start]) -> None:
                progress("Asking", before + done, ends[-1])

            texts = model.prompter.filled(rows, self.capital)
            if are_whole:
                totals = model.totals(texts, self.part, report)
            else:
                bounds = ends[start : stop + 1] - ends[start]
                golds = [fact.choices.index(fact.object) for fact, _ in questions[start:stop]]
                rivals = np.repeat(bounds[:-1] + golds, np.diff(bounds))
                totals = model.totals_against(texts, rivals, self.part, report)
            for index in range(start, stop):
                yield index, totals[ends[index] - ends[start] : ends[index + 1] - ends[start]]


def rank_of(scores: Floats, gold: int) -> int:
    """Of equal scores the earlier wins, as in argmax."""
    if scores[gold] <= IMPOSSIBLE:
        return len(scores)
    return 1 + int(np.count_nonzero(scores[:gold] >= scores[gold]) + np.count_nonzero(scores[gold:] > scores[gold]))
