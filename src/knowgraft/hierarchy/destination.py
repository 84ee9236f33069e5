"""Where a taught model and its checkpoints go, and what may be replaced there."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from knowgraft.engine.locating import METADATA_FILE
from knowgraft.errors import KnowgraftError
from knowgraft.output import StrPath, check_output


class Destination:
    """Checked before any work is done."""

    def __init__(self, out: StrPath, overwrite: bool, resume: bool, inputs: Iterable[StrPath]) -> None:
        folder = check_output(out, overwrite=True, folder=True)
        self._checkpoints = folder.with_name(folder.name + ".checkpoint")
        self.resuming = resume and bool(self._checkpoint_files())
        if self._checkpoint_files() and not (resume or overwrite):
            raise KnowgraftError(
                f"{self._checkpoints} holds an unfinished run. Pass --resume to go on, or --overwrite to start again."
            )
        self.overwrite = overwrite or (self.resuming and _was_interrupted(folder))
        check_output(out, self.overwrite, folder=True)
        if folder.exists() and any(folder.iterdir()):
            if not (folder / "modules.json").exists():
                raise KnowgraftError(
                    f"{out} holds other things than a model, and is not replaced. Choose a new folder."
                )
            for path in inputs:
                if Path(path).expanduser().exists() and Path(path).expanduser().resolve().is_relative_to(folder):
                    raise KnowgraftError(f"Replacing {out} would delete the input {path}. Choose another folder.")

    def checkpoint(self, seed: int) -> Path:
        return self._checkpoints / f"seed-{seed}.safetensors"

    def _checkpoint_files(self) -> list[Path]:
        return list(self._checkpoints.glob("seed-*.safetensors"))

    def clear_checkpoints(self) -> None:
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
