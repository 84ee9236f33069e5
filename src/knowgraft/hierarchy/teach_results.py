"""What teaching did, and how it is shown."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from knowgraft.hierarchy.leaf_task import TaskScores
from knowgraft.hierarchy.properties import GROUPS, PROPERTIES
from knowgraft.hierarchy.results import ROWS_SHOWN, ModelScores, ProbeHierarchyResult, Scores
from knowgraft.result import Cell, Table, TrainingResult

if TYPE_CHECKING:
    from knowgraft.training.distillation.embeddings import RetentionScores


@dataclass(frozen=True)
class SeedResult:
    """One seed's training."""

    seed: int
    scores: Scores  # on the held-out part
    task: TaskScores | None
    dev_before: float
    dev_after: float
    dev_history: list[tuple[int, float]]
    steps: int
    planned_steps: int
    best_step: int
    seconds: float
    stopped: str
    retention: RetentionScores
    unit_hits: list[list[int]]
    _model_scores: ModelScores


@dataclass(frozen=True, kw_only=True, repr=False)
class TeachHierarchyResult(ProbeHierarchyResult, TrainingResult):
    """`results` holds the untouched model and the saved one, probed on the held-out part."""

    command = "teach hierarchy"
    before: Scores
    after: Scores  # the mean over the runs
    task: TaskScores | None  # of the saved model
    retention: RetentionScores  # of the saved model
    runs: list[SeedResult]
    saved_seed: int
    split: dict[str, int]  # anchors in train, dev and test
    out: str | None

    def labels(self) -> list[str]:
        return ["before", "after"]

    def tables(self) -> list[Table]:
        scores = self.score_table()
        several = len(self.runs) > 1
        rows: list[list[Cell]] = []
        for name, row in zip((*PROPERTIES, *GROUPS), scores.rows, strict=True):
            mean = [self.after.get(name)] if several else []
            rows.append([*row, *mean, self._change(name)])
        mean_column = [f"mean of {len(self.runs)}"] if several else []
        columns = (*scores.columns, *mean_column, "change")
        runs = [
            (run.seed, run.steps, run.seconds, run.dev_before, run.dev_after, run.scores["All"], run.stopped)
            for run in self.runs
        ]
        saved = [f"{self.out} holds the model from seed {self.saved_seed}."] if self.out else []
        return [
            Table.of_lines("Putting texts into the taxonomy", self.task.in_words() if self.task else []),
            Table(f"Held out from {scores.title}", columns, rows),
            Table("Training", ("seed", "steps", "seconds", "dev before", "dev after", "held-out All", "end"), runs),
            Table("Retention, on text that was not trained on", ("measure", "before", "after"), self.retention.rows()),
            Table.of_lines(
                "Worst violations left", [found.message for found in self.results[1].violations[:ROWS_SHOWN]]
            ),
            Table.of_lines("Saved", saved),
        ]

    def _change(self, name: str) -> str | None:
        return f"{self.after[name] - self.before[name]:+.1f}" if name in self.after else None
