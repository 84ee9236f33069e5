"""The atomic writer: an output is made under a scratch name, and then takes its place."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from knowgraft.errors import KnowgraftError
from knowgraft.output.paths import StrPath, check_output
from knowgraft.runtime import distributed

_SCRATCH_PREFIX = ".knowgraft-"
# safetensors and tokenizers raise no OSError, and give the system's error number only in their message.
_RUST_OS_ERROR = re.compile(r"\(os error (\d+)\)")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WriteError(KnowgraftError):
    """The system refused a write, as it does on a full disk."""

    is_full_disk = False

    @classmethod
    def of(cls, path: StrPath, error: BaseException) -> WriteError | None:
        """None for an error of any other kind."""
        if isinstance(error, OSError):
            number = error.errno
            cause = error.strerror or str(error)
        elif not isinstance(error, KnowgraftError) and (match := _RUST_OS_ERROR.search(str(error))):
            number = int(match[1])
            cause = os.strerror(number)
        else:
            return None
        fix = "Free some space on that disk" if number in _NO_ROOM else "Check the path and its permissions"
        refusal = cls(f"Cannot write {path}: {cause}. {fix}.")
        refusal.is_full_disk = number in _NO_ROOM
        return refusal


@contextmanager
def atomic_output(
    path: StrPath, overwrite: bool, *, folder: bool = False, last_check: Callable[[], None] | None = None
) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes, and `last_check` raises nothing."""
    distributed.gather(None)  # all have checked their outputs before any is written
    try:
        with (
            _discarded(path, folder)
            if distributed.rank()
            else _replacing(path, overwrite, folder, last_check) as staged
        ):
            yield staged
    except Exception as error:
        if refusal := WriteError.of(path, error):
            raise refusal from error
        raise
    distributed.gather(None)


def remove_scratch(folder: Path) -> None:
    """Delete what a writer that was killed left in this folder."""
    for scratch in folder.glob(_SCRATCH_PREFIX + "?" * 8):
        if (scratch / "new").is_dir():
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _discarded(path: StrPath, folder: bool) -> Iterator[Path]:
    """Of several processes, only the first writes outputs."""
    with tempfile.TemporaryDirectory(prefix="knowgraft-") as scratch:
        yield Path(scratch) if folder else Path(scratch, Path(path).name)


@contextmanager
def _replacing(path: StrPath, overwrite: bool, folder: bool, last_check: Callable[[], None] | None) -> Iterator[Path]:
    target = check_output(path, overwrite, folder=folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=_SCRATCH_PREFIX) as scratch:
        staged = Path(scratch, "new", target.name)
        (staged if folder else staged.parent).mkdir(parents=True)
        yield staged
        check_output(path, overwrite, folder=folder)
        if last_check:
            last_check()
        if folder and target.exists():
            _replace_folder(staged, target, Path(scratch, "old"))
        else:
            if target.exists():
                shutil.copymode(target, staged)
            staged.replace(target)


def _replace_folder(staged: Path, target: Path, aside: Path) -> None:
    # No rename replaces a folder that has contents, so the old one steps aside, and returns on failure.
    try:
        target.rename(aside)
        staged.rename(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)
