"""What is kept on disk between runs: vectors, and the results of long jobs. None of it holds text."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from knowgraft import __version__, team
from knowgraft.engine.options import EngineOptions
from knowgraft.errors import KnowgraftError
from knowgraft.output import atomic_output

# Part of every key: raise it when the same model, options and text come to give another result.
CACHE_FORMAT_VERSION = 1
_LOOKUP_SIZE = 900

Arrays = dict[str, NDArray[Any]]
# A vector, whether its text was cut, and the precision that it was computed in.
Entry = tuple[NDArray[np.float32], bool, str]


def cache_folder() -> Path:
    return Path(os.environ.get("KNOWGRAFT_CACHE") or platformdirs.user_cache_dir("knowgraft"))


def key_of(*identity: object) -> str:
    """For a result that depends on nothing but this release and `identity`."""
    return hashlib.sha256(ascii((CACHE_FORMAT_VERSION, __version__, identity)).encode()).hexdigest()[:32]


def read_arrays(path: Path) -> Arrays | None:
    def read() -> Arrays | None:
        with suppress(OSError, SafetensorError):
            return load_file(path)
        return None

    return team.lead(read)


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic_output(path, overwrite=True) as staged:
        save_file({name: array.copy(order="C") for name, array in arrays.items()}, staged)


def remembered(job: Callable[[], Arrays], kind: str, options: EngineOptions, *identity: object) -> Arrays:
    """What `job` gives, from the cache if it has run before. A cache that fails only costs time."""
    if not options.cache:
        return job()
    path = cache_folder() / kind / f"{key_of(options.affecting_vectors(), *identity)}.safetensors"
    if (arrays := read_arrays(path)) is None:
        arrays = job()

        def write() -> None:
            with suppress(KnowgraftError):
                write_arrays(path, arrays)

        team.lead(write)
    return arrays


def remembered_json(job: Callable[[], Any], options: EngineOptions, *identity: object) -> Any:
    """The same for a probe's figures. They come back as JSON's own types."""
    found = remembered(
        lambda: {"json": np.frombuffer(json.dumps(job()).encode(), np.uint8)}, "probes", options, *identity
    )
    return json.loads(found["json"].tobytes())


class VectorCache:
    """One SQLite file for each model and set of options. It holds digests of texts, never the texts."""

    def __init__(self, revision: str, options: Mapping[str, object]) -> None:
        key = json.dumps([CACHE_FORMAT_VERSION, revision, options], sort_keys=True)
        self.path = cache_folder() / "vectors" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.sqlite"

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
            connection.execute("PRAGMA page_size = 32768")
            connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB, cut, precision)")
            yield connection

    def get(self, texts: Sequence[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        with self._connect() as connection:
            for start in range(0, len(texts), _LOOKUP_SIZE):
                wanted = {_key(text): text for text in texts[start : start + _LOOKUP_SIZE]}
                query = f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(wanted))})"
                for key, vector, cut, precision in connection.execute(query, list(wanted)):
                    found[wanted[key]] = np.frombuffer(vector, dtype=np.float32), bool(cut), precision
        return found

    def put(self, entries: Mapping[str, Entry]) -> None:
        rows = ((_key(text), vector.tobytes(), cut, precision) for text, (vector, cut, precision) in entries.items())
        with self._connect() as connection:
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
