"""Texts' vectors, each under a digest of its text and with a checksum."""

import hashlib
import json
import sqlite3
import struct
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from knowgraft.cache.folder import cache_folder, delete, mark_used, size_limit, trim
from knowgraft.runtime.software import software_digest

# Part of every file's name: raise it when the layout changes.
VECTORS_FORMAT_VERSION = 3
_LOOKUP_SIZE = 900
_HEADER = struct.Struct("<?11s12s")  # whether the text was cut, the precision, and the back end
# After these the file may be sound. Any other failure of statements that are fixed means that it is not.
_PASSING_ERRORS = tuple(
    f"SQLITE_{name}" for name in ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN", "READONLY", "PERM", "NOMEM")
)

# A vector, whether its text was cut, and the precision and the back end that computed it.
Entry = tuple[NDArray[np.float32], bool, str, str]


class VectorCache:
    """One SQLite file for each model and set of options."""

    def __init__(self, revision: str, options: Mapping[str, object]) -> None:
        key = json.dumps([VECTORS_FORMAT_VERSION, software_digest(), revision, options], sort_keys=True)
        self.path = cache_folder() / "vectors" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.sqlite"
        self._limit = size_limit()

    def get(self, texts: Sequence[str]) -> dict[str, Entry]:
        """A damaged entry counts as missing."""

        def select(connection: sqlite3.Connection) -> dict[str, Entry]:
            found = {}
            for start in range(0, len(texts), _LOOKUP_SIZE):
                wanted = {_key(text): text for text in texts[start : start + _LOOKUP_SIZE]}
                query = f"SELECT key, entry, checksum FROM vectors WHERE key IN ({','.join('?' * len(wanted))})"
                for key, packed, checksum in connection.execute(query, list(wanted)):
                    if key in wanted and isinstance(packed, bytes) and checksum == _checksum(key, packed):
                        found[wanted[key]] = _unpacked(packed)
            return found

        mark_used(self.path)
        return self._mending(select)

    def put(self, entries: Mapping[str, Entry]) -> None:
        def insert(connection: sqlite3.Connection) -> None:
            rows = (_row(text, entry) for text, entry in entries.items())
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            connection.commit()
            self._shrink(connection)

        self._mending(insert)
        trim(self._limit)

    def _shrink(self, connection: sqlite3.Connection) -> None:
        """A file that passes the limit by itself loses its oldest vectors, and not all of them."""
        size = self.path.stat().st_size
        if size > self._limit:
            (count,) = connection.execute("SELECT count(*) FROM vectors").fetchone()
            kept = int(0.8 * count * self._limit / size)  # with room to grow, and for half-empty pages
            oldest = "SELECT rowid FROM vectors ORDER BY rowid LIMIT ?"
            connection.execute(f"DELETE FROM vectors WHERE rowid IN ({oldest})", [count - kept])

    def _mending[T](self, job: Callable[[sqlite3.Connection], T]) -> T:
        """A damaged file is started again."""
        try:
            return self._run(job)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote the damage
            if getattr(error, "sqlite_errorname", "").startswith(_PASSING_ERRORS):
                raise
        delete(self.path)
        return self._run(job)

    def _run[T](self, job: Callable[[sqlite3.Connection], T]) -> T:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        is_new = not self.path.exists()
        with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
            if is_new:  # on any other file, the second would be a write
                connection.execute("PRAGMA page_size = 32768")
                connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, entry BLOB, checksum INTEGER)")
            return job(connection)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def _checksum(key: bytes, packed: bytes) -> int:
    return zlib.crc32(packed, zlib.crc32(key))


def _row(text: str, entry: Entry) -> tuple[bytes, bytes, int]:
    vector, cut, precision, backend = entry
    key = _key(text)
    packed = _HEADER.pack(cut, precision.encode(), backend.encode()) + vector.tobytes()
    return key, packed, _checksum(key, packed)


def _unpacked(packed: bytes) -> Entry:
    cut, precision, backend = _HEADER.unpack_from(packed)
    vector = np.frombuffer(packed, np.float32, offset=_HEADER.size)
    return vector, cut, precision.rstrip(b"\0").decode(), backend.rstrip(b"\0").decode()
