"""The scorer's rankers: their weights as shipped, and as kept in the cache."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from torch import from_numpy

from knowgraft.curate.scorer.ranker import Ranker
from knowgraft.engine import Embedder
from knowgraft.engine import cache as engine_cache

# Made by benchmarks/train_prior.py. It holds weights of features, and no word or concept.
PRIOR = Path(__file__).with_name("prior.safetensors")
# One ranker for a hierarchy that is known, and one for each round of guessing a hierarchy.
KNOWN, ROUNDS = "known", ("round 1", "round 2", "round 3")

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
    """What `learn` gives, from the cache if it has run on these inputs."""
    return engine_cache.remembered(
        learn, "scorers", embedder.options, embedder.source.revision, embedder.seed, _prior_digest(), inputs
    )


@cache
def _prior_digest() -> str:
    return hashlib.sha256(PRIOR.read_bytes()).hexdigest()
