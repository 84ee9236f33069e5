"""Vectors on disk, keyed by model revision, options and text."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

# Part of every key: raise it when the same model, options and text come to give another vector.
CACHE_FORMAT_VERSION = 1
_LOOKUP_SIZE = 900

# A vector, whether its text was cut, and the precision that it was computed in.
Entry = tuple[NDArray[np.float32], bool, str]


def cache_folder() -> Path:
    return Path(os.environ.get("KNOWGRAFT_CACHE") or platformdirs.user_cache_dir("knowgraft"))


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
