"""Maximum branching (Chu and Liu 1965; Edmonds 1967), contracting every cycle of a round at once."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from knowgraft.knowledge import Indices


def maximum_branching(
    children: Indices, parents: Indices, weights: NDArray[np.float64], as_root: NDArray[np.float64]
) -> Indices:
    """Each node's parent, or -1, in the forest of the greatest weight. `as_root` is each node's weight as a root."""
    size = len(as_root)
    # An edge that weighs less than being a root is in no best forest, and most edges are such.
    is_useful = weights >= as_root[children]
    children = children[is_useful]
    parents = parents[is_useful]
    weights = weights[is_useful]
    # Being a root is an edge to one extra node, which stays the last.
    children = np.concatenate([children, np.arange(size)])
    parents = all_parents = np.concatenate([parents, np.full(size, size)])
    weights = np.concatenate([weights, as_root])
    edges = np.arange(len(children))
    all_children = children
    rounds = []
    while True:
        # Of several edges between two nodes only the best can win, and none within a node.
        order = np.lexsort((-weights, parents, children))
        pairs = children[order] * (size + 1) + parents[order]
        order = order[(np.diff(pairs, prepend=-1) > 0) & (children[order] != parents[order])]
        children = children[order]
        parents = parents[order]
        weights = weights[order]
        edges = edges[order]
        starts = np.searchsorted(children, np.arange(size))
        tops = np.flatnonzero(weights == np.maximum.reduceat(weights, starts)[children])
        best = tops[np.searchsorted(children[tops], np.arange(size))]
        chosen = csr_array((np.ones(size), (np.arange(size), parents[best])), shape=(size + 1, size + 1))
        count, groups = connected_components(chosen, connection="strong")
        if count == size + 1:
            break
        groups = (groups - groups[size] - 1) % count
        rounds.append((groups, edges[best]))
        weights = weights - weights[best][children]
        children = groups[children]
        parents = groups[parents]
        size = count - 1
    return _unfolded(edges[best], rounds, all_children, all_parents)


def _unfolded(edges: Indices, rounds: list[tuple[Indices, Indices]], children: Indices, parents: Indices) -> Indices:
    """The edge that leaves a contracted cycle replaces that of the member it starts from."""
    owners = [np.arange(children.max() + 1, dtype=np.int32)]
    for groups, _ in rounds[:-1]:
        owners.append(groups[owners[-1]].astype(np.int32))
    for (_, best), owner in zip(reversed(rounds), reversed(owners), strict=False):
        best[owner[children[edges]]] = edges
        edges = best
    return np.where(parents[edges] == len(edges), -1, parents[edges])
