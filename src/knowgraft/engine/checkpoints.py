"""A training run's whole state in one safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from knowgraft import team
from knowgraft.errors import KnowgraftError
from knowgraft.output import atomic_output

CHECKPOINT_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: dict[str, Any]  # all that decides the run's course; a resumed run must have the same

    def exists(self) -> bool:
        return team.lead(self.path.exists)

    def save(self, tensors: dict[str, Tensor], state: dict[str, Any]) -> None:
        team.lead(lambda: self._save(tensors, state))

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return team.lead(self._load)

    def _save(self, tensors: dict[str, Tensor], state: dict[str, Any]) -> None:
        record = {"format_version": CHECKPOINT_FORMAT_VERSION, "settings": self.settings, "state": state}
        with atomic_output(self.path, overwrite=True) as staged:
            contiguous = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
            save_file(contiguous, staged, {"knowgraft": json.dumps(record)})

    def _load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        try:
            with safe_open(self.path, "pt") as file:
                record = json.loads(file.metadata()["knowgraft"])
                tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
        except (SafetensorError, KeyError, TypeError) as error:
            raise KnowgraftError(
                f"{self.path} is damaged. Start again, with --overwrite in place of --resume."
            ) from error
        if record["format_version"] > CHECKPOINT_FORMAT_VERSION:
            raise KnowgraftError(f"{self.path} was written by a newer knowgraft. Upgrade knowgraft to resume it.")
        now = json.loads(json.dumps(self.settings))
        if changed := [name for name in now if now[name] != record["settings"].get(name)]:
            raise KnowgraftError(
                f"{self.path} is from a run with another {', '.join(changed)}. "
                "Resume with the same inputs and options, or start again with --overwrite."
            )
        return tensors, record["state"]
