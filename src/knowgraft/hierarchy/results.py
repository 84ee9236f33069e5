"""What a probe finds, and how it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from knowgraft.evaluation import Interval
from knowgraft.hierarchy.counting import Tally
from knowgraft.hierarchy.properties import GROUPS, PROPERTIES
from knowgraft.knowledge import Taxonomy
from knowgraft.result import Cell, Result, Table, short_names, with_interval

Scores = dict[str, float]  # 0-100, by property and group; one without ternaries is absent
ROWS_SHOWN = 8


@dataclass(frozen=True)
class SubsetScores:
    """The anchors of one branch, one depth, or one layer's sample."""

    name: str
    anchors: int
    scores: Scores


@dataclass(frozen=True)
class Violation:
    property: str
    concept: str  # ids
    should_be_nearer: str
    is_nearer: str
    gap: float  # between the two distances
    message: str


@dataclass(frozen=True)
class Distributions:
    edges: list[float]
    counts: dict[str, list[int]]  # by kind of relative: anchors in each bin


@dataclass(frozen=True)
class ProbedData:
    source: str
    digest: str  # of the taxonomy, and of which anchors were scored
    concepts: int
    anchors: int
    resampled: str  # "trees" or "concepts"
    unit_totals: list[list[int]]  # ternaries by resampling unit and comparison, which `compare` needs


@dataclass(frozen=True)
class ModelScores:
    model: str
    revision: str
    precision: str
    backend: str
    distance: str
    scores: Scores
    intervals: dict[str, Interval]
    ternaries: dict[str, int]
    truncated: int
    by_branch: list[SubsetScores]
    by_depth: list[SubsetScores]
    by_layer: list[SubsetScores]
    violations: list[Violation]
    distributions: Distributions
    unit_hits: list[list[int]]
    _tally: Tally = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class ProbeHierarchyResult(Result):
    command = "probe hierarchy"
    main_scores = ("All",)
    results: list[ModelScores]
    data: ProbedData
    options: dict[str, Any]
    seed: int
    _taxonomy: Taxonomy

    def labels(self) -> list[str]:
        """A short name for each result."""
        return short_names([result.model for result in self.results])

    def tables(self) -> list[Table]:
        tables = [self.score_table()]
        for label, result in zip(self.labels(), self.results, strict=True):
            weakest = sorted(result.by_branch, key=lambda part: part.scores["All"])[:ROWS_SHOWN]
            tables += [
                part_table(f"{label}: by depth", "depth", result.by_depth[: 3 * ROWS_SHOWN]),
                part_table(f"{label}: weakest branches", "branch", weakest),
                part_table(f"{label}: by layer", "layer", result.by_layer),
                Table.of_lines(
                    f"{label}: worst violations", [found.message for found in result.violations[:ROWS_SHOWN]]
                ),
            ]
        return tables

    def score_table(self) -> Table:
        rows: list[list[Cell]] = [
            [name, self.results[0].ternaries.get(name), *(_with_interval(result, name) for result in self.results)]
            for name in (*PROPERTIES, *GROUPS)
        ]
        title = f"{self.data.source}: {self.data.anchors:,} anchors; 95% intervals by resampling {self.data.resampled}"
        return Table(title, ("property", "ternaries", *self.labels()), rows)

    def main_table(self) -> Table:
        rows: list[list[Cell]] = [
            [label, name, score, *result.intervals.get(name, (None, None)), result.ternaries.get(name)]
            for label, result in zip(self.labels(), self.results, strict=True)
            for name, score in result.scores.items()
        ]
        return Table("Scores", ("model", "property", "score", "low", "high", "ternaries"), rows)


def _with_interval(result: ModelScores, name: str) -> str | None:
    return with_interval(result.scores[name], result.intervals.get(name)) if name in result.scores else None


def part_table(title: str, kind: str, parts: Sequence[SubsetScores]) -> Table:
    names = (*PROPERTIES, "All")
    return Table(title, (kind, "anchors", *names), [[p.name, p.anchors, *map(p.scores.get, names)] for p in parts])
