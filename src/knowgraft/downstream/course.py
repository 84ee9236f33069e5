"""One model's runs: for each seed, perhaps the original task first, and then each size of the new one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from threading import Event

import numpy as np
from torch import nn

from knowgraft import team
from knowgraft.downstream.data import Splits
from knowgraft.downstream.fitting import TASKS, Recipe, counted, fit, predictions
from knowgraft.downstream.metrics import SPEARMAN, Counts
from knowgraft.downstream.store import Store
from knowgraft.downstream.tasks import Example, Task
from knowgraft.engine import EngineOptions, ModelSource
from knowgraft.engine.general import GENERAL_TEXT
from knowgraft.engine.saving import load_head
from knowgraft.engine.tuning import Body
from knowgraft.errors import KnowgraftError
from knowgraft.formats.texts import read_lines
from knowgraft.knowledge.items import Item
from knowgraft.progress import Progress

Run = dict[
    str, Counts
]  # "test", and perhaps "before" and "original", have counts for each row; the other entries one number
GENERAL_PAIRS = 300
ORIGINAL = "original"  # the stage before the sizes


@dataclass(frozen=True)
class Prepared:
    splits: Splits
    task: Task
    dev: list[Example]
    test: list[Example]


def general_similarity() -> Splits:
    """What is watched when no original task is named. Its right answers are the model's own, before training."""
    lines, draw = read_lines(GENERAL_TEXT), np.random.default_rng(0)
    pairs = (draw.choice(len(lines), 2, replace=False) for _ in range(GENERAL_PAIRS))
    items = [Item("", lines[first], lines[second]) for first, second in pairs]
    return Splits("similarity", "the model's earlier similarities of general text", [], [], items, [], SPEARMAN, [])


@dataclass
class Course:
    source: ModelSource
    options: EngineOptions
    splits: Splits
    original: Splits | None
    recipe: Recipe
    store: Store
    interrupt: Event
    progress: Progress

    def __post_init__(self) -> None:
        described = [
            each and (each.describe() | {"source": "", "labels": each.labels, "metric": each.metric.name})
            for each in (self.splits, self.original)
        ]
        settings = asdict(self.recipe), self.options.precision, self.options.device
        self.store, self.resumed = self.store.within(self.source.revision, described, settings), 0
        self._before: dict[int, Counts] = {}  # by seed: the original task's counts before the new one is trained on

    @cached_property
    def body(self) -> Body:
        body = Body(self.source, self.options)
        self._untouched = [weight.detach().to("cpu", copy=True) for weight in body.weights()]
        return body

    def _prepare(self, splits: Splits) -> Prepared:
        task = TASKS[splits.task](self.body, splits.labels, self.recipe.max_length)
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
            own = predictions(old.task, self.body.snapshot(), nn.Identity(), old.test)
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
                "Give --original a task of the same kind, or a model that `transfer --out` saved."
            )

    def _head(self, prepared: Prepared, seed: int, items: list[Item]) -> nn.Module:
        head = prepared.task.new_head(seed, items)
        if self.is_tuned_for(prepared.splits):
            load_head(head, self.source)
        return head

    def _fit(self, prepared: Prepared, head: nn.Module, items: list[Item], seed: int, store: Store) -> Run:
        examples, metric = prepared.task.encode(items), prepared.splits.metric
        log = fit(
            prepared.task,
            head,
            examples,
            prepared.dev,
            metric,
            self.recipe,
            seed,
            store.checkpoint(),
            self.interrupt,
            self.progress,
        )
        return {"dev": np.array([log.best_score]), "seconds": np.array([log.seconds])}

    def tune(self, seed: int, size: int) -> tuple[nn.Module, nn.Module | None, Run]:
        """The heads for the new task and the original. A finished checkpoint makes its stage cost nothing."""
        new, old, old_head = self._new, self._old, None
        for weight, value in zip(self.body.weights(), self._untouched, strict=True):
            weight.data.copy_(value)
        if old:
            old_head = self._head(old, seed, old.splits.train)
            if old.splits.train and not self.is_tuned_for(old.splits):
                self._fit(old, old_head, old.splits.train, seed, self.store.within(seed, ORIGINAL))
            if seed not in self._before:
                self._before[seed] = counted(old.task, old_head, old.test, old.splits.metric, self.progress)
        # Each size's rows hold those of the smaller sizes, and all models get the same ones.
        chosen = [
            self.splits.train[at] for at in np.random.default_rng(seed).permutation(len(self.splits.train))[:size]
        ]
        head = old_head if old_head is not None and self._shares_head else self._head(new, seed, chosen)
        if not size:
            return head, old_head, {"dev": np.array([-np.inf]), "seconds": np.zeros(1)}
        return head, old_head, self._fit(new, head, chosen, seed, self.store.within(seed, size))

    def run(self, seed: int, size: int) -> Run:
        store = self.store.within(seed, size)
        if (found := store.get()) is not None:
            self.resumed += 1
            return found
        head, old_head, run = self.tune(seed, size)
        new, old = self._new, self._old
        run["test"] = counted(new.task, head, new.test, self.splits.metric, self.progress)
        if old and old_head is not None:
            run["original"] = counted(old.task, old_head, old.test, old.splits.metric, self.progress)
            run["before"] = self._before[seed]
        run["cut"] = np.array([float(sum(each.cut for each in new.test))])
        run["bfloat16"] = np.array([float(self.body.precision == "bfloat16")])
        store.put(run)
        if any(team.gathered(self.interrupt.is_set())):
            raise KeyboardInterrupt
        return run

    def drop_checkpoints(self, seed: int, *stages: int | str) -> None:
        for stage in stages:
            self.store.within(seed, stage).drop_checkpoint()

    def unload(self) -> None:
        for name in ("body", "_new", "_old", "_untouched"):
            self.__dict__.pop(name, None)
