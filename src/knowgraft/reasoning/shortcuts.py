"""Baselines that cannot reason. Where one beats the majority, the data has an artefact."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

from knowgraft.knowledge import Indices
from knowgraft.reasoning.examples import Example

_WORD = re.compile(r"\w+")
_NEGATION = re.compile(r"\b(?:not|cannot|no|never|nothing|nobody|none)\b|n['\u2019]t\b", re.IGNORECASE)


@dataclass(frozen=True)
class Labelled:
    """A lone text is a hypothesis without a context."""

    contexts: Sequence[str]
    hypotheses: Sequence[str]
    labels: Indices

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Labelled:
        contexts = [example.context_text for example in examples]
        hypotheses = [example.hypothesis.text for example in examples]
        return cls(contexts, hypotheses, np.array([example.label for example in examples], np.int64))

    def __getitem__(self, rows: Indices) -> Labelled:
        return Labelled(
            [self.contexts[index] for index in rows], [self.hypotheses[index] for index in rows], self.labels[rows]
        )


def _tokens(text: str) -> list[str]:
    """Words and pairs of words; and the words again by whether the text is negated, since that can reverse them."""
    words = _WORD.findall(text.lower())
    sign = str(bool(_NEGATION.search(text)))
    return [*words, *map(" ".join, pairwise(words)), *(sign + word for word in words)]


def _overlaps(context: str, hypothesis: str) -> list[float]:
    asked = set(_WORD.findall(hypothesis.lower()))
    by_sentence = sorted(len(asked.intersection(_WORD.findall(each))) for each in context.lower().split(". "))
    shared = len(asked.intersection(_WORD.findall(context.lower())))
    return [shared, shared / max(len(asked), 1), by_sentence[-1], sum(by_sentence)]


def _negations(context: str, hypothesis: str) -> list[float]:
    counts = [len(_NEGATION.findall(text)) for text in (context, hypothesis)]
    return [*counts, sum(counts) % 2]


def shortcut_scores(train: Labelled, test: Labelled, seed: int = 0) -> dict[str, float]:
    """Each baseline's accuracy, from 0 to 100."""
    bags = HashingVectorizer(analyzer=_tokens, n_features=1 << 18)
    paired = any(train.contexts)
    linear = SGDClassifier("log_loss", alpha=1e-5, average=True, max_iter=8, tol=None, random_state=seed)
    trees = HistGradientBoostingClassifier(max_iter=40, early_stopping=False, random_state=seed)
    baselines: dict[str, tuple[Any, Callable[[Labelled], Any]]] = {
        "hypothesis only": (linear, lambda data: bags.transform(data.hypotheses)),
        "context only": (linear, lambda data: bags.transform(data.contexts)),
        "word overlap": (trees, lambda data: list(map(_overlaps, data.contexts, data.hypotheses, strict=True))),
        "negations": (trees, lambda data: list(map(_negations, data.contexts, data.hypotheses, strict=True))),
    }
    guesses = {"majority": np.bincount(train.labels).argmax()}
    for name, (classifier, features) in baselines.items():
        if paired or name in ("hypothesis only", "negations"):
            learnable = len(set(train.labels.tolist())) > 1
            guesses[name] = (
                classifier.fit(features(train), train.labels).predict(features(test))
                if learnable
                else guesses["majority"]
            )
    return {name: 100 * float(np.mean(guess == test.labels)) for name, guess in guesses.items()}
