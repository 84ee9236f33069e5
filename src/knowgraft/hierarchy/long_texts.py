"""Teaching on long definitions: only their starts are read, and only the top layers are trained.

A definition says early what kind of thing it defines, and the rest would be most of the time and the memory.
"""

from collections.abc import Sequence
from dataclasses import replace

from knowgraft.models.batching import Tokens
from knowgraft.models.sentence_encoder import SentenceEncoder
from knowgraft.training.config import TrainingDefaults

LONG_TOKENS = 48  # on average
READ_TOKENS = 48
KEPT_WORDS = 24  # of a definition that is held in place
DEV_CONCEPTS = 1200
# The fewer layers are trained, the further each must move: the rate is this many times higher, over their number.
RATE_FACTOR = 15
RETENTION_FACTOR = 3


def are_long(encoder: SentenceEncoder, texts: Sequence[str]) -> bool:
    sample, _ = encoder.tokenize(sorted(texts)[:: max(1, len(texts) // 500)])
    return sum(map(len, sample)) > LONG_TOKENS * len(sample)


def shortened(tokens: Tokens) -> Tokens:
    """The last token stays, since it may be a special one."""
    return tokens if len(tokens) <= READ_TOKENS else tokens[: READ_TOKENS - 1] + tokens[-1:]


def with_top_layers(defaults: TrainingDefaults, depth: int) -> TrainingDefaults:
    """Half of the layers, and at least three."""
    trained = max(3, depth // 2)
    if trained >= depth:
        return defaults
    rate = defaults.learning_rate * max(1, RATE_FACTOR / trained)
    return replace(defaults, freeze=str(depth - trained), learning_rate=rate)
