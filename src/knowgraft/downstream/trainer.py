"""One model's runs: for each seed, perhaps the original task first, and then each size of the new one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import nn

from knowgraft.cache.runs import RunCache
from knowgraft.downstream.data import Splits
from knowgraft.downstream.metrics import SPEARMAN, Counts
from knowgraft.downstream.objective import DEFAULTS, TASKS, TaskObjective, counted, predictions
from knowgraft.downstream.tasks import EncodedItem, Task
from knowgraft.errors import KnowgraftError
from knowgraft.formats.texts import read_lines
from knowgraft.knowledge.general_text import GENERAL_TEXT
from knowgraft.knowledge.items import Item
from knowgraft.models import ModelSource
from knowgraft.models.span_encoder import SpanEncoder
from knowgraft.training.checkpoints import Checkpoint
from knowgraft.training.config import TrainingConfig
from knowgraft.training.log import INTERRUPTED
from knowgraft.training.run import TrainingRun
from knowgraft.training.saving import load_head

# "test", and perhaps "before" and "original", have counts for each row. The other entries have one number.
RunCounts = dict[str, Counts]
GENERAL_PAIRS = 300
ORIGINAL = "original"  # the stage before the sizes


@dataclass(frozen=True)
class Prepared:
    splits: Splits
    task: Task
    dev: list[EncodedItem]
    test: list[EncodedItem]


def general_similarity() -> Splits:
    """What is watched when no original task is named. Its right answers are the model's own, before training."""
    lines = read_lines(GENERAL_TEXT)
    draw = np.random.default_rng(0)
    pairs = (draw.choice(len(lines), 2, replace=False) for _ in range(GENERAL_PAIRS))
    items = [Item("", lines[first], lines[second]) for first, second in pairs]
    return Splits("similarity", "the model's earlier similarities of general text", [], [], items, [], SPEARMAN, [])


