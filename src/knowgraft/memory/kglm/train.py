"""Train the chooser. The language model reads each example once, and is never changed."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss

from knowgraft.knowledge.verbaliser import Statement
from knowgraft.memory.kglm.data import KglmExample, verbalised
from knowgraft.memory.kglm.model import MAX_PARENTS, NEW_ENTITY, NO_ENTITY, RELATED_ENTITY, KglmHead
from knowgraft.memory.triples import Triples
from knowgraft.models.lm import Encoded
from knowgraft.models.lm.hidden_states import HiddenStateExtractor
from knowgraft.progress import Progress
from knowgraft.runtime.seeding import seeded
from knowgraft.training.loop import train
from knowgraft.training.schedule import Schedule

STEPS = 400
POSITIONS_A_STEP = 384
FACTS_A_STEP = 96
RATE = 2e-3
# Against wordings that it has not met: noise on the states, and some doubt about every relation.
NOISE = 3.0
SMOOTHING = 0.01
INSIDE = -1  # a later token of a mention, which is spelled and not chosen


class Related(NamedTuple):
    """A place where a fact's object comes next. Places count through all the examples."""

    place: int
    relation: int
    parent: int  # among the mentions; MAX_PARENTS for one that the graph lacks
    ends: list[int]  # of the mentions so far, the latest first; -1 past the last


def _labels(
    example: KglmExample, encoded: Encoded, length: int, shift: int, first: int, relations: dict[str, int]
) -> tuple[list[int], list[Related]]:
    """The state at a place predicts the next token. `shift` is 1 where a start token comes first."""
    kinds = [NO_ENTITY] * length
    related = []
    local = dict[str, int]()
    for mention in example.mentions:
        span = encoded.within(mention.span)
        if not span or span.stop + shift > length:
            continue
        place = span.start + shift - 1
        end = span.stop + shift - 1
        kinds[place + 1 : end] = [INSIDE] * (end - place - 1)
        if place >= 0:
            kinds[place] = RELATED_ENTITY if mention.relation else NEW_ENTITY
        if place >= 0 and mention.relation:
            latest = list(local)[::-1][:MAX_PARENTS]
            ends = [first + local[each] for each in latest] + [-1] * (MAX_PARENTS - len(latest))
            parent = latest.index(mention.parent) if mention.parent in latest else MAX_PARENTS
            related.append(Related(first + place, relations[mention.relation], parent, ends))
        local.pop(mention.entity, None)
        if mention.is_known:
            local[mention.entity] = end
    return kinds, related


def choice_loss(
    chooser: KglmHead, states: Tensor, mentions: Tensor, gaps: Tensor, relations: Tensor, parents: Tensor
) -> Tensor:
    chosen = chooser.parents(chooser.features(states), chooser.features(mentions), gaps)
    return cross_entropy(chooser.relation(states), relations, label_smoothing=SMOOTHING) + nll_loss(chosen, parents)


def train_kglm(
    model: HiddenStateExtractor, triples: Triples, linked: Sequence[KglmExample], seed: int, progress: Progress
) -> None:
    """Within a write."""
    draw = random.Random(seed)
    wordings = triples.wordings()
    examples = [*verbalised(triples, draw), *linked]
    relations = {key: index for index, key in enumerate(wordings)}
    texts = model.text.encode([Statement(example.text) for example in examples])
    # Prompts come with a start token and without.
    shifts = [int(draw.random() < 0.6 or not text.tokens) for text in texts]
    sequences = [
        ((model.start,) * shift + text.tokens)[: model.limit] for text, shift in zip(texts, shifts, strict=True)
    ]
    kinds = list[int]()
    related = list[Related]()
    for example, text, sequence, shift in zip(examples, texts, sequences, shifts, strict=True):
        own, facts = _labels(example, text, len(sequence), shift, len(kinds), relations)
        kinds += own
        related += facts
    states = torch.cat(model.last_states(sequences, "Reading examples", progress))
    labels = torch.tensor(kinds)
    with seeded(seed):
        chooser = KglmHead(states.shape[1], list(relations))
    chooser.mean = states.mean(0)
    chooser.spread = states.std(0) + 1e-6
    states = chooser.standard(states)
    judged = (labels != INSIDE).nonzero()[:, 0]
    places, wanted, parents, ends = (torch.tensor(column) for column in zip(*related, strict=True))
    noise = NOISE * torch.randn(8 * POSITIONS_A_STEP, states.shape[1], generator=torch.Generator().manual_seed(seed))

    def loss_at(step: int) -> Tensor:
        generator = torch.Generator().manual_seed(seed + step)

        def drawn(limit: int, count: int) -> Tensor:
            return torch.randint(limit, (count,), generator=generator)

        some = judged[drawn(len(judged), POSITIONS_A_STEP)]
        facts = drawn(len(places), FACTS_A_STEP)
        noisy, asking = (states[each] + noise[drawn(len(noise), len(each))] for each in (some, places[facts]))
        gaps = torch.where(ends[facts] < 0, -1, places[facts, None] - ends[facts])
        kind_loss = cross_entropy(chooser.kind(chooser.features(noisy)), labels[some])
        return kind_loss + choice_loss(chooser, asking, states[ends[facts]], gaps, wanted[facts], parents[facts])

    train([(list(chooser.parameters()), RATE)], loss_at, None, Schedule(STEPS, evaluations=1), progress=progress)
    chooser.save(triples.store, wordings, len(linked))
