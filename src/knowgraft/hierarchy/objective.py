"""What is trained on a hierarchy: the batches, the loss, and the score that stops it."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from knowgraft.errors import KnowgraftError
from knowgraft.hierarchy import long_texts
from knowgraft.hierarchy.geometries.cosine import Geometry
from knowgraft.hierarchy.leaf_task import HeldOutTexts, LeafTask, TaskScores
from knowgraft.hierarchy.losses import property_loss, property_weights
from knowgraft.hierarchy.neighbourhoods import UNRELATED, kinds_among, neighbourhoods
from knowgraft.hierarchy.proxies import (
    TaskBatches,
    narrowness,
    proxy_loss,
    proxy_rate,
    starting_proxies,
    steps_for_items,
)
from knowgraft.hierarchy.splits import TaxonomySplit
from knowgraft.knowledge import Indices
from knowgraft.models import Embeddings
from knowgraft.models.batching import Tokens
from knowgraft.models.frozen_layers import FrozenLayers
from knowgraft.models.sentence_encoder import SentenceEncoder, Vectors
from knowgraft.progress import Progress, no_progress
from knowgraft.registry.hierarchy_methods import GEOMETRIES
from knowgraft.runtime.seeding import seeded
from knowgraft.training.config import TrainingConfig, TrainingDefaults
from knowgraft.training.distillation.embeddings import EmbeddingDistillation
from knowgraft.training.objective import Objective
from knowgraft.training.optimizer import ParameterGroups

# A batch is about this many related concepts, and every triplet among them counts.
DEFAULTS = TrainingDefaults(
    batch_size=56,
    learning_rate=1e-4,
    width=384,
    min_width=96,
    adapter_factor=8,
    epochs=2,
    min_steps=320,
    max_steps=2000,
    max_epochs=15,
)
HEAD_RATE = 1e-3
CALIBRATION_BATCHES = 8
# Beside the loss of the properties. Items are the task itself, and synonyms only stand for it.
TASK_WEIGHT = 0.3
ITEMS_WEIGHT = 1.2
ITEMS_RATE_FACTOR = 1.5


@dataclass(frozen=True)
class HierarchyConfig:
    properties: tuple[str, ...]
    template: str
    loss: str
    geometry: str
    retention: float
    task_weight: float


class HierarchyObjective(Objective):
    backbone: SentenceEncoder
    head: Geometry
    evaluations = 6

    def __init__(
        self,
        encoder: SentenceEncoder,
        split: TaxonomySplit,
        method: HierarchyConfig,
        config: TrainingConfig,
        distillation: EmbeddingDistillation,
        task: LeafTask | None,
        seed: int,
        is_long: bool = False,
    ) -> None:
        """`is_long` takes the shortcuts of `long_texts`."""
        self.backbone = encoder
        self.seed = seed
        self._split = split
        self._method = method
        self._distillation = distillation
        self._held_out = task.held_out if task else None
        self._held_out_tokens = self._tokenized(self._held_out.texts) if self._held_out else []
        self._is_long = is_long
        self._dev = split.dev.sample(size=long_texts.DEV_CONCEPTS) if is_long else split.dev
        self._weights = property_weights(method.properties)
        self._tokens: dict[int, Tokens] = {}
        self._batches: list[Indices] = []
        size = config.batch_size or DEFAULTS.batch_size
        self._add_epoch(size)
        defaults = DEFAULTS
        self._retention = 1
        if is_long:
            defaults = long_texts.with_top_layers(DEFAULTS, encoder.depth)
            self._retention = long_texts.RETENTION_FACTOR
            self.evaluations = long_texts.EVALUATIONS
        self._task_weight = method.task_weight * (ITEMS_WEIGHT if task and task.items else TASK_WEIGHT)
        if task and task.items:
            rate = ITEMS_RATE_FACTOR * defaults.learning_rate
            least = steps_for_items(task, self._tokenized)
            most_epochs = max(defaults.max_epochs, least / len(self._batches))
            defaults = replace(
                defaults, min_steps=max(defaults.min_steps, least), max_epochs=most_epochs, learning_rate=rate
            )
        self.plan = config.plan(defaults, len(self._batches) * size, encoder.token_vectors.shape[1])
        while len(self._batches) < self.plan.batches:
            self._add_epoch(size)
        share = size / DEFAULTS.batch_size
        self._task_batches = TaskBatches(task, self._tokenized, self.plan.batches, share, seed) if task else None
        self._frozen = self._frozen_layers()
        if task:
            start = starting_proxies(task, lambda texts: self._vectors_of(self._tokenized(texts)))
            self._proxies = nn.Parameter(torch.tensor(start, device=encoder.device))
            self._narrowness = narrowness(start)
            self._proxy_rate = proxy_rate(start)
            if not task.items:  # in a narrow cone its gradients are so much steeper, and would drown the properties'
                self._task_weight /= self._narrowness
        if self._held_out:
            self._hits_before = self._hits(self._held_out)
        with seeded(seed):
            self._calibrate()
        first_batch = self._tokens_of(self._batches[0])
        self._thins = is_long and long_texts.sampling_noise(encoder, self._frozen, first_batch) < long_texts.MAX_NOISE

    def _add_epoch(self, batch_size: int) -> None:
        kinship = self._split.train.kinship
        usable = self._split.usable
        shuffler = random.Random(f"{self.seed}/{len(self._batches)}")
        epoch = list(neighbourhoods(kinship, kinship.is_anchor & usable, usable, batch_size, shuffler))
        self._batches += shuffler.sample(epoch, len(epoch))

    def _frozen_layers(self) -> FrozenLayers | None:
        encoder = self.backbone
        count = int(self.plan.freeze) if self.plan.freeze.isdecimal() else 0
        if not 0 < count < encoder.depth or not encoder.can_pack or self.plan.dropout:
            return None
        concepts, uses = np.unique(np.concatenate(self._batches[: self.plan.batches]), return_counts=True)
        commonest_first = concepts[np.argsort(-uses, kind="stable")]
        names = self._task_batches.name_tokens if self._task_batches else []
        scored = [*self._dev_tokens, *self._held_out_tokens]
        return FrozenLayers(
            encoder, count, [*scored, *names, *self._tokens_of(commonest_first), *self._distillation.tokens]
        )

    @cached_property
    def _dev_tokens(self) -> list[Tokens]:
        return self._tokenized(self._dev.texts)

    def _tokenized(self, texts: list[str]) -> list[Tokens]:
        return self.backbone.tokenize(texts)[0]

    @torch.no_grad()
    def _calibrate(self) -> None:
        """Models differ tenfold in how widely their distances spread, so the loss is scaled to this one's."""
        batches = self._batches[: min(CALIBRATION_BATCHES, self.plan.batches)]
        vectors = [self.backbone.forward(self._tokens_of(members), self._frozen) for members in batches]
        self.head = GEOMETRIES[self._method.geometry].load()(vectors[0].shape[1]).to(self.backbone.device)
        self.head.calibrate(torch.cat(vectors))
        related = [
            self.head.distances(rows).cpu().numpy()[kinds_among(self._split.train.kinship, members) != UNRELATED]
            for rows, members in zip(vectors, batches, strict=True)
        ]
        if not sum(map(len, related)):
            raise KnowgraftError(
                "The concepts left for training are not related to each other. Hold out fewer of them."
            )
        self._spread = max(float(np.concatenate(related).std()), 1e-3)

    def _tokens_of(self, members: Indices) -> list[Tokens]:
        if fresh := [concept for concept in members.tolist() if concept not in self._tokens]:
            tokenized = self._tokenized([self._split.train.texts[concept] for concept in fresh])
            self._tokens.update(zip(fresh, tokenized, strict=True))
        return [self._tokens[concept] for concept in members.tolist()]

    def parameter_groups(self) -> ParameterGroups:
        return [
            (self.backbone.trainable_parameters(), self.plan.learning_rate),
            (list(self.head.parameters()), HEAD_RATE),
            *([([self._proxies], self._proxy_rate)] if self._task_batches else []),
        ]

    def loss(self, batch: int) -> Tensor:
        members = self._batches[batch]
        kept, targets = self._distillation.draw(random.Random(f"{self.seed}/kept/{batch}"))
        thinning = np.random.default_rng([self.seed, batch]) if self._thins else None
        vectors = self.backbone.forward(self._tokens_of(members) + kept, self._frozen, thinning)
        concepts, others = vectors.split([len(members), len(kept)])
        kinds = kinds_among(self._split.train.kinship, members)
        return (
            property_loss(self.head.distances(concepts), kinds, self._weights, self._method.loss, self._spread)
            + self.head.direction_loss(concepts, torch.from_numpy(kinds).to(concepts.device))
            + self._retention * self._distillation.loss(others, targets)
            + self._task_loss(batch)
        )

    def _task_loss(self, batch: int) -> Tensor | float:
        if self._task_batches is None:
            return 0.0
        drawn = self._task_batches[batch]
        if not drawn.tokens:
            return 0 * self._proxies.sum()  # data-parallel steps expect a gradient for every weight
        vectors = self.backbone.forward(drawn.tokens, self._frozen)
        return self._task_weight * proxy_loss(vectors, self._proxies, drawn.leaves, drawn.named, self._narrowness)

    def evaluate(self) -> float:
        """The mean of the task's score and the properties'. It is 0 for a model that has become worse at the task."""
        if self._held_out is None:
            return self._property_score()
        hits = self._hits(self._held_out)
        if hits.sum() < self._hits_before.sum():
            return 0.0
        return (100 * float(hits.mean()) + self._property_score()) / 2

    def task_scores(self) -> TaskScores | None:
        """Of the untouched model, and of the present one."""
        held_out = self._held_out
        return held_out.scores(self._hits_before, self._hits(held_out), self.seed) if held_out else None

    def _hits(self, held_out: HeldOutTexts) -> NDArray[np.bool_]:
        return held_out.hits(self._vectors_of(self._held_out_tokens))

    def _property_score(self) -> float:
        """The mean of the properties that are taught."""
        dev = self._dev
        scores = dev.scores(self.head.probed(self._vectors_of(self._dev_tokens)), self.head.distance)
        taught = [scores[name] for name in self._method.properties if name in scores]
        if not taught:
            raise KnowgraftError(
                f"The dev concepts of {dev.taxonomy.origin.source} have no ternary of {', '.join(self._weights)}. "
                "Teach other `properties`, or give another `dev`."
            )
        return sum(taught) / len(taught)

    @torch.no_grad()
    def _vectors_of(self, tokens: list[Tokens]) -> Vectors:
        if self._frozen is None:
            return self.backbone.snapshot().embed_tokens(tokens)
        return self.backbone.embed_tokens(tokens, self._frozen)

    @torch.no_grad()
    def embed(self, snapshot: SentenceEncoder, texts: list[str], progress: Progress = no_progress) -> Embeddings:
        """What `snapshot` gives, which is a copy of the backbone as it is now."""
        tokens, cuts = snapshot.tokenize(texts)
        if self._is_long and self.backbone.precision == snapshot.precision:  # half of the work is done
            vectors = self.backbone.embed_tokens(tokens, self._frozen, progress)
        else:
            vectors = snapshot.embed_tokens(tokens, progress=progress)
        return Embeddings(vectors, sum(cuts), snapshot.precision)