@dataclass
class TransferTrainer:
    run: TrainingRun
    source: ModelSource
    splits: Splits
    original: Splits | None
    max_length: int
    store: RunCache

    def __post_init__(self) -> None:
        described = [
            splits and (splits.describe() | {"source": "", "labels": splits.labels, "metric": splits.metric.name})
            for splits in (self.splits, self.original)
        ]
        config = self.run.config
        training: dict[str, object] = {
            "epochs": config.epochs,
            "learning_rate": config.learning_rate,
            "max_length": self.max_length,
        }
        # Any other option is in the key only where it is set, so that a new one leaves stored checkpoints in reach.
        usual = TrainingConfig().deciding_weights()
        training |= {name: value for name, value in config.deciding_weights().items() if value != usual[name]}
        settings = training, self.run.options.precision, self.run.options.device
        self.store = self.store.within(self.source.revision, described, settings)
        self.resumed = 0
        self._before: dict[int, Counts] = {}  # by seed: the original task's counts before the new one is trained on

    @cached_property
    def encoder(self) -> SpanEncoder:
        config = self.run.config
        encoder = SpanEncoder(self.source, self.run.options, trainable=True, adapter=config.adapter)
        encoder.set_frozen(config.frozen_part(DEFAULTS))
        self._untouched = [weight.detach().to("cpu", copy=True) for weight in encoder.trainable_parameters()]
        return encoder

    def _prepare(self, splits: Splits) -> Prepared:
        task = TASKS[splits.task](self.encoder, splits.labels, self.max_length)
        return Prepared(splits, task, task.encode(splits.dev), task.encode(splits.test))

    @cached_property
    def _new(self) -> Prepared:
        return self._prepare(self.splits)

    @cached_property
    def _old(self) -> Prepared | None:
        if self.original is None:
            return None
        old = self._prepare(self.original)
        if not any(item.place for item in self.original.test):
            own = predictions(old.task, self.encoder.snapshot(), nn.Identity(), old.test)
            pairs = zip(old.test, own, strict=True)
            return replace(
                old, test=[replace(each, item=replace(each.item, value=value)) for each, (value, _) in pairs]
            )
        return old

    def is_tuned_for(self, splits: Splits) -> bool:
        return [self.source.metadata.get(name) for name in ("task", "labels")] == [splits.task, splits.labels]

    @property
    def _shares_head(self) -> bool:
        old = self.original
        return old is not None and (old.task, old.labels) == (self.splits.task, self.splits.labels)

    def check_sizes(self, sizes: Sequence[int]) -> None:
        if 0 in sizes and not (self._shares_head or self.is_tuned_for(self.splits)):
            raise KnowgraftError(
                f"{self.source.name} has no head for this task, so a size of 0 would score a random one. "
                "Give `original` a task of the same kind, or a model that `transfer --out` saved."
            )

    def _head(self, prepared: Prepared, seed: int, items: list[Item]) -> nn.Module:
        head = prepared.task.new_head(seed, items)
        if self.is_tuned_for(prepared.splits):
            load_head(head, self.source)
        return head

    def _fit(self, prepared: Prepared, head: nn.Module, items: list[Item], seed: int, store: RunCache) -> RunCounts:
        task = prepared.task
        objective = TaskObjective(
            task, head, task.encode(items), prepared.dev, prepared.splits.metric, self.run.config, seed
        )
        log = self.run.fit(objective, checkpoint=_checkpoint_in(store))
        if log.stopped == INTERRUPTED:
            raise KeyboardInterrupt
        return {"dev": np.array([log.best_score]), "seconds": np.array([log.seconds])}

    def tune(self, seed: int, size: int) -> tuple[nn.Module, nn.Module | None, RunCounts]:
        """The heads for the new task and the original. A finished checkpoint makes its stage cost nothing."""
        new = self._new
        old = self._old
        old_head = None
        for weight, value in zip(self.encoder.trainable_parameters(), self._untouched, strict=True):
            weight.data.copy_(value)
        if old:
            old_head = self._head(old, seed, old.splits.train)
            if old.splits.train and not self.is_tuned_for(old.splits):
                self._fit(old, old_head, old.splits.train, seed, self.store.within(seed, ORIGINAL))
            if seed not in self._before:
                self._before[seed] = counted(old.task, old_head, old.test, old.splits.metric, self.run.progress)
        # Each size's rows hold those of the smaller sizes, and all models get the same ones.
        chosen = [
            self.splits.train[index] for index in np.random.default_rng(seed).permutation(len(self.splits.train))[:size]
        ]
        head = old_head if old_head is not None and self._shares_head else self._head(new, seed, chosen)
        if not size:
            return head, old_head, {"dev": np.array([-np.inf]), "seconds": np.zeros(1)}
        return head, old_head, self._fit(new, head, chosen, seed, self.store.within(seed, size))

    def counts(self, seed: int, size: int) -> RunCounts:
        store = self.store.within(seed, size)
        stored = store.get()
        if stored is not None:
            self.resumed += 1
            return stored
        head, old_head, counts = self.tune(seed, size)
        new = self._new
        old = self._old
        counts["test"] = counted(new.task, head, new.test, self.splits.metric, self.run.progress)
        if old and old_head is not None:
            counts["original"] = counted(old.task, old_head, old.test, old.splits.metric, self.run.progress)
            counts["before"] = self._before[seed]
        counts["cut"] = np.array([float(sum(example.cut for example in new.test))])
        counts["bfloat16"] = np.array([float(self.encoder.precision == "bfloat16")])
        store.put(counts)
        if self.run.should_stop():
            raise KeyboardInterrupt
        return counts

    def drop_checkpoints(self, seed: int, *stages: int | str) -> None:
        for stage in stages:
            self.store.within(seed, stage).drop_checkpoint()

    def unload(self) -> None:
        for name in ("encoder", "_new", "_old", "_untouched"):
            self.__dict__.pop(name, None)


def _checkpoint_in(store: RunCache) -> Checkpoint:
    """A damaged one is dropped, and its run starts again."""
    checkpoint = Checkpoint(store.checkpoint_path, {})
    try:
        if checkpoint.exists():
            checkpoint.load()
    except KnowgraftError:
        store.drop_checkpoint()
    return checkpoint
