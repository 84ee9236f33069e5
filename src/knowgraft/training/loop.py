"""The one training loop: schedule, early stopping, a time limit, checkpoints and Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import asdict

from torch import Tensor

from knowgraft.errors import KnowgraftError
from knowgraft.progress import Progress, no_progress
from knowgraft.runtime import distributed
from knowgraft.runtime.software import software_digest
from knowgraft.training.checkpoints import Checkpoint
from knowgraft.training.log import FINISHED, INTERRUPTED, NO_GAIN, TIME_LIMIT, TrainingLog
from knowgraft.training.optimizer import Optimizer, ParameterGroups
from knowgraft.training.schedule import Schedule, rate_share

CHECKPOINT_SECONDS = 30.0  # at the least, between two
CHECKPOINT_SHARE = 0.1  # of the time, at the most
# What the first checkpoint is expected to take, before one has been timed.
SLOW_DISK_BYTES_A_SECOND = 100e6


def train(
    groups: ParameterGroups,
    loss_at: Callable[[int], Tensor],
    evaluate: Callable[[], float] | None,
    schedule: Schedule,
    checkpoint: Checkpoint | None = None,
    interrupt: threading.Event | None = None,
    progress: Progress = no_progress,
) -> TrainingLog:
    """Train parameters, and leave them as they were when `evaluate` was highest.

    Args:
        groups: Lists of parameters, each with its peak learning rate.
        loss_at: The loss of the batch of this number. It must depend on nothing else but the weights, so that a
            resumed run ends with the very weights of an unbroken one.
        evaluate: The score on dev. Without it, the last weights are kept.
        schedule: How long to train, and when to evaluate.
        checkpoint: Where to save the state, and to go on from if the file exists. A run that is long enough to
            have one is also data-parallel: n processes take n steps' batches as one.
        interrupt: Once it is set, training saves its state and stops.
        progress: Told the share that is done.
    """
    optimizer = Optimizer(groups, loss_at, is_parallel=checkpoint is not None and distributed.world_size() > 1)
    return _Loop(optimizer, evaluate, schedule, checkpoint, interrupt).run(progress)


def seconds_between_checkpoints(seconds_to_save: float) -> float:
    return max(CHECKPOINT_SECONDS, seconds_to_save * (1 / CHECKPOINT_SHARE - 1))


class _Loop:
    def __init__(
        self,
        optimizer: Optimizer,
        evaluate: Callable[[], float] | None,
        schedule: Schedule,
        checkpoint: Checkpoint | None,
        interrupt: threading.Event | None,
    ) -> None:
        self._optimizer = optimizer
        self._score = evaluate
        self._schedule = schedule
        self._checkpoint = checkpoint
        self._interrupt = interrupt or threading.Event()
        self._is_interrupted = False
        self._log = TrainingLog(software=software_digest())
        self._best: list[Tensor] = []
        if checkpoint and checkpoint.exists():
            self._restore(checkpoint)
        self._log.planned_steps = schedule.steps
        self._started = time.monotonic() - self._log.seconds
        # The best weights, the present ones, and Adam's two moments.
        expected_seconds = 4 * sum(weight.nbytes for weight in optimizer.weights) / SLOW_DISK_BYTES_A_SECOND
        self._next_checkpoint = self._log.seconds + seconds_between_checkpoints(expected_seconds)

    def run(self, progress: Progress) -> TrainingLog:
        log = self._log
        if not log.history:
            self._record(self._evaluate() if self._schedule.keeps_start else -math.inf)
        self._confer()
        while not log.stopped and not self._is_interrupted:
            self._step()
            self._advance()
            progress("Teaching", log.share_done, 1)
            if log.stopped or log.seconds >= self._next_checkpoint:
                self._save()
            self._is_interrupted = any(distributed.gather(self._interrupt.is_set()))
        if not log.stopped:
            # Saved first: the extra evaluation is no part of the course that a resumed run follows.
            self._save()
            if log.history[-1][0] < log.step:
                self._record(self._evaluate())
            log.stopped = INTERRUPTED
        progress("Teaching", 1, 1)
        self._optimizer.load_weights(self._best)
        return log

    def _confer(self, is_finite: bool = True) -> None:
        """All processes go by the first one's clock, and stop together."""
        views = distributed.gather((time.monotonic() - self._started, self._interrupt.is_set(), is_finite))
        clocks, interrupts, finite = zip(*views, strict=True)
        if not all(finite):
            raise KnowgraftError("Training diverged: the loss is not a number. Use a lower `learning_rate`.")
        self._log.seconds = clocks[0]
        self._is_interrupted = any(interrupts)

    def _step(self) -> None:
        log = self._log
        schedule = self._schedule
        processes = self._optimizer.processes
        middle = min(1.0, max(log.share_done, (log.step + processes / 2) / schedule.steps))
        own_step = (log.step + distributed.rank() % processes) % schedule.steps
        batches = range(own_step * schedule.accumulation, (own_step + 1) * schedule.accumulation)
        is_finite = self._optimizer.step(batches, rate_share(middle))
        log.step = min(log.step + processes, schedule.steps)
        self._confer(is_finite)

    def _advance(self) -> None:
        """Evaluate if that is due, and note any reason to stop."""
        log = self._log
        schedule = self._schedule
        # Under a time limit the schedule follows the clock, so that the rate still comes down in time.
        by_clock = log.seconds / schedule.max_seconds if schedule.max_seconds else 0.0
        evaluated = int(log.share_done * schedule.evaluations)
        log.share_done = min(1.0, max(log.step / schedule.steps, by_clock))
        if int(log.share_done * schedule.evaluations) > evaluated:
            self._record(self._evaluate())
            self._confer()
        if log.share_done == 1:
            log.stopped = FINISHED if log.step == schedule.steps else TIME_LIMIT
        elif sum(step > log.best_step for step, _ in log.history) >= schedule.patience:
            log.stopped = NO_GAIN

    def _evaluate(self) -> float:
        return distributed.gather(self._score())[0] if self._score else self._log.step

    def _record(self, score: float) -> None:
        log = self._log
        if not log.history or score > log.best_score:
            log.best_step = log.step
            log.best_score = score
            self._best = [weight.detach().to("cpu", copy=True) for weight in self._optimizer.weights]
        log.history.append((log.step, score))

    def _save(self) -> None:
        if self._checkpoint is None:
            return
        tensors = {f"best.{index}": weight for index, weight in enumerate(self._best)}
        if not self._log.stopped:
            tensors |= self._optimizer.state()
        started = time.monotonic()
        self._checkpoint.save(tensors, asdict(self._log))
        seconds = distributed.gather(time.monotonic() - started)[0]
        self._next_checkpoint = self._log.seconds + seconds + seconds_between_checkpoints(seconds)

    def _restore(self, checkpoint: Checkpoint) -> None:
        tensors, state = checkpoint.load()
        self._log = TrainingLog(**state)
        self._log.history = [(step, score) for step, score in self._log.history]
        self._best = [tensors[f"best.{index}"] for index in range(len(self._optimizer.weights))]
        if not self._log.stopped:
            self._optimizer.load_state(tensors)
