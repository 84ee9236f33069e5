"""A folder that knowgraft writes lists its own files, so that replacing it deletes nothing else."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.output.paths import StrPath, check_apart, check_output, resolved
from knowgraft.output.writing import atomic_output

NAMES_SHOWN = 5
_OTHER_OUTPUT: ContextVar[Path | None] = ContextVar("other output", default=None)


@contextmanager
def also_replacing(path: StrPath) -> Iterator[None]:
    """Meanwhile a folder may be replaced though it holds this file, which the caller is about to write again."""
    token = _OTHER_OUTPUT.set(resolved(path))
    try:
        yield
    finally:
        _OTHER_OUTPUT.reset(token)


@dataclass(frozen=True)
class FolderKind:
    description: str  # as in "holds other things than ..."
    record_file: str  # a JSON object, whose "files" gives the SHA-256 of every other file
    record_keys: frozenset[str]  # they tell the record from a user's file of the same name
    usual_paths: re.Pattern[str]  # what counts as knowgraft's own where the record lists no files

    def check(self, out: StrPath, overwrite: bool, *inputs: object) -> None:
        """Refuse a folder that holds an input, or anything that knowgraft did not write, even with `overwrite`."""
        folder = check_output(out, overwrite, folder=True)
        if not folder.exists():
            return
        check_apart(out, *inputs)
        foreign = list(self._foreign(folder, folder, self._record(folder)))
        if foreign:
            named = ", ".join(foreign[:NAMES_SHOWN])
            if len(foreign) > NAMES_SHOWN:
                named += f" and {len(foreign) - NAMES_SHOWN:,} more"
            raise KnowgraftError(
                f"{out} holds other things than {self.description}, which knowgraft did not write: {named}. "
                "Move them out, or choose another folder."
            )

    @contextmanager
    def writing(self, out: StrPath, overwrite: bool, record: dict[str, Any]) -> Iterator[Path]:
        """Yield a scratch folder that becomes `out`. `record` is written after the block, which may add to it."""
        # Checked again at the last moment, since the user may have put a file there during a long run.
        with atomic_output(out, overwrite, folder=True, last_check=lambda: self.check(out, overwrite)) as staged:
            yield staged
            files = sorted(file for file in staged.rglob("*") if file.is_file())
            digests = {file.relative_to(staged).as_posix(): _digest(file) for file in files}
            text = json.dumps(record | {"files": digests}, indent=2)
            (staged / self.record_file).write_text(text + "\n", encoding="utf-8")

    def changed_files(self, folder: Path) -> list[str]:
        """Those that the record lists, and that are not as they were written."""
        digests = (self._record(folder) or {}).get("files", {self.record_file: ""})
        return [name for name, own in digests.items() if not (folder / name).is_file() or _digest(folder / name) != own]

    def _record(self, folder: Path) -> dict[str, Any] | None:
        try:
            record = json.loads((folder / self.record_file).read_bytes())
        except OSError, ValueError:
            return None
        if not isinstance(record, dict) or not self.record_keys <= record.keys():
            return None
        return record if isinstance(record.get("files", {}), dict) else None

    def _foreign(self, folder: Path, top: Path, record: dict[str, Any] | None) -> Iterator[str]:
        """The paths in `folder` that are the user's. A subfolder with nothing of knowgraft's is named as a whole."""
        for path in sorted(folder.iterdir()):
            name = path.relative_to(top).as_posix()
            if path == _OTHER_OUTPUT.get():
                continue
            if record is None or path.is_symlink():
                yield name
            elif path.is_dir():
                if self._is_own_folder(path, name, record):
                    yield from self._foreign(path, top, record)
                else:
                    yield name
            elif name != self.record_file:
                yield from self._foreign_file(path, name, record.get("files"))

    def _is_own_folder(self, path: Path, name: str, record: dict[str, Any]) -> bool:
        other = _OTHER_OUTPUT.get()
        return (
            self.usual_paths.fullmatch(f"{name}/") is not None
            or any(file.startswith(f"{name}/") for file in record.get("files") or ())
            or (other is not None and other.is_relative_to(path))
        )

    def _foreign_file(self, path: Path, name: str, digests: dict[str, str] | None) -> Iterator[str]:
        if digests is None:
            if not self.usual_paths.fullmatch(name):
                yield name
        elif name not in digests:
            yield name
        elif _digest(path) != digests[name]:
            yield f"{name} (changed)"


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
