"""How far the neighbours are trusted, and tuning that on the store's own text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from knowgraft.knowledge.general_text import general_sentences
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.memory.knn.index import Search
from knowgraft.memory.knn.search import Floats

if TYPE_CHECKING:
    from knowgraft.models.lm.hidden_states import HiddenStateExtractor

MAX_WEIGHT = 0.95
# Three kinds of text are tried, and count this much: stretches of the store that may not find their own
# surroundings; general sentences; and short stored stretches, read without what came before them.
HELD_OUT = 0.85
GENERAL = 0.1
STORED = 0.05
# In a smaller store than this, held-out text has little to find, and general sentences take its place.
TELLING_KEYS = 20_000
SLICES = 12
SLICE_TOKENS = 256
MARGIN = 8192
FRAGMENTS = 24
FRAGMENT_TOKENS = 16
SENTENCES = 30


@dataclass(frozen=True)
class Interpolation:
    """`weight` is kNN-LM's lambda where the nearest key is at the `usual` distance. Nearer, it is more."""

    weight: float
    temperature: float
    usual: float = 1.0
    steepness: float = 0.0
    tuned_at: int = 0  # keys

    def weights(self, nearest: Floats) -> Floats:
        if not self.steepness:
            return np.full(nearest.shape, self.weight, np.float32)
        odds = logit(self.weight) - self.steepness * np.log(np.maximum(nearest / self.usual, 1e-9))
        return np.asarray(np.minimum(expit(odds), MAX_WEIGHT), np.float32)

    def shares(self, distances: Floats) -> Floats:
        """Each neighbour's, of what all of them get."""
        own: Floats = np.exp(
            np.maximum((distances.min(axis=1, keepdims=True) - distances) / np.float32(self.temperature), -80)
        )
        own /= own.sum(axis=1, keepdims=True)
        return own

    def mixed(self, base: Floats, distances: Floats, is_target: Any) -> Floats:
        """The probability of each query's target."""
        weights = self.weights(distances.min(axis=1))
        return np.asarray((1 - weights) * base + weights * (self.shares(distances) * is_target).sum(axis=1))


def _trials(
    model: HiddenStateExtractor, tokens: np.ndarray, window: int
) -> list[tuple[tuple[int, ...], tuple[int, int], float]]:
    """Each is a sequence, the keys that it may not find, and its kind."""
    random = np.random.default_rng(0)
    count = len(tokens)
    size = max(1, min(SLICE_TOKENS, window - 1, count // SLICES))
    margin = min(MARGIN, count // 6)
    starts = np.linspace(0, count - size, SLICES).astype(int).tolist()
    trials = [
        (tokens[index : index + size].tolist(), (index - margin, index + size + margin), HELD_OUT) for index in starts
    ]
    short = min(FRAGMENT_TOKENS, window - 1)
    trials += [
        (tokens[index : index + short].tolist(), (0, 0), STORED)
        for index in random.integers(max(1, count - short), size=FRAGMENTS)
    ]
    sentences = model.text.encode(list(map(Statement, general_sentences(measured=False)[:: 240 // SENTENCES])))
    trials += [(sentence.tokens[: window - 1], (0, 0), GENERAL) for sentence in sentences]
    return [((model.start, *own), barred, kind) for own, barred, kind in trials]


def tune(model: HiddenStateExtractor, search: Search, window: int) -> Interpolation:
    trials = _trials(model, search.keys.tokens, window)
    parts = []
    for reading in model.read([tokens[:-1] for tokens, _, _ in trials], [0] * len(trials)):
        tokens, barred, kind = trials[reading.number]
        targets = np.array(tokens[1:])
        base = reading.chances[range(len(targets)), targets.tolist()].exp().numpy()
        parts.append(
            (
                reading.keys.numpy().copy(),
                targets,
                base,
                np.tile(barred, (len(targets), 1)),
                np.full(len(targets), kind),
            )
        )
    queries, targets, base, barred_keys, kinds = map(np.concatenate, zip(*parts, strict=True))
    distances, numbers = search(queries, barred=barred_keys)
    usable = np.isfinite(distances.min(axis=1))
    distances = distances[usable]
    base = np.maximum(base[usable], 1e-30)
    kinds = kinds[usable]
    is_target = search.keys.tokens[numbers[usable]] == targets[usable, None]
    nearest = distances.min(axis=1)
    importance = kinds / sum((kinds == kind) * (kinds == kind).sum() for kind in (HELD_OUT, GENERAL, STORED))
    moved = HELD_OUT * max(0, 1 - len(search.keys) / TELLING_KEYS)
    importance *= 1 + moved * ((kinds == GENERAL) / GENERAL - (kinds == HELD_OUT) / HELD_OUT)
    usual = max(float(np.median(nearest[kinds != STORED])), 1e-6)
    gates = [
        Interpolation(float(expit(odds)), 1, usual, slope)
        for odds in np.arange(-6, 1.1, 0.25)
        for slope in (0.5, 1, 1.5, 2, 3, 4, 6)
    ]
    weights = np.stack([gate.weights(nearest) for gate in gates])
    best = []
    for temperature in usual * 2.0 ** np.arange(-7, 0, 0.5):
        own = (Interpolation(1, temperature).shares(distances) * is_target).sum(axis=1)
        scores = np.log((1 - weights) * base + weights * own) @ importance
        best.append((float(scores.max()), float(temperature), int(scores.argmax())))
    _, temperature, index = max(best)
    return Interpolation(gates[index].weight, temperature, usual, gates[index].steepness, len(search.keys))
