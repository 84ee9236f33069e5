"""The model itself, tuned on examples to point from a term to its parent, where the rankers go wrong.

Frozen vectors say little of which term is the more general. This learns that, and reads each term once, so its
cost grows with the terms and not with their pairs.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from knowgraft.curate.scorer.features import Shortlists
from knowgraft.curate.scorer.guessing import Correction, Scores
from knowgraft.curate.scorer.ranker import list_loss, with_none
from knowgraft.curate.scorer.rankers import Arrays
from knowgraft.curate.scorer.structure import Structure, pick
from knowgraft.curate.scorer.terms import Floats
from knowgraft.engine import Embedder
from knowgraft.engine.training import Schedule, train
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.progress import Progress

if TYPE_CHECKING:
    pass

EPOCHS, LESSONS_A_STEP = 3, 2
DEFINITION_WORDS = 20
# The rankers have seen the examples, so in training they are half believed.
RANKERS_SHARE = 0.5
PREFIX = "pointer/"


class Pointer(nn.Module):
    def __init__(self, embedder: Embedder) -> None:
        from knowgraft.engine.encoder import Encoder

        super().__init__()
        self.encoder: Encoder = Encoder(embedder.source, embedder.options)
        self.network, self.width = self.encoder.network, self.encoder.embed(["a"])[0].shape[1]
        self.head = nn.utils.skip_init(nn.Linear, self.width, 2 * self.width + 2)
        nn.init.normal_(
            self.head.weight, std=0.06 / self.width**0.5, generator=torch.Generator().manual_seed(embedder.seed)
        )
        nn.init.zeros_(self.head.bias)

    def roles(self, vectors: Tensor) -> tuple[Tensor, ...]:
        """Each term as a child, as a parent, how general it is, and how like a root."""
        vectors = normalize(vectors.float().cpu())
        child, parent, general, rootlike = self.head(8 * vectors).split([self.width, self.width, 1, 1], 1)
        return normalize(vectors + child / 4), normalize(vectors + parent / 4), 5 * general[:, 0], 5 + 5 * rootlike

    def learn(self, lessons: Sequence[tuple[Taxonomy, Scores]], seed: int, progress: Progress) -> Arrays:
        tokens = [self.encoder.tokenize(_texts(lesson))[0] for lesson, _ in lessons]
        right = [
            with_none((pick(Structure.of(lesson).parents, scores.candidates) > 0) & scores.filled)
            for lesson, scores in lessons
        ]
        random = np.random.default_rng(seed)
        order = np.concatenate([random.permutation(len(lessons)) for _ in range(EPOCHS)])

        def loss_at(step: int) -> Tensor:
            chosen = order[step * LESSONS_A_STEP : (step + 1) * LESSONS_A_STEP]
            vectors = self.encoder.forward([each for at in chosen for each in tokens[at]])
            total = torch.zeros(())
            for at, own in zip(chosen, vectors.split([len(tokens[at]) for at in chosen]), strict=True):
                scores = lessons[at][1]
                logits = pointing(
                    self.roles(own), np.arange(len(own)), scores.candidates
                ) + RANKERS_SHARE * torch.from_numpy(scores.logits)
                total = total + list_loss(logits, torch.from_numpy(right[at])) * len(own) / 40
            return total

        groups = [
            (list(self.network.parameters()), 1e-4 * 384 / max(self.width, 384)),
            (list(self.head.parameters()), 1e-3),
        ]
        train(groups, loss_at, None, Schedule(-(-len(order) // LESSONS_A_STEP)), progress=progress)
        return {PREFIX + name: weight.cpu().half().numpy() for name, weight in self.state_dict().items()}

    def correction(self, learned: Arrays, terms: Taxonomy, progress: Progress) -> Correction:
        self.load_state_dict({name: torch.from_numpy(learned[PREFIX + name]) for name in self.state_dict()})
        with torch.no_grad():
            roles = self.roles(torch.from_numpy(self.encoder.freeze().embed(_texts(terms), progress)[0]))

        def logits(lists: Shortlists) -> Floats:
            return pointing(roles, lists.queries, lists.candidates).numpy()

        return logits


def pointing(roles: tuple[Tensor, ...], rows: Indices, candidates: Indices) -> Tensor:
    """(queries, candidates + 1), to add to a ranker's logits."""
    child, parent, general, rootlike = roles
    places = torch.from_numpy(candidates)
    return torch.cat(
        [10 * torch.einsum("qd,qkd->qk", child[rows], parent[places]) + general[places], rootlike[rows]], 1
    )


def _texts(terms: Taxonomy) -> list[str]:
    openings = (" ".join(definition.split()[:DEFINITION_WORDS]) for definition in terms.definitions)
    return [f"{name}: {opening}" if opening else name for name, opening in zip(terms.names, openings, strict=True)]
