"""Teaching on long definitions: the lower layers read each text once, and the top ones are trained on samples of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import normalize

from knowgraft.models.batching import Tokens
from knowgraft.models.frozen_layers import FrozenLayers
from knowgraft.models.sentence_encoder import SentenceEncoder
from knowgraft.training.config import TrainingConfig, TrainingDefaults

LONG_TOKENS = 48  # on average
KEPT_WORDS = 24  # of a definition that is held in place
DEV_CONCEPTS = 1200
EVALUATIONS = 4
LEAST_LAYERS = 3  # that are trained
# The fewer layers are trained, the further each must move: the rate is this many times higher, over their number.
RATE_FACTOR = 15
RETENTION_FACTOR = 3
MAX_NOISE = 0.25  # with more, the top layers read whole texts


def takes_shortcuts(encoder: SentenceEncoder, texts: Sequence[str], config: TrainingConfig) -> bool:
    """Where the texts are long, and the lower layers' outputs can be reused."""
    if config.freeze != "auto" or config.adapter or config.dropout:
        return False
    if not encoder.can_pack or encoder.depth <= LEAST_LAYERS:
        return False
    sample, _ = encoder.tokenize(sorted(texts)[:: max(1, len(texts) // 500)])
    return sum(map(len, sample)) > LONG_TOKENS * len(sample)


def with_top_layers(defaults: TrainingDefaults, depth: int) -> TrainingDefaults:
    """Half of the layers are trained."""
    trained = max(LEAST_LAYERS, depth // 2)
    rate = defaults.learning_rate * max(1, RATE_FACTOR / trained)
    return replace(defaults, freeze=str(depth - trained), learning_rate=rate)


@torch.no_grad()
def sampling_noise(encoder: SentenceEncoder, frozen: FrozenLayers | None, related: Sequence[Tokens]) -> float:
    """The variance that sampling adds to these texts' vectors, as a share of the variance between them."""
    whole = normalize(encoder.forward(related, frozen))
    sampled = normalize(encoder.forward(related, frozen, np.random.default_rng(0)))
    return float((sampled - whole).square().sum() / (whole - whole.mean(dim=0)).square().sum())
