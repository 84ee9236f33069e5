"""Official metrics. Each turns a row into counts, and summed counts into scores, so any resample is cheap to score."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowgraft.knowledge.items import Item

Counts = NDArray[np.float64]  # the last axis is the metric's own
WAYS = 5
EPISODES = 10
RANKED = 10
RETRIEVED = 100
_DIRECTION = re.compile(r"\(e[12],e[12]\)$")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@dataclass(frozen=True)
class Metric:
    name: str
    count: Callable[[Sequence[Item], Sequence[Any]], Any]  # from the rows and what was predicted for each
    scores: Callable[[Counts], dict[str, Counts]]  # shares, by name; the first is the official one

    def score(self, counts: Counts) -> Counts:
        return 100 * next(iter(self.scores(counts).values()))


def _ratio(above: Counts, below: Counts) -> Counts:
    return np.asarray(above / np.where(below > 0, below, np.inf))


def _accuracy(counts: Counts) -> dict[str, Counts]:
    return {"accuracy": _ratio(counts[..., 0], counts[..., 1])}


def _hits(items: Sequence[Item], predicted: Sequence[tuple[str, ...]]) -> list[tuple[bool, int]]:
    return [(item.labels == own, 1) for item, own in zip(items, predicted, strict=True)]


ACCURACY = Metric("accuracy", _hits, _accuracy)


def _f1(name: str) -> Callable[[Counts], dict[str, Counts]]:
    """From (right, predicted, gold) for each class: the means over the classes that have gold rows."""

    def scores(counts: Counts) -> dict[str, Counts]:
        right, predicted, gold = np.moveaxis(counts.reshape(*counts.shape[:-1], -1, 3), -1, 0)
        shares = _ratio(2 * right, predicted + gold), _ratio(right, predicted), _ratio(right, gold)
        means = (_ratio(share.sum(-1), (gold > 0).sum(-1)) for share in shares)
        return dict(zip((name, "precision", "recall"), means, strict=True))

    return scores


def micro_f1(ignored: str = "") -> Metric:
    """Open Entity's, and TACRED's, in which no_relation earns nothing."""

    def count(items: Sequence[Item], predicted: Sequence[tuple[str, ...]]) -> list[tuple[int, int, int]]:
        pairs = (
            (set(own) - {ignored}, set(item.labels) - {ignored}) for item, own in zip(items, predicted, strict=True)
        )
        return [(len(given & gold), len(given), len(gold)) for given, gold in pairs]

    return Metric("micro-F1", count, _f1("micro-F1"))


def directed_macro_f1(labels: Sequence[str]) -> Metric:
    """SemEval-2010's: both directions are one class, the wrong direction is a miss, and Other is no class."""
    names = sorted({_DIRECTION.sub("", label) for label in labels} - {"Other"})

    def count(items: Sequence[Item], predicted: Sequence[tuple[str, ...]]) -> Counts:
        gold = np.array([item.labels for item in items])
        given = np.array(predicted)
        in_gold, in_given = (
            np.array([[_DIRECTION.sub("", label)] for (label,) in side]) == names for side in (gold, given)
        )
        return np.stack([in_gold & (gold == given), in_given, in_gold], axis=2).reshape(len(items), -1)

    return Metric("macro-F1", count, _f1("macro-F1"))


def is_directed(labels: Sequence[str]) -> bool:
    return all(label == "Other" or _DIRECTION.search(label) for label in labels)


def _episodes(items: Sequence[Item], vectors: Sequence[NDArray[np.float32]]) -> list[tuple[int, int]]:
    """Each row is the query of some episodes, with one other row of its own relation and of each of four more."""
    units = np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)
    classes = np.unique([item.labels[0] for item in items], return_inverse=True)[1]
    order = np.argsort(classes)
    sizes = np.bincount(classes)
    draw = np.random.default_rng(0)
    counts = []
    starts = np.cumsum(sizes) - sizes
    for index, own in enumerate(classes):
        same = order[starts[own] : starts[own] + sizes[own]]
        if len(same) < 2 or len(sizes) < 2:
            counts.append((0, 0))
            continue
        others = draw.permuted(np.tile(np.delete(np.arange(len(sizes)), own), (EPISODES, 1)), axis=1)[:, : WAYS - 1]
        shots = np.column_stack(
            [draw.choice(same[same != index], EPISODES), order[starts[others] + draw.integers(sizes[others])]]
        )
        closeness = np.einsum("ewd,d->ew", units[shots], units[index])
        counts.append((int((closeness[:, 0] > closeness[:, 1:].max(axis=1)).sum()), EPISODES))
    return counts


FEW_SHOT = Metric(f"{WAYS}-way 1-shot accuracy", _episodes, _accuracy)


def _answer_words(text: str) -> list[str]:
    return re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def _overlaps(items: Sequence[Item], predicted: Sequence[tuple[str, ...]]) -> list[tuple[float, bool, int]]:
    """SQuAD's: the best over a question's answers. With none, only an empty answer is right."""
    counts = []
    for item, own in zip(items, predicted, strict=True):
        given = _answer_words("".join(own))
        golds = list(filter(None, map(_answer_words, item.labels))) or [[]]
        shares = [
            2 * (Counter(given) & Counter(gold)).total() / len(given + gold) if given + gold else 1 for gold in golds
        ]
        counts.append((max(shares), given in golds, 1))
    return counts


SQUAD = Metric(
    "F1",
    _overlaps,
    lambda counts: {
        "F1": _ratio(counts[..., 0], counts[..., 2]),
        "exact match": _ratio(counts[..., 1], counts[..., 2]),
    },
)


def _ranking_scores(items: Sequence[Item], rankings: Sequence[Sequence[str]]) -> list[tuple[float, ...]]:
    """As trec_eval has them: a document's gain is its score."""
    discounts = 1 / np.log2(np.arange(RANKED) + 2)
    counts: list[tuple[float, ...]] = []
    for item, ranking in zip(items, rankings, strict=True):
        known = dict(zip(item.labels, item.gains, strict=True))
        gains = np.array([known.get(document, 0) for document in ranking])
        found, ideal = (own[:RANKED] @ discounts[: len(own)] for own in (gains, np.sort(item.gains)[::-1]))
        hits = gains > 0
        reciprocal_rank = hits[:RANKED].any() / (hits.argmax() + 1)
        counts.append((found / ideal, reciprocal_rank, hits[:RANKED].sum() / len(known), hits.sum() / len(known), 1))
    return counts


def _ranking_means(counts: Counts) -> dict[str, Counts]:
    names = f"nDCG@{RANKED}", f"MRR@{RANKED}", f"recall@{RANKED}", f"recall@{RETRIEVED}"
    return {name: _ratio(counts[..., column], counts[..., -1]) for column, name in enumerate(names)}


NDCG = Metric(f"nDCG@{RANKED}", _ranking_scores, _ranking_means)


def _rank_moments(items: Sequence[Item], predicted: Sequence[float]) -> Counts:
    from scipy.stats import rankdata

    x, y = (rankdata(side) - (len(items) + 1) / 2 for side in ([item.value for item in items], predicted))
    return np.column_stack([np.ones(len(items)), x, y, x * x, y * y, x * y])


def _correlation(counts: Counts) -> dict[str, Counts]:
    n, x, y, xx, yy, xy = np.moveaxis(counts, -1, 0)
    return {"Spearman": _ratio(n * xy - x * y, np.sqrt(np.maximum((n * xx - x * x) * (n * yy - y * y), 0)))}


SPEARMAN = Metric("Spearman", _rank_moments, _correlation)
