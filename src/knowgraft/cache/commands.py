"""`cache info` and `cache clear`."""

from dataclasses import dataclass

from knowgraft.cache.folder import GIGABYTE, KINDS, CacheFile, cache_files, cache_folder, delete, size_limit
from knowgraft.errors import KnowgraftError
from knowgraft.output import remove_scratch
from knowgraft.parameters import command
from knowgraft.result import Result, Table


@dataclass(frozen=True)
class Usage:
    files: int
    bytes: int

    @classmethod
    def of(cls, files: list[CacheFile]) -> Usage:
        return cls(len(files), sum(file.size for file in files))


@dataclass(frozen=True, kw_only=True, repr=False)
class CacheResult(Result):
    folder: str
    files: int
    bytes: int
    kinds: dict[str, Usage]

    def _table(self, title: str) -> Table:
        usages = self.kinds | {"all": Usage(self.files, self.bytes)}
        rows = [(kind, usage.files, usage.bytes / 1e6) for kind, usage in usages.items()]
        return Table(title, ("kind", "files", "MB"), rows)


@dataclass(frozen=True, kw_only=True, repr=False)
class CacheInfoResult(CacheResult):
    command = "cache info"
    limit_bytes: int

    def tables(self) -> list[Table]:
        return [self._table(f"{self.folder}, limited to {self.limit_bytes / GIGABYTE:g} GB")]


class CacheClearResult(CacheResult):
    command = "cache clear"

    def tables(self) -> list[Table]:
        return [self._table(f"Deleted from {self.folder}")]


@command("files")
def cache_info() -> CacheInfoResult:
    """Show where the cache is, what it holds, and its size limit."""
    files = cache_files()
    return CacheInfoResult(
        folder=str(cache_folder()), kinds=_by_kind(files), limit_bytes=size_limit(), **vars(Usage.of(files))
    )


@command("files")
def cache_clear() -> CacheClearResult:
    """Delete the cached vectors, converted models, scorers and runs.

    Other files in its folder stay, and so do downloaded models."""
    files = cache_files()
    for file in files:
        try:
            delete(file.path)
        except OSError as error:
            raise KnowgraftError(f"Cannot delete {file.path}: {error.strerror}. Check its permissions.") from error
    for kind in KINDS:
        remove_scratch(cache_folder() / kind)
    return CacheClearResult(folder=str(cache_folder()), kinds=_by_kind(files), **vars(Usage.of(files)))


def _by_kind(files: list[CacheFile]) -> dict[str, Usage]:
    return {kind: Usage.of([file for file in files if file.kind == kind]) for kind in KINDS}
