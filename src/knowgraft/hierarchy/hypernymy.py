"""Directed is-a scores, and `probe hypernymy`: how well they detect, direct and grade word pairs."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.evaluation import Bootstrap, Jackknife, average_precision, jackknife_values, spearman
from knowgraft.formats.texts import Pairs, read_pairs
from knowgraft.hierarchy.probe import embedders_of, geometry_name
from knowgraft.knowledge import stable_hash
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions, Models
from knowgraft.output import StrPath
from knowgraft.parameters import Argument, Seed, checked, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import Cell, Result, Table, short_names
from knowgraft.retrieval.search import unit

MEASURES = {"detection": "average precision", "direction": "accuracy", "graded": "Spearman"}
# Few, since the pairs are ranked again for each one.
JACKKNIFE_UNITS = 32


@dataclass(frozen=True)
class PairScores:
    model: str
    revision: str
    precision: str
    backend: str
    geometry: str
    truncated: int
    scores: dict[str, float]  # of `MEASURES`, those that the pairs allow, times 100
    jackknife: Jackknife  # which `compare` needs


@dataclass(frozen=True, kw_only=True, repr=False)
class ProbeHypernymyResult(Result):
    command = "probe hypernymy"
    main_scores = tuple(MEASURES)
    results: list[PairScores]
    data: dict[str, Any]
    options: dict[str, Any]
    seed: int

    def tables(self) -> list[Table]:
        measures = list(self.results[0].scores)
        names = short_names([result.model for result in self.results])
        rows: list[list[Cell]] = [
            [name, row.geometry, *row.scores.values()] for name, row in zip(names, self.results, strict=True)
        ]
        columns = ("model", "geometry", *(f"{measure} ({MEASURES[measure]})" for measure in measures))
        return [Table(f"{self.data['source']}: {self.data['pairs']:,} pairs", columns, rows)]


@checked
def score_isa(
    pairs: Sequence[tuple[str, str]],
    model: ModelLike,
    *,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> NDArray[np.float32]:
    """How strongly each first text is a kind of the second. Only the order of the scores has meaning.

    Args:
        pairs: (child, parent) texts, written as in teaching.
        model: A model that `teach_hierarchy` gave a directed geometry.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    embedder = Embedder(model, ModelOptions(**model_options))
    if geometry_name(embedder) == "cosine":
        raise KnowgraftError(f"{model} gives no direction. Teach it with `geometry='poincare'` or `geometry='order'`.")
    vectors = embedder.embed([text for pair in pairs for text in pair], progress).vectors
    return _both_ways(embedder, vectors[0::2], vectors[1::2])[0]


@command("measure", parallel=True)
def probe_hypernymy(
    pairs: Annotated[StrPath, Argument()],
    model: Models = DEFAULT_MODEL,
    *,
    fold: str | None = None,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> ProbeHypernymyResult:
    """Score models' directed is-a scores on word pairs.

    A model without a directed head is scored by its cosine.

    Args:
        pairs: A table of word1, word2, and a label or a score.
        model: Hub names, folders, word-vector files or 'random'. In Python also loaded models.
        fold: Only the rows with this value in the fold column.
        seed: Seeds the intervals.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    table = read_pairs(pairs, fold)
    if not any(table.values):
        raise KnowgraftError(f"{pairs} has no true pair, so nothing can be measured.")
    results = []
    notices = []
    for embedder in embedders_of(model, options, seed):
        embedded = embedder.embed(table.first + table.second, progress)
        source = embedder.source
        forward, backward = _both_ways(embedder, *np.split(embedded.vectors, 2))
        scores = measure(table, forward, backward)
        jackknife = _jackknife(table, forward, backward, list(scores))
        geometry = geometry_name(embedder)
        results.append(
            PairScores(
                source.name,
                source.revision,
                embedded.precision,
                embedded.backend,
                geometry,
                embedded.truncated,
                scores,
                jackknife,
            )
        )
        notices += embedder.notices
    data = {
        "source": str(pairs),
        "pairs": len(table.values),
        "digest": hashlib.sha256(repr(table).encode()).hexdigest(),
    }
    return ProbeHypernymyResult(
        results=results, data=data, options={"fold": fold, **asdict(options)}, seed=seed, notices=notices
    )


def _both_ways(
    embedder: Embedder, first: NDArray[np.float32], second: NDArray[np.float32]
) -> list[NDArray[np.float32]]:
    name = geometry_name(embedder)
    if name == "cosine":  # which needs no torch
        cosines = np.vecdot(unit(first), unit(second))
        return [cosines, cosines]

    from knowgraft.hierarchy.geometries.loading import load_geometry

    geometry = load_geometry(embedder.source, name, first.shape[1])
    return [geometry.score(first, second), geometry.score(second, first)]


def _jackknife(
    pairs: Pairs, forward: NDArray[np.float32], backward: NDArray[np.float32], names: list[str]
) -> Jackknife:
    """Pairs with the same first word are left out together."""
    units = Bootstrap([stable_hash(word) for word in pairs.first], most_units=JACKKNIFE_UNITS).units
    values = np.array(pairs.values)
    found = []
    for left_out in range(units.max() + 1):
        kept = units != left_out
        rest = Pairs([], [], values[kept].tolist(), pairs.graded)
        found.append(measure(rest, forward[kept], backward[kept]) if any(rest.values) else {})
    return {name: jackknife_values([scores.get(name, np.nan) for scores in found]) for name in names}


def measure(pairs: Pairs, forward: NDArray[np.float32], backward: NDArray[np.float32]) -> dict[str, float]:
    values = np.array(pairs.values)
    if pairs.graded:
        return {"graded": 100 * spearman(values, forward)}
    scores = {}
    if 0 < (values > 0).sum() < len(values):
        scores["detection"] = 100 * average_precision(values > 0, forward)
    # A draw is a coin's toss, which is what a symmetric score amounts to.
    agreement = (np.sign(forward - backward) * values)[values != 0]
    return scores | {"direction": float(100 * (agreement.mean() + 1) / 2)}
