"""The nearest keys by squared distance: among all, or among those in the nearest cells. Distances are always exact."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knowgraft.defaults import DEFAULT_NEIGHBOURS
from knowgraft.knowledge import Indices
from knowgraft.memory.knn.datastore import Keys, Rows, Segment
from knowgraft.models import kernels

Floats = NDArray[np.float32]
BLOCK_KEYS = 2048
QUERIES_AT_A_TIME = 5120
MAPPED_BYTES = 1 << 30
Window = list[tuple[Segment, int]]


class Neighbours(NamedTuple):
    """A row a query, in no order. Where there are too few keys, the distance is infinite."""

    distances: Floats
    numbers: NDArray[np.int32]


class _Best:
    """Each query's best so far. Most keys fail one comparison with its present bound, and cost nothing more."""

    def __init__(self, count: int, k: int, barred: Indices | None) -> None:
        self._k = k
        self._barred = barred
        self._scores = np.full((count, k + BLOCK_KEYS), np.inf, np.float32)
        self._numbers = np.zeros(self._scores.shape, np.int32)
        self._filled = np.zeros(count, np.int64)
        self._bounds = np.full(count, np.inf, np.float32)

    def offer(self, queries: Indices, scores: Floats, numbers: Indices) -> None:
        wanted = scores < self._bounds[queries, None]
        if self._barred is not None:
            wanted &= (numbers < self._barred[queries, :1]) | (numbers >= self._barred[queries, 1:])
        places = np.flatnonzero(wanted)
        ends = np.searchsorted(places, np.arange(len(queries) + 1) * len(numbers))
        counts = np.diff(ends)
        room = self._scores.shape[1]
        full = queries[self._filled[queries] + counts > room]
        if len(full):
            self._narrow(full)
        slots = np.arange(len(places)) + np.repeat(queries * room + self._filled[queries] - ends[:-1], counts)
        self._scores.ravel()[slots] = scores.ravel()[places]
        self._numbers.ravel()[slots] = numbers[places - np.repeat(np.arange(len(queries)) * len(numbers), counts)]
        self._filled[queries] += counts

    def _narrow(self, queries: Indices) -> None:
        k = self._k
        for query in queries.tolist():
            scores = self._scores[query]
            numbers = self._numbers[query]
            kept = np.argpartition(scores[: max(k, self._filled[query])], k - 1)[:k]
            scores[:k] = scores[kept]
            numbers[:k] = numbers[kept]
            scores[k:] = np.inf
            self._bounds[query] = scores[k - 1]
            self._filled[query] = k

    def result(self, norms: Floats) -> Neighbours:
        self._narrow(np.flatnonzero(self._filled > self._k))
        return Neighbours(
            np.maximum(self._scores[:, : self._k] + norms[:, None], 0), self._numbers[:, : self._k].copy()
        )


def as_floats(rows: Rows) -> Tensor:
    """Through torch, which converts many times faster than NumPy."""
    return torch.from_numpy((rows if rows.flags.writeable else rows.copy())["key"]).float()


def squared_lengths(keys: NDArray[np.float16]) -> Floats:
    return torch.from_numpy(keys).float().square().sum(1).numpy()


def _everything(window: Window, count: int) -> Iterator[tuple[Indices, Rows, Indices]]:
    for segment, first in window:
        for start in range(0, segment.count, BLOCK_KEYS):
            rows = segment.rows[start : start + BLOCK_KEYS]
            yield np.arange(count), rows, first + start + np.arange(len(rows))


def _by_cell(window: Window, probed: Indices) -> Iterator[tuple[Indices, Rows, Indices]]:
    """Each cell is read once for all the queries that probe it, so that its distances are one matrix product."""
    order = np.argsort(probed.ravel(), kind="stable")
    cells, firsts = np.unique(probed.ravel()[order], return_index=True)
    members = [segment.members(cells) for segment, _ in window]
    for index, queries in enumerate(np.split(order // probed.shape[1], firsts[1:])):
        own = [
            (segment, first, inside[index])
            for (segment, first), inside in zip(window, members, strict=True)
            if len(inside[index])
        ]
        if own:
            rows = np.concatenate([segment.raw[inside] for segment, _, inside in own]).view(own[0][0].rows.dtype)[:, 0]
            numbers = np.concatenate([first + inside for _, first, inside in own])
            for start in range(0, len(rows), BLOCK_KEYS):
                yield queries, rows[start : start + BLOCK_KEYS], numbers[start : start + BLOCK_KEYS]


def nearest(
    keys: Keys, queries: Floats, probed: Indices | None, k: int = DEFAULT_NEIGHBOURS, barred: Indices | None = None
) -> Neighbours:
    """`probed` has each query's cells, or is None to search all. `barred` is a range of keys that it may not find."""
    best = _Best(len(queries), min(k, len(keys)), barred)
    scaled = torch.from_numpy(-2 * queries)
    for window in keys.windows(MAPPED_BYTES):
        for asking, rows, numbers in _everything(window, len(queries)) if probed is None else _by_cell(window, probed):
            own = scaled if len(asking) == len(scaled) else scaled[asking]
            norms = torch.from_numpy(rows["norm"].copy())
            best.offer(asking, kernels.affine(own, as_floats(rows), norms).numpy(), numbers)
    return best.result(np.square(queries).sum(axis=1))
