"""The results of the probes, of teaching and of `transfer`, read into one shape."""

import json
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.evaluation import Interval, left_out_sums
from knowgraft.formats.source import Source
from knowgraft.hierarchy.properties import COMPARISONS, score_arrays
from knowgraft.output import StrPath
from knowgraft.result import RESULT_FORMAT_VERSION, Result, short_names

Record = dict[str, Any]  # a result's JSON, or a part of it
_ERRORS_IN_AN_INTERVAL = 2 * 1.96


@dataclass(frozen=True)
class Score:
    by_seed: NDArray[np.float64]
    jackknife: NDArray[np.float64] | None  # of the mean over the seeds
    variance: float | None = None  # over test data, by the result's own interval. It serves without a jackknife.


@dataclass(frozen=True)
class Contender:
    """A fixed model, or a recipe that was trained with one seed or more."""

    name: str
    revision: str
    scores: dict[str, Score]
    is_trained: bool = False

    @property
    def seeds(self) -> int:
        return len(next(iter(self.scores.values())).by_seed)


@dataclass(frozen=True)
class SavedResult:
    kind: str  # only results of one kind can be compared
    digest: str  # of the test data
    protocol: dict[str, Any]  # what else must be the same, under the name that a message gives it
    size: int  # of the test data, in its independent parts as far as the result tells them
    main_score: str
    contenders: list[Contender]
    name: str = ""


def read_result(result: StrPath | Result, number: int, alone: bool) -> SavedResult:
    """`number` names a result that is no file. With `alone`, no other result is compared with it."""
    name = f"result {number}" if isinstance(result, Result) else os.fspath(result)
    try:
        record = result.to_dict() if isinstance(result, Result) else json.loads(Source(result).text)
        check_format_version(name, record["format_version"], RESULT_FORMAT_VERSION)
        saved = READERS[record["command"]](record)
        if saved.size < 1 or not all(contender.seeds for contender in saved.contenders):
            raise ValueError("no scores")
    except (AttributeError, IndexError, KeyError, StopIteration, TypeError, ValueError, RecursionError) as error:
        raise KnowgraftError(
            f"{name} is not a result of any of: {', '.join(READERS)}. "
            "Save one with the command's JSON output, or with `to_json()`."
        ) from error
    contenders = saved.contenders
    if not alone:
        # Beside other results, a teaching run stands for what it taught, and not for the model that it began with.
        contenders = [contender for contender in contenders if contender.is_trained] or contenders
        contenders = [replace(contender, name=f"{Path(name).name}: {contender.name}") for contender in contenders]
    return replace(saved, name=name, contenders=contenders)


def _models(record: Record, scores_of: Callable[[Record], dict[str, Score]]) -> list[Contender]:
    names = short_names([model["model"] for model in record["results"]])
    return [
        Contender(name, model["revision"], scores_of(model))
        for name, model in zip(names, record["results"], strict=True)
    ]


def _score(model: Record, name: str, by_seed: Sequence[float], variance: float | None) -> Score:
    left_out = model.get("jackknife", {}).get(name)
    values = np.array(by_seed, np.float64)
    if not np.isfinite(values).all():
        raise ValueError("not a number")
    return Score(values, None if left_out is None else np.array(left_out, np.float64).ravel(), variance)


def _variance_from(interval: Interval | None) -> float:
    if interval is None:
        return math.inf
    low, high = interval
    return ((high - low) / _ERRORS_IN_AN_INTERVAL) ** 2


def _whole_and_left_out(by_unit: Any) -> Any:
    """Sums over the units, which are the last axis but one. The first is of all the data."""
    counts = np.moveaxis(by_unit, -2, 0)
    return np.moveaxis(np.concatenate([counts.sum(axis=0, keepdims=True), left_out_sums(counts)]), 0, -2)


