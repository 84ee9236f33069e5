"""Let the C allocator keep a step's freed buffers for the next step."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# From mallopt(3). Setting either ends glibc's own tuning, whose limits are the values that are left behind.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _LARGEST_BLOCK = -1, -3, 32 << 20
_OUTERMOST = threading.Lock()


@contextmanager
def memory_kept() -> Iterator[None]:
    """glibc otherwise gives them back to the system, and faulting them in again can take a third of the time."""
    if platform.libc_ver()[0] != "glibc" or not _OUTERMOST.acquire(blocking=False):
        yield
        return
    library = ctypes.CDLL(None)
    library.mallopt(_MMAP_THRESHOLD, _LARGEST_BLOCK)
    library.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        library.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
        _OUTERMOST.release()
