"""The small network that ranks a shortlist, and how it learns.

It is in NumPy, with its gradients written out, since importing torch would take longer than training it does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowgraft.cache.arrays import Arrays
from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, slices, softmax
from knowgraft.retrieval.shortlists import Shortlists
from knowgraft.runtime.ordering import drawn_order
from knowgraft.training.schedule import MAX_GRADIENT_NORM, rate_share

WIDTH = 64
BATCH = 64
DROPOUT = 0.2
ABSENT = -1e4
_LARGEST_FEATURE = 8  # in standard deviations

Weights = dict[str, Floats]


@dataclass(frozen=True)
class Reranker:
    """Scores each candidate in the light of the others, and then "none of these"."""

    feature_names: tuple[str, ...]  # it reads these, wherever a shortlist has them
    centre: Floats
    scale: Floats
    weights: Weights  # each layer's "NAME.weight", as (outputs, inputs), and "NAME.bias"

    @classmethod
    def untrained(cls, lists: Shortlists, seed: int) -> Reranker:
        """Scaled to the features of these lists."""
        random = np.random.default_rng(seed)
        shapes = {
            "read": (WIDTH, len(lists.feature_names)),
            "attend": (1, WIDTH),
            "context": (WIDTH, 2 * WIDTH),
            "mix": (WIDTH, WIDTH),
            "score": (1, WIDTH),
            "none.0": (WIDTH, 2 * WIDTH),
            "none.2": (1, WIDTH),
        }
        weights = {
            f"{layer}.{part}": (random.uniform(-1, 1, size) / shape[1] ** 0.5).astype(np.float32)
            for layer, shape in shapes.items()
            for part, size in (("weight", shape), ("bias", shape[0]))
        }
        rows = lists.features[lists.filled]
        return cls(lists.feature_names, rows.mean(axis=0), np.maximum(rows.std(axis=0), 0.1), weights)

    def widened(self, lists: Shortlists) -> Reranker:
        """A copy that also reads the further features that these lists have. At first it gives them no weight."""
        names = tuple(name for name in lists.feature_names if name not in self.feature_names)
        added = lists.features_named(names).reshape(-1, len(names))
        return Reranker(
            self.feature_names + names,
            np.concatenate([self.centre, added.mean(axis=0)]),
            np.concatenate([self.scale, added.std(axis=0) / 2 + 1e-3]),
            self.weights | {"read.weight": np.pad(self.weights["read.weight"], ((0, 0), (0, len(names))))},
        )

    def logits(self, lists: Shortlists) -> Floats:
        """(queries, places + 1)."""
        parts = [
            ForwardPass(self.weights, self.inputs(lists[rows]), lists.filled[rows]).logits
            for rows in slices(len(lists), 64)
        ]
        return np.concatenate(parts) if parts else np.zeros((0, lists.filled.shape[1] + 1), np.float32)

    def inputs(self, lists: Shortlists) -> Floats:
        features = lists.features_named(self.feature_names) - self.centre
        features /= self.scale
        return np.clip(features, -_LARGEST_FEATURE, _LARGEST_FEATURE, out=features)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Its weights, and the names of its features, a line each."""
        names = np.frombuffer("\n".join(self.feature_names).encode(), np.uint8)
        return self.weights | {"centre": self.centre, "scale": self.scale, "feature_names": names}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Reranker:
        names = tuple(arrays["feature_names"].tobytes().decode().split("\n"))
        weights = {name: arrays[name] for name in sorted(arrays) if "." in name}
        return cls(names, arrays["centre"], arrays["scale"], weights)


def arrays_of(rankers: dict[str, Reranker]) -> Arrays:
    return {f"{name}/{part}": array for name, ranker in rankers.items() for part, array in ranker.to_arrays().items()}


def ranker_in(arrays: Arrays, name: str) -> Reranker:
    return Reranker.from_arrays(
        {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}
    )


