"""Score the parents of terms that have no hierarchy yet: each round sees the hierarchy that the last one guessed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import log_softmax

from knowgraft.curate.scorer.features import Describer
from knowgraft.curate.scorer.ranker import Ranker
from knowgraft.curate.scorer.rankers import ROUNDS
from knowgraft.curate.scorer.retrieval import Shortlists
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.structure import FAINT, Structure, spread
from knowgraft.curate.scorer.terms import Floats, Terms
from knowgraft.knowledge import Indices
from knowgraft.progress import Progress, no_progress

# From shortlists and their logits so far, to better logits.
Correction = Callable[[Shortlists, Floats], Floats]


@dataclass(frozen=True)
class Scores:
    candidates: Indices
    filled: NDArray[np.bool_]
    logits: Floats  # one column more than the candidates: the last is for none of them

    @classmethod
    def of(cls, parts: Iterable[Shortlists], logits: Callable[[Shortlists], Floats]) -> "Scores":
        """The features of only one part are in memory at a time."""
        columns = zip(*((part.candidates, part.filled, logits(part)) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def log_probabilities(self) -> NDArray[np.float64]:
        return log_softmax(self.logits.astype(np.float64), axis=1)  # type: ignore[no-any-return]

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        return np.exp(self.log_probabilities)

    def matrix(self, width: int) -> csr_array:
        """The probabilities, as queries by concepts."""
        return spread(self.probabilities[:, :-1].astype(np.float32), self.candidates, width)

    def structure(self) -> Structure:
        likely = self.probabilities[:, :-1].astype(np.float32)
        return Structure(spread(likely * (likely > FAINT), self.candidates, len(likely)), guessed=True)


def among_themselves(terms: Terms, progress: Progress = no_progress) -> Signals:
    return Signals(terms, terms, np.arange(len(terms)), progress=progress)


def guess(
    signals: Signals,
    rankers: Sequence[Ranker],
    wanted: csr_array | None = None,
    corrections: Sequence[Sequence[Correction]] = ((),) * len(ROUNDS),
    progress: Progress = no_progress,
) -> Scores:
    """`corrections` holds those of each round."""
    structure, size = Structure.unknown(len(signals.pool)), len(signals.queries)
    for number in range(len(rankers)):

        def logits(lists: Shortlists, number: int = number) -> Floats:
            progress("Ranking", number * size + int(lists.queries[-1]) + 1, len(rankers) * size)
            found = rankers[number].logits(lists)
            for correction in corrections[number]:
                found = correction(lists, found)
            return found

        scores = Scores.of(Describer(signals, structure).shortlists(wanted), logits)
        structure = scores.structure()
    return scores


def learn_rounds(
    lessons: Sequence[Terms],
    learn: Callable[[str, Shortlists, NDArray[np.bool_]], Ranker],
    progress: Progress = no_progress,
) -> tuple[dict[str, Ranker], list[Scores]]:
    """A ranker for each round, from hierarchies guessed as if their edges were unknown; and the last scores."""
    signals, rankers = list[Signals](), {}
    for terms in lessons:
        progress("Reading the examples", len(signals), len(lessons))
        signals.append(among_themselves(terms))
    progress("Reading the examples", 1, 1)
    answers = [Structure.of(terms.listed).parents for terms in lessons]
    structures = [Structure.unknown(len(terms)) for terms in lessons]
    for number, name in enumerate(ROUNDS):
        progress("Learning", number, len(ROUNDS))
        lists = [
            Shortlists.joined(list(Describer(*each).shortlists())) for each in zip(signals, structures, strict=True)
        ]
        right = np.concatenate([each.among(parents) for each, parents in zip(lists, answers, strict=True)])
        ranker = rankers[name] = learn(name, Shortlists.joined(lists), right)
        scores = [Scores.of([each], ranker.logits) for each in lists]
        structures = [each.structure() for each in scores]
    progress("Learning", 1, 1)
    return rankers, scores
