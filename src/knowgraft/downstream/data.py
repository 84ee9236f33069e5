"""A task's rows, parted into train, dev and test, with its labels and its metric."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from knowgraft.downstream import metrics
from knowgraft.downstream.metrics import Metric
from knowgraft.errors import KnowgraftError
from knowgraft.evaluation.splits import in_split_order
from knowgraft.formats.grids import WORKBOOKS
from knowgraft.formats.options import name_key
from knowgraft.formats.rows import JSON_SUFFIXES
from knowgraft.formats.tasks import READERS
from knowgraft.formats.tasks.fields import SPLITS
from knowgraft.formats.tasks.retrieval import read_collection
from knowgraft.knowledge.items import Item, digest
from knowgraft.runtime.garbage import collector_paused

# A file, a folder, a data frame or a list of dictionaries.
Data = Any
MAX_ROWS = 2_000_000
MAX_DEV = 1000
MAX_LABELS = 20_000
NO_ANSWER = "no answer"
_WITH_LABELS = ("classification", "typing", "relations")
_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOKS, *JSON_SUFFIXES)
_SEMEVAL_FILES = ("train_file.txt", "test_file_full.txt")


@dataclass(frozen=True)
class Splits:
    task: str
    source: str
    train: list[Item]  # shuffled, so that any first part is a sample
    dev: list[Item]
    test: list[Item]
    labels: list[str]
    metric: Metric
    notices: list[str]
    documents: dict[str, str] = field(default_factory=dict)  # to retrieve, by id

    def describe(self) -> dict[str, Any]:
        parts = {"train": self.train, "dev": self.dev, "test": self.test}
        sizes = {name: len(items) for name, items in parts.items()}
        digests = list(map(digest, parts.values()))
        if self.documents:
            sizes["documents"] = len(self.documents)
            digests[-1] = hashlib.sha256(ascii((digests[-1], sorted(self.documents.items()))).encode()).hexdigest()
        return {"task": self.task, "source": self.source, **sizes, "digests": digests}


def read_items(task: str, given: Data, labelled: bool = True) -> list[Item]:
    """Of a folder, the files that are named for a split, or lie in a folder that is; if none is, all of them."""
    files = _files(Path(given).expanduser()) if _is_path(given) and Path(given).expanduser().is_dir() else [(given, "")]
    with collector_paused():
        items = [
            replace(item, split=split) if split else item
            for file, split in files
            for item in READERS[task](file, labelled)
        ]
    if not 0 < len(items) <= MAX_ROWS:
        raise KnowgraftError(f"{_name(given)} has {len(items):,} rows for {task}. Give from 1 to {MAX_ROWS:,}.")
    return items


def _is_path(given: Data) -> bool:
    return isinstance(given, str | os.PathLike)


def _name(given: Data) -> str:
    return str(given) if _is_path(given) else "the data"


def _files(folder: Path) -> list[tuple[Any, str]]:
    names = {file: file.name.lower().removesuffix(".gz") for file in sorted(folder.rglob("[!.~]*")) if file.is_file()}
    files = [
        file for file, name in names.items() if name.endswith(_SUFFIXES) and not re.search("readme|licen[sc]e", name)
    ]
    files = [file for file in files if names[file] in _SEMEVAL_FILES] or files
    found = []
    for file in files:
        words = re.findall("[a-z]+", str(file.relative_to(folder)).lower())
        found.append((file, next((SPLITS[word] for word in reversed(words) if word in SPLITS), "")))
    return [each for each in found if each[1]] or found


def _shuffled(items: Sequence[Item]) -> list[Item]:
    """Whole groups, in an order that neither the seed nor the rows' own order changes."""
    return in_split_order(sorted(items, key=lambda item: item.content), lambda item: item.group)


def _parted(items: list[Item], count: int) -> tuple[list[Item], list[Item]]:
    """At least one group, and about `count` rows; and the rest."""
    groups = {item.group for item in items[: max(1, count)]}
    return [item for item in items if item.group in groups], [item for item in items if item.group not in groups]


