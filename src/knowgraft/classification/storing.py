"""A classifier as a folder: a record, the taxonomy, and arrays. It holds no item's text."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save_file

from knowgraft import __version__
from knowgraft.cache.arrays import Arrays
from knowgraft.errors import KnowgraftError, check_format_version
from knowgraft.formats.records import write_json
from knowgraft.knowledge import Concept, Origin, Taxonomy
from knowgraft.output import FolderKind, StrPath, resolved

CLASSIFIER_FORMAT_VERSION = 1
RECORD_FILE = "classifier.json"
TAXONOMY_FILE = "taxonomy.json"
ARRAYS_FILE = "arrays.safetensors"
CLASSIFIER_FOLDER = FolderKind("a classifier", RECORD_FILE, frozenset({"format_version", "knowgraft"}), re.compile(""))


@dataclass(frozen=True)
class StoredClassifier:
    record: dict[str, Any]
    taxonomy: Taxonomy
    arrays: Arrays

    def write(self, folder: StrPath, overwrite: bool) -> None:
        record = {"format_version": CLASSIFIER_FORMAT_VERSION, "knowgraft": __version__, **self.record}
        with CLASSIFIER_FOLDER.writing(folder, overwrite, record) as staged:
            (staged / TAXONOMY_FILE).write_bytes(write_json(self.taxonomy))
            save_file({name: array.copy(order="C") for name, array in self.arrays.items()}, staged / ARRAYS_FILE)

    @classmethod
    def read(cls, folder: StrPath) -> StoredClassifier:
        path = resolved(folder)
        try:
            record = json.loads((path / RECORD_FILE).read_bytes())
            version = int(record["format_version"])
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise KnowgraftError(f"{folder} holds no classifier. Give the folder that `save` wrote.") from error
        check_format_version(folder, version, CLASSIFIER_FORMAT_VERSION)
        if changed := CLASSIFIER_FOLDER.changed_files(path):
            raise KnowgraftError(f"{Path(folder, changed[0])} is missing or was changed. Make the classifier again.")
        rows = json.loads((path / TAXONOMY_FILE).read_bytes())["concepts"]
        taxonomy = Taxonomy.from_concepts(Concept(**row) for row in rows)
        return cls(record, replace(taxonomy, origin=Origin(f"the taxonomy of {folder}")), load_file(path / ARRAYS_FILE))

    def check_made_for(self, taxonomy: Taxonomy, folder: StrPath) -> None:
        if taxonomy == self.taxonomy:
            return
        changes = [f"{_named(concept)} is gone" for concept in self.taxonomy if concept.id not in taxonomy]
        for concept in taxonomy:
            if concept.id not in self.taxonomy:
                changes.append(f"{_named(concept)} is new")
            elif parts := _differing_parts(concept, self.taxonomy[concept.id]):
                changes.append(f"{_named(concept)} differs in its {' and '.join(parts)}")
        more = f"; and {len(changes) - 3:,} more" if len(changes) > 3 else ""
        raise KnowgraftError(
            f"{taxonomy.origin.source} has changed since {folder} was saved: {'; '.join(changes[:3])}{more}. "
            "Make the classifier again, or leave out `into` to use the taxonomy as it was."
        )


def _named(concept: Concept) -> str:
    return f"{concept.name!r} (id {concept.id!r})"


def _differing_parts(one: Concept, other: Concept) -> list[str]:
    parts = [part for part in ("name", "definition", "parents") if getattr(one, part) != getattr(other, part)]
    return parts if sorted(one.synonyms) == sorted(other.synonyms) else [*parts, "synonyms"]
