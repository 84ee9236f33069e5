"""From an item's shares of the classes to its ranked concepts, and to those that it is sure of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from knowgraft.classification.classes import Classes
from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, highest

LIKELY = 0.5


@dataclass(frozen=True)
class Decoder:
    """Takes the likeliest concepts."""

    classes: Classes
    level: int | None  # the deepest that is asked for
    several: bool = False  # whether the shares are those of `BinaryRelevance`

    @cached_property
    def answers(self) -> Indices:
        """The concepts that are ranked."""
        if self.level is None:
            return self.classes.concepts
        levels = self.classes.levels
        leaves = self.classes.taxonomy.leaves
        return np.union1d(np.flatnonzero(levels == self.level), leaves[levels[leaves] < self.level])

    @cached_property
    def _depths(self) -> Floats:
        """A concept has more ancestors than any of them has. It is 0 for one at which no item may stop."""
        levels = self.classes.levels
        may_stop = (levels > 0) & (levels <= (self.level or np.inf))
        return np.asarray(np.diff(self.classes.ancestry.indptr) * may_stop, np.float32)

    def ranked(self, shares: Floats, top: int) -> tuple[Indices, Floats]:
        """(items, top): the concepts, best first, and their probabilities."""
        scores, columns = highest(self._answer_shares(shares), top)
        return self.answers[columns], self.probabilities(scores)

    def _answer_shares(self, shares: Floats) -> Floats:
        return shares if self.level is None else self.classes.summed(shares)[:, self.answers]

    def probabilities(self, shares: Floats) -> Floats:
        return -np.expm1(-shares) if self.several else np.minimum(shares, 1)

    def along_hierarchy(self, shares: Floats) -> Floats:
        """(items, concepts): the probability that an item is in a concept, or below it."""
        return self.probabilities(self.classes.summed(shares))

    def stops(self, probabilities: Floats, confidence: float) -> NDArray[np.bool_]:
        """(items, concepts): the deepest concept that is this sure, if any is; or all such, of several."""
        is_sure = (probabilities >= confidence) & (self._depths > 0)
        if self.several:
            return is_sure & ~(self.classes.parents.T @ is_sure.T.astype(np.float32) > 0).T  # type: ignore[no-any-return]
        deepest = np.where(is_sure, self._depths + probabilities / 2, 0).argmax(axis=1)
        return is_sure & (np.arange(is_sure.shape[1]) == deepest[:, None])

    def assigned(self, scores: Floats) -> NDArray[np.bool_]:
        """Of the ranked concepts: the first, and for items that can have several, all that are likely."""
        return (np.arange(scores.shape[1]) == 0) | ((scores >= LIKELY) & self.several)
