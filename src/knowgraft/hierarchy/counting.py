"""Count the ternaries that hold, without listing them.

For one anchor a property asks how many distances of one kind lie below those of another. There are few
parents and ancestors, so each is compared with everything; siblings are looked up among sorted far relatives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from knowgraft.hierarchy.distances import Floats, Measure
from knowgraft.hierarchy.kinship import Family, Kinship
from knowgraft.hierarchy.properties import COMPARISONS, KINDS, SIBLING
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime.threads import thread_count, threaded_map

# Distances held at a time, over all threads; and how many are too few to share out.
BLOCK = 48_000_000
SMALL_BLOCK = 500_000
# Below this many ternaries an anchor, comparing all pairs is quicker than sorting.
SORT_ABOVE = 2000


@dataclass(frozen=True)
class Tally:
    """A row for each concept. Rows of concepts that were not scored hold zeros, or NaN for distances."""

    hits: Indices  # by comparison
    totals: Indices  # by comparison
    nearest: Indices  # by kind: which relative
    farthest: Indices
    nearest_distance: NDArray[np.float32]
    farthest_distance: NDArray[np.float32]
    sampled_distance: NDArray[np.float32]  # by kind: the distance to one relative, picked evenly

    @classmethod
    def empty(cls, size: int) -> Tally:
        def counts(width: int) -> Indices:
            return np.zeros((size, width), dtype=np.int64)

        def distances() -> NDArray[np.float32]:
            return np.full((size, len(KINDS)), np.nan, dtype=np.float32)

        comparisons = len(COMPARISONS)
        kinds = len(KINDS)
        return cls(
            counts(comparisons), counts(comparisons), counts(kinds), counts(kinds), *(distances() for _ in "nfs")
        )


def count(kinship: Kinship, space: Measure, anchors: Indices | None = None, progress: Progress = no_progress) -> Tally:
    """Tally these anchors (all, by default) against all their relatives. A tie is a miss."""
    chosen = np.flatnonzero(kinship.is_anchor) if anchors is None else anchors
    tally = Tally.empty(len(kinship.taxonomy))
    done = 0
    threads = thread_count()
    for family in kinship.families(chosen.tolist()):
        size = len(family.anchors)
        width = len(family.relatives)
        rows = size if size * width < SMALL_BLOCK else max(1, min(BLOCK // threads // width, -(-size // threads)))
        count_block = partial(_count_block, tally, family, space.distances_to(family.relatives), rows)
        done += sum(threaded_map(count_block, range(0, size, rows)))
        progress("Counting ternaries", done, len(chosen))
    return tally


def _count_block(tally: Tally, family: Family, measure: Callable[[list[int]], Floats], size: int, start: int) -> int:
    """Gives the number of its anchors."""
    anchors = family.anchors[start : start + size]
    bounds = family.bounds
    distances = measure(anchors)
    rows = np.arange(len(anchors))
    concepts = np.array(anchors)
    blocks = [distances[:, bounds[kind] : bounds[kind + 1]] for kind in range(len(KINDS))]
    # No concept is its own sibling: put the last sibling in its place, and drop the last column.
    blocks[SIBLING][rows, rows + start] = blocks[SIBLING][:, -1]
    blocks[SIBLING] = blocks[SIBLING][:, :-1]

    for kind, block in enumerate(blocks):
        if not (width := block.shape[1]):
            continue
        tally.sampled_distance[concepts, kind] = block[rows, concepts % width]
        extremes = [(tally.nearest, tally.nearest_distance, block.argmin(axis=1))]
        if kind <= SIBLING:
            extremes.append((tally.farthest, tally.farthest_distance, block.argmax(axis=1)))
        for who, how_far, column in extremes:
            how_far[concepts, kind] = block[rows, column]
            if kind == SIBLING:
                column[column == rows + start] = width
            who[concepts, kind] = family.relatives[column + bounds[kind]]

    large = blocks[SIBLING].shape[1] * (bounds[-1] - bounds[SIBLING + 1]) > SORT_ABOVE
    if large:
        for block in blocks:
            block.sort(axis=1)
    hits = np.zeros((len(anchors), len(COMPARISONS)), dtype=np.int64)
    totals = [blocks[near].shape[1] * blocks[far].shape[1] for _, near, far in COMPARISONS]
    for column, (_, near, far) in enumerate(COMPARISONS):
        if totals[column] > SORT_ABOVE and large:
            misses = [b.searchsorted(a, side="right").sum() for a, b in zip(blocks[near], blocks[far], strict=True)]
            hits[:, column] = totals[column] - np.array(misses)
        elif totals[column]:
            hits[:, column] = (blocks[near][:, :, None] < blocks[far][:, None, :]).sum(axis=(1, 2))
    tally.hits[concepts] = hits
    tally.totals[concepts] = totals
    return len(anchors)
