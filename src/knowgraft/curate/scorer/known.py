"""Score parents within a hierarchy that is known, having learned from its own edges."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp

from knowgraft.curate.scorer.features import Describer, Shortlists
from knowgraft.curate.scorer.guessing import Scores
from knowgraft.curate.scorer.ranker import ABSENT, BATCH, taught, with_none
from knowgraft.curate.scorer.rankers import KNOWN, Arrays, arrays_of, prior, ranker_in, remembered
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import Structure
from knowgraft.curate.scorer.terms import Floats, Terms
from knowgraft.engine import Embedder
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress, no_progress
from knowgraft.result import Table
from knowgraft.stats import calibration_error

FOLDS = 5
MAX_EXAMPLES = 6000
EPOCHS, RATE, MAX_STEPS = 8, 2e-3, 400


def blind_to_own_edges(
    terms: Terms, structure: Structure, rows: Indices | None = None, progress: Progress = no_progress
) -> Signals:
    """Concepts as queries that see neither themselves nor what lies below them. `rows` is sorted."""
    if rows is None or len(rows) == len(terms):
        return Signals(terms, terms, np.arange(len(terms)), structure.branches, progress=progress)
    queries = terms.subset(np.isin(np.arange(len(terms)), rows))
    return Signals(queries, terms, rows, structure.branches[rows], progress=progress)


@dataclass(frozen=True)
class HeldOut:
    """How the scorer did on leaves, each scored by a ranker that had not trained on it. Shares run from 0 to 100."""

    concepts: int
    top_1: float
    top_3: float
    mrr: float
    calibration_error: float

    def table(self) -> Table:
        columns = ("leaves", "first is right", "right in the first three", "MRR", "calibration error")
        return Table("How far to trust it: the taxonomy's own leaves, held out (%)", columns, [astuple(self)])


class KnownScorer:
    """One ranker for each fold, trained on the other folds. A new term gets their mean."""

    def __init__(self, terms: Terms, embedder: Embedder, progress: Progress = no_progress) -> None:
        self.terms, self.structure, self.progress = terms, Structure.of(terms.listed), progress
        self.embedder = embedder
        self.turns = np.random.default_rng(embedder.seed).permutation(len(terms))
        self.folds = self.turns % FOLDS
        self.learned = remembered(lambda: self._learn(embedder.seed), embedder, KNOWN, terms.listed.digest)
        self.rankers = [ranker_in(self.learned, f"fold {fold}") for fold in range(FOLDS)]
        self.temperature = float(self.learned["temperature"][0])

    @cached_property
    def own_signals(self) -> Signals:
        return blind_to_own_edges(self.terms, self.structure, progress=self.progress)

    def _learn(self, seed: int) -> Arrays:
        taxonomy, examples = self.terms.listed, np.flatnonzero(self.turns < MAX_EXAMPLES)
        whole = len(examples) == len(taxonomy)
        signals = self.own_signals if whole else blind_to_own_edges(self.terms, self.structure, examples, self.progress)
        lists = Shortlists.joined(list(Describer(signals, self.structure).shortlists()))
        right, folds = lists.among(self.structure.parents[examples]), self.folds[examples]
        start, rankers, logits = ranker_in(prior(), KNOWN), {}, np.zeros(with_none(right).shape, np.float32)
        for fold in range(FOLDS):
            self.progress("Learning", fold, FOLDS)
            rows = np.flatnonzero(folds != fold)
            rankers[f"fold {fold}"] = ranker = taught(
                start, lists, right, rows, min(EPOCHS * len(rows) // BATCH, MAX_STEPS), RATE, seed
            )
            logits[folds == fold] = ranker.logits(lists[folds == fold])
        self.progress("Learning", 1, 1)
        leaves = np.array([not taxonomy.children[at] and bool(taxonomy.parents[at]) for at in examples])
        temperature = _temperature(logits[leaves], with_none(right[leaves]))
        found = {
            "temperature": [temperature],
            "leaves": np.exp(log_softmax(logits[leaves] / temperature, axis=1))[:, :-1],
            "right": right[leaves],
            "closeness": signals.closeness,
        }
        return arrays_of(rankers) | {name: np.asarray(values, np.float32) for name, values in found.items()}

    def held_out(self) -> HeldOut | None:
        likely, right = self.learned["leaves"], self.learned["right"] > 0
        if not len(likely):
            return None
        hits = np.take_along_axis(right, np.argsort(-likely, axis=1, kind="stable"), axis=1)
        ranks = np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, np.inf)
        shares = (
            np.mean(ranks == 1),
            np.mean(ranks <= 3),
            np.mean(1 / ranks),
            calibration_error(likely.max(1), hits[:, 0]),
        )
        return HeldOut(len(ranks), *(100 * float(share) for share in shares))

    def score_new(self, signals: Signals) -> Scores:
        def logits(lists: Shortlists) -> Floats:
            return np.mean([ranker.logits(lists) for ranker in self.rankers], axis=0) / self.temperature  # type: ignore[no-any-return]

        return Scores.of(Describer(signals, self.structure).shortlists(), logits)

    def score_own(self) -> Scores:
        """Every concept, by the ranker that did not train on it, with its own parents among the candidates."""

        def logits(lists: Shortlists) -> Floats:
            folds = self.folds[lists.queries]
            self.progress("Ranking", int(lists.queries[-1]) + 1, len(self.folds))
            found = np.full((len(lists), lists.filled.shape[1] + 1), ABSENT, np.float32)
            for fold in np.unique(folds):
                found[folds == fold] = self.rankers[fold].logits(lists[folds == fold])
            return found / self.temperature

        return Scores.of(Describer(self.own_signals, self.structure).shortlists(self.structure.parents), logits)


def _temperature(logits: Floats, right: NDArray[np.bool_]) -> float:
    """The one that makes the right answers likeliest, drawn towards 1 where they are few."""

    def cost(exponent: float) -> float:
        scaled = log_softmax(logits / np.exp(exponent), axis=1)
        return float(-logsumexp(scaled, b=right, axis=1).sum() + 10 * exponent**2)

    return float(np.exp(minimize_scalar(cost, bounds=(-1.5, 1.5)).x)) if len(logits) else 1.0
