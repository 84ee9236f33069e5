"""What `classify` found, and how it is shown."""

from dataclasses import astuple, dataclass

from knowgraft.classification.metrics import Coverage
from knowgraft.evaluation import Interval
from knowgraft.models.provenance import EmbedderResult
from knowgraft.result import ROWS_SHOWN, Cell, Table, short_names, with_interval

SHOWN_CHARACTERS = 80
_COVERAGE_COLUMNS = ("confidence", "go all the way down", "of those, right", "get some concept", "of these, right")


@dataclass(frozen=True, slots=True)
class ScoredConcept:
    id: str
    name: str
    path: tuple[str, ...]  # the names from a root down to it
    score: float


@dataclass(frozen=True, slots=True)
class ClassifiedItem:
    text: str
    concepts: list[ScoredConcept]  # best first; with a confidence, only those at which the item stops
    assigned: int  # how many of them it is given: one, unless it can have several or is unsure


@dataclass(frozen=True)
class ClassifierScores:
    model: str
    items: int
    scores: dict[str, float]
    intervals: dict[str, Interval]
    coverage: list[Coverage]
    gain: Interval | None = None  # in top-1, over the first model

    def cell(self, name: str) -> str:
        return with_interval(self.scores[name], self.intervals.get(name))


@dataclass(frozen=True, kw_only=True, repr=False)
class ClassifyResult(EmbedderResult):
    command = "classify"
    items: list[ClassifiedItem]  # in input order; of a long table that went to `out`, the first ones
    classified: int
    results: list[ClassifierScores]  # on `gold`, for each model
    held_out: ClassifierScores | None  # on labelled items, each unseen by the model that scored it
    out: str | None
    sheet: str | None
    saved: str | None

    def main_table(self) -> Table:
        rows: list[tuple[Cell, ...]] = []
        for item in self.items:
            given = item.concepts[: item.assigned]
            rows += [(item.text, each.id, " > ".join(each.path), each.score) for each in given]
            if not given:
                rows.append((item.text, None, None, None))
        return Table("Items", ("text", "id", "concept", "score"), rows, decimals=2)

    def tables(self) -> list[Table]:
        first = self.main_table().first(ROWS_SHOWN)
        rows = [(_shortened(str(text)), *rest) for text, *rest in first.rows]
        tables = [Table(first.title, first.columns, rows, first.decimals)]
        if self.results:
            tables += _score_tables(self.results, "gold items")
        elif self.held_out:
            tables += _score_tables([self.held_out], "labelled items, each held out")
        return tables


def _shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."


def _score_tables(results: list[ClassifierScores], what: str) -> list[Table]:
    first = results[0]
    labels = short_names([result.model for result in results])
    rows: list[list[Cell]] = [[name, *(result.cell(name) for result in results)] for name in first.scores]
    if len(results) > 1:
        gains = (with_interval(own.scores["top-1"] - first.scores["top-1"], own.gain, "+") for own in results[1:])
        rows.insert(1, ["top-1, against the first", None, *gains])
    coverage = [(f"{row.confidence:g}", *astuple(row)[1:]) for row in first.coverage]
    return [
        Table(f"On {first.items:,} {what} (%, with 95% intervals)", ("measure", *labels), rows),
        Table(f"What could go through unread, by {labels[0]} (% of the items)", _COVERAGE_COLUMNS, coverage),
    ]
