"""Ask a model every fact under each of its templates, and note where the right answer came."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knowgraft import team
from knowgraft.engine.language import LanguageModel
from knowgraft.facts.answers import Answers, rank_of
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.progress import Progress, no_progress


@dataclass(frozen=True, slots=True)
class Reply:
    template: str
    rank: int
    prediction: str  # the best answer, other right ones aside
    first: int  # the column of the best answer of all
    scores: list[float] | None  # for a closed set, in its order


def replies_to(
    facts: Sequence[Fact], model: LanguageModel, answers: Answers, known: Facts, progress: Progress = no_progress
) -> list[list[Reply]]:
    return team.in_parts(lambda some: _replies(some, model, answers, known, progress), facts)


def _replies(
    facts: Sequence[Fact], model: LanguageModel, answers: Answers, known: Facts, progress: Progress
) -> list[list[Reply]]:
    questions = [(fact, template) for fact in facts for template in fact.templates]
    replies = {}
    for at, scores in answers.scores(model, questions, progress):
        fact, template = questions[at]
        filtered, gold = answers.contenders(fact, scores, known)
        rank, best = rank_of(filtered, gold), answers.options(fact)[int(filtered.argmax())]
        listed = scores.tolist() if fact.choices else None
        replies[at] = Reply(template, rank, fact.object if rank == 1 else best, int(scores.argmax()), listed)
    in_order = (replies[at] for at in range(len(questions)))
    return [[next(in_order) for _ in fact.templates] for fact in facts]


def measures(ranks: Sequence[Sequence[int]], k: int) -> dict[str, NDArray[np.float64]]:
    """From 0 to 100 for each fact: the mean over its templates."""
    counts = np.fromiter(map(len, ranks), np.int64, len(ranks))
    owners, flat = np.repeat(np.arange(len(ranks)), counts), np.array([rank for own in ranks for rank in own])
    values = {"P@1": flat == 1, f"P@{k}": flat <= k, "MRR": 1 / flat}
    return {name: 100 * np.bincount(owners, each) / counts for name, each in values.items()}


def agreement(replies: Sequence[Reply]) -> float:
    """ParaRel's consistency: the share of pairs of templates that draw the same answer."""
    same = sum(count * (count - 1) for count in Counter(reply.first for reply in replies).values())
    return 100 * same / (len(replies) * (len(replies) - 1))
