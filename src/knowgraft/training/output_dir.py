"""Where a taught model and its checkpoints go, and what may be replaced there."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from knowgraft.errors import KnowgraftError
from knowgraft.models.resolve import METADATA_FILE
from knowgraft.output import FolderKind, StrPath, check_output, remove_scratch
from knowgraft.runtime import distributed

# What transformers, sentence-transformers, peft and knowgraft save, at the top or in a module's folder.
_MODEL_PATHS = r"""
    ((\w+_)?\d+_[A-Z]\w*/)*
    ( README\.md | modules\.json | config_sentence_transformers\.json
    | ((generation|adapter|tokenizer|processor|preprocessor|router|sentence_\w+)_)?config\.json
    | (model(-\d+-of-\d+)?|adapter_model|knowgraft_head|knowgraft_entities)\.safetensors
    | model\.safetensors\.index\.json
    | (tokenizer|special_tokens_map|added_tokens|vocab)\.json | (vocab|merges)\.txt | bpe\.codes
    | (spiece|spm|tokenizer|sentencepiece\.bpe)\.model
    | chat_template\.jinja | additional_chat_templates/(\w+\.jinja)?
    )?
"""
MODEL_FOLDER = FolderKind(
    "a model", METADATA_FILE, frozenset({"format_version", "knowgraft"}), re.compile(_MODEL_PATHS, re.VERBOSE)
)
_CHECKPOINT_NAME = re.compile(r"seed-\d+(-stage-\d+)?\.safetensors")


class OutputDir:
    """Checked before any work is done."""

    def __init__(self, out: StrPath, overwrite: bool, resume: bool, inputs: Iterable[object]) -> None:
        self.given = out
        self.folder = check_output(out, overwrite=True, folder=True)
        self._checkpoints = self.folder.with_name(self.folder.name + ".checkpoint")
        self.resuming = resume and bool(self.checkpoint_files())
        if self.checkpoint_files() and not (resume or overwrite):
            raise KnowgraftError(
                f"{self._checkpoints} holds an unfinished run. "
                "Pass `resume=True` to go on, or `overwrite=True` to start again."
            )
        self.overwrite = overwrite or (self.resuming and _was_interrupted(self.folder))
        MODEL_FOLDER.check(out, self.overwrite, *inputs)
        check_output(self._checkpoints, overwrite=True, folder=True)

    def checkpoint(self, seed: int, stage: int | None) -> Path:
        name = f"seed-{seed}" if stage is None else f"seed-{seed}-stage-{stage}"
        return self._checkpoints / f"{name}.safetensors"

    def checkpoint_files(self) -> list[Path]:
        return [file for file in self._checkpoints.glob("seed-*") if _CHECKPOINT_NAME.fullmatch(file.name)]

    @contextmanager
    def saving(self, interrupted: bool) -> Iterator[None]:
        """Around saving the model. The checkpoints go only once a finished model is safely in place."""
        try:
            yield
        except KnowgraftError as error:
            if not self.checkpoint_files():
                raise
            raise KnowgraftError(
                f"{error} The training is kept in {self._checkpoints}: run it again with `resume=True` to go on."
            ) from error
        if not interrupted:
            self.clear_checkpoints()

    def clear_checkpoints(self) -> None:
        distributed.on_main_process(self._clear_checkpoints)

    def _clear_checkpoints(self) -> None:
        for file in self.checkpoint_files():
            file.unlink()
        remove_scratch(self._checkpoints)
        if self._checkpoints.is_dir() and not any(self._checkpoints.iterdir()):
            self._checkpoints.rmdir()


def _was_interrupted(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / METADATA_FILE).read_bytes())["interrupted"])
    except OSError, ValueError, KeyError, TypeError:
        return False
