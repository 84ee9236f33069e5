"""Copies of the model, tuned on an example taxonomy where the rankers go wrong."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn.functional import normalize

from knowgraft.curate.scorer.guessing import Correction, Scores
from knowgraft.curate.scorer.ranker import list_loss, with_none
from knowgraft.curate.scorer.rankers import Arrays
from knowgraft.curate.scorer.retrieval import Shortlists
from knowgraft.curate.scorer.structure import Structure, pick
from knowgraft.curate.scorer.terms import Floats
from knowgraft.engine import Embedder
from knowgraft.engine.training import Schedule, train
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.progress import Progress

Lessons = Sequence[tuple[Taxonomy, Scores]]


class Tuned(nn.Module, ABC):
    name: ClassVar[str]

    def __init__(self, embedder: Embedder, outputs: Callable[[int], int]) -> None:
        from knowgraft.engine.encoder import Encoder

        super().__init__()
        self.encoder, self.random = Encoder(embedder.source, embedder.options), np.random.default_rng(embedder.seed)
        self.network, self.width = self.encoder.network, self.encoder.embed(["a"])[0].shape[1]
        self.head = nn.utils.skip_init(nn.Linear, self.width, outputs(self.width))
        nn.init.normal_(
            self.head.weight, std=0.06 / self.width**0.5, generator=torch.Generator().manual_seed(embedder.seed)
        )
        nn.init.zeros_(self.head.bias)

    @abstractmethod
    def _course(self, lessons: Lessons) -> tuple[int, Callable[[int], Tensor]]:
        """The number of steps, and the loss at each."""

    @abstractmethod
    def _correction(self, terms: Taxonomy) -> Correction: ...

    def learn(self, lessons: Lessons, progress: Progress) -> Arrays:
        steps, loss_at = self._course(lessons)
        groups = [
            (list(self.network.parameters()), 1e-4 * 384 / max(self.width, 384)),
            (list(self.head.parameters()), 1e-3),
        ]
        if steps:
            train(groups, loss_at, None, Schedule(steps), progress=progress)
        return {f"{self.name}/{part}": weight.cpu().half().numpy() for part, weight in self.state_dict().items()}

    def correction(self, learned: Arrays, terms: Taxonomy) -> Correction:
        self.load_state_dict({part: torch.from_numpy(learned[f"{self.name}/{part}"]) for part in self.state_dict()})
        self.encoder.freeze()
        return self.requires_grad_(False)._correction(terms)


class Pointer(Tuned):
    """Reads each term once. Frozen vectors say little of which term is the more general, and this learns it."""

    name = "pointer"
    EPOCHS, LESSONS_A_STEP, WEIGHT = 3, 2, 0.7
    RANKERS_SHARE = 0.5  # they have seen the examples, so in training they are half believed

    def __init__(self, embedder: Embedder) -> None:
        super().__init__(embedder, lambda width: 2 * width + 2)

    def _roles(self, vectors: Tensor) -> tuple[Tensor, ...]:
        """Each term as a child, as a parent, how general it is, and how like a root."""
        vectors = normalize(vectors.float().cpu())
        child, parent, general, rootlike = self.head(8 * vectors).split([self.width, self.width, 1, 1], 1)
        return normalize(vectors + child / 4), normalize(vectors + parent / 4), 5 * general[:, 0], 5 + 5 * rootlike

    @staticmethod
    def _logits(roles: tuple[Tensor, ...], rows: Indices, candidates: Indices) -> Tensor:
        (child, parent, general, rootlike), places = roles, torch.from_numpy(candidates)
        return torch.cat(
            [10 * torch.einsum("qd,qkd->qk", child[rows], parent[places]) + general[places], rootlike[rows]], 1
        )

    def _course(self, lessons: Lessons) -> tuple[int, Callable[[int], Tensor]]:
        tokens = [self.encoder.tokenize(_texts(lesson, 20))[0] for lesson, _ in lessons]
        right = [torch.from_numpy(with_none(_right(*lesson))) for lesson in lessons]
        order = np.concatenate([self.random.permutation(len(lessons)) for _ in range(self.EPOCHS)])

        def loss_at(step: int) -> Tensor:
            chosen, total = order[step * self.LESSONS_A_STEP :][: self.LESSONS_A_STEP], torch.zeros(())
            vectors = self.encoder.forward([each for at in chosen for each in tokens[at]])
            for at, own in zip(chosen, vectors.split([len(tokens[at]) for at in chosen]), strict=True):
                scores = lessons[at][1]
                logits = self._logits(self._roles(own), np.arange(len(own)), scores.candidates)
                total = (
                    total
                    + list_loss(logits + self.RANKERS_SHARE * torch.from_numpy(scores.logits), right[at])
                    * len(own)
                    / 40
                )
            return total

        return -(-len(order) // self.LESSONS_A_STEP), loss_at

    def _correction(self, terms: Taxonomy) -> Correction:
        roles = self._roles(torch.from_numpy(self.encoder.embed(_texts(terms, 20))[0]))
        return lambda lists, logits: logits + self.WEIGHT * self._logits(roles, lists.queries, lists.candidates).numpy()


class CrossEncoder(Tuned):
    """Reads a term and a candidate together, as CTP does, but only a doubtful term's best few candidates."""

    name = "cross-encoder"
    PAIRS, BATCH, SURE = 4, 16, 0.98
    RANKERS_SHARE, WEIGHT = 0.3, 0.8

    def __init__(self, embedder: Embedder) -> None:
        super().__init__(embedder, lambda _: 1)

    def _pairs(self, terms: Taxonomy) -> Callable[[int, Indices], list[str]]:
        children, parents, between = (
            _texts(terms, 18),
            _texts(terms, 10),
            self.encoder.pipeline.tokenizer.sep_token or "|",
        )
        return lambda child, candidates: [f"{children[child]} {between} {parents[at]}" for at in candidates]

    def _scores(self, vectors: Tensor) -> Tensor:
        scores: Tensor = self.head(20 * normalize(vectors.float().cpu())).view(-1, self.PAIRS)
        return scores

    def _course(self, lessons: Lessons) -> tuple[int, Callable[[int], Tensor]]:
        examples = []
        for lesson, scores in lessons:
            right, pairs = _right(lesson, scores), self._pairs(lesson)
            best = np.argsort(-scores.logits[:, :-1] - 1000 * right, axis=1)[:, : self.PAIRS]
            doubtful = (scores.probabilities[:, :-1] * right).sum(axis=1) < self.SURE
            for row in np.flatnonzero(right.any(axis=1) & doubtful).tolist():
                examples.append(
                    (
                        pairs(row, scores.candidates[row, best[row]]),
                        scores.logits[row, best[row]],
                        right[row, best[row]],
                    )
                )
        order = self.random.permutation(len(examples))

        def loss_at(step: int) -> Tensor:
            texts, logits, right = zip(*(examples[at] for at in order[step * self.BATCH :][: self.BATCH]), strict=True)
            vectors = self.encoder.forward(self.encoder.tokenize([text for some in texts for text in some])[0])
            return list_loss(
                self._scores(vectors) + self.RANKERS_SHARE * torch.tensor(np.array(logits)),
                torch.tensor(np.array(right)),
            )

        return len(order) // self.BATCH, loss_at

    def _correction(self, terms: Taxonomy) -> Correction:
        pairs = self._pairs(terms)

        def corrected(lists: Shortlists, logits: Floats) -> Floats:
            likely = softmax(logits, axis=1)
            if not len(rows := np.flatnonzero(likely.max(axis=1) < self.SURE)):
                return logits
            best = np.argsort(-logits[rows, :-1], axis=1)[:, : self.PAIRS]
            texts = [
                text
                for row, places in zip(rows, best, strict=True)
                for text in pairs(lists.queries[row], lists.candidates[row, places])
            ]
            scores = self._scores(torch.from_numpy(self.encoder.embed(texts)[0])).numpy()
            # It only reorders the few: their share of the probability stays about what it was.
            scores -= (scores * softmax(logits[rows[:, None], best], axis=1)).sum(axis=1, keepdims=True)
            added = np.zeros_like(logits)
            added[rows, :-1] = scores.min(axis=1, keepdims=True)
            added[rows[:, None], best] = scores
            return logits + np.float32(self.WEIGHT) * added

        return corrected


TUNED: tuple[type[Pointer], type[CrossEncoder]] = Pointer, CrossEncoder


def _right(lesson: Taxonomy, scores: Scores) -> NDArray[np.bool_]:
    return (pick(Structure.of(lesson).parents, scores.candidates) > 0) & scores.filled


def _texts(terms: Taxonomy, words: int) -> list[str]:
    openings = (" ".join(definition.split()[:words]) for definition in terms.definitions)
    return [f"{name}: {opening}" if opening else name for name, opening in zip(terms.names, openings, strict=True)]
