"""Several processes on one job, through Accelerate.

Each runs the same code on the same inputs. They part only here: to share out work, or to let the first alone touch
the disk. Outside `joined`, and inside work that was shared out, there is one process, and nothing is exchanged.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from knowgraft.errors import KnowgraftError

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")
R = TypeVar("R")
# The others may wait this long while the first indexes or saves. A process that dies is noticed at once.
PATIENCE = timedelta(hours=24)
LOST = (
    "Another process of this job has ended, so the job stops. To go on from its last checkpoint, "
    "run the same command again; for `teach`, add --resume."
)
_STATE: ContextVar[Any] = ContextVar("team", default=None)


class TeamError(KnowgraftError):
    """A process is gone."""


def launched() -> tuple[int, int]:
    """This process's number, and how many the launcher started."""
    count = int(os.environ.get("WORLD_SIZE") or 1) if "MASTER_ADDR" in os.environ else 1
    return int(os.environ.get("RANK") or 0) * (count > 1), count


@contextmanager
def _as(state: Any) -> Iterator[None]:
    token = _STATE.set(state)
    try:
        yield
    finally:
        _STATE.reset(token)


@contextmanager
def joined(device: str = "auto") -> Iterator[None]:
    """Meanwhile, the processes that `accelerate launch` started work together. Each must make the same calls."""
    if launched()[1] == 1:
        yield
        return
    import torch
    from accelerate import PartialState

    on_cpu = device == "cpu" or not torch.cuda.is_available()
    with _as(state := PartialState(cpu=on_cpu, backend="gloo" if on_cpu else None, timeout=PATIENCE)):
        yield
        gathered(None)
    # Gloo's threads need the interpreter to free the last exchange's tensors, and abort the process if it is
    # already shutting down. A barrier holds none, and the pause lets them finish.
    state.wait_for_everyone()
    time.sleep(0.5)
    state.destroy_process_group()


def size() -> int:
    return int(state.num_processes) if (state := _STATE.get()) else 1


def rank() -> int:
    return int(state.process_index) if (state := _STATE.get()) else 0


def alone() -> Any:
    return _as(None)


def gathered(value: T) -> list[T]:
    """Every process's value, in order."""
    if size() == 1:
        return [value]
    from accelerate.utils import gather_object

    try:
        return list(gather_object([value]))
    except RuntimeError as error:
        raise TeamError(LOST) from error


def _attempted(job: Callable[[], R]) -> tuple[Any, KnowgraftError | None]:
    """Bad input that one process meets must stop them all, with its message."""
    try:
        with alone():
            return job(), None
    except TeamError:
        raise
    except (KnowgraftError, OSError) as error:
        return None, KnowgraftError(str(error))


def _results(attempts: list[tuple[Any, KnowgraftError | None]]) -> list[Any]:
    if error := next((error for _, error in attempts if error), None):
        raise error
    return [result for result, _ in attempts]


def each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on every item. The items are dealt out in turn, and all processes get all the results."""
    if (count := size()) == 1:
        return list(map(work, items))
    own = items[rank() :: count]
    shares = _results(gathered(_attempted(lambda: list(map(work, own)))))
    return [shares[at % count][at // count] for at in range(len(items))]


def in_parts(work: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> list[R]:
    """For work that is quicker on neighbouring items together: each process takes one stretch."""
    parts = [items[at * len(items) // size() : (at + 1) * len(items) // size()] for at in range(size())]
    return [result for results in each(work, [part for part in parts if part]) for result in results]


def lead(job: Callable[[], R]) -> R:
    """The first process runs it, once all have come this far, and all get its result."""
    gathered(None)
    return each(lambda _: job(), [None])[0]


def directed(job: Callable[[Callable[[Any], Any]], R], work: Callable[[Any], Any]) -> R:
    """The first process runs `job` alone. Whenever that calls its argument, all run `work` on the value together."""
    if size() == 1:
        return job(work)
    state = _STATE.get()

    def together(value: Any) -> Any:
        with _as(state):
            gathered((False, value))
            return work(value)

    if rank() == 0:
        message = gathered((True, _attempted(lambda: job(together))))[0]
    else:
        while not (message := gathered((True, (None, None)))[0])[0]:
            work(message[1])
    found: R = _results([message[1]])[0]
    return found


def average(values: "Tensor") -> "Tensor":
    from accelerate.utils import reduce

    try:
        mean: Tensor = reduce(values, "sum") / size()
    except RuntimeError as error:
        raise TeamError(LOST) from error
    return mean
