"""Classifiers side by side, on items whose concepts are known."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from knowgraft.classification.classifier import Classifier
from knowgraft.classification.metrics import Grades
from knowgraft.classification.results import ClassifierScores
from knowgraft.errors import KnowgraftError
from knowgraft.evaluation import Bootstrap
from knowgraft.formats.labelled_items import LabelledItems, text_key
from knowgraft.progress import Progress

ROWS_NAMED = 3
WITH_SEEN = "top-1, with those seen in training"


def gold_scores(
    first: Classifier,
    others: Iterable[Classifier],
    gold: LabelledItems,
    seed: int,
    notices: list[str],
    progress: Progress,
) -> list[ClassifierScores]:
    """Items that were trained on are left out, since they would show memory and not skill."""
    keys = np.array(list(map(text_key, gold.fields)))
    is_new = np.array([not first.has_seen(key) for key in keys.tolist()])
    if not is_new.all():
        places = "; ".join(gold.places[row] for row in np.flatnonzero(~is_new)[:ROWS_NAMED])
        if not is_new.any():
            raise KnowgraftError(f"{places}: these and all other gold items are also in training. Give other ones.")
        notices.append(
            f"{(~is_new).sum():,} gold items are also in training, and are left out of the scores: {places}."
        )
    bootstrap = Bootstrap(keys[is_new], seed)
    results = []
    first_grades: Grades | None = None
    for classifier in chain([first], others):
        all_grades = classifier.grades(gold, progress)
        grades = all_grades[is_new]
        scores = grades.scores()
        if not is_new.all():
            scores[WITH_SEEN] = all_grades.scores()["top-1"]
        gain = None if first_grades is None else grades.gain_over(first_grades, bootstrap)
        first_grades = first_grades or grades
        name = classifier.embedder.source.name
        results.append(
            ClassifierScores(name, int(is_new.sum()), scores, grades.intervals(bootstrap), grades.coverage(), gain)
        )
    return results
