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

from knowgraft.cache.arrays import Arrays
from knowgraft.curate.scorer.structure import Structure
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.knowledge.concept_text import NAME_AND_DEFINITION, concept_texts
from knowgraft.models import Embedder
from knowgraft.progress import Progress
from knowgraft.retrieval.reranker import with_none
from knowgraft.retrieval.search import Floats, pick
from knowgraft.retrieval.shortlists import Correction, RerankedLists, Shortlists
from knowgraft.training.config import TrainingDefaults
from knowgraft.training.loop import train
from knowgraft.training.schedule import Schedule

TUNING = TrainingDefaults(batch_size=16, learning_rate=1e-4, width=384, min_width=384)
ScoredTrees = Sequence[tuple[Taxonomy, RerankedLists]]


def list_loss(logits: Tensor, right: Tensor) -> Tensor:
    """Cross-entropy, with the right answers sharing the target equally."""
    return -((logits.log_softmax(1) * right).sum(1) / right.sum(1)).mean()


class Tuned(nn.Module, ABC):
    name: ClassVar[str]

    def __init__(self, embedder: Embedder, outputs: Callable[[int], int]) -> None:
        from knowgraft.models.sentence_encoder import SentenceEncoder

        super().__init__()
        self.encoder = SentenceEncoder(embedder.source, embedder.torch_options, trainable=True)
        self.random = np.random.default_rng(embedder.seed)
        self.body = nn.ParameterList(self.encoder.trainable_parameters())
        self.width = self.encoder.embed(["a"])[0].shape[1]
        self.head = nn.utils.skip_init(nn.Linear, self.width, outputs(self.width))
        nn.init.normal_(
            self.head.weight, std=0.06 / self.width**0.5, generator=torch.Generator().manual_seed(embedder.seed)
        )
        nn.init.zeros_(self.head.bias)

    @abstractmethod
    def _steps_and_loss(self, trees: ScoredTrees) -> tuple[int, Callable[[int], Tensor]]:
        """The number of steps, and the loss at each."""

    @abstractmethod
    def _correction(self, terms: Taxonomy) -> Correction: ...

    def learn(self, trees: ScoredTrees, progress: Progress) -> Arrays:
        steps, loss_at = self._steps_and_loss(trees)
        groups = [
            (list(self.body), TUNING.rate_at(self.width)),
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
    EPOCHS = 3
    TREES_A_STEP = 2
    TERMS_A_STEP = 40  # about; each term counts alike, whatever its tree's size
    WEIGHT = 0.7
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
        child, parent, general, rootlike = roles
        places = torch.from_numpy(candidates)
        return torch.cat(
            [10 * torch.einsum("qd,qkd->qk", child[rows], parent[places]) + general[places], rootlike[rows]], 1
        )

    def _steps_and_loss(self, trees: ScoredTrees) -> tuple[int, Callable[[int], Tensor]]:
        tokens = [self.encoder.tokenize(concept_texts(tree, NAME_AND_DEFINITION, 20))[0] for tree, _ in trees]
        right = [torch.from_numpy(with_none(_right(*tree))) for tree in trees]
        order = np.concatenate([self.random.permutation(len(trees)) for _ in range(self.EPOCHS)])

        def loss_at(step: int) -> Tensor:
            chosen = order[step * self.TREES_A_STEP :][: self.TREES_A_STEP].tolist()
            total = torch.zeros(())
            vectors = self.encoder.forward([each for index in chosen for each in tokens[index]])
            for index, own in zip(chosen, vectors.split([len(tokens[index]) for index in chosen]), strict=True):
                scores = trees[index][1]
                logits = self._logits(self._roles(own), np.arange(len(own)), scores.candidates)
                logits = logits + self.RANKERS_SHARE * torch.from_numpy(scores.logits)
                total = total + list_loss(logits, right[index]) * len(own) / self.TERMS_A_STEP
            return total

        return -(-len(order) // self.TREES_A_STEP), loss_at

    def _correction(self, terms: Taxonomy) -> Correction:
        roles = self._roles(torch.from_numpy(self.encoder.embed(concept_texts(terms, NAME_AND_DEFINITION, 20))[0]))
        return lambda lists, logits: logits + self.WEIGHT * self._logits(roles, lists.queries, lists.candidates).numpy()


class CrossEncoder(Tuned):
    """Reads a term and a candidate together, as CTP does, but only a doubtful term's best few candidates."""

    name = "cross-encoder"
    PAIRS = 4
    BATCH = 16
    SURE = 0.98
    RANKERS_SHARE = 0.3
    WEIGHT = 0.8

    def __init__(self, embedder: Embedder) -> None:
        super().__init__(embedder, lambda _: 1)

    def _pairs(self, terms: Taxonomy) -> Callable[[int, Indices], list[str]]:
        children = concept_texts(terms, NAME_AND_DEFINITION, 18)
        parents = concept_texts(terms, NAME_AND_DEFINITION, 10)
        between = self.encoder.tokenizer.sep_token or "|"
        return lambda child, candidates: [f"{children[child]} {between} {parents[index]}" for index in candidates]

    def _scores(self, vectors: Tensor) -> Tensor:
        scores: Tensor = self.head(20 * normalize(vectors.float().cpu())).view(-1, self.PAIRS)
        return scores

    def _steps_and_loss(self, trees: ScoredTrees) -> tuple[int, Callable[[int], Tensor]]:
        examples = []
        for tree, scores in trees:
            right = _right(tree, scores)
            pairs = self._pairs(tree)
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
            texts, logits, right = zip(
                *(examples[index] for index in order[step * self.BATCH :][: self.BATCH]), strict=True
            )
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
            rows = np.flatnonzero(likely.max(axis=1) < self.SURE)
            if not len(rows):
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


def _right(tree: Taxonomy, scores: RerankedLists) -> NDArray[np.bool_]:
    return (pick(Structure.of(tree).parents, scores.candidates) > 0) & scores.filled
