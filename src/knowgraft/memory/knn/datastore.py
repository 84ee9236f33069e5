"""The keys on disk. A segment is a file of rows: a key, its squared length, and the token that followed it."""

import mmap
import os
import secrets
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowgraft.knowledge import Indices
from knowgraft.memory.store import KEYS_SUFFIX, Store, sealed, sync_folder

# Removing a document rewrites its segments, so they are kept this small. One under the lower size takes further keys.
SEGMENT_BYTES = 96 << 20
SMALL_BYTES = 8 << 20
Rows = NDArray[Any]
Cells = NDArray[np.int32]


def row_type(store: Store) -> np.dtype[Any]:
    return np.dtype([("key", "<f2", store.model["width"]), ("norm", "<f4"), ("token", "<i4")])


class Segment:
    """Open from the start, so that it stays readable if a writer replaces it."""

    def __init__(self, store: Store, number: int, file: str, count: int, checksum: int) -> None:
        self.number = number
        self.file = file
        self.count = count
        self._store = store
        self._checksum = checksum
        self.cells: Cells | None = None
        self._sorted: tuple[Cells, Indices, Cells] | None = None
        try:
            with (store.folder / os.path.basename(file)).open("rb") as opened:
                self._map = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        except (FileNotFoundError, ValueError) as error:
            raise store.damaged(file) from error
        if len(self._map) != count * row_type(store).itemsize:
            raise store.damaged(file)

    @cached_property
    def rows(self) -> Rows:
        if zlib.crc32(self._map) != self._checksum:
            raise self._store.damaged(self.file)
        return np.frombuffer(self._map, row_type(self._store))

    @cached_property
    def tokens(self) -> NDArray[np.int32]:
        tokens: NDArray[np.int32] = self.rows["token"].copy()
        self.release()
        return tokens

    @cached_property
    def raw(self) -> NDArray[np.uint8]:
        """The rows as plain bytes, which NumPy copies far faster."""
        return self.rows.view(np.uint8).reshape(self.count, -1)

    def members(self, cells: Indices) -> list[Indices]:
        """The rows in each of these cells."""
        assert self.cells is not None
        if self._sorted is None or self._sorted[0] is not self.cells:
            order = np.argsort(self.cells, kind="stable")
            self._sorted = self.cells, order, self.cells[order]
        _, order, sorted_cells = self._sorted
        bounds = (np.searchsorted(sorted_cells, cells + shift).tolist() for shift in (0, 1))
        return [order[start:stop] for start, stop in zip(*bounds, strict=True)]

    def release(self) -> None:
        """Give its pages back, so that a store may be larger than memory."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)


class Keys:
    """All the keys at one moment, numbered through the segments."""

    def __init__(self, store: Store, earlier: Keys | None = None) -> None:
        at_hand = {segment.file: segment for segment in earlier.segments} if earlier else {}
        self.segments: list[Segment] = []
        self.row_bytes = row_type(store).itemsize
        with store.reading():
            for row in store.run("SELECT id, file, count, checksum, cells FROM segments ORDER BY id"):
                segment = at_hand.get(row[1]) or Segment(store, *row[:4])
                self.segments.append(segment)
                segment.cells = None if row[4] is None else np.frombuffer(store.unsealed(row[4]), "<i4")
            self.index = store.setting("index")
            self.centroids = store.blob("centroids")
            self.blend = store.setting("blend")
        self.starts: Indices = np.cumsum([0, *(segment.count for segment in self.segments)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def tokens(self) -> NDArray[np.int32]:
        return np.concatenate([np.zeros(0, np.int32), *(segment.tokens for segment in self.segments)])

    def sample(self, numbers: Indices) -> NDArray[np.float32]:
        """These keys, which are in order."""
        parts = []
        for segment, start, own in zip(
            self.segments, self.starts, np.split(numbers, np.searchsorted(numbers, self.starts[1:-1])), strict=False
        ):
            parts.append(segment.rows["key"][own - start])
            segment.release()
        return np.concatenate(parts).astype(np.float32)

    def windows(self, most_bytes: int) -> Iterator[list[tuple[Segment, int]]]:
        """Segments and their first numbers, as many at a time as may be in memory together."""
        size = max(1, most_bytes // SEGMENT_BYTES)
        listed = list(zip(self.segments, self.starts.tolist(), strict=False))
        for index in range(0, len(listed), size):
            yield listed[index : index + size]
            if len(listed) > size:
                for segment, _ in listed[index : index + size]:
                    segment.release()


def write_segment(
    store: Store, rows: Rows, documents: Indices, number: int | None = None, cells: Cells | None = None
) -> None:
    """Within a write. With `number`, it takes that segment's place; with no rows, that segment goes."""
    store.run("DELETE FROM segments WHERE id = ?", number)
    store.run("DELETE FROM pieces WHERE segment = ?", number)
    if not len(rows):
        return
    name = secrets.token_hex(8) + KEYS_SUFFIX
    content = np.ascontiguousarray(rows).view(np.uint8).data
    with (store.folder / name).open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(store.folder)
    values = number, name, len(rows), zlib.crc32(content), None if cells is None else sealed(cells.tobytes())
    number = store.insert("INSERT INTO segments VALUES (?, ?, ?, ?, ?)", *values)
    starts = np.flatnonzero(np.diff(documents, prepend=-1))
    pieces = np.column_stack([starts, np.diff(starts, append=len(rows)), documents[starts]])
    store.run_many("INSERT INTO pieces VALUES (?, ?, ?, ?)", ((number, *piece) for piece in pieces.tolist()))


def owners(store: Store, segment: Segment) -> Indices:
    """Each row's document."""
    documents, counts = zip(
        *store.run("SELECT document, count FROM pieces WHERE segment = ? ORDER BY start", segment.number), strict=True
    )
    return np.repeat(documents, counts)


class Appender:
    """Takes keys as they come, and writes a segment whenever it has enough."""

    def __init__(self, store: Store, keys: Keys) -> None:
        self._store = store
        self._rows = np.empty(max(1, SEGMENT_BYTES // keys.row_bytes), row_type(store))
        self._documents = np.empty(len(self._rows), np.int64)
        self._filled = 0
        self._number = None
        if keys.segments and (last := keys.segments[-1]).count * keys.row_bytes < min(SMALL_BYTES, SEGMENT_BYTES // 2):
            self._filled = last.count
            self._number = last.number
            self._rows[: last.count] = last.rows
            self._documents[: last.count] = owners(store, last)

    def add(
        self, keys: NDArray[np.float16], norms: NDArray[np.float32], tokens: tuple[int, ...], document: int
    ) -> None:
        done = 0
        while done < len(keys):
            count = min(len(keys) - done, len(self._rows) - self._filled)
            taken = slice(done, done + count)
            own = slice(self._filled, self._filled + count)
            self._rows["key"][own] = keys[taken]
            self._rows["norm"][own] = norms[taken]
            self._rows["token"][own] = tokens[taken]
            self._documents[own] = document
            self._filled = own.stop
            done = taken.stop
            if self._filled == len(self._rows):
                self.flush()

    def flush(self) -> None:
        write_segment(self._store, self._rows[: self._filled], self._documents[: self._filled], self._number)
        self._filled = 0
        self._number = None
