"""Outputs are written whole or not at all, and replace nothing unasked."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from knowgraft import team
from knowgraft.errors import KnowgraftError

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, overwrite: bool, *, folder: bool = False) -> Path:
    """Refuse a path that cannot be written. Call it before long work, so that the refusal costs nothing."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists():
        if target.is_dir() != folder:
            found, wanted = ("file", "folder") if folder else ("folder", "file")
            raise KnowgraftError(f"{path} is a {found}, but the output is a {wanted}. Choose another path.")
        if not overwrite and not (folder and not any(target.iterdir())):
            raise KnowgraftError(f"{path} already exists. Choose another path, or pass --overwrite to replace it.")
    nearest = next(parent for parent in target.parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise KnowgraftError(f"Cannot write {path}: {nearest} is not a writable folder. Choose another path.")
    return target


def check_apart(path: StrPath, *inputs: object) -> None:
    """Refuse an output that is one of the inputs, even with --overwrite."""
    target = Path(path).expanduser()
    for given in (Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike)):
        if os.path.exists(target) and os.path.exists(given) and target.samefile(given):
            raise KnowgraftError(f"{path} is the source itself, which is never changed. Choose another path.")


def check_replaceable(out: StrPath, markers: tuple[str, ...], kind: str, *inputs: object) -> None:
    """Even with --overwrite, a folder is replaced only if a marker file shows its kind, and it holds no input."""
    folder = Path(os.path.realpath(Path(out).expanduser()))
    if folder.is_dir() and any(folder.iterdir()):
        if not any((folder / marker).exists() for marker in markers):
            raise KnowgraftError(f"{out} holds other things than {kind}, and is not replaced. Choose a new folder.")
        for path in (Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike)):
            if os.path.exists(path) and path.resolve().is_relative_to(folder):
                raise KnowgraftError(f"Replacing {out} would delete the input {path}. Choose another folder.")


@contextmanager
def atomic_output(path: StrPath, overwrite: bool, *, folder: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    team.gathered(None)  # all have checked their outputs before any is written
    with _discarded(path, folder) if team.rank() else _replacing(path, overwrite, folder) as staged:
        yield staged
    team.gathered(None)


@contextmanager
def _discarded(path: StrPath, folder: bool) -> Iterator[Path]:
    """Of several processes, only the first writes outputs."""
    with tempfile.TemporaryDirectory(prefix="knowgraft-") as scratch:
        yield Path(scratch) if folder else Path(scratch, Path(path).name)


@contextmanager
def _replacing(path: StrPath, overwrite: bool, folder: bool) -> Iterator[Path]:
    target = check_output(path, overwrite, folder=folder)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".knowgraft-") as scratch:
            staged = Path(scratch, "new", target.name)
            (staged if folder else staged.parent).mkdir(parents=True)
            yield staged
            check_output(path, overwrite, folder=folder)
            if folder and target.exists():
                _replace_folder(staged, target, Path(scratch, "old"))
            else:
                if target.exists():
                    shutil.copymode(target, staged)
                staged.replace(target)
    except OSError as error:
        raise KnowgraftError(f"Cannot write {path}: {error.strerror or error}.") from error


def _replace_folder(staged: Path, target: Path, aside: Path) -> None:
    # No rename replaces a folder that has contents, so the old one steps aside, and returns on failure.
    try:
        target.rename(aside)
        staged.rename(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)
