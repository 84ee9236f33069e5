"""How right a classifier is on items whose concepts are known. Every figure runs from 0 to 100."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.classification.decoding import Decoder
from knowgraft.evaluation import DIFFERENCE_BOUNDS, Bootstrap, Interval, bootstrap_interval, calibration_error
from knowgraft.retrieval.search import Floats, pick, spread

TOP_K = (1, 3, 5, 10)
CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95)
MOST_LEVELS = 12

# A score is a ratio of sums over the items: (items, 2) holds each item's part above the line, and below it.
Ratio = NDArray[np.float64]


@dataclass(frozen=True)
class Coverage:
    """What happens when items stop where they are this sure."""

    confidence: float
    full_depth: float  # the share of the items that reach a concept of the level asked for
    full_depth_accuracy: float | None
    any_depth: float  # the share that get any concept
    any_depth_accuracy: float | None


@dataclass(frozen=True)
class Grades:
    """For each item."""

    ratios: dict[str, Ratio]  # the scores
    stopped: NDArray[np.float64]  # (items, confidences, 4): answered in full, and rightly; at all, and rightly
    confidences: Floats  # of the first answers

    @classmethod
    def joined(cls, parts: Iterable[Grades]) -> Grades:
        listed = list(parts)
        return cls(
            {name: np.concatenate([part.ratios[name] for part in listed]) for name in listed[0].ratios},
            np.concatenate([part.stopped for part in listed]),
            np.concatenate([part.confidences for part in listed]),
        )

    def __getitem__(self, rows: NDArray[np.bool_]) -> Grades:
        return Grades(
            {name: own[rows] for name, own in self.ratios.items()}, self.stopped[rows], self.confidences[rows]
        )

    def scores(self) -> dict[str, float]:
        found = {name: float(_percent(own.sum(axis=0))) for name, own in self.ratios.items() if own[:, 1].any()}
        return found | {"calibration error": 100 * calibration_error(self.confidences, self.ratios["top-1"][:, 0])}

    def intervals(self, bootstrap: Bootstrap) -> dict[str, Interval]:
        return {
            name: bootstrap_interval(self._resampled(name, bootstrap), bootstrap.groups)
            for name, own in self.ratios.items()
            if own[:, 1].any()
        }

    def gain_over(self, other: Grades, bootstrap: Bootstrap) -> Interval:
        """In top-1, on the same items."""
        gains = self._resampled("top-1", bootstrap) - other._resampled("top-1", bootstrap)
        return bootstrap_interval(gains, bootstrap.groups, DIFFERENCE_BOUNDS)

    def _resampled(self, name: str, bootstrap: Bootstrap) -> NDArray[np.float64]:
        return _percent(bootstrap.resampled(bootstrap.by_unit(self.ratios[name])))

    def coverage(self) -> list[Coverage]:
        size = len(self.stopped)
        return [
            Coverage(
                confidence,
                100 * full / size,
                100 * full_right / full if full else None,
                100 * some / size,
                100 * some_right / some if some else None,
            )
            for confidence, (full, full_right, some, some_right) in zip(
                CONFIDENCES, self.stopped.sum(axis=0).tolist(), strict=True
            )
        ]


def _percent(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    return 100 * sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)


def _ratio(above: NDArray[np.generic], below: NDArray[np.generic] | float = 1) -> Ratio:
    return np.column_stack(np.broadcast_arrays(above, below)).astype(np.float64)


def _marked(matrix: csr_array) -> csr_array:
    return csr_array(matrix > 0).astype(np.float32)


def grade(decoder: Decoder, shares: Floats, gold: Sequence[Sequence[int]]) -> Grades:
    classes = decoder.classes
    labels = classes.marks(gold)
    lineage = _marked(labels @ classes.ancestry)
    # A label that is no class does not say which of those below it is right.
    meant = _marked(labels @ classes.meant @ classes.above)
    right = labels if classes.any_level and decoder.level is None else meant
    concepts, scores = decoder.ranked(shares, max(TOP_K))
    hits = pick(right, concepts) > 0
    ratios = {f"top-{k}": _ratio(hits[:, :k].any(axis=1)) for k in TOP_K if k == 1 or k < len(decoder.answers)}
    assigned = decoder.assigned(scores)
    chosen = spread(assigned.astype(np.float32), concepts, labels.shape[1])
    if decoder.several:
        wanted = np.maximum(labels.sum(axis=1), (hits & assigned).sum(axis=1))
        ratios["F1"] = _ratio(2 * (hits & assigned).sum(axis=1), assigned.sum(axis=1) + wanted)
    ratios |= _along_hierarchy(decoder, _marked(chosen @ classes.ancestry), lineage, classes.ancestry[concepts[:, 0]])
    return Grades(ratios, _stopped(decoder, shares, meant.toarray() > 0), scores[:, 0])


def _along_hierarchy(decoder: Decoder, chosen: csr_array, gold: csr_array, first: csr_array) -> dict[str, Ratio]:
    """Accuracy by level, and hierarchical F1 (Kiritchenko et al. 2005). Concepts come with their ancestors."""
    levels = decoder.classes.levels
    deepest = decoder.level or int(levels.max())
    found = {}
    for level in range(1, min(deepest, MOST_LEVELS) + 1):
        is_there = (levels == level).astype(np.float32)
        found[f"level {level}"] = _ratio((first * gold) @ is_there > 0, gold @ is_there > 0)
    counts = ((levels > 0) & (levels <= deepest)).astype(np.float32)
    return found | {"hierarchical F1": _ratio(2 * ((chosen * gold) @ counts), (chosen + gold) @ counts)}


def _stopped(decoder: Decoder, shares: Floats, is_right: NDArray[np.bool_]) -> NDArray[np.float64]:
    """An item with several stops is right only if all are."""
    probabilities = decoder.along_hierarchy(shares)
    is_final = np.zeros(is_right.shape[1], bool)
    is_final[decoder.classes.taxonomy.leaves if decoder.level is None else decoder.answers] = True
    found = []
    for confidence in CONFIDENCES:
        stops = decoder.stops(probabilities, confidence)
        some = stops.any(axis=1)
        full = some & ~(stops & ~is_final).any(axis=1)
        right = ~(stops & ~is_right).any(axis=1)
        found.append(np.column_stack([full, full & right, some, some & right]))
    return np.stack(found, axis=1).astype(np.float64)
