"""The concepts among which an item's probability is shared, and the sums of those shares along the hierarchy."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.knowledge.ancestry import ancestry, parent_matrix
from knowgraft.retrieval.search import Floats


class Classes:
    """The leaves; or with `any_level`, every concept but a root that holds all the others."""

    def __init__(self, taxonomy: Taxonomy, any_level: bool) -> None:
        self.taxonomy = taxonomy
        self.any_level = any_level
        # A sole root says nothing of an item, so it is level 0.
        self.levels: Indices = taxonomy.depths + (len(taxonomy.roots) > 1)
        self.concepts: Indices = np.flatnonzero(self.levels > 0) if any_level else taxonomy.leaves
        self.ancestry = ancestry(taxonomy)
        self.above = self.ancestry[self.concepts]  # (classes, concepts)
        self.below = csr_array(self.above.T)

    def __len__(self) -> int:
        return len(self.concepts)

    @cached_property
    def parents(self) -> csr_array:
        return parent_matrix(self.taxonomy)

    def summed(self, shares: Floats) -> Floats:
        """(items, concepts): the share of each concept with all that is below it."""
        return (self.below @ shares.T).T  # type: ignore[no-any-return]

    def marks(self, concepts: Sequence[Sequence[int]]) -> csr_array:
        """(items, concepts), from each item's concepts."""
        starts = np.cumsum([0, *map(len, concepts)])
        columns = np.fromiter(chain.from_iterable(concepts), np.int64)
        return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(concepts), len(self.taxonomy)))

    @cached_property
    def meant(self) -> csr_array:
        """(concepts, classes). As a label, a concept that is no class means any of the classes below it."""
        is_class = np.isin(np.arange(len(self.taxonomy)), self.concepts)
        pairs = self.below.tocoo()
        concepts, classes = pairs.coords
        kept = ~is_class[concepts] | (self.concepts[classes] == concepts)
        return csr_array((pairs.data[kept], (concepts[kept], classes[kept])), pairs.shape)
