"""Requests into batches, with what they share computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from knowgraft.engine import batching
from knowgraft.engine.batching import Tokens
from knowgraft.engine.language.requests import Request

# Attention costs the square of a row's width, so a row takes no more than this many tokens beyond its first text.
ROW_TOKENS = 192


@dataclass(frozen=True)
class Run:
    inputs: dict[str, Tensor]
    members: list[int]  # the requests
    places: list[int]  # of their targets, one after another, in the flattened output
    sources: list[int] | None = None  # for an encoder-decoder: the encoder's row for each of the decoder's


def plain_runs(requests: Sequence[Request], tokens_a_batch: int | None) -> Iterator[Run]:
    """A row for each distinct input, which every network takes. With no size, all are in one run."""
    readers: dict[tuple[Tokens, Tokens], list[int]] = {}
    for at, request in enumerate(requests):
        readers.setdefault((request.source, request.tokens), []).append(at)
    rows = list(readers)
    joined = [source + tokens for source, tokens in rows]
    for batch in batching.by_length(joined, tokens_a_batch) if tokens_a_batch else [list(range(len(rows)))]:
        inputs = batching.padded([rows[at][1] for at in batch], 0).inputs
        width, members, places = inputs["input_ids"].shape[1], [], list[int]()
        for number, at in enumerate(batch):
            for member in readers[rows[at]]:
                first = number * width + requests[member].place
                members.append(member)
                places += range(first, first + len(requests[member].targets))
        if not rows[0][0]:
            yield Run(inputs, members, places)
            continue
        distinct: dict[Tokens, int] = {}
        sources = [distinct.setdefault(rows[at][0], len(distinct)) for at in batch]
        encoder_inputs = batching.padded(list(distinct), 0).inputs
        yield Run(encoder_inputs | {"decoder_input_ids": inputs["input_ids"]}, members, places, sources)


@dataclass
class _Tree:
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    wanted: dict[int, list[int]] = field(default_factory=dict)  # a request: the nodes that predict its targets


def tree_runs(requests: Sequence[Request], tokens_a_batch: int, dtype: torch.dtype) -> Iterator[Run]:
    """For causal models: each row is a prefix tree, in which a node sees only its ancestors."""
    trees = list(_trees(requests))
    for chosen in batching.by_length([tuple(tree.tokens) for tree in trees], tokens_a_batch):
        batch = [trees[at] for at in chosen]
        tokens = batching.padded([tuple(tree.tokens) for tree in batch], 0).inputs["input_ids"]
        depths = batching.padded([tuple(tree.depths) for tree in batch], 0).inputs["input_ids"]
        width = tokens.shape[1]
        # In depth-first order, a node's descendants run up to the next node that is no deeper.
        later = np.triu(np.ones((width, width), dtype=bool), 1)
        ended = np.logical_or.accumulate((depths[:, None, :] <= depths[:, :, None]).numpy() & later, axis=2)
        hidden = torch.from_numpy(ended | later.T).mT[:, None]
        mask = torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min)
        yield Run(
            {"input_ids": tokens, "position_ids": depths, "attention_mask": mask},
            [member for tree in batch for member in tree.wanted],
            [row * width + node for row, tree in enumerate(batch) for nodes in tree.wanted.values() for node in nodes],
        )


def _trees(requests: Sequence[Request]) -> Iterator[_Tree]:
    """In sorted order, a text shares its longest prefix with the one before it."""
    tree, previous, path, room = _Tree(), tuple[int, ...](), list[int](), 0
    for at in sorted(range(len(requests)), key=lambda at: requests[at].tokens):
        tokens = requests[at].tokens
        pairs = enumerate(zip(previous, tokens, strict=False))
        common = next((depth for depth, (one, other) in pairs if one != other), len(previous))
        if len(tokens) - common > room:
            if tree.tokens:
                yield tree
            tree, common, room = _Tree(), 0, len(tokens) + ROW_TOKENS
        path = path[:common] + list(range(len(tree.tokens), len(tree.tokens) + len(tokens) - common))
        tree.tokens += tokens[common:]
        tree.depths += range(common, len(tokens))
        tree.wanted[at] = path[requests[at].place :]
        previous, room = tokens, room - len(tokens) + common
    if tree.tokens:
        yield tree