def _hierarchy(record: Record) -> SavedResult:
    data = record["data"]
    totals = np.array(data["unit_totals"], np.float64).reshape(-1, len(COMPARISONS))

    def scores_of(*runs: Record) -> dict[str, Score]:
        hits = np.array([run["unit_hits"] for run in runs], np.float64).reshape(len(runs), *totals.shape)
        return {
            name: Score(values[:, 0], values[:, 1:].mean(axis=0))
            for name, values in score_arrays(_whole_and_left_out(hits), _whole_and_left_out(totals)).items()
            if np.isfinite(values[0, 0])
        }

    contenders = _models(record, scores_of)
    if "runs" in record:
        contenders[1] = replace(contenders[1], name="taught", scores=scores_of(*record["runs"]), is_trained=True)
    return SavedResult("hierarchy", data["digest"], {"`resample`": data["resampled"]}, len(totals), "All", contenders)


def _hypernymy(record: Record) -> SavedResult:
    def scores_of(model: Record) -> dict[str, Score]:
        return {name: _score(model, name, [score], None) for name, score in model["scores"].items()}

    data = record["data"]
    contenders = _models(record, scores_of)
    main_score = next(iter(contenders[0].scores))
    return SavedResult("hypernymy", data["digest"], {}, data["pairs"], main_score, contenders)


def _facts(record: Record) -> SavedResult:
    def scores_of(model: Record) -> dict[str, Score]:
        return {
            name: _score(model, name, [score], _variance_from(model["intervals"][name]))
            for name, score in model["scores"].items()
            if name not in data.get("trivial_scores", ())
        }

    data = record["data"]
    protocol = {"answers to choose from (`answers`, `vocabulary`)": data["answers"]}
    return SavedResult("facts", data["digest"], protocol, data["asked"], "P@1", _models(record, scores_of))


def _reasoning(record: Record) -> SavedResult:
    def scores_of(model: Record) -> dict[str, Score]:
        variances = {f"{part['hops']}-hop": _variance_from(part["interval"]) for part in model["by_hops"]}
        variances["All"] = sum(variances.values()) / len(variances) ** 2
        return {name: _score(model, name, [model["scores"][name]], variance) for name, variance in variances.items()}

    data = record["data"]
    contenders = _models(record, scores_of)
    if record["command"] == "teach reasoning":
        contenders = [_over_seeds(contenders)]
    return SavedResult("reasoning", data["digest"], {}, data["examples"], "All", contenders)


def _over_seeds(runs: Sequence[Contender]) -> Contender:
    scores = {}
    for name in runs[0].scores:
        own = [run.scores[name] for run in runs]
        jackknives = [score.jackknife for score in own if score.jackknife is not None]
        scores[name] = Score(
            by_seed=np.concatenate([score.by_seed for score in own]),
            jackknife=np.mean(jackknives, axis=0) if jackknives else None,
            variance=float(np.mean([score.variance or 0 for score in own])),
        )
    return Contender("taught", "".join(run.revision for run in runs), scores, is_trained=True)


def _transfer(record: Record) -> SavedResult:
    def scores_of(model: Record) -> dict[str, Score]:
        return {metric: _score(model, metric, model["by_seed"], _variance_from(model["interval"]))}

    data = record["data"]
    metric = record["results"][0]["metric"]
    is_trained = data["train"] > 0
    contenders = [replace(contender, is_trained=is_trained) for contender in _models(record, scores_of)]
    test_digest = data["digests"][-1]
    protocol = {"tasks": data["task"], "metrics": metric}
    return SavedResult("transfer", test_digest, protocol, data["test"], metric, contenders)


READERS: dict[str, Callable[[Record], SavedResult]] = {
    "probe hierarchy": _hierarchy,
    "probe hypernymy": _hypernymy,
    "probe facts": _facts,
    "probe reasoning": _reasoning,
    "teach hierarchy": _hierarchy,
    "teach reasoning": _reasoning,
    "transfer": _transfer,
}
