"""The results of long jobs, each as one file of arrays with a checksum."""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from knowgraft import __version__
from knowgraft.cache.folder import cache_folder, mark_used, size_limit, trim
from knowgraft.errors import KnowgraftError
from knowgraft.output import atomic_output
from knowgraft.runtime import distributed
from knowgraft.runtime.software import software_digest

if TYPE_CHECKING:
    from knowgraft.models.options import ModelOptions

# Part of every key: raise it when the layout of the files changes.
CACHE_FORMAT_VERSION = 1

Arrays = dict[str, NDArray[Any]]


def key_of(*identity: object) -> str:
    """A short digest of `identity`. A result's key must have `software_digest()` in it too."""
    return hashlib.sha256(ascii((CACHE_FORMAT_VERSION, __version__, identity)).encode()).hexdigest()[:32]


def checksum(arrays: Arrays, label: str) -> str:
    """Of the label, and the arrays' names, types, shapes and contents."""
    total = zlib.crc32(label.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(ascii((name, array.dtype.str, array.shape)).encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def read_arrays(path: Path) -> Arrays | None:
    """None if the file is missing or damaged."""

    def read() -> Arrays | None:
        # A damaged header can name a type that NumPy lacks.
        with suppress(OSError, SafetensorError, TypeError, AttributeError), safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
            if file.metadata() == {"checksum": checksum(arrays, path.name)}:
                mark_used(path)
                return arrays
        return None

    return distributed.on_main_process(read)


def write_arrays(path: Path, arrays: Arrays) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_output(path, overwrite=True) as staged:
        save_file(contiguous, staged, {"checksum": checksum(contiguous, path.name)})


def remembered(job: Callable[[], Arrays], kind: str, options: ModelOptions, *identity: object) -> Arrays:
    """What `job` gives, from the cache if it has run before. A cache that fails only costs time."""
    if not options.cache:
        return job()
    key = key_of(software_digest(), options.affecting_vectors(), *identity)
    path = cache_folder() / kind / f"{key}.safetensors"
    if (arrays := read_arrays(path)) is None:
        limit = size_limit()  # before the job, as it may be refused
        arrays = job()

        def write() -> None:
            with suppress(KnowgraftError):
                write_arrays(path, arrays)
            trim(limit)

        distributed.on_main_process(write)
    return arrays


def remembered_json(job: Callable[[], Any], options: ModelOptions, *identity: object) -> Any:
    """The same for a probe's figures. They come back as JSON's own types."""
    found = remembered(
        lambda: {"json": np.frombuffer(json.dumps(job()).encode(), np.uint8)}, "probes", options, *identity
    )
    return json.loads(found["json"].tobytes())
