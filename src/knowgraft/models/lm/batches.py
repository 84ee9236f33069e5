"""Requests into batches, with what they share computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from knowgraft.models import batching
from knowgraft.models.batching import Tokens
from knowgraft.models.grouping import by_length
from knowgraft.models.lm.requests import Request

# Attention costs the square of a row's width, so a row takes no more than this many tokens beyond its first text.
ROW_TOKENS = 192


@dataclass(frozen=True)
class LMBatch:
    inputs: dict[str, Tensor]
    members: list[int]  # the requests
    places: list[int]  # of their targets, one after another, in the flattened output
    sources: list[int] | None = None  # for an encoder-decoder: the encoder's row for each of the decoder's


def plain_batches(requests: Sequence[Request], tokens_a_batch: int | None) -> Iterator[LMBatch]:
    """A row for each distinct input, which every network takes. With no size, all are in one run."""
    readers: dict[tuple[Tokens, Tokens], list[int]] = {}
    for index, request in enumerate(requests):
        readers.setdefault((request.source, request.tokens), []).append(index)
    rows = list(readers)
    joined = [source + tokens for source, tokens in rows]
    for batch in by_length(joined, tokens_a_batch) if tokens_a_batch else [list(range(len(rows)))]:
        inputs = batching.padded([rows[index][1] for index in batch], 0).inputs
        width = inputs["input_ids"].shape[1]
        members = []
        places = list[int]()
        for number, index in enumerate(batch):
            for member in readers[rows[index]]:
                first = number * width + requests[member].place
                members.append(member)
                places += range(first, first + len(requests[member].targets))
        if not rows[0][0]:
            yield LMBatch(inputs, members, places)
            continue
        distinct: dict[Tokens, int] = {}
        sources = [distinct.setdefault(rows[index][0], len(distinct)) for index in batch]
        encoder_inputs = batching.padded(list(distinct), 0).inputs
        yield LMBatch(encoder_inputs | {"decoder_input_ids": inputs["input_ids"]}, members, places, sources)


@dataclass
class _Tree:
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    wanted: dict[int, list[int]] = field(default_factory=dict)  # a request: the nodes that predict its targets


def tree_batches(requests: Sequence[Request], tokens_a_batch: int, dtype: torch.dtype) -> Iterator[LMBatch]:
    """For causal models: each row is a prefix tree, in which a node sees only its ancestors."""
    trees = list(_trees(requests))
    for chosen in by_length([tuple(tree.tokens) for tree in trees], tokens_a_batch):
        batch = [trees[index] for index in chosen]
        tokens = batching.padded([tuple(tree.tokens) for tree in batch], 0).inputs["input_ids"]
        depths = batching.padded([tuple(tree.depths) for tree in batch], 0).inputs["input_ids"]
        width = tokens.shape[1]
        # In depth-first order, a node's descendants run up to the next node that is no deeper.
        later = np.triu(np.ones((width, width), dtype=bool), 1)
        ended = np.logical_or.accumulate((depths[:, None, :] <= depths[:, :, None]).numpy() & later, axis=2)
        hidden = torch.from_numpy(ended | later.T).mT[:, None]
        mask = batching.additive_mask(hidden, dtype)
        yield LMBatch(
            {"input_ids": tokens, "position_ids": depths, "attention_mask": mask},
            [member for tree in batch for member in tree.wanted],
            [row * width + node for row, tree in enumerate(batch) for nodes in tree.wanted.values() for node in nodes],
        )


def _trees(requests: Sequence[Request]) -> Iterator[_Tree]:
    """In sorted order, a text shares its longest prefix with the one before it."""
    tree = _Tree()
    previous = tuple[int, ...]()
    path = list[int]()
    room = 0
    for index in sorted(range(len(requests)), key=lambda index: requests[index].tokens):
        tokens = requests[index].tokens
        pairs = enumerate(zip(previous, tokens, strict=False))
        common = next((depth for depth, (one, other) in pairs if one != other), len(previous))
        if len(tokens) - common > room:
            if tree.tokens:
                yield tree
            tree = _Tree()
            common = 0
            room = len(tokens) + ROW_TOKENS
        path = path[:common] + list(range(len(tree.tokens), len(tree.tokens) + len(tokens) - common))
        tree.tokens += tokens[common:]
        tree.depths += range(common, len(tokens))
        tree.wanted[index] = path[requests[index].place :]
        previous = tokens
        room = room - len(tokens) + common
    if tree.tokens:
        yield tree
