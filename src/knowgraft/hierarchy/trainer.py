"""One seed's training on a hierarchy, between two probes of the held-out concepts."""

from collections.abc import Sequence
from dataclasses import replace

from knowgraft.hierarchy import long_texts
from knowgraft.hierarchy.leaf_task import LeafTask
from knowgraft.hierarchy.objective import HierarchyConfig, HierarchyObjective
from knowgraft.hierarchy.probe import layer_scores
from knowgraft.hierarchy.results import ModelScores
from knowgraft.hierarchy.splits import TaxonomySplit
from knowgraft.hierarchy.teach_results import SeedResult
from knowgraft.models import Embeddings, ModelSource
from knowgraft.models.sentence_encoder import SentenceEncoder
from knowgraft.training.distillation.embeddings import EmbeddingDistillation, ScoredPair
from knowgraft.training.run import TrainingRun


class HierarchyTrainer:
    before: ModelScores  # known once the first seed has begun

    def __init__(
        self,
        run: TrainingRun,
        source: ModelSource,
        split: TaxonomySplit,
        method: HierarchyConfig,
        task: LeafTask | None,
        keep_texts: Sequence[str],
        keep_pairs: Sequence[ScoredPair],
        by_layer: bool,
    ) -> None:
        self._run = run
        self._source = source
        self._split = split
        self._method = method
        self._by_layer = by_layer
        untouched = SentenceEncoder(source, run.options.exact())
        is_long = long_texts.takes_shortcuts(untouched, split.train.texts, run.config)
        # A run goes on as it began, and the first release trained every layer, with no task.
        resumed = run.resumed_settings()
        self.task = task if not resumed or resumed.get("task") else None
        self.is_long = bool(resumed.get("long texts")) if resumed else is_long
        definitions = zip(split.train.taxonomy.definitions, split.usable, strict=True)
        nearby = [definition for definition, is_usable in definitions if definition and is_usable]
        if self.is_long:
            nearby = [" ".join(definition.split()[: long_texts.KEPT_WORDS]) for definition in nearby]
        self._distillation = EmbeddingDistillation(
            untouched, nearby, keep_texts, keep_pairs, set(split.train.texts), method.retention
        )
        self._untouched: SentenceEncoder | None = untouched

    def train_seed(self, seed: int) -> tuple[SeedResult, HierarchyObjective]:
        run = self._run
        encoder = SentenceEncoder(self._source, run.options, trainable=True, adapter=run.config.adapter, seed=seed)
        objective = HierarchyObjective(
            encoder, self._split, self._method, run.config, self._distillation, self.task, seed, self.is_long
        )
        texts = self._split.test.texts
        if self._untouched:
            embedded = objective.embed(self._untouched, texts, run.progress)
            self.before = self._test(self._untouched, embedded, "cosine", seed)
            self._untouched = None
        log = run.fit(objective)
        frozen = encoder.snapshot(run.options.exact().precision)
        embedded = objective.embed(frozen, texts, run.progress)
        embedded = replace(embedded, vectors=objective.head.probed(embedded.vectors))
        scores = self._test(frozen, embedded, objective.head.distance, seed)
        result = SeedResult(
            seed=seed,
            scores=scores.scores,
            task=objective.task_scores(),
            dev_before=log.history[0][1],
            dev_after=log.best_score,
            dev_history=log.history,
            steps=log.step,
            planned_steps=log.planned_steps,
            best_step=log.best_step,
            seconds=log.seconds,
            stopped=log.stopped,
            retention=self._distillation.measure(frozen),
            unit_hits=scores.unit_hits,
            _model_scores=scores,
        )
        return result, objective

    def _test(self, frozen: SentenceEncoder, embedded: Embeddings, distance: str, seed: int) -> ModelScores:
        test = self._split.test
        progress = self._run.progress
        scores = test.grade(self._source.name, self._source.revision, embedded, distance, seed, progress)
        if self._by_layer:
            return replace(scores, by_layer=layer_scores(test, frozen, distance, progress))
        return scores