def read_splits(task: str, data: Data, dev: Data | None, test: Data | None, limit: int | None) -> Splits:
    source = _name(data)
    if task == "retrieval":
        if dev is not None:
            raise KnowgraftError("retrieval trains nothing, so it has no use for `dev`. Give the judgements as `test`.")
        collection = read_collection(data, test)
        if len(collection.documents) > MAX_ROWS:
            raise KnowgraftError(f"{source} is past the limit of {MAX_ROWS:,} documents. Give a part of the corpus.")
        return Splits(
            task, source, [], [], _shuffled(collection.queries)[:limit], [], metrics.NDCG, [], collection.documents
        )
    items = read_items(task, data)
    notices = []
    if len({bool(item.split) for item in items}) > 1:
        raise next(item for item in items if not item.split).error("the row has no split, and others do. Fill it in.")
    parts = {name: [item for item in items if (item.split or "train") == name] for name in ("train", "dev", "test")}
    parts |= {name: read_items(task, given) for name, given in (("dev", dev), ("test", test)) if given is not None}
    train, held, tested = (_shuffled(each) for each in _one_spelling(task, list(parts.values())))
    if task == "similarity":
        return Splits(task, source, [], [], (tested or held or train)[:limit], [], metrics.SPEARMAN, [])
    if not train:
        if test is None:
            held += tested
            tested = []
        train = _shuffled(held)
        held = []
    labels = _labels(task, train + held)
    if not tested and held and dev is None:
        tested = held
        held = []
        notices.append(f"{source} has no test split, so its dev split is reported on.")
    elif not tested:
        tested, train = _parted(train, len(train) // 5)
        notices.append(f"{source} has no test split, so {len(tested):,} of its rows are held out as one.")
    known = set(labels)
    few_shot = tested[0].source_format == "FewRel" and not {item.labels for item in train} & {i.labels for i in tested}
    if task in ("typing", "relations") and not few_shot:
        for item in tested:
            if new := [label for label in item.labels if label not in known]:
                raise item.error(
                    f"the label {new[0]!r} is in the test rows alone. Correct it, or add training rows with it."
                )
    if task == "classification" and (misses := [item for item in tested if item.labels[0] not in known]):
        notices.append(
            f"{len(misses):,} test rows have a label that no training row has, and are misses: {misses[0].place}."
        )
    seen = {item.content for item in tested}
    given = len(train)
    train = [item for item in train if item.content not in seen]
    if repeats := given - len(train):
        notices.append(f"Left out {repeats:,} training rows that are also test rows.")
    if not held:
        held, train = _parted(train, min(len(train) // 10, MAX_DEV))
    if not train:
        raise KnowgraftError(f"{source} has too few rows to train on some and test on others. Give more.")
    metric = metrics.FEW_SHOT if few_shot else _metric(task, labels, tested[0].source_format)
    return Splits(task, source, train, held[:MAX_DEV], tested[:limit], labels, metric, notices)


def _one_spelling(task: str, parts: list[list[Item]]) -> list[list[Item]]:
    """Labels that differ only in case or spacing are one."""
    if task not in _WITH_LABELS:
        return parts
    spelt = {name_key(label): label for items in reversed(parts) for label in _labels(task, items)[::-1]}
    return [
        [replace(item, labels=tuple(sorted({spelt[name_key(label)] for label in item.labels}))) for item in items]
        for items in parts
    ]


def _labels(task: str, items: Sequence[Item]) -> list[str]:
    if task not in _WITH_LABELS:
        return [NO_ANSWER] if task == "qa" and not all(item.labels for item in items) else []
    labels = sorted({label for item in items for label in item.labels})
    if items and not 0 < len(labels) <= MAX_LABELS:
        raise items[0].error(f"the rows from here have {len(labels):,} labels. Give from 1 to {MAX_LABELS:,}.")
    return labels


def _metric(task: str, labels: list[str], source_format: str) -> Metric:
    if task == "typing":
        return metrics.micro_f1()
    if task == "relations" and (source_format == "TACRED" or "no_relation" in labels):
        return metrics.micro_f1("no_relation")
    if task == "relations" and metrics.is_directed(labels):
        return metrics.directed_macro_f1(labels)
    return metrics.SQUAD if task == "qa" else metrics.ACCURACY
