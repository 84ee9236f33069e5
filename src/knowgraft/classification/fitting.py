"""From a taxonomy and any labelled items to a scorer, and to what can be said of its accuracy."""

import heapq
import math
from dataclasses import dataclass, field, replace

import numpy as np

from knowgraft.classification.adaptation import LEAST_ITEMS, MOST_ITEMS, Adaptation
from knowgraft.classification.classes import Classes
from knowgraft.classification.decoding import Decoder
from knowgraft.classification.examples import Examples
from knowgraft.classification.metrics import Grades
from knowgraft.classification.prototypes import Prototypes
from knowgraft.classification.reading import MOST_CACHED, ItemReader
from knowgraft.classification.results import ClassifierScores
from knowgraft.classification.scorer import Scorer
from knowgraft.classification.shares import BinaryRelevance, Tempering
from knowgraft.classification.stacking import Fold, evidence, fitted_relevance, fitted_tempering, fitted_weights
from knowgraft.evaluation import Bootstrap
from knowgraft.formats.item_tables import ItemTable
from knowgraft.formats.labelled_items import LabelledItems, text_key
from knowgraft.knowledge import Indices
from knowgraft.models import Embedder
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.centring import CentredEmbedder
from knowgraft.retrieval.tfidf import Vocabulary, hashed_counts

# The signals' usual weights, chosen on the dev parts of ESCO's titles and WDC's products.
ALONE = {"prototype": 5.0, "family": 5.5, "crowding": -3.5, "nearest label": 7.0, "words": 3.3, "same words": 1.0}
ADAPTED = ALONE | {"other items": 8.0, "share of the items": 0.3}
WITH_EXAMPLES = {
    "prototype": 0.0,
    "family": 2.0,
    "crowding": -1.0,
    "nearest label": 3.5,
    "words": 3.0,
    "same words": 1.0,
    "learned": 0.5,
    "examples": 0.2,
}
SEVERAL_SHARE = 0.02  # of the labelled items, from which several concepts are the rule and no slip
FOLDS = 5
HELD_OUT = 1500  # about so many items are enough to weigh the signals
MOST_HELD_OUT = 3000
NAMES_SHARE = 0.02
LEAST_TO_CLAIM = 30
VOCABULARY_ITEMS = 50_000
MOST_WORDS = 60_000


@dataclass(frozen=True)
class FittedScorer:
    scorer: Scorer
    held_out: ClassifierScores | None = None
    notices: list[str] = field(default_factory=list)


