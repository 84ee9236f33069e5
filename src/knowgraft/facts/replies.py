"""Ask a model every fact under each of its templates, and note where the right answer came."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knowgraft.facts.answers import Answers, FreeAnswers, Question, RankedAnswers, rank_of
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.models.lm import LanguageModel
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime import distributed


@dataclass(frozen=True, slots=True)
class Reply:
    template: str
    right: str
    options: Sequence[str]
    rank: int  # a free answer has none: 1 stands for right, and 2 for wrong
    best: int  # the column of the best answer, other right ones aside
    first: int | str  # the column of the best answer of all, or what a free answer names
    scores: list[float] | None  # for a closed set, in its order, if they were asked for
    written: str | None = None  # a free answer

    @property
    def prediction(self) -> str:
        if self.written is not None:
            return self.written
        return self.right if self.rank == 1 else self.options[self.best]


# A reply's numbers; or for a free answer, what the model wrote.
Marks = tuple[int, int, int, list[float] | None] | str


def marks_of(
    facts: Sequence[Fact],
    model: LanguageModel,
    answers: Answers,
    known: Facts,
    progress: Progress,
    with_scores: bool = False,
) -> list[Marks]:
    """For each template of each fact. Ranks alone take less time than they do `with_scores`."""

    def marked(questions: Sequence[Question]) -> list[Marks]:
        if isinstance(answers, FreeAnswers):
            return list(answers.texts(model, questions, progress))
        assert isinstance(answers, RankedAnswers)
        found = {}
        score = answers.scores if with_scores else answers.ranking_scores
        for index, scores in score(model, questions, progress):
            fact = questions[index][0]
            filtered, gold = answers.contenders(fact, scores, known)
            found[index] = (
                rank_of(filtered, gold),
                int(filtered.argmax()),
                int(scores.argmax()),
                scores.tolist() if with_scores and fact.choices else None,
            )
        return [found[index] for index in range(len(questions))]

    return distributed.chunked_map(marked, [(fact, template) for fact in facts for template in fact.templates])


def replies_of(facts: Sequence[Fact], marks: Sequence[Marks], answers: Answers, known: Facts) -> list[list[Reply]]:
    in_order = iter(marks)
    return [[_reply(fact, template, next(in_order), answers, known) for template in fact.templates] for fact in facts]


def _reply(fact: Fact, template: str, marks: Marks, answers: Answers, known: Facts) -> Reply:
    if not isinstance(marks, str):
        assert isinstance(answers, RankedAnswers)
        return Reply(template, fact.object, answers.options(fact), *marks)
    assert isinstance(answers, FreeAnswers)
    named = answers.named(fact, template, marks)
    # A model gives one answer, so any of a subject's right ones will do.
    is_right = not named.isdisjoint(known.right_answers[fact.question])
    return Reply(template, fact.object, (), 1 if is_right else 2, 0, min(named, default=marks), None, marks)


def replies_to(
    facts: Sequence[Fact], model: LanguageModel, answers: Answers, known: Facts, progress: Progress = no_progress
) -> list[list[Reply]]:
    return replies_of(facts, marks_of(facts, model, answers, known, progress), answers, known)


def measures(ranks: Sequence[Sequence[int]], k: int) -> dict[str, NDArray[np.float64]]:
    """From 0 to 100 for each fact: the mean over its templates."""
    counts = np.fromiter(map(len, ranks), np.int64, len(ranks))
    owners = np.repeat(np.arange(len(ranks)), counts)
    flat = np.array([rank for own in ranks for rank in own])
    values = {"P@1": flat == 1, f"P@{k}": flat <= k, "MRR": 1 / flat}
    return {name: 100 * np.bincount(owners, each.astype(np.float64)) / counts for name, each in values.items()}


def agreement(replies: Sequence[Reply]) -> float:
    """ParaRel's consistency: the share of pairs of templates that draw the same answer."""
    same = sum(count * (count - 1) for count in Counter(reply.first for reply in replies).values())
    return 100 * same / (len(replies) * (len(replies) - 1))
