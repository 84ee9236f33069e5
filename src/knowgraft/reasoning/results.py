"""The results of probing and of teaching reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from knowgraft.evaluation import Jackknife, jackknife_values
from knowgraft.result import Cell, Result, Table, TrainingResult, short_names


@dataclass(frozen=True)
class HopScores:
    """Shares run from 0 to 100. The last two are of the examples answered right, where the data marks the chain."""

    hops: int
    examples: int
    accuracy: float
    interval: tuple[float, float]
    every_step: float | None  # each later entity of the chain is answered right too
    flips_when_cut: float | None
    _jackknife: Sequence[float | None] = ()  # of the accuracy, by units that all numbers of hops share


@dataclass(frozen=True)
class ReasoningScores:
    model: str
    revision: str
    precision: str
    kind: str
    trained_on: str | None  # the hops that `teach reasoning` gave it
    by_hops: list[HopScores]
    scores: dict[str, float] = field(init=False)  # the accuracy at "1-hop", "2-hop" and so on; and "All", their mean
    jackknife: Jackknife = field(init=False)  # which `compare` needs

    def __post_init__(self) -> None:
        scores = {f"{at_hops.hops}-hop": at_hops.accuracy for at_hops in self.by_hops}
        object.__setattr__(self, "scores", scores | {"All": fmean(scores.values())})
        left_out = np.array([at_hops._jackknife for at_hops in self.by_hops], np.float64)
        rows = [*left_out, left_out.mean(axis=0)]
        object.__setattr__(self, "jackknife", dict(zip(self.scores, map(jackknife_values, rows), strict=True)))


@dataclass(frozen=True, kw_only=True, repr=False)
class ProbeReasoningResult(Result):
    command = "probe reasoning"
    main_scores = ("All",)
    results: list[ReasoningScores]
    data: dict[str, Any]
    options: dict[str, Any]
    seed: int

    def row_names(self) -> Sequence[str]:
        return short_names([result.model for result in self.results])

    def tables(self) -> list[Table]:
        named = list(zip(self.row_names(), self.results, strict=True))
        grid: list[list[Cell]] = [[name, each.trained_on or each.kind, *each.scores.values()] for name, each in named]
        details = [
            (name, scores.hops, scores.examples, *scores.interval, scores.every_step, scores.flips_when_cut)
            for name, each in named
            for scores in each.by_hops
        ]
        return [
            Table(
                "Accuracy, by the hops tested (chance is 50)", ("model", "trained on", *self.results[0].scores), grid
            ),
            Table(
                "95% intervals, and whether the chain is followed",
                ("model", "hops", "examples", "from", "to", "every step right", "flips when cut"),
                details,
            ),
        ]


@dataclass(frozen=True)
class Stage:
    seed: int
    hops: list[int]
    examples: int
    steps: int
    seconds: float
    dev_history: list[tuple[int, float]]
    dev_accuracy: float
    stopped: str


@dataclass(frozen=True, kw_only=True, repr=False)
class TeachReasoningResult(ProbeReasoningResult, TrainingResult):
    """`results` has a row for each seed."""

    command = "teach reasoning"
    after: dict[str, float]  # the mean over the seeds
    stages: list[Stage]
    saved_seed: int
    out: str

    def row_names(self) -> Sequence[str]:
        return [
            f"seed {seed} (saved)" if seed == self.saved_seed else f"seed {seed}"
            for seed in range(self.seed, self.seed + len(self.results))
        ]

    def tables(self) -> list[Table]:
        rows = [
            (
                stage.seed,
                ",".join(map(str, stage.hops)),
                stage.examples,
                stage.steps,
                stage.seconds,
                stage.dev_accuracy,
                stage.stopped,
            )
            for stage in self.stages
        ]
        return [
            *super().tables(),
            Table(
                f"Stages, saved in {self.out}", ("seed", "hops", "examples", "steps", "seconds", "dev", "stopped"), rows
            ),
        ]
