"""The signals' weights, fitted on items that the signals did not learn from. This is what calibrates the shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from knowgraft.classification.examples import Examples
from knowgraft.classification.reading import ItemVectors
from knowgraft.classification.scorer import Scorer
from knowgraft.classification.shares import STIFFNESS, BinaryRelevance, Tempering
from knowgraft.retrieval.search import Floats, highest, pick

# An example keeps its likeliest classes, and a sample of the others that stands for them all.
LIKELIEST = 64
SAMPLED = 64
# A telling difference in each signal.
UNITS = {"learned": 2.0, "examples": 2.0, "same words": 0.03}
COSINE_UNIT = 0.1


@dataclass(frozen=True)
class HeldOutSignals:
    signals: Floats  # (examples, places, signals)
    stands_for: Floats  # the logarithm of how many classes each place stands for
    is_right: NDArray[np.bool_]


def evidence(scorer: Scorer, examples: Examples, random: np.random.Generator) -> list[HeldOutSignals]:
    found = []
    for rows in scorer.parts(len(examples)):
        signals = dict(scorer.signals(examples.vectors[examples.items[rows]]))
        logits = scorer.logits(iter(signals.items()))
        is_right = scorer.classes.meant[examples.labels[rows]].toarray() > 0
        order = random.random(logits.shape, np.float32)
        np.put_along_axis(order, highest(logits, LIKELIEST)[1], 2, axis=1)
        np.put_along_axis(order, np.where(is_right, logits, -np.inf).argmax(axis=1, keepdims=True), 2, axis=1)
        ranks, places = highest(order, LIKELIEST + SAMPLED)
        certain = (ranks == 2).sum(axis=1, keepdims=True)
        others = np.log(np.maximum(logits.shape[1] - certain, 1) / np.maximum(places.shape[1] - certain, 1))
        columns = [
            np.take_along_axis(np.broadcast_to(signals[name], logits.shape), places, 1) for name in scorer.weights
        ]
        also_right = np.broadcast_to(examples.also_right(rows, scorer.classes), logits.shape)
        stands_for = np.where(np.take_along_axis(also_right, places, 1), -np.inf, (ranks < 2) * others)
        found.append(HeldOutSignals(np.dstack(columns), stands_for, np.take_along_axis(is_right, places, 1)))
    return found


def fitted_weights(parts: Sequence[HeldOutSignals], usual: dict[str, float]) -> dict[str, float]:
    """By maximum likelihood, drawn towards the usual ones where the examples are few."""
    from scipy.optimize import minimize

    signals = np.concatenate([part.signals for part in parts]).astype(np.float64)
    stands_for = np.concatenate([part.stands_for for part in parts])
    is_right = np.concatenate([part.is_right for part in parts])
    scale = np.array([UNITS.get(name, COSINE_UNIT) for name in usual])
    signals /= scale
    start = np.array(list(usual.values())) * scale

    def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = signals @ weights + stands_for
        right = np.where(is_right, logits, -np.inf)
        totals = logsumexp(logits, axis=1, keepdims=True), logsumexp(right, axis=1, keepdims=True)
        slopes = np.exp(logits - totals[0]) - np.exp(right - totals[1])
        moved = weights - start
        value = (totals[0] - totals[1]).sum() + STIFFNESS * moved @ moved
        return value, np.tensordot(slopes, signals, 2) + 2 * STIFFNESS * moved

    # Cross-validation makes what was learned from noise look worse than nothing, which holds for no new item.
    bounds = [(0 if name in UNITS else None, None) for name in usual]
    return dict(zip(usual, (minimize(cost, start, jac=True, bounds=bounds).x / scale).tolist(), strict=True))


def fitted_tempering(parts: Sequence[HeldOutSignals], weights: dict[str, float]) -> Tempering:
    """So that the first answer's probability is its accuracy. It is drawn towards the usual where examples are few."""
    from scipy.optimize import minimize

    logits = np.concatenate([part.signals @ np.array(list(weights.values())) for part in parts])
    stands_for = np.concatenate([part.stands_for for part in parts])
    best = np.where(np.isfinite(stands_for), logits, -np.inf).argmax(axis=1, keepdims=True)
    hits = np.take_along_axis(np.concatenate([part.is_right for part in parts]), best, 1)
    usual = np.array(Tempering())

    def cost(values: NDArray[np.float64]) -> float:
        stated = np.take_along_axis(Tempering(*values)(logits, stands_for), best, 1)
        return float(
            -np.log(np.where(hits, stated, 1 - stated) + 1e-9).sum() + STIFFNESS * np.square(values - usual).sum()
        )

    return Tempering(*minimize(cost, usual, bounds=[(0.3, 3), (0.05, 1), (0, 0.9)]).x.tolist())


@dataclass(frozen=True)
class Fold:
    scorer: Scorer
    vectors: ItemVectors  # of items that it did not learn from
    gold: list[tuple[int, ...]]


def fitted_relevance(folds: Iterable[Fold]) -> BinaryRelevance:
    """On each held-out item's likeliest classes, and on evenly spaced ranks of the others."""
    found = []
    for fold in folds:
        scorer = fold.scorer
        size = len(scorer.classes)
        stride = max(1, size // SAMPLED)
        ranks = np.union1d(np.arange(min(size, LIKELIEST)), np.arange(0, size, stride))
        stands_for = np.where(ranks < LIKELIEST, 1, stride).astype(np.float32)
        right = scorer.classes.marks(fold.gold) @ scorer.classes.meant
        for rows in scorer.parts(len(fold.vectors)):
            logits = scorer.logits(scorer.signals(fold.vectors[rows]))
            columns = np.argsort(-logits, axis=1)[:, ranks]
            is_right = pick(right[rows], columns) > 0
            found.append((BinaryRelevance.leads(logits, columns), np.tile(stands_for, (len(logits), 1)), is_right))
    return BinaryRelevance.fitted(*zip(*found, strict=True))
