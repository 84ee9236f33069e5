"""A training run's whole state in one safetensors file."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from knowgraft.cache import checksum
from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.output import WriteError, atomic_output
from knowgraft.runtime import distributed
from knowgraft.training.config import TrainingConfig

CHECKPOINT_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: dict[str, Any]  # all that decides the run's course; a resumed run must have the same

    def exists(self) -> bool:
        return distributed.on_main_process(self.path.exists)

    def save(self, tensors: dict[str, Tensor], state: dict[str, Any]) -> None:
        distributed.on_main_process(lambda: self._save(tensors, state))

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return distributed.on_main_process(self._load)

    def recorded_settings(self) -> dict[str, Any]:
        """Empty for a damaged file, which `load` refuses."""
        with suppress(SafetensorError, KeyError, TypeError, ValueError), safe_open(self.path, "pt") as file:
            return dict(json.loads(file.metadata()["knowgraft"])["settings"])
        return {}

    def _save(self, tensors: dict[str, Tensor], state: dict[str, Any]) -> None:
        record = json.dumps({"format_version": CHECKPOINT_FORMAT_VERSION, "settings": self.settings, "state": state})
        contiguous = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        try:
            with atomic_output(self.path, overwrite=True) as staged:
                save_file(contiguous, staged, {"knowgraft": record, "checksum": _checksum(contiguous, record)})
        except WriteError as error:
            if not self.path.exists():
                raise
            raise WriteError(
                f"{error} The last checkpoint is intact: run it again; for `teach`, with `resume=True`."
            ) from error

    def _load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        damaged = KnowgraftError(
            f"{self.path} is damaged. Start again, with `overwrite=True` in place of `resume=True`."
        )
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata()
                tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
            record = json.loads(metadata["knowgraft"])
            version = int(record["format_version"])
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise damaged from error
        check_format_version(self.path, version, CHECKPOINT_FORMAT_VERSION)
        if "checksum" in metadata and metadata["checksum"] != _checksum(tensors, metadata["knowgraft"]):
            raise damaged
        now = json.loads(json.dumps(self.settings))
        # A release that recorded fewer options trained at their defaults.
        recorded = TrainingConfig().deciding_weights() | record["settings"]
        if changed := [name for name, value in recorded.items() if now.get(name, value) != value]:
            raise KnowgraftError(
                f"{self.path} is from a run with another {', '.join(changed)}. "
                "Resume with the same inputs and options, or start again with `overwrite=True`."
            )
        return tensors, record["state"]


def _checksum(tensors: dict[str, Tensor], record: str) -> str:
    # As bytes, since NumPy has no bfloat16.
    arrays = {
        f"{name} {tensor.dtype} {tuple(tensor.shape)}": tensor.reshape(-1).view(torch.uint8).numpy()
        for name, tensor in tensors.items()
    }
    return checksum(arrays, record)
