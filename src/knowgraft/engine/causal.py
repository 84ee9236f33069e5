"""Log-probabilities from a causal model, with each shared prefix computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knowgraft.engine import batching
from knowgraft.engine.batching import Tokens
from knowgraft.progress import Progress, no_progress

# Attention costs the square of a row's width, so a row takes no more than this many tokens beyond its first text.
ROW_TOKENS = 256
# A text's tokens, and the position of the first that is scored.
Request = tuple[Tokens, int]


@dataclass
class _Row:
    """Texts as a prefix tree. A text's last token predicts nothing, so it has no node."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # a request: its nodes


class CausalScorer:
    def __init__(self, network: Any, device: torch.device) -> None:
        self.network, self.device = network, device

    def score(self, requests: Sequence[Request], progress: Progress = no_progress) -> list[NDArray[np.float32]]:
        """For each request, the log-probability of each scored token."""
        longest = max((len(tokens) for tokens, _ in requests), default=0)
        config = self.network.config.get_text_config()
        # A window is counted in places along the row, which in a tree are not a text's own positions.
        windows = (getattr(config, name, None) for name in ("sliding_window", "window_size", "attention_chunk_size"))
        shared = all(window is None or window > longest + ROW_TOKENS for window in windows) and self._takes_trees
        return self._score(requests, shared, progress)

    @cached_property
    def _takes_trees(self) -> bool:
        """Tried, not looked up: recurrent layers and position biases ignore a tree's mask or its positions."""
        requests = [((5, 6, *tail), 1) for tail in ((7, 8, 9, 10, 11), (7, 9, 8, 7), (9, 7, 5, 8))]
        apart = np.concatenate(self._score(requests, False))
        try:
            together = np.concatenate(self._score(requests, True))
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError):
            return False
        return bool(
            np.abs(apart - together).max()
            < (1e-4 if self.network.dtype == torch.float32 else 0.02) * np.abs(apart).max() / 10
        )

    def _score(
        self, requests: Sequence[Request], shared: bool, progress: Progress = no_progress
    ) -> list[NDArray[np.float32]]:
        found, done = [np.zeros(0, np.float32)] * len(requests), 0
        rows = list(_rows(requests, shared))
        for members in batching.by_length([tuple(row.tokens) for row in rows], batching.batch_tokens(self.device)):
            batch = [rows[at] for at in members]
            width, places, targets, owners = len(batch[0].tokens), [], list[int](), []
            for number, row in enumerate(batch):
                for at, path in row.paths.items():
                    tokens, first = requests[at]
                    places += [number * width + node for node in path[first - 1 :]]
                    targets += tokens[first:]
                    owners.append((at, len(tokens) - first))
            values = log_probabilities(self.network, self._inputs(batch, shared), np.array(places), np.array(targets))
            for (at, _), own in zip(
                owners, np.split(values, np.cumsum([count for _, count in owners])[:-1]), strict=True
            ):
                found[at] = own
            done += len(batch)
            progress("Scoring", done, len(rows))
        return found

    def _inputs(self, batch: list[_Row], shared: bool) -> dict[str, Any]:
        inputs: dict[str, Any] = batching.padded([tuple(row.tokens) for row in batch], 0).inputs
        if shared:
            inputs["position_ids"] = batching.padded([tuple(row.depths) for row in batch], 0).inputs["input_ids"]
            width = inputs["input_ids"].shape[1]
            seen = np.tile(np.eye(width, dtype=bool), (len(batch), 1, 1))
            for own, row in zip(seen, batch, strict=True):
                above: dict[int, int] = {}  # the latest node at each depth
                for node, depth in enumerate(row.depths):
                    above[depth] = node
                    if depth:
                        own[node] |= own[above[depth - 1]]
            dtype = self.network.dtype
            inputs["attention_mask"] = torch.zeros(seen.shape, dtype=dtype).masked_fill_(
                ~torch.from_numpy(seen), torch.finfo(dtype).min
            )[:, None]
        return {name: each.to(self.device) for name, each in inputs.items()} | {"use_cache": False}


def _rows(requests: Sequence[Request], shared: bool) -> Iterator[_Row]:
    """In sorted order, a text shares its longest prefix with the one before it."""
    row, previous, path, room = _Row(), tuple[int, ...](), list[int](), 0
    for at in sorted(
        (at for at, (tokens, first) in enumerate(requests) if first < len(tokens)), key=lambda at: requests[at][0]
    ):
        tokens = requests[at][0][:-1]
        common = next(
            (depth for depth, (one, other) in enumerate(zip(previous, tokens, strict=False)) if one != other),
            min(len(previous), len(tokens)),
        )
        if not row.tokens or len(tokens) - common > room or (not shared and common < min(len(path), len(tokens))):
            if row.tokens:
                yield row
            row, common, path, room = _Row(), 0, [], len(tokens) + ROW_TOKENS
        if common < len(tokens):
            path = path[:common] + list(range(len(row.tokens), len(row.tokens) + len(tokens) - common))
            row.tokens += tokens[common:]
            row.depths += range(common, len(tokens))
            previous, room = tokens, room - len(tokens) + common
        row.paths[at] = path[: len(tokens)]
    if row.tokens:
        yield row


def log_probabilities(
    network: Any, inputs: dict[str, Any], places: NDArray[np.int64], targets: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Of each target at its place in the flattened rows. The output layer runs at those places alone."""
    distinct, rows = np.unique(places, return_inverse=True)

    def only_there(_: object, arguments: tuple[Tensor, ...]) -> Tensor:
        return arguments[0].flatten(0, 1)[torch.from_numpy(distinct)][None]

    with torch.inference_mode(), network.get_output_embeddings().register_forward_pre_hook(only_there):
        logits = network(**inputs).logits[0].float()
        values: NDArray[np.float32] = (logits[rows, targets] - logits.logsumexp(1)[rows]).cpu().numpy()
    return values
