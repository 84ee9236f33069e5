"""Token sequences into rectangular batches, with as little padding as possible."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from knowgraft import team
from knowgraft.engine.heap import memory_kept
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress

T = TypeVar("T")
Tokens = tuple[int, ...]
# Attention costs the square of a row's width; narrower rows than this leave too many gaps.
PACKED_WIDTH = 64
# Networks known to take several texts a row, and whether their positions start after the padding index.
PACKABLE = {"bert": False, "distilbert": False, "electra": False, "roberta": True, "xlm-roberta": True, "mpnet": True}
# On a CPU a batch should stay in the cache; a GPU wants it large.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 3072, 32_768
MAX_TOKENS = 8192
POOL_BATCHES = 50


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Tensor]  # the network's arguments
    mask: Tensor  # (sequences, longest): the places that hold a token
    places: Tensor | None = None  # for shared rows: where each of those places is, in the flattened output


def batch_tokens(device: torch.device) -> int:
    return CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS


def first_position(config: Any) -> int:
    if not PACKABLE.get(config.model_type):
        return 0
    return 2 if config.model_type == "mpnet" else int(config.pad_token_id) + 1  # MPNet's padding index is fixed


def position_limit(config: Any) -> int:
    positions = getattr(config, "max_position_embeddings", -1) - first_position(config)
    return positions if positions > 0 else MAX_TOKENS


def by_length(sequences: Sequence[Tokens], tokens_a_batch: int) -> Iterator[list[int]]:
    """Positions of the sequences, in batches of nearly equal length, longest first."""
    order = sorted(range(len(sequences)), key=lambda at: -len(sequences[at]))
    start = 0
    while start < len(order):
        longest = len(sequences[order[start]])
        batch = order[start : start + max(1, tokens_a_batch // longest)]
        # A smaller batch beats a padded one where lengths fall steeply, or where enough are just as long.
        shortest = longest if len(sequences[batch[len(batch) // 3]]) == longest and len(batch) > 32 else 0.8 * longest
        batch = [at for at in batch if len(sequences[at]) >= shortest]
        start += len(batch)
        yield batch


def in_batches(
    work: Callable[[list[int]], Iterable[T]],
    sequences: Sequence[Tokens],
    tokens_a_batch: int,
    job: str,
    progress: Progress,
) -> list[T]:
    """Inference: `work` takes a batch's positions, and gives a result for each. Several processes share the batches."""
    batches, done, total = list(by_length(sequences, tokens_a_batch)), 0, sum(map(len, sequences))
    sharers = team.size()

    def reported(members: list[int]) -> Iterable[T]:
        nonlocal done
        with torch.inference_mode():
            results = work(members)
        done += sharers * sum(len(sequences[at]) for at in members)
        progress(job, min(done, total - 1), total)
        return results

    with memory_kept():
        found = dict(zip(chain.from_iterable(batches), chain.from_iterable(team.each(reported, batches)), strict=True))
    progress(job, total, total)
    return [found[at] for at in range(len(sequences))]


def by_row_width(sequences: Sequence[Tokens]) -> list[list[int]]:
    """Positions of the sequences, in groups to pack apart, so that one long text does not widen every row."""
    long = [len(tokens) > 1.5 * PACKED_WIDTH for tokens in sequences]
    return [[at for at, is_long in enumerate(long) if is_long == wanted] for wanted in sorted(set(long))]


def _layout(sequences: Sequence[Tokens]) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
    return np.fromiter(chain.from_iterable(sequences), np.int64), np.arange(lengths.max()) < lengths[:, None]


def padded(sequences: Sequence[Tokens], pad: int) -> Batch:
    """A row a sequence. Every network takes this."""
    tokens, mask = _layout(sequences)
    ids = np.full(mask.shape, pad, dtype=np.int64)
    ids[mask] = tokens
    attention = torch.from_numpy(mask).long()
    return Batch({"input_ids": torch.from_numpy(ids), "attention_mask": attention}, attention)


def packed(sequences: Sequence[Tokens], pad: int, first_position: int, dtype: torch.dtype) -> Batch:
    """Several sequences a row, each seeing only itself. A training step's mixed lengths then need no padding."""
    tokens, mask = _layout(sequences)
    width = max(PACKED_WIDTH, mask.shape[1])
    used: list[int] = []
    starts = np.zeros(len(sequences), dtype=np.int64)
    for at in sorted(range(len(sequences)), key=lambda at: -len(sequences[at])):
        length = len(sequences[at])
        row = next((row for row, filled in enumerate(used) if filled + length <= width), len(used))
        if row == len(used):
            used.append(0)
        starts[at] = row * width + used[row]
        used[row] += length
    owners, offsets = np.nonzero(mask)
    places = np.zeros(mask.shape, dtype=np.int64)
    places[mask] = starts[owners] + offsets

    def laid_out(values: np.ndarray, filler: int) -> Tensor:
        flat = np.full(len(used) * width, filler, dtype=np.int64)
        flat[places[mask]] = values
        return torch.from_numpy(flat).view(-1, width)

    owner = laid_out(owners, -1)
    apart = owner[:, None, :, None] != owner[:, None, None, :]
    inputs = {
        "input_ids": laid_out(tokens, pad),
        "position_ids": laid_out(offsets, 0) + first_position,
        "attention_mask": torch.zeros(apart.shape, dtype=dtype).masked_fill_(apart, torch.finfo(dtype).min),
    }
    return Batch(inputs, torch.from_numpy(mask).long(), torch.from_numpy(places))


def drawn_order(count: int, length: int, random: np.random.Generator) -> Indices:
    """Passes over `count` examples, each in a new order, up to this length."""
    return np.concatenate([random.permutation(count) for _ in range(-(-length // count))])[:length]


def even_batches(order: Indices, lengths: Indices, size: int, random: np.random.Generator) -> Indices:
    """A row a step. Stretches of the order are sorted by length first, so that a batch needs little padding."""
    # A stretch longer than one pass would put an example's repeats side by side.
    stretch = size * max(1, min(POOL_BATCHES, len(lengths) // size))
    pools = (
        pool[np.argsort(lengths[pool], kind="stable")] for pool in np.split(order, range(stretch, len(order), stretch))
    )
    return np.concatenate([random.permutation(pool.reshape(-1, size)) for pool in pools])
