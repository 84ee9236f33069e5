"""A classifier that can be kept, and asked about one item at a time."""

import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, Self, Unpack

import numpy as np

from knowgraft.classification.classes import Classes
from knowgraft.classification.decoding import Decoder
from knowgraft.classification.fitting import fit
from knowgraft.classification.metrics import Coverage, Grades
from knowgraft.classification.reading import MOST_CACHED
from knowgraft.classification.results import ClassifiedItem, ClassifierScores, ScoredConcept
from knowgraft.classification.scorer import Scorer
from knowgraft.classification.storing import CLASSIFIER_FOLDER, StoredClassifier
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats import read_taxonomy
from knowgraft.formats.item_tables import Fields, ItemsLike, ItemTable, text_of
from knowgraft.formats.labelled_items import LabelledItems, read_labelled, text_key
from knowgraft.formats.reading import TaxonomyLike
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions
from knowgraft.output import StrPath, resolved
from knowgraft.parameters import Between, Flag, OneOf, Seed, checked, parse_list
from knowgraft.progress import Progress, no_progress
from knowgraft.registry.classifiers import CLASSIFIERS
from knowgraft.retrieval.search import Floats, slices

MAX_TOP = 100
MAX_CONCEPTS = 500_000
MOST_ASSIGNED = 10
ITEMS_AT_ONCE = 2048
Level = Annotated[str | int, Flag(metavar="LEVEL")]
Confidence = Annotated[float | None, Between(0.01, 1)]
MethodName = Annotated[str, OneOf(CLASSIFIERS)]


@dataclass(frozen=True, slots=True)
class Answer:
    item: ClassifiedItem
    ranked: list[ScoredConcept]  # whatever the confidence
    vector: Floats


