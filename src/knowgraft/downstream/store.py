"""Finished runs and the checkpoint of the present one, so that a grid goes on where it stopped. It holds no text."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from knowgraft import __version__, team
from knowgraft.downstream.metrics import Counts
from knowgraft.engine.cache import cache_folder
from knowgraft.engine.checkpoints import Checkpoint
from knowgraft.errors import KnowgraftError
from knowgraft.output import atomic_output

# Part of every key: raise it when the same inputs come to give another result.
STORE_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Store:
    folder: Path
    identity: tuple[Any, ...] = (STORE_FORMAT_VERSION, __version__)

    def within(self, *more: Any) -> "Store":
        return Store(self.folder, (*self.identity, *more))

    def _path(self, kind: str) -> Path:
        key = hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:32]
        return self.folder / f"{key}.{kind}.safetensors"

    def get(self) -> dict[str, Counts] | None:
        return team.lead(self._get)

    def _get(self) -> dict[str, Counts] | None:
        try:
            return load_file(self._path("run"))
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, run: dict[str, Counts]) -> None:
        with atomic_output(self._path("run"), overwrite=True) as staged:
            save_file({name: values.copy(order="C") for name, values in run.items()}, staged)

    def checkpoint(self) -> Checkpoint:
        """A damaged one is dropped, and its run starts again."""
        checkpoint = Checkpoint(self._path("checkpoint"), {})
        try:
            if checkpoint.exists():
                checkpoint.load()
        except KnowgraftError:
            self.drop_checkpoint()
        return checkpoint

    def drop_checkpoint(self) -> None:
        team.lead(lambda: self._path("checkpoint").unlink(missing_ok=True))


@contextmanager
def open_store(lasting: bool) -> Iterator[Store]:
    if lasting:
        (folder := cache_folder() / "transfer").mkdir(parents=True, exist_ok=True, mode=0o700)
        yield Store(folder)
    else:
        with TemporaryDirectory(prefix="knowgraft-") as scratch:
            yield Store(Path(scratch))
