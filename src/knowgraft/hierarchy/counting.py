"""Count the ternaries that hold, without listing them.

For one anchor a property asks how many distances of one kind lie below those of another. There are few
parents and ancestors, so each is compared with everything; siblings are looked up among sorted far relatives.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from knowgraft.hierarchy.distances import Floats, Measure
from knowgraft.hierarchy.kinship import Family, Kinship
from knowgraft.hierarchy.properties import COMPARISONS, KINDS, SIBLING
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress, no_progress

# Distances held at a time, over all threads; and how many are too few to share out.
BLOCK = 48_000_000
SMALL_BLOCK = 500_000
MAX_THREADS = 8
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
    threads = min(os.cpu_count() or 1, MAX_THREADS)
    # Our threads share sorting as well as products, which BLAS's own would not.
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        for family in kinship.families(chosen.tolist()):
            distances = space.distances_to(family.relatives)
            size = len(family.anchors)
            width = len(family.relatives)
            if size * width < SMALL_BLOCK:
                _count_block(tally, family, distances, 0, size)
            else:
                rows = max(1, min(BLOCK // threads // width, -(-size // threads)))
                starts = range(0, size, rows)
                for job in [
                    pool.submit(_count_block, tally, family, distances, index, index + rows) for index in starts
                ]:
                    job.result()
            done += size
            progress("Counting ternaries", done, len(chosen))
    return tally


def _count_block(tally: Tally, family: Family, measure: Callable[[list[int]], Floats], start: int, stop: int) -> None:
    anchors = family.anchors[start:stop]
    bounds = family.bounds
    distances = measure(anchors)
    rows = np.arange(len(anchors))
    index = np.array(anchors)
    blocks = [distances[:, bounds[kind] : bounds[kind + 1]] for kind in range(len(KINDS))]
    # No concept is its own sibling: put the last sibling in its place, and drop the last column.
    blocks[SIBLING][rows, rows + start] = blocks[SIBLING][:, -1]
    blocks[SIBLING] = blocks[SIBLING][:, :-1]

    for kind, block in enumerate(blocks):
        if not (width := block.shape[1]):
            continue
        tally.sampled_distance[index, kind] = block[rows, index % width]
        extremes = [(tally.nearest, tally.nearest_distance, block.argmin(axis=1))]
        if kind <= SIBLING:
            extremes.append((tally.farthest, tally.farthest_distance, block.argmax(axis=1)))
        for who, how_far, column in extremes:
            how_far[index, kind] = block[rows, column]
            if kind == SIBLING:
                column[column == rows + start] = width
            who[index, kind] = family.relatives[column + bounds[kind]]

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
    tally.hits[index] = hits
    tally.totals[index] = totals
