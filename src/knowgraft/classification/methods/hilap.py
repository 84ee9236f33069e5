"""HiLAP (Mao et al. 2019): walk down the hierarchy, a level at a time.

The paper learns its walk by reinforcement. This one takes the likeliest child at each step, and stops where the concept
itself is likelier than any child.
"""

import numpy as np

from knowgraft.classification.decoding import Decoder
from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, highest


class TopDownDecoder(Decoder):
    def ranked(self, shares: Floats, top: int) -> tuple[Indices, Floats]:
        """The end of the walk, and then the others by their probability."""
        scores = self._answer_shares(shares)
        is_end = self.answers == self._walk(shares)[:, None]
        columns = highest(scores + 2 * is_end, top)[1]
        return self.answers[columns], self.probabilities(np.take_along_axis(scores, columns, axis=1))

    def _walk(self, shares: Floats) -> Indices:
        classes = self.classes
        summed = classes.summed(shares)
        own = np.full_like(summed, -1)
        own[:, classes.concepts] = shares
        own[:, classes.levels >= (self.level or np.inf)] = np.inf
        children = classes.parents.T.tocsr()
        roots = classes.taxonomy.roots
        ends = roots[summed[:, roots].argmax(axis=1)]
        walking = np.arange(len(shares))
        while len(walking):
            options = np.where(children[ends[walking]].toarray() > 0, summed[walking], -1)
            goes_on = options.max(axis=1) > own[walking, ends[walking]]
            ends[walking[goes_on]] = options.argmax(axis=1)[goes_on]
            walking = walking[goes_on]
        return ends
