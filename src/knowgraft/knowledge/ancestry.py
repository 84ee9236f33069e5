"""Which concepts lie under which, as a matrix."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.taxonomy import Taxonomy

MAX_PAIRS = 30_000_000


def parent_matrix(taxonomy: Taxonomy) -> csr_array:
    """`[child, parent]` is 1."""
    children, parents = taxonomy.edges.T
    return csr_array((np.ones(len(children), np.float32), (children, parents)), shape=(len(taxonomy),) * 2)


def ancestry(taxonomy: Taxonomy) -> csr_array:
    """`[concept, other]` is 1 where the other is the concept itself or any of its ancestors."""
    parents = parent_matrix(taxonomy)
    steps = [csr_array(eye_array(len(taxonomy), dtype=np.float32))]
    pairs = 0
    while steps[-1].nnz:
        steps.append(steps[-1] @ parents)
        steps[-1].data[:] = 1
        pairs += steps[-1].nnz
        if pairs > MAX_PAIRS:
            raise KnowgraftError(
                f"{taxonomy.origin.source} is past the limit of {MAX_PAIRS:,} pairs of a concept and an ancestor. "
                "Take one branch with `root`."
            )
    rows, columns = map(np.concatenate, zip(*(step.tocoo().coords for step in steps), strict=True))
    found = csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=parents.shape)
    found.data[:] = 1
    return found
