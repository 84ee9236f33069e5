"""The scorer's rankers: their weights as shipped, and as kept in the cache."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from torch import from_numpy

from knowgraft import __version__
from knowgraft.curate.scorer.ranker import Ranker
from knowgraft.engine import Embedder
from knowgraft.engine.cache import cache_folder
from knowgraft.errors import KnowgraftError
from knowgraft.output import atomic_output

# Made by benchmarks/train_prior.py. It holds weights of features, and no word or concept.
PRIOR = Path(__file__).with_name("prior.safetensors")
# One ranker for a hierarchy that is known, and one for each round of guessing a hierarchy.
KNOWN, ROUNDS = "known", ("round 1", "round 2", "round 3")
# Part of every key: raise it when the same inputs come to teach something else.
LEARNED_FORMAT_VERSION = 1

Arrays = dict[str, NDArray[np.float32]]


def arrays_of(rankers: dict[str, Ranker]) -> Arrays:
    return {
        f"{name}/{part}": weight.numpy() for name, each in rankers.items() for part, weight in each.state_dict().items()
    }


def ranker_in(arrays: Arrays, name: str) -> Ranker:
    ranker = Ranker(len(arrays[f"{name}/centre"]))
    ranker.load_state_dict({part: from_numpy(arrays[f"{name}/{part}"]) for part in ranker.state_dict()})
    return ranker


@cache
def prior() -> Arrays:
    return load_file(PRIOR)


def remembered(learn: Callable[[], Arrays], embedder: Embedder, *inputs: object) -> Arrays:
    """What `learn` gives, from the cache if it has run on these inputs. A cache that fails only costs time."""
    if not embedder.options.cache:
        return learn()
    model = embedder.source.revision, embedder.options.affecting_vectors(), embedder.seed
    key = json.dumps([LEARNED_FORMAT_VERSION, __version__, model, inputs]).encode() + PRIOR.read_bytes()
    path = cache_folder() / "scorers" / f"{hashlib.sha256(key).hexdigest()[:32]}.safetensors"
    with suppress(OSError, SafetensorError):
        return load_file(path)
    arrays = learn()
    with suppress(KnowgraftError), atomic_output(path, overwrite=True) as staged:
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, staged)
    return arrays
