"""Which software computes a result: knowgraft's own files, and the libraries that do its arithmetic."""

import hashlib
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
LIBRARIES = (
    "model2vec",
    "numpy",
    "onnx",
    "onnxruntime",
    "peft",
    "scikit-learn",
    "scipy",
    "sentence-transformers",
    "tokenizers",
    "torch",
    "transformers",
)
_CODE_AND_DATA = (".py", ".txt", ".csv")


@cache
def software_digest() -> str:
    """Of the files' contents, since an install from git changes without a new version number. It imports nothing."""
    total = hashlib.sha256(ascii([_version_of(library) for library in LIBRARIES]).encode())
    for file in sorted(PACKAGE.rglob("*")):
        if file.suffix in _CODE_AND_DATA:
            total.update(hashlib.sha256(file.read_bytes()).digest())
    return total.hexdigest()[:32]


def _version_of(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:  # an extra
        return None
