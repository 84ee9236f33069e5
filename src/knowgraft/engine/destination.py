"""Where a taught model and its checkpoints go, and what may be replaced there."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from knowgraft import team
from knowgraft.engine.locating import METADATA_FILE
from knowgraft.errors import KnowgraftError
from knowgraft.output import StrPath, check_output, check_replaceable


class Destination:
    """Checked before any work is done."""

    def __init__(self, out: StrPath, overwrite: bool, resume: bool, inputs: Iterable[object]) -> None:
        folder = check_output(out, overwrite=True, folder=True)
        self._checkpoints = folder.with_name(folder.name + ".checkpoint")
        self.resuming = resume and bool(self._checkpoint_files())
        if self._checkpoint_files() and not (resume or overwrite):
            raise KnowgraftError(
                f"{self._checkpoints} holds an unfinished run. Pass --resume to go on, or --overwrite to start again."
            )
        self.overwrite = overwrite or (self.resuming and _was_interrupted(folder))
        check_output(out, self.overwrite, folder=True)
        check_replaceable(out, ("modules.json", METADATA_FILE), "a model", *inputs)

    def checkpoint(self, seed: int | str) -> Path:
        return self._checkpoints / f"seed-{seed}.safetensors"

    def _checkpoint_files(self) -> list[Path]:
        return list(self._checkpoints.glob("seed-*.safetensors"))

    def clear_checkpoints(self) -> None:
        team.lead(self._clear_checkpoints)

    def _clear_checkpoints(self) -> None:
        for file in self._checkpoint_files():
            file.unlink()
        for scratch in self._checkpoints.glob(".knowgraft-*"):  # left by a kill in mid-write
            shutil.rmtree(scratch)
        if self._checkpoints.is_dir() and not any(self._checkpoints.iterdir()):
            self._checkpoints.rmdir()


def _was_interrupted(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / METADATA_FILE).read_bytes())["interrupted"])
    except (OSError, ValueError, KeyError):
        return False
