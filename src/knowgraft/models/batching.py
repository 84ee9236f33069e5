"""Token sequences into rectangular batches, with as little padding as possible."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from knowgraft.knowledge import Indices
from knowgraft.models.grouping import by_length
from knowgraft.progress import Progress
from knowgraft.runtime import distributed

Tokens = tuple[int, ...]
# Attention costs the square of a row's width; narrower rows than this leave too many gaps.
PACKED_WIDTH = 64
# Long texts may fit these better. In a row of `ATTENTION_WIDTH`, attention would cost about as much as all the rest.
WIDER_ROWS = (96, 128, 192)
ATTENTION_WIDTH = 800
# On a CPU a batch should stay in the cache; a GPU wants it large.
CPU_BATCH_TOKENS = 3072
GPU_BATCH_TOKENS = 32_768


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Tensor]  # the network's arguments
    mask: Tensor  # (sequences, longest): the places that hold a token
    places: Tensor | None = None  # for shared rows: where each of those places is, in the flattened output

    def unpacked(self, states: Tensor) -> Tensor:
        """The network's output with a row a sequence."""
        if self.places is None:
            return states
        flat = states.flatten(0, 1).index_select(0, self.places.flatten().to(states.device))
        return flat.view(*self.places.shape, -1)


def batch_tokens(device: torch.device) -> int:
    return CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS


def in_batches[T](
    work: Callable[[list[int]], Iterable[T]],
    sequences: Sequence[Tokens],
    tokens_a_batch: int,
    job: str,
    progress: Progress,
) -> list[T]:
    """Inference: `work` takes a batch's positions, and gives a result for each. Several processes share the batches."""
    batches = list(by_length(sequences, tokens_a_batch))
    done = 0
    total = sum(map(len, sequences))
    sharers = distributed.world_size()

    def reported(members: list[int]) -> Iterable[T]:
        nonlocal done
        with torch.inference_mode():
            results = work(members)
        done += sharers * sum(len(sequences[index]) for index in members)
        progress(job, min(done, total - 1), total)
        return results

    found = dict(
        zip(
            chain.from_iterable(batches),
            chain.from_iterable(distributed.sharded_map(reported, batches)),
            strict=True,
        )
    )
    progress(job, total, total)
    return [found[index] for index in range(len(sequences))]


def by_row_width(sequences: Sequence[Tokens]) -> list[list[int]]:
    """Positions of the sequences, in groups to pack apart, so that one long text does not widen every row."""
    long = [len(tokens) > 1.5 * PACKED_WIDTH for tokens in sequences]
    return [[index for index, is_long in enumerate(long) if is_long == wanted] for wanted in sorted(set(long))]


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


def additive_mask(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    """As networks take a mask between pairs of tokens."""
    return torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)


def visibility_mask(mask: Tensor, visible: Sequence[Tensor | None] | None, causal: bool, dtype: torch.dtype) -> Tensor:
    """For padded rows, of which some say which of their tokens see which."""
    seen = mask.bool()[:, None, :].repeat(1, mask.shape[1], 1)
    for row, own in enumerate(visible or ()):
        if own is not None:
            seen[row, : len(own), : len(own)] = own
    return additive_mask(~(seen.tril() if causal else seen)[:, None], dtype)


def position_ids(mask: Tensor, positions: Sequence[Tokens | None] | None) -> Tensor:
    ids = torch.arange(mask.shape[1]).repeat(len(mask), 1)
    for row, own in enumerate(positions or ()):
        if own is not None:
            ids[row, : len(own)] = torch.tensor(own)
    return ids


def _first_fit(lengths: list[int], width: int) -> tuple[int, Indices]:
    """How many rows they need, longest first, and where each starts."""
    used: list[int] = []
    starts = np.zeros(len(lengths), dtype=np.int64)
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((row for row, filled in enumerate(used) if filled + lengths[index] <= width), len(used))
        if row == len(used):
            used.append(0)
        starts[index] = row * width + used[row]
        used[row] += lengths[index]
    return len(used), starts


def packed(sequences: Sequence[Tokens], pad: int, first_position: int, dtype: torch.dtype) -> Batch:
    """Several sequences a row, each seeing only itself. A training step's mixed lengths then need no padding."""
    tokens, mask = _layout(sequences)
    lengths = list(map(len, sequences))
    longest = max(lengths)
    widths = [max(PACKED_WIDTH, longest), *(width for width in WIDER_ROWS if width > longest), longest]
    width, rows, starts = min(
        ((width, *_first_fit(lengths, width)) for width in widths),
        key=lambda each: each[0] * each[1] * (1 + each[0] / ATTENTION_WIDTH),
    )
    owners, offsets = np.nonzero(mask)
    places = np.zeros(mask.shape, dtype=np.int64)
    places[mask] = starts[owners] + offsets

    def laid_out(values: np.ndarray, filler: int) -> Tensor:
        flat = np.full(rows * width, filler, dtype=np.int64)
        flat[places[mask]] = values
        return torch.from_numpy(flat).view(-1, width)

    owner = laid_out(owners, -1)
    apart = owner[:, None, :, None] != owner[:, None, None, :]
    inputs = {
        "input_ids": laid_out(tokens, pad),
        "position_ids": laid_out(offsets, 0) + first_position,
        "attention_mask": additive_mask(apart, dtype),
    }
    return Batch(inputs, torch.from_numpy(mask).long(), torch.from_numpy(places))
