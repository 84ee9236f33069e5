"""Work on several cores at once, for libraries that let go of Python's lock while they compute."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

MAX_THREADS = 16
_AHEAD = 3  # items for each thread that may be done before they are wanted


def thread_count() -> int:
    """The cores that this process may use. OMP_NUM_THREADS lowers it, as it does for torch and NumPy."""
    cores = os.process_cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(asked) if asked.isdecimal() else MAX_THREADS))


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def threaded_map[T, R](work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The results in order. After an error or a Ctrl-C, the items that have not begun are dropped."""
    if len(items) < 2:
        yield from map(work, items)
        return
    threads = thread_count()
    pool = ThreadPoolExecutor(threads)
    waiting = deque[Future[R]]()
    # These threads share all the work, where BLAS's own would share only the products.
    with _libraries().limit(limits=1, user_api="blas"):
        try:
            for item in items:
                waiting.append(pool.submit(work, item))
                if len(waiting) > _AHEAD * threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
