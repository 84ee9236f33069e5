"""Keep what a model already does: distil from its untouched self, and measure how much stayed."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from knowgraft.evaluation import spearman
from knowgraft.knowledge.general_text import MEASURED_EVERY, general_sentences
from knowgraft.models.batching import Tokens
from knowgraft.models.sentence_encoder import SentenceEncoder
from knowgraft.result import Cell

TEXTS_A_STEP = 10
WEIGHT = 3.0
SPLICED_TEXTS = 1000
MAX_NEARBY_TEXTS = 500
MAX_KEPT_TEXTS = 6000
MIN_MEASURED = 3
MAX_MEASURED = 500

ScoredPair = tuple[str, str, float]


@dataclass(frozen=True)
class RetentionScores:
    """Each is times 100. An agreement is the rank correlation of similarities with the untouched model's."""

    general_agreement: float
    general_cosine: float  # between a text's old vector and its new one
    keep_agreement: float | None = None
    keep_pairs_before: float | None = None  # rank correlation with the user's scores
    keep_pairs_after: float | None = None

    def rows(self) -> list[tuple[Cell, ...]]:
        rows = [
            ("general text: agreement of similarities", 100.0, self.general_agreement),
            ("general text: cosine to the old vector", 100.0, self.general_cosine),
            ("kept texts: agreement of similarities", 100.0, self.keep_agreement),
            ("kept pairs: Spearman with their scores", self.keep_pairs_before, self.keep_pairs_after),
        ]
        return [row for row in rows if row[2] is not None]


def distillation_loss(vectors: Tensor, targets: Tensor) -> Tensor:
    return (1 - functional.cosine_similarity(vectors, targets)).mean()


class EmbeddingDistillation:
    """`nearby` texts, from the user's domain, are held in place too. `taught` ones never are."""

    def __init__(
        self,
        untouched: SentenceEncoder,
        nearby: Sequence[str],
        keep: Sequence[str],
        keep_pairs: Sequence[ScoredPair],
        taught: Collection[str],
        weight: float,
    ) -> None:
        shuffler = random.Random(0)
        general = general_sentences(measured=False)
        self._general = general_sentences(measured=True)
        self._pairs = list(keep_pairs[::MEASURED_EVERY][:MAX_MEASURED])
        if len(self._pairs) < MIN_MEASURED:
            self._pairs = []
        kept = list(dict.fromkeys([*keep, *(text for pair in keep_pairs for text in pair[:2])]))
        measured = [text for pair in self._pairs for text in pair[:2]] or kept[::MEASURED_EVERY][:MAX_MEASURED]
        self._kept = measured if len(measured) >= MIN_MEASURED else []
        self._before = self._measured_vectors(untouched)

        def some(texts: Sequence[str], limit: int) -> list[str]:
            barred = {*self._general, *self._kept}
            allowed = [text for text in dict.fromkeys(texts) if text not in barred and text not in taught]
            return shuffler.sample(allowed, min(limit, len(allowed)))

        general = some(general, len(general))
        # Halves of two sentences joined: more variety than a few hundred sentences have.
        halves = [[text.split() for text in shuffler.sample(general, 2)] for _ in range(SPLICED_TEXTS)]
        spliced = [" ".join(a[: len(a) // 2 + 1] + b[len(b) // 2 :]) for a, b in halves]
        groups = [general * 2 + spliced + some(nearby, MAX_NEARBY_TEXTS), some(kept, MAX_KEPT_TEXTS)]
        # The user's texts are drawn apart, so that they count however few they are.
        self._pools = [
            (untouched.tokenize(texts)[0], torch.from_numpy(untouched.embed(texts)[0]))
            for texts in groups
            if texts and weight
        ]
        # Some models put all texts in a narrow cone, where a small drift is a large change.
        self._weight = WEIGHT * weight / max(1 - float(_similarities(self._before[0]).mean()), 0.01)

    @property
    def tokens(self) -> list[Tokens]:
        """Of every text that may be drawn."""
        return [own for tokens, _ in self._pools for own in tokens]

    def draw(self, shuffler: random.Random) -> tuple[list[Tokens], list[Tensor]]:
        """Texts for one step, and their old vectors."""
        drawn = [
            (tokens[index], targets[index])
            for tokens, targets in self._pools
            for index in shuffler.sample(range(len(tokens)), min(TEXTS_A_STEP, len(tokens)))
        ]
        return [tokens for tokens, _ in drawn], [target for _, target in drawn]

    def loss(self, vectors: Tensor, targets: list[Tensor]) -> Tensor:
        if not targets:
            return vectors.sum()
        return self._weight * distillation_loss(vectors, torch.stack(targets).to(vectors.device))

    def measure(self, taught: SentenceEncoder) -> RetentionScores:
        before = self._before
        after = self._measured_vectors(taught)
        agreements = [
            100 * spearman(_similarities(old), _similarities(new)) for old, new in zip(before, after, strict=True)
        ]
        cosine = 100 * float((before[0] * after[0]).sum(axis=1).mean())
        scores = [score for _, _, score in self._pairs]
        paired = [100 * spearman(scores, (v[1][0::2] * v[1][1::2]).sum(axis=1)) for v in (before, after) if scores]
        return RetentionScores(agreements[0], cosine, *agreements[1:], *paired)

    def _measured_vectors(self, encoder: SentenceEncoder) -> list[NDArray[np.float32]]:
        embedded = [encoder.embed(texts)[0] for texts in (self._general, self._kept) if texts]
        return [vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in embedded]


def _similarities(units: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray((units @ units.T)[np.triu_indices(len(units), 1)])
