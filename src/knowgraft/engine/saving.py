"""Write a taught model as a sentence-transformers folder, or a transformers one."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from knowgraft import __version__
from knowgraft.engine.grafts.storing import saved_apart
from knowgraft.engine.loading import quiet_libraries
from knowgraft.engine.locating import METADATA_FILE, MODEL_FORMAT_VERSION, ModelSource
from knowgraft.errors import KnowgraftError
from knowgraft.output import StrPath, atomic_output

if TYPE_CHECKING:
    from knowgraft.engine.encoder import Encoder

# Beside the model, where sentence-transformers does not look.
HEAD_FILE = "knowgraft_head.safetensors"


def save_model(
    encoder: "Encoder", head: nn.Module, metadata: dict[str, Any], card: str, out: StrPath, overwrite: bool
) -> None:
    with atomic_output(out, overwrite, folder=True) as staged, quiet_libraries():
        encoder.pipeline.save(str(staged), create_model_card=False)
        _complete(staged, head, metadata, card)


def save_network(
    network: Any,
    tokenizer: Any,
    metadata: dict[str, Any],
    card: str,
    out: StrPath,
    overwrite: bool,
    head: nn.Module | None = None,
) -> None:
    with atomic_output(out, overwrite, folder=True) as staged, quiet_libraries():
        with saved_apart(network, staged) as graft:
            network.save_pretrained(staged)
        tokenizer.save_pretrained(staged)
        metadata = metadata | graft
        _complete(staged, head, metadata, card)


def _complete(folder: Path, head: nn.Module | None, metadata: dict[str, Any], card: str) -> None:
    if head is not None and head.state_dict():
        save_file(head.state_dict(), folder / HEAD_FILE)
    record = {"format_version": MODEL_FORMAT_VERSION, "knowgraft": __version__, **metadata}
    Path(folder, METADATA_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    Path(folder, "README.md").write_text(card, encoding="utf-8", errors="replace")


def load_head(head: nn.Module, source: ModelSource) -> None:
    try:
        head.load_state_dict(load_file(source.path / HEAD_FILE))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise KnowgraftError(
            f"{source.name} lacks a sound {HEAD_FILE}. Copy the model's whole folder again."
        ) from error
