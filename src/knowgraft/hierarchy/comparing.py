"""`compare`: is one saved result really better than another?"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError, check_seed
from knowgraft.formats.source import Source
from knowgraft.hierarchy.properties import COMPARISONS, score_arrays
from knowgraft.hierarchy.scores import Scores
from knowgraft.output import StrPath
from knowgraft.result import RESULT_FORMAT_VERSION, Result, Table, short_names
from knowgraft.stats import Interval, almost_stochastic_dominance, percentile_interval, resampling_weights

MIN_SEEDS = 3


@dataclass(frozen=True)
class Difference:
    """One model against the baseline."""

    model: str
    seeds: int
    scores: Scores
    differences: Scores
    intervals: dict[str, Interval]  # paired, 95%
    # Almost Stochastic Dominance on All: the bound on the violation ratio, each way. Needs seeds on a side.
    epsilon: float | None
    reverse_epsilon: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    command = "compare"
    baseline: str
    baseline_scores: Scores
    comparisons: list[Difference]
    digest: str
    seed: int

    def tables(self) -> list[Table]:
        columns = ("property", "baseline", "this", "difference", "95% interval", "verdict")
        tables = [
            Table(f"{row.model} against {self.baseline}", columns, [self._row(row, name) for name in row.scores])
            for row in self.comparisons
        ]
        dominance = [
            (row.model, row.seeds, f"{row.epsilon:.2f}", f"{row.reverse_epsilon:.2f}")
            for row in self.comparisons
            if row.epsilon is not None
        ]
        title = "Almost Stochastic Dominance on All (0 is dominant; below 0.5, almost)"
        return [*tables, Table(title, ("model", "seeds", "over the baseline", "baseline over it"), dominance)]

    def _row(self, row: Difference, name: str) -> tuple[str, float, float, str, str, str]:
        low, high = row.intervals[name]
        verdict = "better" if low > 0 else "worse" if high < 0 else "cannot tell"
        change, interval = f"{row.differences[name]:+.1f}", f"{low:+.1f} to {high:+.1f}"
        return name, self.baseline_scores[name], row.scores[name], change, interval, verdict

    def main_table(self) -> Table:
        rows = [
            (row.model, name, score, row.differences[name], *row.intervals[name])
            for row in self.comparisons
            for name, score in row.scores.items()
        ]
        return Table("Differences", ("model", "property", "score", "difference", "low", "high"), rows)


@dataclass(frozen=True)
class _Saved:
    name: str
    digest: str
    resampled: str
    totals: NDArray[np.float64]
    models: list[tuple[str, NDArray[np.float64]]]  # each with hits by seed, unit and comparison


def compare(results: Sequence[StrPath | Result] | StrPath | Result, *, seed: int = 0) -> Comparison:
    """Compare results of `probe hierarchy` or `teach hierarchy` (objects, or files from `--json`) with the first."""
    check_seed(seed)
    listed = [results] if isinstance(results, str | os.PathLike | Result) else list(results)
    saved = [_load(result, number, len(listed) == 1) for number, result in enumerate(listed, start=1)]
    models = [model for result in saved for model in result.models]
    if len(models) < 2:
        raise KnowgraftError("There is nothing to compare. Give two results, or one that holds several models.")
    first = saved[0]
    for other in saved[1:]:
        if other.digest != first.digest:
            raise KnowgraftError(
                f"{first.name} and {other.name} are from different data, so their scores cannot be compared. "
                "Score both on the same taxonomy (for teach, with the same --test)."
            )
        if other.resampled != first.resampled or other.totals.shape != first.totals.shape:
            raise KnowgraftError(f"{first.name} and {other.name} were run with different --resample. Use the same.")
    if len(first.totals) < 2:
        raise KnowgraftError(f"{first.name} has a single unit to resample, which gives no interval. Use more data.")
    # Row 0 is the data as it is. Every model sees the same resamples, which pairs them.
    weights = np.vstack([np.ones(len(first.totals)), resampling_weights(len(first.totals), seed)])
    by_seed = [score_arrays(weights @ hits, weights @ first.totals) for _, hits in models]
    means = [
        {name: runs.mean(axis=0) for name, runs in scores.items() if np.isfinite(runs[0, 0])} for scores in by_seed
    ]
    rows = []
    for (model, hits), scores, mean in zip(models[1:], by_seed[1:], means[1:], strict=True):
        ours, theirs = scores["All"][:, 0].tolist(), by_seed[0]["All"][:, 0].tolist()
        enough = max(len(ours), len(theirs)) >= MIN_SEEDS
        rows.append(
            Difference(
                model=model,
                seeds=len(hits),
                scores={name: float(values[0]) for name, values in mean.items()},
                differences={name: float(values[0] - means[0][name][0]) for name, values in mean.items()},
                intervals={name: percentile_interval((values - means[0][name])[1:]) for name, values in mean.items()},
                epsilon=almost_stochastic_dominance(ours, theirs, seed) if enough else None,
                reverse_epsilon=almost_stochastic_dominance(theirs, ours, seed) if enough else None,
            )
        )
    baseline = {name: float(values[0]) for name, values in means[0].items()}
    return Comparison(baseline=models[0][0], baseline_scores=baseline, comparisons=rows, digest=first.digest, seed=seed)


def _load(result: StrPath | Result, number: int, alone: bool) -> _Saved:
    name = f"result {number}" if isinstance(result, Result) else os.fspath(result)
    try:
        found: Any = result.to_dict() if isinstance(result, Result) else json.loads(Source(result).text)
        if found["format_version"] > RESULT_FORMAT_VERSION:
            raise KnowgraftError(f"{name} was written by a newer knowgraft. Upgrade knowgraft to read it.")
        totals = np.array(found["data"]["unit_totals"], dtype=np.float64).reshape(-1, len(COMPARISONS))
        names = short_names([model["model"] for model in found["results"]])
        models = [(short, [model["unit_hits"]]) for short, model in zip(names, found["results"], strict=True)]
        if "runs" in found:  # a taught model, over its seeds; on its own it is compared with the untouched one
            models = [*models[:1] * alone, ("taught", [run["unit_hits"] for run in found["runs"]])]
        prefix = "" if alone else f"{Path(name).name}: "
        shaped = [
            (prefix + model, np.array(hits, dtype=np.float64).reshape(-1, *totals.shape)) for model, hits in models
        ]
        return _Saved(name, found["data"]["digest"], found["data"]["resampled"], totals, shaped)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise KnowgraftError(
            f"{name} is not a result of probe hierarchy or teach hierarchy. Save one with: --json > FILE"
        ) from error