class ForwardPass:
    """The logits of some lists, and what their gradients need."""

    def __init__(self, weights: Weights, inputs: Floats, filled: NDArray[np.bool_]) -> None:
        self._weights = weights
        self._read: dict[str, Floats] = {}  # by each layer
        self._gates: dict[str, tuple[Floats, Floats]] = {}
        absent = np.float32(ABSENT) * ~filled
        self._hidden = hidden = self._silu("read", self._linear("read", inputs))
        self._favoured = softmax(self._linear("attend", hidden)[..., 0] + absent)
        self._present = hidden + absent[..., None]
        self._highest = np.maximum(self._present.max(axis=1), -1)
        field = np.hstack([self._highest, (self._favoured[:, None] @ hidden)[:, 0]])
        mixed = self._linear("mix", hidden) + self._linear("context", field)[:, None]
        scores = self._linear("score", hidden + self._silu("mix", mixed))[..., 0] + absent
        none = self._linear("none.2", self._silu("none.0", self._linear("none.0", field)))
        self.logits: Floats = np.hstack([scores, none])

    def gradients(self, right: NDArray[np.bool_]) -> Weights:
        """Of the mean cross-entropy, with a list's right answers sharing its target equally."""
        found: Weights = {}

        def back(layer: str, slopes: Floats, goes_on: bool = True) -> Floats:
            rows = slopes.reshape(-1, slopes.shape[-1])
            read = self._read[layer]
            found[f"{layer}.weight"] = rows.T @ read.reshape(len(rows), -1)
            found[f"{layer}.bias"] = np.ones(len(rows), np.float32) @ rows
            return np.dot(rows, self._weights[f"{layer}.weight"]).reshape(read.shape) if goes_on else slopes

        logits = (softmax(self.logits) - right / right.sum(axis=1, keepdims=True, dtype=np.float32)) / len(right)
        hidden = back("score", logits[:, :-1, None])
        mixed = hidden * self._silu_slope("mix")
        field = back("context", mixed.sum(axis=1))
        field += back("none.0", back("none.2", logits[:, -1:]) * self._silu_slope("none.0"))
        highest, mean = np.hsplit(field, 2)
        favoured = (self._hidden @ mean[..., None])[..., 0]
        attended = self._favoured * (favoured - np.vecdot(favoured, self._favoured)[:, None])
        hidden += back("mix", mixed)
        hidden += back("attend", attended[..., None])
        hidden += self._favoured[..., None] * mean[:, None]
        hidden += (self._present == self._highest[:, None]) * highest[:, None]
        back("read", hidden * self._silu_slope("read"), goes_on=False)
        return found

    def _linear(self, layer: str, inputs: Floats) -> Floats:
        self._read[layer] = inputs
        outputs: Floats = inputs.reshape(-1, inputs.shape[-1]) @ self._weights[f"{layer}.weight"].T
        outputs += self._weights[f"{layer}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def _silu(self, layer: str, inputs: Floats) -> Floats:
        gate = np.tanh(inputs / 2)  # the sigmoid by way of exp would overflow
        gate += 1
        gate /= 2
        outputs: Floats = inputs * gate
        self._gates[layer] = gate, outputs
        return outputs

    def _silu_slope(self, layer: str) -> Floats:
        gate, outputs = self._gates[layer]
        return gate + outputs * (1 - gate)


def with_none(right: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Add the last column, which is right where no candidate is."""
    return np.column_stack([right, ~right.any(axis=1)])


@dataclass(frozen=True)
class TrainingLists:
    """Shortlists as one ranker reads them, with their answers."""

    inputs: Floats
    filled: NDArray[np.bool_]
    right: NDArray[np.bool_]

    @classmethod
    def of(cls, start: Reranker, lists: Shortlists, right: NDArray[np.bool_]) -> TrainingLists:
        return cls(np.ascontiguousarray(start.inputs(lists)), lists.filled, with_none(right))

    @classmethod
    def joined(cls, parts: Sequence[TrainingLists]) -> TrainingLists:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("inputs", "filled", "right")))

    def logits(self, ranker: Reranker, rows: Indices) -> Floats:
        """Of a ranker that was trained from the same start."""
        found = np.zeros((len(rows), self.right.shape[1]), np.float32)
        for part in slices(len(rows), BATCH):
            found[part] = ForwardPass(ranker.weights, self.inputs[rows[part]], self.filled[rows[part]]).logits
        return found


def train_reranker(
    start: Reranker, lists: TrainingLists, rows: Indices, steps: int, rate: float, seed: int
) -> Reranker:
    """A copy of the ranker, trained on the given rows by Adam (Kingma and Ba 2015)."""
    if not len(rows) or not steps:
        return start
    random = np.random.default_rng(seed)
    batches = rows[drawn_order(len(rows), steps * BATCH, random)].reshape(steps, BATCH)
    flat = np.concatenate([weight.ravel() for weight in start.weights.values()])
    views = np.split(flat, np.cumsum([weight.size for weight in start.weights.values()])[:-1])
    weights = {
        name: view.reshape(weight.shape) for (name, weight), view in zip(start.weights.items(), views, strict=True)
    }
    mean = np.zeros_like(flat)
    square = np.zeros_like(flat)
    for step, batch in enumerate(batches, 1):
        inputs = lists.inputs[batch]
        # No one feature may be leaned on, since the next taxonomy may be worded another way.
        inputs *= (random.random((BATCH, 1, inputs.shape[2]), np.float32) >= DROPOUT) / np.float32(1 - DROPOUT)
        gradients = ForwardPass(weights, inputs, lists.filled[batch]).gradients(lists.right[batch])
        gradient = np.concatenate([gradients[name].ravel() for name in weights])
        gradient /= max(1.0, float(np.linalg.norm(gradient)) / MAX_GRADIENT_NORM)
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        size = rate * rate_share((step - 0.5) / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        flat -= size * mean / (np.sqrt(square) + 1e-9)
    return replace(start, weights=weights)
