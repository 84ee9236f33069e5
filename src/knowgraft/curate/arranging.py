"""From terms to the parent of each: score the candidates, then take the best branching."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.curate.branching import maximum_branching
from knowgraft.curate.scorer import pointer
from knowgraft.curate.scorer.examples import learn_from
from knowgraft.curate.scorer.features import Shortlists
from knowgraft.curate.scorer.guessing import Correction, Scores, among_themselves, guess
from knowgraft.curate.scorer.ranker import ABSENT
from knowgraft.curate.scorer.rankers import ROUNDS, prior, ranker_in
from knowgraft.curate.scorer.terms import Floats, Terms
from knowgraft.engine import Embedder
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.progress import Progress

# What a root costs, in log-probability. "None of the candidates" may only mean that retrieval missed the parent.
ROOT_COST = 2.0


def arrange(
    terms: Terms, root: int | None, tree: bool, examples: Taxonomy | None, embedder: Embedder, progress: Progress
) -> tuple[Indices, NDArray[np.float64]]:
    """Each term's parent (-1 for a root), and the probability of that choice."""
    learned = prior() if examples is None else learn_from(examples, embedder, progress)
    corrections: list[list[Correction]] = [[] if root is None else [_without_parent(root)] for _ in ROUNDS]
    if any(name.startswith(pointer.PREFIX) for name in learned):
        corrections[-1].append(pointer.Pointer(embedder).correction(learned, terms.listed, progress))
    wanted, size = None, len(terms)
    if root is not None:
        wanted = csr_array((np.ones(size), (np.arange(size), np.full(size, root))), shape=(size, size))
    rankers = [ranker_in(learned, name) for name in ROUNDS]
    scores = guess(among_themselves(terms, progress), rankers, wanted, corrections, progress)
    parents = _best_branching(scores)
    if tree or root is not None:
        # Directly under the root is a safer place for a term with no likely parent than under an unlikely one.
        roots = np.flatnonzero(parents < 0)
        top = roots[scores.structure().branches[roots].sum(axis=1).argmax()] if root is None else root
        parents[roots[roots != top]] = top
    chosen = np.column_stack([(scores.candidates == parents[:, None]) & scores.filled, parents < 0])
    return parents, (scores.probabilities * chosen).sum(axis=1)


def _without_parent(root: int) -> Correction:
    def logits(lists: Shortlists) -> Floats:
        added = np.zeros((len(lists), lists.filled.shape[1] + 1), np.float32)
        added[lists.queries == root, :-1] = ABSENT
        return added

    return logits


def _best_branching(scores: Scores) -> Indices:
    weights, (children, places) = scores.log_probabilities, np.nonzero(scores.filled)
    return maximum_branching(
        children, scores.candidates[children, places], weights[children, places], weights[:, -1] - ROOT_COST
    )
