"""Score parents within a hierarchy that is known, having learned from its own edges."""

from dataclasses import astuple, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knowgraft.cache.arrays import Arrays
from knowgraft.curate.scorer.features import FeatureExtractor
from knowgraft.curate.scorer.generality import Generality
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.weights import KNOWN, learned_once, prior
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.models import Embedder
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.calibration import Calibration, HeldOutScores
from knowgraft.retrieval.reranker import ABSENT, BATCH, Reranker, TrainingLists, arrays_of, ranker_in, train_reranker
from knowgraft.retrieval.search import Floats
from knowgraft.retrieval.shortlists import RerankedLists, Shortlists
from knowgraft.runtime.threads import threaded_map

FOLDS = 5
EPOCHS = 8
RATE = 2e-3
MAX_RATE = 8e-3  # where there are fewer steps than the epochs would take, each is larger


class Effort(NamedTuple):
    examples: int
    steps: int


# More would add under half a point to the best parent's accuracy.
FOR_NEW_TERMS = Effort(3000, 150)
# An audit rests on how unlikely an unlikely parent is, which takes longer to learn.
FOR_OWN_EDGES = Effort(6000, 400)


def reads_openings(taxonomy: Taxonomy) -> bool:
    """Their vectors are a third of the embedding. With this many edges to learn from, a ranker does as well without."""
    return len(taxonomy.edges) < 2000


def blind_to_own_edges(
    terms: Terms, structure: Structure, rows: Indices | None = None, progress: Progress = no_progress
) -> Signals:
    """Concepts as queries that see neither themselves nor what lies below them. `rows` is sorted."""
    if rows is None or len(rows) == len(terms):
        return Signals(terms, terms, np.arange(len(terms)), structure.branches, progress=progress)
    queries = terms.subset(np.isin(np.arange(len(terms)), rows))
    return Signals(queries, terms, rows, structure.branches[rows], progress=progress)


class ExpansionScorer:
    """One ranker for each fold, trained on the other folds. A new term gets their mean."""

    def __init__(
        self, terms: Terms, embedder: Embedder, progress: Progress = no_progress, will_score_own: bool = False
    ) -> None:
        """With `will_score_own`, learning shares its search for neighbours with `score_own`."""
        self.terms = terms
        self.structure = Structure.of(terms.listed)
        self.progress = progress
        self.embedder = embedder
        turns = np.random.default_rng(embedder.seed).permutation(len(terms))
        self._folds = turns % FOLDS
        self._effort = FOR_OWN_EDGES if will_score_own else FOR_NEW_TERMS
        self._examples = np.flatnonzero(turns < self._effort.examples)
        self._searches_all = will_score_own or len(self._examples) == len(terms)
        identity = KNOWN, terms.listed.digest, terms.precision, terms.backend, self._effort
        self.learned = learned_once(self._learn, embedder, *identity)
        self.rankers = [ranker_in(self.learned, f"fold {fold}") for fold in range(FOLDS)]
        self.calibration = Calibration(*self.learned["calibration"].tolist())

    @cached_property
    def own_signals(self) -> Signals:
        return blind_to_own_edges(self.terms, self.structure, progress=self.progress)

    def _learn(self) -> Arrays:
        taxonomy = self.terms.listed
        examples = self._examples
        if self._searches_all:
            signals = self.own_signals
            rows = examples
        else:
            signals = blind_to_own_edges(self.terms, self.structure, examples, self.progress)
            rows = np.arange(len(examples))
        assert signals.own is not None
        start = ranker_in(prior(), KNOWN)
        candidates = []
        parts = []
        for part in FeatureExtractor(signals, self.structure).shortlists(queries=rows):
            candidates.append(part.candidates)
            parts.append(TrainingLists.of(start, part, part.among(self.structure.parents[signals.own[part.queries]])))
            self.progress("Reading the edges", sum(map(len, candidates)), len(rows))
        lists = TrainingLists.joined(parts)
        del parts
        folds = self._folds[examples]

        def trained(fold: int) -> tuple[Reranker, Floats]:
            others = np.flatnonzero(folds != fold)
            steps = EPOCHS * len(others) // BATCH
            rate = min(RATE * max(1, steps / self._effort.steps), MAX_RATE)
            ranker = train_reranker(start, lists, others, min(steps, self._effort.steps), rate, self.embedder.seed)
            return ranker, lists.logits(ranker, np.flatnonzero(folds == fold))

        rankers = {}
        logits = np.zeros(lists.right.shape, np.float32)
        for fold, (ranker, held_out) in enumerate(threaded_map(trained, range(FOLDS))):
            rankers[f"fold {fold}"] = ranker
            logits[folds == fold] = held_out
            self.progress("Learning", fold + 1, FOLDS)
        right = lists.right[:, :-1]
        leaves = np.array([not taxonomy.children[index] and bool(taxonomy.parents[index]) for index in examples])
        judged = logits[leaves], right[leaves]
        return arrays_of(rankers) | {
            "candidates": np.concatenate(candidates),
            "filled": lists.filled,
            "logits": logits,
            "right": right,
            **{f"traits/{name}": values for name, values in vars(signals.pool_traits).items()},
            "closeness": signals.closeness[rows],
            "calibration": np.array(astuple(Calibration.fitted(*judged))),
            "held out": np.array(astuple(HeldOutScores.of(*judged)) if leaves.any() else ()),
        }

    def held_out(self) -> HeldOutScores | None:
        figures = self.learned["held out"].tolist()
        return HeldOutScores(int(figures[0]), *figures[1:]) if figures else None

    def signals_of(self, queries: Terms) -> Signals:
        traits = Generality(*(self.learned[f"traits/{field.name}"] for field in fields(Generality)))
        return Signals(queries, self.terms, progress=self.progress, pool_traits=traits)

    def score_new(self, signals: Signals) -> RerankedLists:
        def logits(lists: Shortlists) -> Floats:
            return np.mean([ranker.logits(lists) for ranker in self.rankers], axis=0)

        return RerankedLists.of(FeatureExtractor(signals, self.structure).shortlists(), logits)

    def score_own(self) -> RerankedLists:
        """Every concept, by the ranker that did not train on it, with its own parents among the candidates."""
        learned = RerankedLists(*(self.learned[name] for name in ("candidates", "filled", "logits")))
        # Learning has scored those examples whose parents were all on their lists anyway.
        is_done = self.learned["right"].sum(axis=1) == np.diff(self.structure.parents.indptr)[self._examples]
        done = self._examples[is_done]
        rest = np.setdiff1d(np.arange(len(self.terms)), done)
        if not len(rest):
            return learned

        def logits(lists: Shortlists) -> Floats:
            self.progress("Ranking", int(np.searchsorted(rest, lists.queries[-1])) + 1, len(rest))
            return self._held_out_logits(lists)

        lists = FeatureExtractor(self.own_signals, self.structure).shortlists(self.structure.parents, queries=rest)
        both = RerankedLists.joined([learned[is_done], RerankedLists.of(lists, logits)])
        return both[np.argsort(np.concatenate([done, rest]))]

    def _held_out_logits(self, lists: Shortlists) -> Floats:
        folds = self._folds[lists.queries]
        found = np.full((len(lists), lists.filled.shape[1] + 1), ABSENT, np.float32)
        for fold in np.unique(folds):
            found[folds == fold] = self.rankers[fold].logits(lists[folds == fold])
        return found