class Classifier:
    """Puts items into a taxonomy. `Classifier.fit` makes one, and `Classifier.load` opens one that was saved."""

    def __init__(self, scorer: Scorer, classes: Classes, record: dict[str, Any], seen: Any, level: Level) -> None:
        self.taxonomy = classes.taxonomy
        self.embedder = scorer.reader.embedder.embedder
        self.engine = scorer.reader.embedder.engine
        self.settings = {"level": str(level), "method": record["method"], "several": scorer.several}
        self.trained_on: dict[str, Any] | None = record["train"]
        self.notices: list[str] = []
        self._scorer = scorer
        self._record = record
        self._seen = seen
        self._decoder = _decoder(classes, record["method"], level, scorer.several)
        self._path = cache(lambda concept: tuple(self.taxonomy.path_names(concept)))
        self.held_out: ClassifierScores | None = None
        if (stored := record["held_out"]) and str(level) == record["level"]:
            self.held_out = ClassifierScores(**stored | {"coverage": [Coverage(**row) for row in stored["coverage"]]})

    @classmethod
    @checked
    def fit(
        cls,
        taxonomy: TaxonomyLike,
        train: ItemsLike = None,
        model: ModelLike = DEFAULT_MODEL,
        *,
        items: ItemsLike = None,
        text: str | Sequence[str] = (),
        level: Level = "leaf",
        several: bool = False,
        method: MethodName = "flat",
        seed: Seed = 0,
        progress: Progress = no_progress,
        **model_options: Unpack[EmbeddingKeywords],
    ) -> Self:
        """Make a classifier from a taxonomy, and from any labelled items.

        Args:
            taxonomy: What `read_taxonomy` takes.
            train: Labelled items, as `classify` takes them.
            model: A Hub name, a folder or a loaded model.
            items: Items like those to come, without labels. With no `train`, it adapts to 500 or more.
            text: The columns that hold an item's text.
            level: "leaf", "any", or a level's number, counted from 1 at the top.
            several: An item can have several concepts. It is implied by labelled items that do.
            method: How it learns and decides.
            seed: Seeds the training.
            progress: Called with a job's name, how much is done, and the total.
            **model_options: Those of `ModelOptions`.
        """
        read = read_taxonomy(taxonomy).require_acyclic().in_text_order()
        if not 1 < len(read) <= MAX_CONCEPTS:
            raise KnowgraftError(f"{read.origin.source} has {len(read):,} concepts. Give from 2 to {MAX_CONCEPTS:,}.")
        if train is None and CLASSIFIERS[method].needs:
            raise KnowgraftError(
                f"`method={method!r}` learns from labelled items. Give `train`, or choose another method."
            )
        level = _spelled(level)
        classes = Classes(read, level == "any")
        decoder = _decoder(classes, method, level, several)
        if train is not None and not isinstance(train, LabelledItems):
            train = read_labelled(train, read, parse_list(text, spaces_separate=False))
        if items is not None and not isinstance(items, ItemTable):
            items = ItemTable(items, parse_list(text, spaces_separate=False))
        embedder = Embedder(model, ModelOptions(**model_options), seed, only_ranks=True)
        fitted = fit(decoder, train and train.in_text_order(), items, embedder, method, several, seed, progress)
        record = {
            "method": method,
            "level": level,
            "train": train and train.described(read),
            "held_out": fitted.held_out and asdict(fitted.held_out),
        }
        seen = np.unique(np.fromiter(map(text_key, train.fields if train else ()), np.int64))
        classifier = cls(fitted.scorer, classes, record, seen, level)
        classifier.notices += fitted.notices
        return classifier

    @classmethod
    @checked
    def load(
        cls,
        folder: StrPath,
        taxonomy: TaxonomyLike = None,
        model: ModelLike | None = None,
        *,
        level: Level | None = None,
        **model_options: Unpack[EmbeddingKeywords],
    ) -> Self:
        """Open a classifier that was saved.

        Args:
            folder: What `save` wrote.
            taxonomy: If it is given, it must be the one that the classifier was made for.
            model: The same model as then, if it has moved.
            level: By default, the one that it was made with.
            **model_options: Those of `ModelOptions`. The pooling, layer and prompt stay as they were.
        """
        stored = StoredClassifier.read(folder)
        record = stored.record
        if taxonomy is not None:
            stored.check_made_for(read_taxonomy(taxonomy), folder)
        level = _spelled(level or record["level"])
        if level in ("leaf", "any") and (level == "any") != (record["level"] == "any"):
            raise KnowgraftError(f"{folder} was made with `level={record['level']!r}`. For {level}, make it again.")
        options = ModelOptions(**{**model_options, **record["reading"]})
        embedder = Embedder(model or record["model"], options, record["seed"], only_ranks=True)
        if embedder.source.revision != record["revision"]:
            raise KnowgraftError(
                f"{embedder.source.name} is not the model that {folder} was made with: {record['model']}, at revision "
                f"{record['revision'][:12]}. Give that one with `model`, or make the classifier again."
            )
        classes = Classes(stored.taxonomy, record["level"] == "any")
        scorer = Scorer.from_arrays(stored.arrays, record["weights"], embedder, classes, record["method"])
        return cls(scorer, classes, record, stored.arrays["seen"], level)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Keep it in a folder, which names the model and holds all else.

        Args:
            folder: Where.
            overwrite: Whether it may replace an earlier classifier.
        """
        source = self.embedder.source
        options = self.embedder.options
        has_address = source.repository or source.copy or resolved(source.name).exists()  # "random" has none
        record = self._record | {
            "model": source.pinned_name if has_address else source.name,
            "revision": source.revision,
            "seed": self.embedder.seed,
            "reading": {"pooling": options.pooling, "layer": options.layer, "prompt": options.prompt},
            "weights": self._scorer.weights,
        }
        record = {key: value for key, value in record.items() if key not in ("format_version", "knowgraft", "files")}
        CLASSIFIER_FOLDER.check(folder, overwrite)
        StoredClassifier(record, self.taxonomy, self._scorer.to_arrays() | {"seen": self._seen}).write(
            folder, overwrite
        )

    @checked
    def __call__(
        self, item: str | dict[str, Any], *, top: Annotated[int, Between(1, MAX_TOP)] = 5, confidence: Confidence = None
    ) -> list[ScoredConcept]:
        """One item's concepts, best first.

        Args:
            item: A text, or a row as a dictionary.
            top: How many to rank.
            confidence: Give only the deepest concept that is this sure, if any is.
        """
        return next(self.classify([item], top=top, confidence=confidence)).concepts

    @checked
    def classify(
        self,
        items: ItemsLike,
        *,
        text: str | Sequence[str] = (),
        top: Annotated[int, Between(1, MAX_TOP)] = 5,
        confidence: Confidence = None,
    ) -> Iterator[ClassifiedItem]:
        """Many items, as they are read.

        Args:
            items: A file, a data frame, or a list of texts or of dictionaries.
            text: The columns that hold an item's text.
            top: How many concepts to rank for each.
            confidence: Give only the deepest concept that is this sure, if any is.
        """
        for rows in ItemTable(items, parse_list(text, spaces_separate=False)):
            yield from (answer.item for answer in self.answers(rows.fields, top, confidence, is_few=False))

    def has_seen(self, key: int) -> bool:
        """Whether a labelled item had this `text_key`."""
        place = np.searchsorted(self._seen, key)
        return bool(place < len(self._seen) and self._seen[place] == key)

    def answers(self, items: Sequence[Fields], top: int, confidence: float | None, is_few: bool) -> Iterator[Answer]:
        """The vectors of items that are few are cached."""
        decoder = self._decoder
        vectors = self._scorer.reader.read(items, cached=is_few)

        def answered(rows: slice, shares: Floats) -> list[Answer]:
            concepts, scores = decoder.ranked(shares, max(top, MOST_ASSIGNED if decoder.several else 1))
            counts = decoder.assigned(scores).sum(axis=1).tolist()
            ranked = [
                self._scored(*row)[: max(top, count)] for *row, count in zip(concepts, scores, counts, strict=True)
            ]
            given = ranked
            if confidence is not None:
                given = self._stops(shares, confidence)
                counts = list(map(len, given))
            found = map(ClassifiedItem, map(text_of, items[rows]), given, counts, strict=True)
            return list(map(Answer, found, ranked, vectors.dense[rows], strict=True))

        for part in self._scorer.map_shares(answered, vectors):
            yield from part

    def _stops(self, shares: Floats, confidence: float) -> list[list[ScoredConcept]]:
        probabilities = self._decoder.along_hierarchy(shares)
        found = []
        for stops, own in zip(self._decoder.stops(probabilities, confidence), probabilities, strict=True):
            found.append(sorted(self._scored(np.flatnonzero(stops), own[stops]), key=lambda concept: -concept.score))
        return found

    def _scored(self, concepts: Any, scores: Any) -> list[ScoredConcept]:
        taxonomy = self.taxonomy
        return [
            ScoredConcept(taxonomy.ids[concept], taxonomy.names[concept], self._path(concept), score)
            for concept, score in zip(concepts.tolist(), scores.tolist(), strict=True)
        ]

    def grades(self, gold: LabelledItems, progress: Progress) -> Grades:
        parts = []
        for rows in slices(len(gold), ITEMS_AT_ONCE):
            vectors = self._scorer.reader.read(gold.fields[rows], cached=len(gold) <= MOST_CACHED)
            parts.append(self._scorer.grades(self._decoder, vectors, gold.concepts[rows]))
            progress("Scoring", rows.stop, len(gold))
        return Grades.joined(parts)


def _spelled(level: Level) -> str:
    spelled = str(level).strip().lower().replace("leaves", "leaf")
    if spelled not in ("leaf", "any") and not (spelled.isdecimal() and int(spelled)):
        raise KnowgraftError(f"`level` cannot be {level!r}. Use leaf, any, or a number from 1.")
    return spelled


def _decoder(classes: Classes, method: str, level: Level, several: bool) -> Decoder:
    number = int(level) if str(level).isdecimal() else None
    if number and number > classes.levels.max():
        raise KnowgraftError(
            f"{classes.taxonomy.origin.source} has {classes.levels.max()} levels, so `level={number}` is none."
        )
    decoder: Decoder = pkgutil.resolve_name(CLASSIFIERS[method].decoder)(classes, number, several)
    return decoder
