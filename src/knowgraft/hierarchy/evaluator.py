"""One taxonomy's anchors, ready to score any model's vectors."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.evaluation import Bootstrap, bootstrap_interval
from knowgraft.hierarchy.counting import Tally, count
from knowgraft.hierarchy.distances import Floats, Measure, Space
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.hierarchy.neighbourhoods import sample_around
from knowgraft.hierarchy.properties import (
    ANCESTOR,
    COUSIN,
    PARENT,
    PROPERTIES,
    SIBLING,
    UNCLE,
    score_arrays,
    scores_of,
    ternaries_of,
)
from knowgraft.hierarchy.results import Distributions, ModelScores, ProbedData, Scores, SubsetScores
from knowgraft.hierarchy.violations import worst_violations
from knowgraft.knowledge import Indices, Taxonomy, stable_hash
from knowgraft.knowledge.concept_text import concept_texts
from knowgraft.models import Embeddings
from knowgraft.progress import Progress, no_progress

RESAMPLING_UNITS = ("auto", "trees", "concepts")
MIN_TREES = 30
MAX_BRANCHES = 200
MAX_PAIRS = 5e11
SAMPLE_CONCEPTS = 3000
BINS = 40
_SHOWN_KINDS = {"parent": [PARENT], "ancestor": [ANCESTOR], "sibling": [SIBLING], "far relative": [UNCLE, COUSIN]}


class HierarchyEvaluator:
    def __init__(
        self, kinship: Kinship, template: str, anchors: NDArray[np.bool_] | None = None, resample: str = "auto"
    ) -> None:
        self.kinship = kinship.require_anchors()
        self.taxonomy = kinship.taxonomy
        self.template = template
        self.is_scored = kinship.is_anchor if anchors is None else kinship.is_anchor & anchors
        self.anchors = np.flatnonzero(self.is_scored)
        _refuse_too_wide(self.taxonomy, self.is_scored)
        self.texts = concept_texts(self.taxonomy, template)
        if resample == "auto":
            sizes = np.bincount(self.taxonomy.trees[self.anchors])
            resample = "trees" if np.count_nonzero(sizes) >= MIN_TREES and sizes.max() < sizes.sum() / 4 else "concepts"
        self.resampled = resample

    def sample(self, usable: NDArray[np.bool_] | None = None, size: int | None = None) -> HierarchyEvaluator:
        """An evaluator on a part that is quick to embed, for scoring many times."""
        allowed = np.ones(len(self.taxonomy), dtype=bool) if usable is None else usable
        keep = sample_around(self.kinship, self.is_scored, allowed, size or SAMPLE_CONCEPTS)
        return (
            self
            if keep.all()
            else HierarchyEvaluator(Kinship(self.taxonomy.subset(keep)), self.template, self.is_scored[keep])
        )

    def scores(self, vectors: Floats, distance: str) -> Scores:
        tally = count(self.kinship, Space(vectors, distance), self.anchors)
        return scores_of(tally.hits, tally.totals)

    def grade(
        self,
        model: str,
        revision: str,
        embedded: Embeddings,
        distance: str,
        seed: int,
        progress: Progress = no_progress,
    ) -> ModelScores:
        space = Space(embedded.vectors, distance)
        graded = self.grade_by(model, revision, embedded.precision, space, distance, seed, progress)
        return replace(graded, truncated=embedded.truncated, backend=embedded.backend)

    def grade_by(
        self, model: str, revision: str, precision: str, space: Measure, distance: str, seed: int, progress: Progress
    ) -> ModelScores:
        tally = count(self.kinship, space, self.anchors, progress)
        scores = scores_of(tally.hits, tally.totals)
        bootstrap = Bootstrap(self._groups, seed)
        hits = bootstrap.by_unit(tally.hits[self.anchors])
        totals = bootstrap.by_unit(tally.totals[self.anchors])
        resampled = score_arrays(bootstrap.resampled(hits), bootstrap.resampled(totals))
        intervals = {name: bootstrap_interval(resampled[name], bootstrap.groups) for name in scores}
        depths = self.taxonomy.depths
        return ModelScores(
            model=model,
            revision=revision,
            precision=precision,
            backend="torch",
            distance=distance,
            scores=scores,
            intervals=intervals if len(hits) > 1 else {},
            ternaries=ternaries_of(tally.totals),
            truncated=0,
            by_branch=[
                SubsetScores(self.taxonomy.names[top], *found) for top, found in self._parts(tally, self._branches)
            ],
            by_depth=[SubsetScores(str(depth), *found) for depth, found in sorted(self._parts(tally, depths))],
            by_layer=[],
            violations=worst_violations(self.taxonomy, tally),
            distributions=_distributions(tally),
            unit_hits=hits.tolist(),
            _tally=tally,
        )

    def describe(self, result: ModelScores) -> ProbedData:
        scored = "\0".join(sorted(self.taxonomy.ids[anchor] for anchor in self.anchors.tolist()))
        digest = hashlib.sha256((self.taxonomy.digest + scored).encode(errors="surrogatepass")).hexdigest()
        totals = Bootstrap(self._groups).by_unit(result._tally.totals[self.anchors]).tolist()
        return ProbedData(
            self.taxonomy.origin.source, digest, len(self.taxonomy), len(self.anchors), self.resampled, totals
        )

    def notices(self, results: list[ModelScores]) -> list[str]:
        notices = [
            f"Left out of {self.taxonomy.origin.source}: {omission}" for omission in self.taxonomy.origin.left_out
        ]
        if absent := [name for name in PROPERTIES if name not in results[0].scores]:
            notices.append(
                f"No anchor has the relatives for {', '.join(absent)}. All is the mean of the other properties."
            )
        cut = [result for result in results if result.truncated]
        return notices + [
            f"{result.truncated:,} texts were cut at the length limit of {result.model}." for result in cut
        ]

    @cached_property
    def _groups(self) -> Indices:
        """The key by which each anchor is resampled. It depends on ids alone, so that any two runs pair up."""
        keys = np.array([stable_hash(self.taxonomy.ids[anchor]) for anchor in self.anchors.tolist()])
        if self.resampled == "trees":
            trees = self.taxonomy.trees[self.anchors]
            largest = np.zeros(trees.max() + 1, dtype=np.int64)
            np.maximum.at(largest, trees, keys)
            keys = largest[trees]
        return keys

    @cached_property
    def _branches(self) -> Indices:
        """Each concept's branch: its forebear at the first depth that has more than one concept."""
        depths = self.taxonomy.depths
        fork = int((np.bincount(depths) > 1).argmax())
        branches = np.where(depths > fork, self.taxonomy.main_parents, np.arange(len(depths)))
        while (branches[branches] != branches).any():
            branches = branches[branches]
        return branches

    def _parts(self, tally: Tally, labels: Indices) -> list[tuple[int, tuple[int, Scores]]]:
        """The anchors and scores of each label, largest first."""
        distinct, groups, sizes = np.unique(labels[self.anchors], return_inverse=True, return_counts=True)
        hits = _summed(tally.hits[self.anchors], groups)
        totals = _summed(tally.totals[self.anchors], groups)
        largest = np.argsort(-sizes, kind="stable")[:MAX_BRANCHES].tolist()
        return [
            (int(distinct[index]), (int(sizes[index]), scores_of(hits[[index]], totals[[index]]))) for index in largest
        ]


