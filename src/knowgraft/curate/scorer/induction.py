"""Score the parents of terms that have no hierarchy yet: each round sees the hierarchy that the last one guessed."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.curate.scorer.candidates import CANDIDATES
from knowgraft.curate.scorer.features import FeatureExtractor
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import FAINT, Structure
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.weights import ROUNDS
from knowgraft.progress import Progress, no_progress
from knowgraft.retrieval.reranker import Reranker
from knowgraft.retrieval.search import Floats, spread
from knowgraft.retrieval.shortlists import Correction, RerankedLists, Shortlists


def guessed_structure(scores: RerankedLists) -> Structure:
    likely = scores.probabilities[:, :-1].astype(np.float32)
    return Structure(spread(likely * (likely > FAINT), scores.candidates, len(likely)), guessed=True)


def among_themselves(terms: Terms, progress: Progress = no_progress) -> Signals:
    return Signals(terms, terms, np.arange(len(terms)), progress=progress)


def guess(
    signals: Signals,
    rankers: Sequence[Reranker],
    wanted: csr_array | None = None,
    corrections: Sequence[Sequence[Correction]] = ((),) * len(ROUNDS),
    progress: Progress = no_progress,
    widths: Sequence[int] = (CANDIDATES,) * len(ROUNDS),
) -> RerankedLists:
    """`corrections` holds those of each round, and `widths` how many candidates each ranks."""
    size = len(signals.queries)

    def ranked(number: int, structure: Structure) -> RerankedLists:
        def logits(lists: Shortlists) -> Floats:
            progress("Ranking", number * size + int(lists.queries[-1]) + 1, len(rankers) * size)
            found = rankers[number].logits(lists)
            for correction in corrections[number]:
                found = correction(lists, found)
            return found

        return RerankedLists.of(FeatureExtractor(signals, structure, widths[number]).shortlists(wanted), logits)

    scores = ranked(0, Structure.unknown(len(signals.pool)))
    for number in range(1, len(rankers)):
        scores = ranked(number, guessed_structure(scores))
    return scores


def learn_rounds(
    trees: Sequence[Terms],
    learn: Callable[[str, Shortlists, NDArray[np.bool_]], Reranker],
    progress: Progress = no_progress,
) -> tuple[dict[str, Reranker], list[RerankedLists]]:
    """A ranker for each round, from hierarchies guessed as if their edges were unknown; and the last scores."""
    signals = list[Signals]()
    rankers = {}
    for terms in trees:
        progress("Reading the examples", len(signals), len(trees))
        signals.append(among_themselves(terms))
    progress("Reading the examples", 1, 1)
    answers = [Structure.of(terms.listed).parents for terms in trees]
    structures = [Structure.unknown(len(terms)) for terms in trees]
    for number, name in enumerate(ROUNDS):
        progress("Learning", number, len(ROUNDS))
        lists = [
            Shortlists.joined(list(FeatureExtractor(*each).shortlists()))
            for each in zip(signals, structures, strict=True)
        ]
        right = np.concatenate([each.among(parents) for each, parents in zip(lists, answers, strict=True)])
        ranker = rankers[name] = learn(name, Shortlists.joined(lists), right)
        scores = [RerankedLists.of([each], ranker.logits) for each in lists]
        structures = [guessed_structure(score) for score in scores]
    progress("Learning", 1, 1)
    return rankers, scores
