"""Entity vectors, and their files."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.formats.entities import Knowledge
from knowgraft.formats.grids import read_grid
from knowgraft.formats.source import Source
from knowgraft.models.word_vectors import read_word_vectors
from knowgraft.output import StrPath, atomic_output

VECTORS_FORMAT_VERSION = 1
Matrix = NDArray[np.float32]
_ENTITY = "ENTITY/"  # how Wikipedia2Vec tells entities from words


@dataclass(frozen=True)
class Vectors:
    ids: list[str]
    matrix: Matrix  # the entities' rows, and then the words'
    words: list[str] = field(default_factory=list)  # in the same space, where the method gives any

    @property
    def digest(self) -> str:
        total = hashlib.sha256(ascii((self.ids, self.words, self.matrix.shape)).encode())
        total.update(np.ascontiguousarray(self.matrix).data)
        return total.hexdigest()

    def save(self, path: StrPath, overwrite: bool) -> None:
        keys = json.dumps({"format_version": VECTORS_FORMAT_VERSION, "ids": self.ids, "words": self.words}).encode()
        with atomic_output(path, overwrite) as staged:
            save_file({"vectors": np.ascontiguousarray(self.matrix), "keys": np.frombuffer(keys, np.uint8)}, staged)

    def of(self, knowledge: Knowledge, name: str) -> Vectors:
        """Only the graph's entities, under the graph's ids. The file may know them by id, by URL or by name."""
        rows: dict[str, int] = {}
        exact_first = sorted(range(len(self.ids)), key=lambda index: self.ids[index] not in knowledge.graph.index)
        for index in exact_first:
            key = self.ids[index]
            last = key.strip("<>").rpartition("/")[2] if "://" in key else key
            if entity := next(filter(None, map(knowledge.id_of, (key, last, last.replace("_", " ")))), ""):
                rows.setdefault(entity, index)
        if len(rows) < 2:
            raise KnowgraftError(
                f"{name} has vectors for {len(rows)} of the entities of {knowledge.graph.origin.source}. "
                "Its keys look like "
                f"{self.ids[:2]}, and the graph's like {list(knowledge.graph.ids[:2])}. "
                "Use the same ids or names in both."
            )
        matrix = self.matrix[[*rows.values(), *range(len(self.ids), len(self.matrix))]]
        if not np.isfinite(matrix).all():
            raise KnowgraftError(f"{name} holds values that are not numbers. Make the vectors again.")
        return Vectors(list(rows), matrix, self.words)


def read_vectors(path: StrPath) -> Vectors:
    source = Source(path)
    if source.suffix == ".safetensors":
        return _own(source)
    if source.suffix in (".csv", ".tsv", ".parquet"):
        return _table(source)
    found = read_word_vectors(Path(source.path))
    keys = list(found.rows)
    matrix = np.array([found.vector(key) for key in keys], np.float32)
    marked = np.array([key.startswith(_ENTITY) for key in keys])
    if not marked.any():
        return Vectors(keys, matrix)
    entities = np.flatnonzero(marked)
    words = np.flatnonzero(~marked)
    ids = [keys[index].removeprefix(_ENTITY) for index in entities]
    return Vectors(ids, matrix[[*entities, *words]], [keys[index] for index in words])


def _own(source: Source) -> Vectors:
    try:
        tensors = load_file(source.path)
        keys = json.loads(tensors["keys"].tobytes())
        check_format_version(source.name, keys["format_version"], VECTORS_FORMAT_VERSION)
        return Vectors(keys["ids"], tensors["vectors"], keys["words"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise source.error("these are not sound entity vectors. Write them with `knowgraft embed entities`.") from error


def _table(source: Source) -> Vectors:
    """An id and its numbers in each row, under a header if the first id's cell says so."""
    grid = read_grid(source, lambda header: int(header[0].casefold() in ("id", "entity", "name", "key")))
    if grid.header[0].casefold() not in ("id", "entity", "name", "key"):
        grid = read_grid(source, lambda _: 0, headerless=True)
    rows = [index for index, key in enumerate(grid.columns[0]) if key]
    try:
        columns = [[float(column[index].replace(",", ".")) for index in rows] for column in grid.columns[1:]]
    except ValueError as error:
        raise grid.error(f"expected an id and then numbers in each row ({error}).") from error
    if not columns or not rows:
        raise grid.error("expected an id and then numbers in each row.")
    return Vectors([grid.columns[0][index] for index in rows], np.array(columns, np.float32).T)
