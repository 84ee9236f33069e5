"""Each query's few candidates: with their features, and then with their scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, pick, spread

# A feature's name, and its values: anything that broadcasts to (queries, places).
Feature = tuple[str, Floats]


@dataclass(frozen=True)
class Shortlists:
    candidates: Indices  # (queries, places)
    filled: NDArray[np.bool_]  # which places hold a candidate
    features: Floats  # (queries, places, features)
    queries: Indices
    feature_names: tuple[str, ...]

    @classmethod
    def of(
        cls, candidates: Indices, filled: NDArray[np.bool_], features: Iterable[Feature], queries: Indices
    ) -> Shortlists:
        names, columns = zip(*features, strict=True)
        stacked = np.empty((len(names), *candidates.shape), np.float32)
        for index, column in enumerate(columns):
            stacked[index] = column
        return cls(candidates, filled, np.moveaxis(stacked, 0, -1), queries, names)

    @classmethod
    def joined(cls, parts: Sequence[Shortlists]) -> Shortlists:
        return cls(
            np.concatenate([part.candidates for part in parts]),
            np.concatenate([part.filled for part in parts]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.queries for part in parts]),
            parts[0].feature_names,
        )

    def __len__(self) -> int:
        return len(self.candidates)

    def __getitem__(self, rows: Indices | slice | NDArray[np.bool_]) -> Shortlists:
        return Shortlists(
            self.candidates[rows], self.filled[rows], self.features[rows], self.queries[rows], self.feature_names
        )

    def adding(self, features: Iterable[Feature]) -> Shortlists:
        names, columns = zip(*features, strict=True)
        wider = np.dstack([self.features, *columns]).astype(np.float32, copy=False)
        return replace(self, features=wider, feature_names=(*self.feature_names, *names))

    def features_named(self, names: tuple[str, ...]) -> Floats:
        if names == self.feature_names:
            return self.features
        columns = {name: column for column, name in enumerate(self.feature_names)}
        return self.features[..., [columns[name] for name in names]]

    def among(self, answers: csr_array) -> NDArray[np.bool_]:
        return (pick(answers, self.candidates) > 0) & self.filled


# From shortlists and their logits so far, to better logits.
Correction = Callable[[Shortlists, Floats], Floats]


@dataclass(frozen=True)
class RerankedLists:
    candidates: Indices
    filled: NDArray[np.bool_]
    logits: Floats  # one column more than the candidates: the last is for none of them

    @classmethod
    def of(cls, parts: Iterable[Shortlists], logits: Callable[[Shortlists], Floats]) -> RerankedLists:
        """The features of only one part are in memory at a time."""
        return cls.joined([cls(part.candidates, part.filled, logits(part)) for part in parts])

    @classmethod
    def joined(cls, parts: Sequence[RerankedLists]) -> RerankedLists:
        columns = zip(*((part.candidates, part.filled, part.logits) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, rows: Indices | NDArray[np.bool_]) -> RerankedLists:
        return RerankedLists(self.candidates[rows], self.filled[rows], self.logits[rows])

    @property
    def log_probabilities(self) -> NDArray[np.float64]:
        shifted = self.logits.astype(np.float64) - self.logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        return np.exp(self.log_probabilities)

    def matrix(self, width: int) -> csr_array:
        """The probabilities, as queries by concepts."""
        return spread(self.probabilities[:, :-1].astype(np.float32), self.candidates, width)
