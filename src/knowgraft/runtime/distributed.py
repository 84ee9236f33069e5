"""Several processes on one job, through Accelerate.

Each runs the same code on the same inputs. They part only here: to share out work, or to let the first alone touch
the disk. Outside `joined`, and inside work that was shared out, there is one process, and nothing is exchanged.
"""

import gc
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from knowgraft.errors import KnowgraftError

# The others may wait this long while the first indexes or saves. A process that dies is noticed at once.
PATIENCE = timedelta(hours=24)
LOST = (
    "Another process of this job has ended, so the job stops. To go on from its last checkpoint, "
    "run it again; for `teach`, with `resume=True`."
)
_STATE: ContextVar[Any] = ContextVar("processes", default=None)


class ProcessLostError(KnowgraftError):
    """A process is gone."""


def launched() -> tuple[int, int]:
    """This process's number, and how many the launcher started."""
    count = int(os.environ.get("WORLD_SIZE") or 1) if "MASTER_ADDR" in os.environ else 1
    return (int(os.environ.get("RANK") or 0) if count > 1 else 0), count


@contextmanager
def _as(state: Any) -> Iterator[None]:
    token = _STATE.set(state)
    try:
        yield
    finally:
        _STATE.reset(token)


@contextmanager
def joined(device: str = "auto") -> Iterator[None]:
    """Meanwhile, the processes that `accelerate launch` started work together. Each must make the same calls.

    Args:
        device: "cpu" joins them on the CPU, even where there are GPUs.
    """
    if launched()[1] == 1:
        yield
        return
    import torch

    # It takes the process group for its functions' default argument. Imported later, it would keep the group's threads
    # alive into the interpreter's shutdown, where they abort the process.
    import torch.distributed.nn
    from accelerate import PartialState

    was_joined = torch.distributed.is_initialized()
    on_cpu = device == "cpu" or not torch.cuda.is_available()
    state = PartialState(cpu=on_cpu, backend="gloo" if on_cpu else None, timeout=PATIENCE)
    with _as(state):
        yield
        gather(None)
    if not was_joined:
        gc.collect()  # the models that were prepared hold the group too
        state.destroy_process_group()


def accelerator() -> Any:
    """Within `joined`, for data-parallel training. Devices and precision are the backbone's to choose."""
    from accelerate import Accelerator, DistributedDataParallelKwargs

    # A step may leave a weight unused, such as a pooler's.
    handler = DistributedDataParallelKwargs(find_unused_parameters=True)
    on_cpu = _STATE.get().device.type == "cpu"
    return Accelerator(device_placement=False, mixed_precision="no", cpu=on_cpu, kwargs_handlers=[handler])


@contextmanager
def noticing_lost_process() -> Iterator[None]:
    """Around an exchange. torch has no error class for a peer that is gone, so gloo's are told by their wording."""
    try:
        yield
    except RuntimeError as error:
        if world_size() > 1 and re.search("gloo|NCCL|Connection", str(error)):
            raise ProcessLostError(LOST) from error
        raise


def world_size() -> int:
    state = _STATE.get()
    return int(state.num_processes) if state else 1


def rank() -> int:
    state = _STATE.get()
    return int(state.process_index) if state else 0


def single_process() -> Any:
    return _as(None)


def gather[T](value: T) -> list[T]:
    """Every process's value, in order."""
    if world_size() == 1:
        return [value]
    from accelerate.utils import gather_object

    try:
        return list(gather_object([value]))
    except RuntimeError as error:
        raise ProcessLostError(LOST) from error


def _attempted[R](job: Callable[[], R]) -> tuple[Any, KnowgraftError | None]:
    """Bad input that one process meets must stop them all, with its message."""
    try:
        with single_process():
            return job(), None
    except ProcessLostError:
        raise
    except (KnowgraftError, OSError) as error:
        return None, KnowgraftError(str(error))


def _results(attempts: list[tuple[Any, KnowgraftError | None]]) -> list[Any]:
    if error := next((error for _, error in attempts if error), None):
        raise error
    return [result for result, _ in attempts]


def sharded_map[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on every item. The items are dealt out in turn, and all processes get all the results."""
    if (count := world_size()) == 1:
        return list(map(work, items))
    own = items[rank() :: count]
    shares = _results(gather(_attempted(lambda: list(map(work, own)))))
    return [shares[index % count][index // count] for index in range(len(items))]


def chunked_map[T, R](work: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> list[R]:
    """For work that is quicker on neighbouring items together: each process takes one stretch."""
    parts = [
        items[index * len(items) // world_size() : (index + 1) * len(items) // world_size()]
        for index in range(world_size())
    ]
    return [result for results in sharded_map(work, [part for part in parts if part]) for result in results]


def on_main_process[R](job: Callable[[], R]) -> R:
    """The first process runs it, once all have come this far, and all get its result."""
    gather(None)
    return sharded_map(lambda _: job(), [None])[0]


def run_on_main_with_workers[R](job: Callable[[Callable[[Any], Any]], R], work: Callable[[Any], Any]) -> R:
    """The first process runs `job` alone. Whenever that calls its argument, all run `work` on the value together."""
    if world_size() == 1:
        return job(work)
    state = _STATE.get()

    def together(value: Any) -> Any:
        with _as(state):
            gather((False, value))
            return work(value)

    if rank() == 0:
        message = gather((True, _attempted(lambda: job(together))))[0]
    else:
        while True:
            message = gather((True, (None, None)))[0]
            if message[0]:
                break
            work(message[1])
    found: R = _results([message[1]])[0]
    return found
