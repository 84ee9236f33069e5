"""Fetch a model from the Hugging Face Hub, or find it among those that were fetched."""

import os
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from knowgraft.cache import remembered_json
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.models.folder import (
    NEEDED,
    PICKLES,
    has_weights,
    module_files,
    pickle_refusal,
    places_without_safetensors,
)
from knowgraft.models.options import ModelOptions
from knowgraft.output import WriteError

# Without one of these, a model that has it fails to load or gives other vectors.
_ESSENTIAL = ["config.json", "*/config.json", "modules.json", "sentence_bert_config.json", "tokenizer_config.json"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*", "checkpoint-*/*", "consolidated*"]


def download(name: str, options: ModelOptions) -> tuple[str, Path]:
    """The model's full name, and its folder. `name` is NAME or NAME@REVISION, with a branch, a tag or a commit."""
    if name != DEFAULT_MODEL:
        return _download(name, options)

    def listing() -> list[str]:
        folder = _download(name, options)[1]
        return [str(folder), *map(str, module_files(folder))]

    # Asking the Hub would be a quarter of a small job, and this model hardly ever changes. So that is done once a day.
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("HF_", "XDG_CACHE")))
    paths = remembered_json(listing, ModelOptions(cache=options.cache), name, settings, date.today())
    return (name, Path(paths[0])) if all(map(os.path.exists, paths)) else _download(name, options)


def _download(name: str, options: ModelOptions) -> tuple[str, Path]:
    given, at_sign, rest = name.partition("@")
    revision = rest or None
    if at_sign and (revision is None or os.path.exists(os.path.expanduser(given))):
        raise KnowgraftError(f"The model {name!r} is not NAME@REVISION, with a Hub name. Leave out the @ and the rest.")
    # Like sentence-transformers, take that library's own models by their short names.
    candidates = [given] if "/" in given else [given, f"sentence-transformers/{given}"]
    failures: list[Exception] = []
    for repository in sorted(candidates, key=lambda candidate: _downloaded(candidate, revision) is None):
        try:
            return repository, _fetched(name, repository, revision, options)
        except KnowgraftError:
            raise
        except Exception as error:  # the Hub client lets its HTTP library's errors through
            failures.append(error)
    raise KnowgraftError(f"The model {name!r} {_why_not_fetched(failures)}.") from failures[0]


def _why_not_fetched(failures: list[Exception]) -> str:
    from huggingface_hub import errors

    first = failures[0]
    if any(isinstance(failure, errors.RevisionNotFoundError) for failure in failures):
        return "has no such revision on the Hugging Face Hub. After the @, give one of its branches, tags or commits"
    if isinstance(first, errors.GatedRepoError):
        return "is gated on the Hugging Face Hub. Accept its terms there, and log in with `hf auth login`"
    if isinstance(first, errors.HFValidationError):
        return "is not an existing folder or file, nor a valid Hub name. Check the path"
    if isinstance(first, errors.RepositoryNotFoundError) or isinstance(first.__cause__, errors.HfHubHTTPError):
        return (
            "is not an existing folder, and the Hugging Face Hub did not give it. "
            "Check the name, any revision, and your access"
        )
    return (
        "is not an existing folder, is not downloaded yet, and the Hugging Face Hub cannot be reached. "
        "Check the name and the network, or give a local folder"
    )


def _fetched(name: str, repository: str, revision: str | None, options: ModelOptions) -> Path:
    from huggingface_hub import constants, errors, snapshot_download

    try:
        path = _snapshot(repository, revision, options)
    except Exception as error:
        refusal = WriteError.of(constants.HF_HUB_CACHE, error)
        if refusal and refusal.is_full_disk:
            raise refusal from error
        # Another library may have fetched the model without some file that is of no use anyway.
        at_hand = _downloaded(repository, revision)
        if at_hand is None:
            raise
        path = at_hand
        try:
            snapshot_download(
                repository,
                revision=path.name,
                allow_patterns=_ESSENTIAL,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=True,
            )
        except errors.LocalEntryNotFoundError:
            raise _half_fetched(name, "some of its settings") from error
    if not has_weights(path):
        raise _why_no_weights(name, repository, path.name, options)
    return path


def _half_fetched(name: str, missing: str) -> KnowgraftError:
    return KnowgraftError(
        f"The model {name!r} is only partly downloaded: it lacks {missing}. "
        "Run again where the Hugging Face Hub can be reached, without HF_HUB_OFFLINE, or give a local folder."
    )


def _why_no_weights(name: str, repository: str, commit: str, options: ModelOptions) -> KnowgraftError:
    """Only the Hub knows whether there are any to fetch."""
    from huggingface_hub import list_repo_files

    with suppress(Exception):  # offline
        files = [Path(file) for file in list_repo_files(repository, revision=commit)]
        if not any(file.suffix == ".safetensors" for file in files):
            if not any(file.match(pattern) for file in files for pattern in PICKLES):
                return KnowgraftError(f"{name} has no weights for PyTorch. Give a model that has some.")
            if not options.allow_pickle:
                return KnowgraftError(pickle_refusal(name))
    return _half_fetched(name, "its weights")


def _downloaded(repository: str, revision: str | None) -> Path | None:
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision)
    except errors.HFValidationError:
        return None
    return Path(config).parent if isinstance(config, str) else None


def _snapshot(repository: str, revision: str | None, options: ModelOptions) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Hidden(tqdm):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords | {"disable": True})  # type: ignore[no-untyped-call]

    # A model that is at hand needs no download bar.
    bar = Hidden if _downloaded(repository, revision) else None
    patterns = [*NEEDED, "*.py"] if options.trust_remote_code else NEEDED
    path = Path(
        snapshot_download(
            repository, revision=revision, allow_patterns=patterns, ignore_patterns=_OTHER_RUNTIMES, tqdm_class=bar
        )
    )
    if options.allow_pickle:
        pickles = [place + pattern for place in places_without_safetensors(path) for pattern in PICKLES]
        snapshot_download(repository, revision=path.name, allow_patterns=pickles)
    return path
