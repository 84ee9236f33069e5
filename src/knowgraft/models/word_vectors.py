"""Files of word vectors: word2vec's text and binary forms, GloVe's, and fastText's models."""

import bz2
import gzip
import lzma
import mmap
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError

Floats = NDArray[np.float32]
_OPENERS: dict[str, Callable[[Path, str], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
# Of fastText's header: the shortest and the longest n-gram; the entries, the words and the pruned n-grams.
_FASTTEXT_HEADER = struct.Struct("<44x2i12x2i12xq")
_FASTTEXT_MATRIX = struct.Struct("<?2q")  # whether it is quantised, and its shape


class WordVectors:
    def __init__(self, words: list[str], matrix: Floats) -> None:
        self._matrix = matrix
        self.width = matrix.shape[1]
        self.rows: dict[str, int] = {}
        for row, word in enumerate(words):
            self.rows.setdefault(word, row)

    def vector(self, word: str) -> Floats | None:
        return self._matrix[self.rows[word]] if word in self.rows else None


class SubwordVectors(WordVectors):
    """fastText (Bojanowski et al. 2017): a word is the mean of its own row and those of its runs of letters."""

    def __init__(self, words: list[str], matrix: Floats, lengths: range) -> None:
        super().__init__(words, matrix)
        self._first_bucket = len(words)
        self._lengths = lengths if len(matrix) > len(words) else range(0)

    def vector(self, word: str) -> Floats | None:
        rows = [self.rows[word]] if word in self.rows else []
        rows += [self._bucket(run) for run in self._runs(f"<{word}>")]
        return self._matrix[rows].mean(axis=0) if rows else None

    def _runs(self, marked: str) -> Iterator[str]:
        for length in self._lengths:
            ends = 1 if length == 1 else 0  # a mark alone is no run
            yield from (marked[start : start + length] for start in range(ends, len(marked) - length + 1 - ends))

    def _bucket(self, run: str) -> int:
        """By FNV-1a, on bytes that are taken as signed."""
        code = 2166136261
        for byte in memoryview(run.encode(errors="replace")).cast("b"):
            code = ((code ^ byte) * 16777619) & 0xFFFFFFFF
        return self._first_bucket + code % (len(self._matrix) - self._first_bucket)


def read_word_vectors(path: Path) -> WordVectors:
    opener = _OPENERS.get(path.suffix)
    try:
        with (opener or open)(path, "rb") as file:
            first_line = file.readline(1 << 20)
            has_header = re.fullmatch(rb"\d+ \d+\s*", first_line)
            is_fasttext = first_line.startswith(_FASTTEXT_MAGIC)
            if not is_fasttext and not (has_header and ".bin" in path.suffixes):
                return _text(first_line, file, int(first_line.split()[0]) if has_header else None)
            data = first_line + file.read() if opener else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return _fasttext(data) if is_fasttext else _binary(data, first_line)
    except (ValueError, EOFError, OSError, struct.error, zlib.error, lzma.LZMAError) as error:
        raise KnowgraftError(
            f"{path} is not a word2vec, GloVe or fastText file ({error}). For any other model, give its folder."
        ) from error


def _text(first_line: bytes, rest: IO[bytes], count: int | None) -> WordVectors:
    """`count` is what a header says, if there is one."""
    width = len(first_line.split()) - 1 if count is None else int(first_line.split()[1])
    words = []
    rows = []
    for line in filter(bytes.strip, chain([first_line], rest) if count is None else rest):
        # From the right, since a few of GloVe's words hold spaces.
        word, *numbers = line.rstrip().rsplit(b" ", width)
        words.append(word.decode(errors="replace"))
        rows.append(np.array(numbers, np.float32))
        if len(numbers) != width:
            raise ValueError(f"{words[-1][:40]!r} is not followed by {width} numbers")
    if width < 1 or not rows or count not in (None, len(rows)):
        raise ValueError(
            f"it has {len(rows):,} rows of {max(width, 0)} numbers" + (f", not {count:,}" if count else "")
        )
    return WordVectors(words, np.array(rows))


def _binary(data: bytes | mmap.mmap, header: bytes) -> WordVectors:
    count, width = map(int, header.split())
    if not 0 < 4 * count * width <= len(data):
        raise ValueError("it ends early")
    words = []
    matrix = np.empty((count, width), np.float32)
    place = len(header)
    for row in range(count):
        word, place = _until(b" ", data, place)
        words.append(word.lstrip("\n"))
        matrix[row] = np.frombuffer(data, "<f4", width, place)
        place += 4 * width
    return WordVectors(words, matrix)


def _fasttext(data: bytes | mmap.mmap) -> WordVectors:
    shortest, longest, entries, count, pruned = _FASTTEXT_HEADER.unpack_from(data)
    words = []
    place = _FASTTEXT_HEADER.size
    for _ in range(entries):
        word, place = _until(b"\0", data, place)
        words.append(word)
        place += 9  # its count and its type
    place += 8 * max(pruned, 0)
    is_quantised, height, width = _FASTTEXT_MATRIX.unpack_from(data, place)
    if is_quantised:
        raise ValueError("it is quantised")
    matrix = np.frombuffer(data, "<f4", height * width, place + _FASTTEXT_MATRIX.size).reshape(height, width)
    return SubwordVectors(words[:count], matrix, range(max(shortest, 1), longest + 1))


def _until(mark: bytes, data: bytes | mmap.mmap, start: int) -> tuple[str, int]:
    """The text up to the mark, and the place after it."""
    if (end := data.find(mark, start)) < 0:
        raise ValueError("it ends early")
    return data[start:end].decode(errors="replace"), end + 1
