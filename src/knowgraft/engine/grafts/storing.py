"""A graft is one safetensors file beside an ordinary transformers model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from knowgraft.engine.grafts.align import Align
from knowgraft.engine.grafts.fuse import Fuse
from knowgraft.engine.grafts.graft import Graft
from knowgraft.engine.grafts.knowbert import KnowBert
from knowgraft.engine.layouts import GRAFT
from knowgraft.engine.locating import ModelSource
from knowgraft.engine.tokens import TextTokenizer
from knowgraft.errors import KnowgraftError

GRAFTS: dict[str, type[Graft]] = {each.kind: each for each in (Align, Fuse, KnowBert)}
GRAFT_FILE = "knowgraft_entities.safetensors"


@contextmanager
def saved_apart(network: Any, folder: Path) -> Iterator[dict[str, str]]:
    """Write any graft, and take it off meanwhile. Yields what the folder's metadata must say of it."""
    if (graft := getattr(network.base_model, GRAFT, None)) is None:
        yield {}
        return
    names = torch.frombuffer(bytearray(json.dumps(graft.lexicon.names).encode()), dtype=torch.uint8)
    tensors = {name: each.detach().cpu().contiguous() for name, each in graft.state_dict().items()}
    save_file(tensors | {"names": names}, folder / GRAFT_FILE)
    delattr(network.base_model, GRAFT)
    try:
        yield {"graft": graft.kind}
    finally:
        network.base_model.add_module(GRAFT, graft)


def load_graft(network: Any, tokenizer: Any, source: ModelSource) -> None:
    try:
        tensors = load_file(source.path / GRAFT_FILE)
        names, text = json.loads(tensors.pop("names").numpy().tobytes()), TextTokenizer(tokenizer, source.name)
        with torch.random.fork_rng(devices=[]):
            graft = GRAFTS[source.metadata["graft"]](network, text, names, tensors["vectors"], tensors["mapping"])
        graft.load_state_dict(tensors)
    except (OSError, RuntimeError, SafetensorError, KeyError, ValueError) as error:
        raise KnowgraftError(
            f"{source.name} lacks a sound {GRAFT_FILE}. Copy the model's whole folder again."
        ) from error
