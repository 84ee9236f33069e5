"""The one training run. It owns the output folder, the seeds, resuming, Ctrl-C, the model card and saving."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from threading import Event
from typing import TYPE_CHECKING, Any

from knowgraft.models import ModelOptions, ModelSource, resolve_model
from knowgraft.output import StrPath
from knowgraft.parameters import pick
from knowgraft.progress import Progress
from knowgraft.runtime import distributed
from knowgraft.runtime.interrupts import deferred_interrupt
from knowgraft.training.config import TrainingConfig
from knowgraft.training.log import INTERRUPTED, TrainingLog
from knowgraft.training.model_card import ModelCard
from knowgraft.training.output_dir import OutputDir

if TYPE_CHECKING:
    from torch import nn

    from knowgraft.models.backbone import Backbone
    from knowgraft.training.checkpoints import Checkpoint
    from knowgraft.training.objective import Objective


class TrainingRun:
    """Make it first: it checks the output before any work is done, and loads no torch until `fit`.

    Args:
        keywords: The function's `**options`, of which it takes those of `TrainingConfig` and `ModelOptions`.
        out: The folder for the model. With None, nothing can be saved.
        overwrite: Whether that may replace an earlier model.
        inputs: What the run reads, which the output must not replace.
        seed: The first seed.
        progress: Told how far each training is.
    """

    def __init__(
        self,
        keywords: Mapping[str, Any],
        out: StrPath | None,
        overwrite: bool,
        inputs: Iterable[object],
        seed: int,
        progress: Progress,
    ) -> None:
        self.config = pick(TrainingConfig, keywords)
        self.options = pick(ModelOptions, keywords)
        if self.options.precision == "int8":
            self.options.check_int8(trains=True)
        self.seeds = range(seed, seed + self.config.seeds)
        self.progress = progress
        self.interrupted = False
        self._output = None if out is None else OutputDir(out, overwrite, self.config.resume, inputs)
        self._identity: dict[str, Any] = {}
        self._interrupt = Event()
        self._notices: list[str] = []

    def recorded_options(self) -> dict[str, Any]:
        """For a result."""
        training = {name: value for name, value in asdict(self.config).items() if name != "resume"}
        return training | asdict(self.options)

    @contextmanager
    def training(self, base: ModelSource | None = None, identity: Mapping[str, Any] | None = None) -> Iterator[None]:
        """Around the calls to `fit`. Meanwhile, a first Ctrl-C lets the work so far be kept.

        Args:
            base: The model that training starts from.
            identity: All else that decides the weights, under the names that a refusal to resume gives.
        """
        own = {"model": base and base.revision, "precision": self.options.precision}
        self._identity = self.config.deciding_weights() | own | dict(identity or {})
        if self._output and not self._output.resuming:
            self._output.clear_checkpoints()
            if self.config.resume:
                self._notices.append("There was no checkpoint to resume, so teaching started from the beginning.")
        with deferred_interrupt() as self._interrupt:
            yield

    def resumed_settings(self) -> dict[str, Any]:
        """The identity of the run that is resumed. Empty for a new run."""
        from knowgraft.training.checkpoints import Checkpoint

        def read() -> dict[str, Any]:
            files = self._output.checkpoint_files() if self._output and self._output.resuming else []
            return Checkpoint(files[0], {}).recorded_settings() if files else {}

        return distributed.on_main_process(read)

    def should_stop(self) -> bool:
        """Ask before starting more work: whether any process has had a Ctrl-C."""
        self.interrupted |= any(distributed.gather(self._interrupt.is_set()))
        return self.interrupted

    def best_of_seeds[Outcome, Model](
        self, train_seed: Callable[[int], tuple[Outcome, Model]], dev_score: Callable[[Outcome], float]
    ) -> tuple[list[Outcome], Outcome, Model]:
        """Every seed's outcome; and the best on dev, with its model, which is the only one that stays in memory."""
        best, model = train_seed(self.seeds[0])
        outcomes = [best]
        for seed in self.seeds[1:]:
            if self.should_stop():
                break
            outcome, latest = train_seed(seed)
            outcomes.append(outcome)
            if dev_score(outcome) > dev_score(best):
                best = outcome
                model = latest
            del latest
        return outcomes, best, model

    def fit(
        self,
        objective: Objective,
        stage: int | None = None,
        share_of_time: float = 1.0,
        checkpoint: Checkpoint | None = None,
    ) -> TrainingLog:
        """Train, or go on training, one objective.

        Args:
            objective: It has the seed.
            stage: Its number, from 0, where a seed is trained in several.
            share_of_time: Its share of `max_minutes`.
            checkpoint: One that is kept elsewhere than beside the output.
        """
        from knowgraft.training.checkpoints import Checkpoint

        if checkpoint is None and self._output:
            checkpoint = Checkpoint(self._output.checkpoint(objective.seed, stage), self._identity)
        log = objective.fit(self.seconds(share_of_time), checkpoint, self._interrupt, self.progress)
        self.interrupted |= log.stopped == INTERRUPTED
        self._notices += log.notices(f"seed {objective.seed}" + ("" if stage is None else f", stage {stage + 1}"))
        return log

    def seconds(self, share_of_time: float) -> float | None:
        return self.config.max_minutes and 60 * self.config.max_minutes * share_of_time

    def save(
        self,
        backbone: Backbone,
        head: nn.Module | None,
        seed: int,
        card: ModelCard,
        metadata: Mapping[str, Any],
        merge: bool = True,
    ) -> ModelSource:
        """Write the model, and give it as it will be loaded.

        Args:
            backbone: The trained model.
            head: Weights to save beside it.
            seed: The one that it was trained with.
            card: Its README.
            metadata: What its record holds beyond the training's options.
            merge: Whether any adapter is folded into the weights, or else saved alone.
        """
        from knowgraft.training.saving import save_model

        assert self._output
        if merge:
            backbone.merge_adapter()
        base = backbone.source
        record = {**self.config.deciding_weights(), **metadata, "base_revision": base.revision, "seed": seed}
        record["interrupted"] = self.interrupted
        text = card.render(base, self.interrupted)
        with self._output.saving(self.interrupted):
            save_model(backbone, head, record, text, self._output.given, self._output.overwrite)
        return resolve_model(self._output.folder, self.options)

    @property
    def notices(self) -> list[str]:
        if not self.interrupted:
            return list(self._notices)
        return [
            *self._notices,
            "Interrupted. The best model so far is saved; run it again with `resume=True` to go on.",
        ]