def _refuse_too_wide(taxonomy: Taxonomy, anchors: NDArray[np.bool_]) -> None:
    """Each anchor is measured against about all of its grandparent's grandchildren."""
    children, parents = taxonomy.edges.T

    def two_below(marked: NDArray[np.bool_]) -> NDArray[np.floating]:
        one_below = np.bincount(parents, marked[children], len(taxonomy))
        return np.bincount(parents, one_below[children], len(taxonomy)).astype(np.float64)

    if (pairs := two_below(anchors) @ two_below(np.ones_like(anchors))) > MAX_PAIRS:
        raise KnowgraftError(
            f"{taxonomy.origin.source} has about {pairs:.1e} pairs of relatives, past the limit of {MAX_PAIRS:.0e}. "
            "Take one branch at a time, with `root`."
        )


def _summed(rows: Indices, groups: Indices) -> Indices:
    sums = np.zeros((groups.max() + 1, rows.shape[1]), dtype=np.int64)
    np.add.at(sums, groups, rows)
    return sums


def _distributions(tally: Tally) -> Distributions:
    sampled = tally.sampled_distance.astype(np.float64)
    low = float(np.nanmin(sampled))
    high = float(np.nanmax(sampled))
    edges = np.linspace(low, max(high, low + 1e-6), BINS + 1)
    counts = {name: np.histogram(sampled[:, kinds], edges)[0].tolist() for name, kinds in _SHOWN_KINDS.items()}
    return Distributions(edges.tolist(), counts)
