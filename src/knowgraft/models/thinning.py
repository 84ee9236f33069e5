"""A long text as a sample of its tokens, in which each stands for a run of its neighbours.

As in token merging (Bolya et al. 2023), a token counts for its whole run, in attention and in pooling. Unlike there,
one token of each run is drawn, since the mean of several is unlike any that the network has met.
"""

from typing import NamedTuple

import numpy as np

from knowgraft.knowledge import Indices

FIRST_TOKENS = 12  # all of these are kept, since they hold the name
LEAST_TOKENS = 32
LONGEST_RUN = 3  # about, over the whole text


class TokenSample(NamedTuple):
    kept: Indices  # the position of each run's token
    sizes: Indices  # of the runs


def sample_tokens(length: int, random: np.random.Generator | None) -> TokenSample:
    """Without a generator, every token is kept. The last one always is, since it may be a special one."""
    count = max(LEAST_TOKENS, length // LONGEST_RUN)
    if random is None or length <= count:
        return TokenSample(np.arange(length), np.ones(length, np.int64))
    later = np.linspace(FIRST_TOKENS, length - 1, count - FIRST_TOKENS).round().astype(np.int64)
    starts = np.concatenate([np.arange(FIRST_TOKENS), later])
    sizes = np.diff(starts, append=length)
    return TokenSample(starts + random.integers(sizes), sizes)
