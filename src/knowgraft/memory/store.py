"""A store is a folder: one SQLite database, and files of keys that never change once written.

A write makes its new files first, and the database's commit then switches to them at once.
"""

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.output import StrPath, atomic_output, resolved

STORE_FORMAT_VERSION = 1
DATABASE = "memory.sqlite"
KEYS_SUFFIX = ".keys"
WAIT_SECONDS = 10.0
_KEYS_NAME = re.compile("[0-9a-f]{16}" + re.escape(KEYS_SUFFIX))
_SCHEMA = f"""
PRAGMA user_version = {STORE_FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE documents (id INTEGER PRIMARY KEY, name TEXT UNIQUE, digest TEXT UNIQUE);
CREATE TABLE segments (id INTEGER PRIMARY KEY, file TEXT, count INTEGER, checksum INTEGER, cells BLOB);
CREATE TABLE pieces (segment INTEGER, start INTEGER, count INTEGER, document INTEGER, PRIMARY KEY (segment, start));
CREATE INDEX pieces_by_document ON pieces (document);
CREATE TABLE relations (key TEXT PRIMARY KEY, name TEXT, templates TEXT);
CREATE TABLE facts (subject TEXT, relation TEXT, object TEXT, PRIMARY KEY (subject, relation, object)) WITHOUT ROWID;
CREATE INDEX facts_by_object ON facts (object);
CREATE TABLE names (key TEXT, entity TEXT, name TEXT, PRIMARY KEY (key, entity)) WITHOUT ROWID;
CREATE INDEX names_by_entity ON names (entity, name);
"""
# A rollback journal, unlike a write-ahead log, keeps no copy of what was deleted. Without spilling, a long write
# lets readers in until it commits.
_PRAGMAS = ("secure_delete = ON", "synchronous = EXTRA", "cache_spill = OFF", "temp_store = MEMORY")


def sealed(content: bytes) -> bytes:
    """With a checksum. SQLite's own check covers only what is in an index."""
    return content + zlib.crc32(content).to_bytes(4, "little")


def exists(path: StrPath) -> bool:
    return resolved(path).joinpath(DATABASE).is_file()


def create(path: StrPath, model: dict[str, Any]) -> None:
    folder = resolved(path)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise KnowgraftError(f"{path} holds other things than a memory. Choose a new folder.")
    try:
        with atomic_output(path, False, folder=True) as staged, closing(sqlite3.connect(staged / DATABASE)) as database:
            database.executescript(f"BEGIN; {_SCHEMA}")
            database.execute("INSERT INTO settings VALUES ('model', ?)", [sealed(json.dumps(model).encode())])
            database.commit()
    except sqlite3.Error as error:
        raise KnowgraftError(f"Cannot write {path}: {error}.") from error
    sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """So that a new file's name survives a power cut. Windows has no such call, and needs none."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Store:
    def __init__(self, path: StrPath) -> None:
        self.name = os.fspath(path)
        self.folder = resolved(path)
        self._writes = 0
        if not exists(path):
            raise KnowgraftError(f"{path} is not a memory. Check the path, or start one with `knowgraft memory add`.")
        with self._explained():
            self._database = sqlite3.connect(
                self.folder / DATABASE, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        for pragma in _PRAGMAS:
            self.run(f"PRAGMA {pragma}")
        version = self.value("PRAGMA user_version")
        check_format_version(path, version, STORE_FORMAT_VERSION)
        if not version or self.value("PRAGMA integrity_check(1)") != "ok":
            raise self.damaged(DATABASE)
        self.model: dict[str, Any] = self.setting("model")

    def close(self) -> None:
        self._database.close()

    def damaged(self, file: str) -> KnowgraftError:
        return KnowgraftError(f"{Path(self.name, file)} is damaged. Restore the memory from a copy, or build it again.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise KnowgraftError(f"{error.object!r} is not valid text. Type it again.") from error
        except UnicodeDecodeError as error:  # SQLite's message quotes the damage
            raise self.damaged(DATABASE) from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith("SQLITE_BUSY"):
                raise KnowgraftError(
                    f"Another process is writing to {self.name}. Try again when it has finished."
                ) from error
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise self._unwritable(str(error)) from error
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or str(error).startswith("Could not decode"):
                raise self.damaged(DATABASE) from error
            raise KnowgraftError(
                f"SQLite {sqlite3.sqlite_version} cannot use {Path(self.name, DATABASE)}: {error}. "
                "Nothing was changed. Try a newer SQLite, or a copy of the memory."
            ) from error

    def _unwritable(self, cause: str) -> KnowgraftError:
        return KnowgraftError(
            f"Cannot write to {self.name}: {cause}. What it held is intact. Check the disk's free space."
        )

    def run(self, statement: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._database.execute(statement, values).fetchall()

    def insert(self, statement: str, *values: Any) -> int:
        """The new row's id. RETURNING would need SQLite 3.35."""
        with self._explained():
            return int(self._database.execute(statement, values).lastrowid or 0)

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        """How many rows it changed."""
        with self._explained():
            return self._database.executemany(statement, rows).rowcount

    def value(self, statement: str, *values: Any) -> Any:
        return next((row[0] for row in self.run(statement, *values)), None)

    def setting(self, name: str) -> Any:
        return json.loads(self.blob(name) or "null")

    def blob(self, name: str) -> bytes:
        return self.unsealed(self.value("SELECT value FROM settings WHERE name = ?", name))

    def unsealed(self, content: bytes | None) -> bytes:
        if content is not None and (not isinstance(content, bytes) or sealed(content[:-4]) != content):
            raise self.damaged(DATABASE)
        return content[:-4] if content else b""

    def put(self, name: str, value: Any) -> None:
        """Bytes are kept as they are, and anything else as JSON."""
        self.run(
            "REPLACE INTO settings VALUES (?, ?)",
            name,
            sealed(value if isinstance(value, bytes) else json.dumps(value).encode()),
        )

    @property
    def version(self) -> tuple[int, int, int]:
        """It changes with every write, by any process."""
        return self.value("PRAGMA data_version"), self._database.total_changes, self._writes

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Meanwhile no other process commits, so keep it short."""
        self.run("SAVEPOINT reading")
        try:
            yield
        finally:
            if self._database.in_transaction:
                self.run("RELEASE reading")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All of it or none. The lock is the system's, so a killed writer leaves none behind."""
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        except OSError as error:
            raise self._unwritable(error.strerror or str(error)) from error
        finally:
            self._database.rollback()
            self._writes += 1
            self._sweep()

    def _sweep(self) -> None:
        """Delete the files that nothing refers to: those just replaced, and those of a write that failed."""
        self.run("PRAGMA busy_timeout = 0")
        with suppress(KnowgraftError):  # another writer has begun, and sweeps in its turn
            self.run("BEGIN IMMEDIATE")
            used = {file for (file,) in self.run("SELECT file FROM segments")}
            for file in self.folder.glob(f"*{KEYS_SUFFIX}"):
                if file.name not in used and _KEYS_NAME.fullmatch(file.name):
                    with suppress(PermissionError):  # on Windows, a reader still has it open
                        file.unlink()
        self._database.rollback()
        self.run(f"PRAGMA busy_timeout = {int(1000 * WAIT_SECONDS)}")

    def compact(self) -> None:
        """Rewrite the database, so that no stale copy of a deleted row is left in its pages' gaps."""
        with suppress(KnowgraftError):  # the row itself is overwritten already, and its removal stands
            self.run("VACUUM")
