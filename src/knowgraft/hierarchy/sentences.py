"""LMScorer as a distance: a relative is as near as "this is a type of that" is likely."""

from collections.abc import Callable

import numpy as np

from knowgraft.engine import EngineOptions, ModelSource
from knowgraft.engine.language import LanguageModel
from knowgraft.engine.language.is_a import check_pairs, is_a_scores
from knowgraft.hierarchy.distances import Floats
from knowgraft.hierarchy.exam import Exam
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress


class SentenceSpace:
    def __init__(
        self, exam: Exam, source: ModelSource, options: EngineOptions, sentence: str, progress: Progress
    ) -> None:
        families, self._size = list(exam.kinship.families(exam.anchors.tolist())), len(exam.taxonomy)
        check_pairs(
            sum(len(each.anchors) * (len(each.relatives) - 1) for each in families), exam.taxonomy.origin.source
        )
        self._keys = np.unique(np.concatenate([self._key(each.anchors, each.relatives).ravel() for each in families]))
        pairs, model = np.column_stack(np.divmod(self._keys, self._size)), LanguageModel(source, options)
        apart, self.precision = pairs[:, 0] != pairs[:, 1], model.precision
        self._distances = np.zeros(len(pairs), np.float32)
        self._distances[apart] = -is_a_scores(model, exam.taxonomy.names, pairs[apart], sentence, progress)

    def _key(self, anchors: list[int], concepts: Indices) -> Indices:
        return np.array(anchors, np.int64)[:, None] * self._size + concepts

    def distances_to(self, concepts: Indices) -> Callable[[list[int]], Floats]:
        return lambda anchors: self._distances[np.searchsorted(self._keys, self._key(anchors, concepts))]
