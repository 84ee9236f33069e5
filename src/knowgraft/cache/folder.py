"""The cache's folder: which files in it are knowgraft's, and how much room they may take."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from knowgraft.errors import KnowgraftError

KINDS = ("models", "vectors", "probes", "scorers", "transfer")
GIGABYTE = 10**9
DEFAULT_GIGABYTES = 10
# The user may point KNOWGRAFT_CACHE at a folder that holds other things, so only these names are ever deleted.
_OWN_NAME = re.compile(r"[0-9a-f]{32}\.(sqlite|(run\.|checkpoint\.)?safetensors)")


class CacheFile(NamedTuple):
    last_used: int
    size: int
    kind: str
    path: Path


def cache_folder() -> Path:
    return Path(os.environ.get("KNOWGRAFT_CACHE") or platformdirs.user_cache_dir("knowgraft"))


def size_limit() -> int:
    """In bytes."""
    given = os.environ.get("KNOWGRAFT_CACHE_GB") or DEFAULT_GIGABYTES
    with suppress(ValueError, OverflowError):
        if (limit := round(float(given) * GIGABYTE)) >= 0:
            return limit
    raise KnowgraftError(f"KNOWGRAFT_CACHE_GB cannot be {given!r}. Set it to a number of gigabytes, such as 20.")


def cache_files() -> list[CacheFile]:
    """The most recently used first."""
    files = []
    for kind in KINDS:
        for path in (cache_folder() / kind).glob("*"):
            with suppress(FileNotFoundError):  # another process has just deleted it
                if _OWN_NAME.fullmatch(path.name) and path.is_file():
                    status = path.stat()
                    files.append(CacheFile(status.st_mtime_ns, status.st_size, kind, path))
    return sorted(files, reverse=True)


def mark_used(path: Path) -> None:
    # The time of modification, since many file systems do not keep that of access.
    with suppress(OSError):
        os.utime(path)


def delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_name(f"{path.name}-journal").unlink(missing_ok=True)  # which a killed SQLite leaves


def trim(limit: int) -> None:
    """Delete the least recently used files, until the rest fit in so many bytes."""
    total = 0
    for file in cache_files():
        if file.size <= limit:  # one that can never fit should push no other out
            total += file.size
        if max(total, file.size) > limit:
            with suppress(OSError):  # on Windows, another process has it open
                delete(file.path)
