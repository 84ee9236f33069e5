"""TransE (Bordes et al. 2013): a head's vector plus its relation's lies near the tail's.

Unlike the paper, the loss is a softmax over many wrong ends in place of a margin over one, and the wrong ends are drawn
from the triples.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from knowgraft.errors import KnowgraftError
from knowgraft.inject.entity_vectors.files import Matrix, Vectors
from knowgraft.inject.entity_vectors.task import EmbeddedEntities, EmbeddingTask
from knowgraft.knowledge import Graph
from knowgraft.models import kernels
from knowgraft.progress import Progress
from knowgraft.runtime.ordering import drawn_order
from knowgraft.training.loop import train
from knowgraft.training.schedule import Schedule

# A step takes this share of the triples. Each step updates every vector, so a fixed batch would be quadratic.
STEPS = 240
STEPS_AN_EPOCH = 8
MIN_BATCH = 512
NEGATIVES = 128
SHARPNESS = 8.0
RATE = 0.03
SAMPLE = 2000
HELD_OUT_SHARE = 0.1
MIN_HELD_OUT = 10


def translation_loss(moved: Tensor, right: Tensor, wrong: Tensor, is_right: Tensor) -> Tensor:
    """The right end must be nearer than each wrong one. For ends of length 1, that is a greater product."""
    own = torch.linalg.vecdot(moved, right)[:, None]
    scores = SHARPNESS * torch.cat([own, (moved @ wrong.T).masked_fill(is_right, -torch.inf)], 1)
    return -scores.log_softmax(1)[:, 0].mean()


class Fitted(NamedTuple):
    entities: Tensor  # of length 1
    relations: Tensor


def embed(task: EmbeddingTask) -> EmbeddedEntities:
    vectors, fit = fit_vectors(task)
    held_out_fit, count = held_out_hits(
        task.knowledge.graph, task.dimensions, task.options.device, task.seed, task.progress
    )
    notices = list(task.knowledge.facts.notices)
    if held_out_fit is None:
        notices.append("Too few triples can be held out with both their ends in others, so only the fit is known.")
    return EmbeddedEntities(vectors, notices, fit=fit, held_out_fit=held_out_fit, held_out_triples=count)


def fit_vectors(task: EmbeddingTask) -> tuple[Vectors, float]:
    """For the entities that are in a triple; and their fit."""
    graph = task.knowledge.graph
    if not len(graph):
        raise KnowgraftError(
            f"{graph.origin.source} has no triples to make entity vectors from. Give a graph that has."
        )
    matrix, fit = transe(graph, task.dimensions, task.options.device, task.seed, task.progress)
    used = np.unique(graph.triples[:, ::2])
    return Vectors([graph.ids[index] for index in used], matrix[used]), fit


def transe(graph: Graph, dimensions: int, device: str, seed: int, progress: Progress) -> tuple[Matrix, float]:
    """The entities' vectors, and on how many of their own triples the entity nearest to head plus relation is right."""
    random = np.random.default_rng(seed)
    triples = torch.from_numpy(graph.triples).to(kernels.choose_device(device))
    fitted = _fit(graph, triples, dimensions, random, progress)
    sample = triples[torch.from_numpy(random.permutation(len(triples))[:SAMPLE])]
    return fitted.entities.cpu().numpy(), _hits_at_1(fitted, sample, triples, filtered=triples[:0])


def held_out_hits(
    graph: Graph, dimensions: int, device: str, seed: int, progress: Progress
) -> tuple[float | None, int]:
    """Filtered Hits@1 on tails, from a fit of its own that leaves out some triples; and how many those are."""
    random = np.random.default_rng(seed)
    triples = torch.from_numpy(graph.triples).to(kernels.choose_device(device))
    is_held_out = torch.from_numpy(_held_out(graph, random)).to(triples.device)
    count = int(is_held_out.sum())
    if count < MIN_HELD_OUT:
        return None, 0
    trained = triples[~is_held_out]
    fitted = _fit(graph, trained, dimensions, random, progress)
    return _hits_at_1(fitted, triples[is_held_out], triples, filtered=trained), count


