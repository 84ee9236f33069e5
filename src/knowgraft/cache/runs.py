"""Finished runs and the checkpoint of the present one, so that a grid goes on where it stopped. It holds no text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from knowgraft.cache.arrays import Arrays, key_of, read_arrays, write_arrays
from knowgraft.cache.folder import cache_folder, size_limit, trim
from knowgraft.runtime import distributed
from knowgraft.runtime.software import software_digest


@dataclass(frozen=True)
class RunCache:
    folder: Path
    identity: tuple[Any, ...] = ()

    def within(self, *more: Any) -> RunCache:
        return RunCache(self.folder, (*self.identity, *more))

    def _path(self, kind: str) -> Path:
        return self.folder / f"{key_of(*self.identity)}.{kind}.safetensors"

    @property
    def _run_path(self) -> Path:
        """Other software may score otherwise. A checkpoint holds no test score, and so outlives an upgrade."""
        return self.within(software_digest())._path("run")

    def get(self) -> Arrays | None:
        return read_arrays(self._run_path)

    def put(self, run: Arrays) -> None:
        write_arrays(self._run_path, run)

    @property
    def checkpoint_path(self) -> Path:
        return self._path("checkpoint")

    def drop_checkpoint(self) -> None:
        distributed.on_main_process(lambda: self._path("checkpoint").unlink(missing_ok=True))


@contextmanager
def open_run_cache(lasting: bool) -> Iterator[RunCache]:
    if lasting:
        folder = cache_folder() / "transfer"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        limit = size_limit()
        try:
            yield RunCache(folder)
        finally:  # no sooner, since a running grid needs its checkpoints
            if not distributed.rank():
                trim(limit)
    else:
        with TemporaryDirectory(prefix="knowgraft-") as scratch:
            yield RunCache(Path(scratch))
