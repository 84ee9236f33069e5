"""Runs into scores with intervals that allow for both the test rows and the seeds."""

from collections.abc import Sequence

import numpy as np

from knowgraft.downstream.data import Splits
from knowgraft.downstream.metrics import Counts
from knowgraft.downstream.outcome import Part
from knowgraft.knowledge import stable_hash
from knowgraft.stats import Estimate, estimate, resampling_units, resampling_weights


class Summary:
    """Each method takes the test rows' counts with the axes seed, row and count."""

    def __init__(self, splits: Splits, seed: int) -> None:
        self.metric, self._parts = splits.metric, np.array([item.part for item in splits.test])
        self._units = resampling_units([stable_hash(item.group) for item in splits.test])
        self._weights = resampling_weights(self._units.max() + 1, seed)

    def by_seed(self, counts: Counts) -> Counts:
        return self.metric.score(counts.sum(axis=1))

    def scores(self, counts: Counts) -> dict[str, float]:
        return {name: float(100 * each.mean()) for name, each in self.metric.scores(counts.sum(axis=1)).items()}

    def _resampled(self, counts: Counts) -> Counts:
        sums = np.zeros((self._weights.shape[1], len(counts), counts.shape[2]))
        np.add.at(sums, self._units, counts.swapaxes(0, 1))
        means: Counts = self.metric.score(self._weights @ sums.swapaxes(0, 1)).mean(axis=0)
        return means

    def level(self, counts: Counts) -> Estimate:
        found = estimate(self.by_seed(counts), self._resampled(counts))
        lowest = -100 if self.metric.name == "Spearman" else 0
        return found._replace(interval=(max(lowest, found.interval[0]), min(100, found.interval[1])))

    def difference(self, counts: Counts, baseline: Counts) -> Estimate:
        """Paired: both had the same training rows and the same resamples."""
        return estimate(
            self.by_seed(counts) - self.by_seed(baseline), self._resampled(counts) - self._resampled(baseline)
        )

    def parts(self, counts: Counts) -> Sequence[Part]:
        masks = {str(name): self._parts == name for name in np.unique(self._parts) if name}
        return [
            Part(name, int(mask.sum()), float(self.by_seed(counts[:, mask]).mean())) for name, mask in masks.items()
        ]