def _held_out(graph: Graph, random: np.random.Generator) -> NDArray[np.bool_]:
    """Only triples whose ends and relation stay in others, since they would have no vector."""
    triples = graph.triples
    entity_uses = np.bincount(triples[:, ::2].ravel())
    relation_uses = np.bincount(triples[:, 1])
    chosen = np.zeros(len(triples), dtype=bool)
    wanted = min(SAMPLE, int(HELD_OUT_SHARE * len(triples)))
    for row in random.permutation(len(triples)):
        if not wanted:
            break
        head, relation, tail = triples[row]
        if head != tail and min(entity_uses[head], entity_uses[tail], relation_uses[relation]) > 1:
            entity_uses[[head, tail]] -= 1
            relation_uses[relation] -= 1
            chosen[row] = True
            wanted -= 1
    return chosen


def _hits_at_1(fitted: Fitted, asked: Tensor, right: Tensor, filtered: Tensor) -> float:
    """How often the nearest of all tails makes a `right` triple. The tails of `filtered` triples are passed over."""
    tails = right[:, 2].unique()
    tail_vectors = fitted.entities[tails]
    right_tails = _tails_by_question(right, asked)
    filtered_tails = _tails_by_question(filtered, asked)
    hits = 0
    for batch in asked.split(100):
        closeness = (fitted.entities[batch[:, 0]] + fitted.relations[batch[:, 1]]) @ tail_vectors.T
        for (head, relation, _), row in zip(batch.tolist(), closeness, strict=True):
            row[torch.searchsorted(tails, tails.new_tensor(filtered_tails[head, relation]))] = -torch.inf
            hits += int(tails[row.argmax()]) in right_tails[head, relation]
    return 100 * hits / len(asked)


def _tails_by_question(triples: Tensor, asked: Tensor) -> defaultdict[tuple[int, int], list[int]]:
    found = defaultdict(list)
    for head, relation, tail in triples[torch.isin(triples[:, 0], asked[:, 0])].tolist():
        found[head, relation].append(tail)
    return found


def _fit(graph: Graph, triples: Tensor, dimensions: int, random: np.random.Generator, progress: Progress) -> Fitted:
    where = triples.device
    entities, relations = (
        nn.Parameter(
            torch.from_numpy(random.standard_normal((count, dimensions), np.float32) / dimensions**0.5).to(where)
        )
        for count in (len(graph.ids), len(graph.edges))
    )
    size = min(len(triples), max(MIN_BATCH, -(-len(triples) // STEPS_AN_EPOCH)))
    order = torch.from_numpy(drawn_order(len(triples), STEPS_AN_EPOCH * size, random)).view(-1, size)
    drawn = torch.from_numpy(random.integers(len(triples), size=(STEPS, NEGATIVES)))

    def loss_at(step: int) -> Tensor:
        heads, kinds, tails = triples[order[step % STEPS_AN_EPOCH]].T
        # Wrong ends are drawn from the triples, so that they are as common, and of the same kinds, as right ones.
        wrong = triples[drawn[step]][:, ::2].flatten()
        ends = functional.normalize(functional.embedding(torch.cat([heads, tails, wrong]), entities), dim=1)
        head, tail, others = ends.split([size, size, len(wrong)])
        shift = functional.embedding(kinds, relations)
        forward = translation_loss(head + shift, tail, others, tails[:, None] == wrong)
        return forward + translation_loss(tail - shift, head, others, heads[:, None] == wrong)

    train([([entities, relations], RATE)], loss_at, None, Schedule(STEPS, evaluations=1), progress=progress)
    return Fitted(functional.normalize(entities.detach(), dim=1), relations.detach())
