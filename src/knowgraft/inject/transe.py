"""TransE (Bordes et al. 2013): a head's vector plus its relation's lies near the tail's."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from knowgraft.engine import batching, kernels
from knowgraft.engine.training import Schedule, train
from knowgraft.inject.vectors import Matrix
from knowgraft.knowledge import Graph
from knowgraft.progress import Progress

# A step takes this share of the triples. Each step updates every vector, so a fixed batch would be quadratic.
STEPS, STEPS_AN_EPOCH, MIN_BATCH = 240, 8, 512
NEGATIVES, SHARPNESS, RATE, SAMPLE = 128, 8.0, 0.03, 2000


def translation_loss(moved: Tensor, right: Tensor, wrong: Tensor, is_right: Tensor) -> Tensor:
    """The right end must be nearer than each wrong one. For ends of length 1, that is a greater product."""
    own = torch.linalg.vecdot(moved, right)[:, None]
    scores = SHARPNESS * torch.cat([own, (moved @ wrong.T).masked_fill(is_right, -torch.inf)], 1)
    return -scores.log_softmax(1)[:, 0].mean()


def transe(graph: Graph, dimensions: int, device: str, seed: int, progress: Progress) -> tuple[Matrix, float]:
    """The entities' vectors, and how often the entity nearest to head plus relation is a right tail."""
    where, random = kernels.choose_device(device), np.random.default_rng(seed)
    triples = torch.from_numpy(graph.triples).to(where)
    entities, relations = (
        nn.Parameter(
            torch.from_numpy(random.standard_normal((count, dimensions), np.float32) / dimensions**0.5).to(where)
        )
        for count in (len(graph.ids), len(graph.edges))
    )
    size = min(len(triples), max(MIN_BATCH, -(-len(triples) // STEPS_AN_EPOCH)))
    order = torch.from_numpy(batching.drawn_order(len(triples), STEPS_AN_EPOCH * size, random)).view(-1, size)
    drawn = torch.from_numpy(random.integers(len(triples), size=(STEPS, NEGATIVES)))

    def loss_at(step: int) -> Tensor:
        heads, kinds, tails = triples[order[step % STEPS_AN_EPOCH]].T
        # Wrong ends are drawn from the triples, so that they are as common, and of the same kinds, as right ones.
        wrong = triples[drawn[step]][:, ::2].flatten()
        ends = functional.normalize(functional.embedding(torch.cat([heads, tails, wrong]), entities), dim=1)
        (head, tail, others), shift = ends.split([size, size, len(wrong)]), functional.embedding(kinds, relations)
        forward = translation_loss(head + shift, tail, others, tails[:, None] == wrong)
        return forward + translation_loss(tail - shift, head, others, heads[:, None] == wrong)

    train([([entities, relations], RATE)], loss_at, None, Schedule(STEPS, evaluations=1), progress=progress)
    vectors = functional.normalize(entities.detach(), dim=1)
    heads, kinds, _ = triples[random.permutation(len(triples))[:SAMPLE]].T
    tails, known = triples[:, 2].unique(), set(map(tuple, triples[torch.isin(triples[:, 0], heads)].tolist()))
    moved, possible = vectors[heads] + relations.detach()[kinds], vectors[tails]
    nearest = torch.cat([tails[(some @ possible.T).argmax(1)] for some in moved.split(100)])
    hits = [triple in known for triple in zip(heads.tolist(), kinds.tolist(), nearest.tolist(), strict=True)]
    return vectors.cpu().numpy(), 100 * sum(hits) / len(hits)