def fit(
    decoder: Decoder,
    train: LabelledItems | None,
    unlabelled: ItemTable | None,
    embedder: Embedder,
    method: str,
    several: bool,
    seed: int,
    progress: Progress,
) -> FittedScorer:
    classes = decoder.classes
    centred = CentredEmbedder(embedder)
    prototypes, label_vocabulary = Prototypes.of(classes, centred, progress)
    reader = ItemReader(centred, label_vocabulary, _item_vocabulary(train))
    alone = Scorer(classes, method, reader, prototypes, None, ALONE)
    if train is None:
        adapted = _adapted(alone, unlabelled, progress) if unlabelled else alone
        return FittedScorer(replace(adapted, to_shares=BinaryRelevance()) if several else adapted)

    from knowgraft.classification.learning import learn

    def taught(examples: Examples, own_progress: Progress) -> Scorer:
        return replace(
            alone,
            learned=learn(examples, prototypes.vectors, classes, method, seed, own_progress),
            weights=WITH_EXAMPLES,
        )

    vectors = reader.read(train.fields, len(train) <= MOST_CACHED, progress)
    examples = Examples.of(vectors, train.concepts)
    keys = np.fromiter(map(text_key, train.fields), np.int64)
    random = np.random.default_rng(seed)
    folds = []
    real = []
    made_up = []
    held_rows = _held_out(keys)
    for number, rows in enumerate(held_rows):
        progress("Cross-validating", number, len(held_rows))
        is_held = np.isin(examples.items, rows)
        scorer = taught(examples[np.flatnonzero(~is_held)], no_progress)
        real += evidence(scorer, examples[np.flatnonzero(is_held)], random)
        made_up += evidence(scorer, _unused_names(scorer, examples, len(rows), random), random)
        folds.append(Fold(scorer, vectors[rows], [train.concepts[row] for row in rows]))
    progress("Cross-validating", 1, 1)
    weights = fitted_weights(real + made_up, WITH_EXAMPLES) if real else WITH_EXAMPLES
    folds = [replace(fold, scorer=replace(fold.scorer, weights=weights)) for fold in folds]
    to_shares: Tempering | BinaryRelevance
    if several or len(examples) >= (1 + SEVERAL_SHARE) * len(train):
        to_shares = fitted_relevance(folds) if len(examples) > len(train) and folds else BinaryRelevance()
    else:
        to_shares = fitted_tempering(real, weights) if real else Tempering()
    decoder = replace(decoder, several=isinstance(to_shares, BinaryRelevance))
    held_out = None
    if sum(map(len, held_rows)) >= LEAST_TO_CLAIM:
        grades = Grades.joined(
            replace(fold.scorer, to_shares=to_shares).grades(decoder, fold.vectors, fold.gold) for fold in folds
        )
        intervals = grades.intervals(Bootstrap(keys[np.concatenate(held_rows)], seed))
        held_out = ClassifierScores(
            embedder.source.name, len(grades.confidences), grades.scores(), intervals, grades.coverage()
        )
    del folds
    return FittedScorer(
        replace(taught(examples, progress), weights=weights, to_shares=to_shares),
        held_out,
        _notices(train, classes, examples),
    )


def _adapted(scorer: Scorer, items: ItemTable, progress: Progress) -> Scorer:
    """To a sample, which does not depend on the order of the rows."""
    sample = heapq.nsmallest(MOST_ITEMS, (fields for rows in items for fields in rows.fields), key=text_key)
    if len(sample) < LEAST_ITEMS:
        return scorer
    vectors = scorer.reader.read(sample, True, progress)
    adaptation = Adaptation.of(vectors.dense, scorer.map_shares(lambda rows, shares: (rows, shares), vectors))
    return replace(scorer, adaptation=adaptation, weights=ADAPTED)


def _unused_names(scorer: Scorer, examples: Examples, held_out: int, random: np.random.Generator) -> Examples:
    """The names of a few classes with no example, as items. Weights that place these keep such classes in reach."""
    classes = scorer.classes
    unused = np.setdiff1d(classes.concepts, examples.labels)
    chosen = random.permutation(unused)[: math.ceil(NAMES_SHARE * held_out)]
    names = [(classes.taxonomy.names[concept],) for concept in chosen]
    return Examples(
        scorer.reader.read(names, cached=True) if names else examples.vectors, np.arange(len(names)), chosen
    )


def _item_vocabulary(train: LabelledItems | None) -> Vocabulary:
    sample = train.fields[:: len(train) // VOCABULARY_ITEMS + 1] if train else []
    return Vocabulary.of(hashed_counts([text for fields in sample for text in fields]), 2, MOST_WORDS)


def _held_out(keys: Indices) -> list[Indices]:
    """As many folds as it takes to hold out enough. Items with one text stay together."""
    folds = keys % max(FOLDS, len(keys) // MOST_HELD_OUT)
    found: list[Indices] = []
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        if sum(map(len, found)) < HELD_OUT and len(rows) < len(keys):
            found.append(rows)
    return found


def _notices(train: LabelledItems, classes: Classes, examples: Examples) -> list[str]:
    is_coarse = ~np.isin(examples.labels, classes.concepts)
    if classes.any_level or not is_coarse.any():
        return []
    return [
        f"{is_coarse.sum():,} labels are no leaves, as at {train.places[examples.items[is_coarse.argmax()]]}. "
        "Each counts for any leaf below it. With `level='any'`, items go to such concepts too."
    ]
