"""Who is whose parent, ancestor, sibling, uncle and cousin."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
import rustworkx as rx

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Indices, Taxonomy


@dataclass(frozen=True)
class Family:
    """Anchors that have the same relatives. Kind k of `KINDS` is `relatives[bounds[k]:bounds[k + 1]]`.

    The siblings begin with the anchors themselves, in order; whoever uses them skips each anchor's own place.
    """

    anchors: list[int]
    relatives: Indices
    bounds: tuple[int, ...]


class Kinship:
    """The relatives in one taxonomy. An anchor is a concept that has a grandparent."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy.require_acyclic()
        self._parents = taxonomy.parents
        self._children = taxonomy.children
        has_parent = np.bincount(taxonomy.edges[:, 0], minlength=len(taxonomy))
        self.is_anchor = np.zeros(len(taxonomy), dtype=bool)
        self.is_anchor[taxonomy.edges[has_parent[taxonomy.edges[:, 1]] > 0, 0]] = True
        merging = np.flatnonzero(has_parent > 1).tolist()
        for concept in merging:
            self.is_anchor[concept] = bool(self.grandparents(concept))
        # Only where paths merge can a sibling, uncle or cousin also be an ancestor or a descendant.
        self._below_a_merge = _closure(merging, self._children)
        self._above_a_merge = _closure((p for concept in merging for p in self._parents[concept]), self._parents)

    def require_anchors(self) -> Kinship:
        if not self.is_anchor.any():
            raise KnowgraftError(
                f"{self.taxonomy.origin.source} is too flat: no concept has a grandparent, and every property "
                "needs one. Use a taxonomy with at least three levels, or add one root above the present ones."
            )
        return self

    def grandparents(self, concept: int) -> set[int]:
        parents = self._parents[concept]
        return {above for parent in parents for above in self._parents[parent]}.difference(parents)

    def families(self, anchors: Iterable[int]) -> Iterator[Family]:
        by_parents: dict[tuple[int, ...], list[int]] = {}
        for anchor in anchors:
            by_parents.setdefault(tuple(self._parents[anchor]), []).append(anchor)
        for members in by_parents.values():
            kinds = self._relatives(members[0])
            by_excluded: dict[frozenset[int], list[int]] = {}
            for anchor in members:
                below = rx.descendants(self.taxonomy.downward, anchor) if anchor in self._above_a_merge else None
                excluded = frozenset(chain(*(below & kind for kind in kinds))) if below else frozenset()
                by_excluded.setdefault(excluded, []).append(anchor)
            for excluded, group in by_excluded.items():
                yield _family(group, [kind - excluded for kind in kinds] if excluded else kinds)

    def _relatives(self, anchor: int) -> list[set[int]]:
        """Each concept under its nearest kind. The siblings hold the anchor, and its descendants are still in."""
        parents = set(self._parents[anchor])
        grandparents = self.grandparents(anchor)
        in_a_tree = anchor not in self._below_a_merge
        taken = parents | grandparents if in_a_tree else rx.ancestors(self.taxonomy.downward, anchor)
        siblings = self._children_of(parents) - taken
        taken |= siblings
        uncles = self._children_of(grandparents) - taken
        cousins = self._children_of(uncles)
        cousins.difference_update(taken, uncles)
        return [parents, grandparents, siblings, uncles, cousins]

    def _children_of(self, concepts: set[int]) -> set[int]:
        return set(chain.from_iterable(map(self._children.__getitem__, concepts)))


def _family(anchors: list[int], kinds: list[set[int]]) -> Family:
    parents, grandparents, siblings, uncles, cousins = kinds
    bounds = (0, *accumulate(map(len, kinds)))
    ordered = chain(parents, grandparents, anchors, siblings.difference(anchors), uncles, cousins)
    return Family(anchors, np.fromiter(ordered, np.int64, bounds[-1]), bounds)


def _closure(starts: Iterable[int], links: list[list[int]]) -> set[int]:
    found = frontier = set(starts)
    while frontier:
        frontier = {linked for concept in frontier for linked in links[concept]} - found
        found |= frontier
    return found
