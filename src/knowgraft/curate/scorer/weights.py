"""The scorer's rankers: their weights as shipped, and as kept in the cache."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from safetensors.numpy import load_file

from knowgraft.cache import remembered
from knowgraft.cache.arrays import Arrays
from knowgraft.models import Embedder

# Made by benchmarks/train_prior.py. It holds the names and weights of features, and no word or concept.
PRIOR = Path(__file__).with_name("prior.safetensors")
# One ranker for a hierarchy that is known, and one for each round of guessing a hierarchy.
KNOWN = "known"
ROUNDS = ("round 1", "round 2", "round 3")


@cache
def prior() -> Arrays:
    return load_file(PRIOR)


def learned_once(learn: Callable[[], Arrays], embedder: Embedder, *inputs: object) -> Arrays:
    """What `learn` gives, from the cache if it has run on these inputs."""
    return remembered(
        learn, "scorers", embedder.options, embedder.source.revision, embedder.seed, _prior_digest(), inputs
    )


@cache
def _prior_digest() -> str:
    return hashlib.sha256(PRIOR.read_bytes()).hexdigest()
