"""From terms to the parent of each: score the candidates, then take the best branching."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.curate.edmonds import maximum_branching
from knowgraft.curate.scorer.candidates import CANDIDATES
from knowgraft.curate.scorer.examples import learn_from
from knowgraft.curate.scorer.induction import among_themselves, guess, guessed_structure
from knowgraft.curate.scorer.terms import Terms
from knowgraft.curate.scorer.weights import KNOWN, ROUNDS, prior
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.models import Embedder
from knowgraft.progress import Progress
from knowgraft.retrieval.reranker import ABSENT, ranker_in
from knowgraft.retrieval.search import Floats
from knowgraft.retrieval.shortlists import Correction, RerankedLists, Shortlists

# What a root costs, in log-probability. "None of the candidates" may only mean that retrieval missed the parent.
ROOT_COST = 2.0
# So many terms get two rounds, of this many candidates. On dev, that is as accurate as three whole ones.
MANY_TERMS = 2000
CASCADE = (32, 12)


def arrange(
    terms: Terms, root: int | None, tree: bool, examples: Taxonomy | None, embedder: Embedder, progress: Progress
) -> tuple[Indices, NDArray[np.float64]]:
    """Each term's parent (-1 for a root), and the probability of that choice."""
    learned = prior() if examples is None else learn_from(examples, embedder, progress)
    # From names alone, in a style that it has not learned, the first guess is too weak to build on.
    rounds: tuple[str, ...] = ROUNDS if examples is not None or any(terms.listed.definitions) else ROUNDS[:1]
    widths = (CANDIDATES,) * len(rounds)
    if examples is None and len(rounds) > 1 and len(terms) >= MANY_TERMS:
        widths = CASCADE
        rounds = rounds[: len(widths)]
    corrections: list[list[Correction]] = [[] if root is None else [_without_parent(root)] for _ in rounds]
    if any(name.partition("/")[0] not in (KNOWN, *ROUNDS) for name in learned):
        from knowgraft.curate.scorer.tuned import TUNED

        corrections[-1] += [kind(embedder).correction(learned, terms.listed) for kind in TUNED]
    wanted = None
    size = len(terms)
    if root is not None:
        wanted = csr_array((np.ones(size), (np.arange(size), np.full(size, root))), shape=(size, size))
    rankers = [ranker_in(learned, name) for name in rounds]
    scores = guess(among_themselves(terms, progress), rankers, wanted, corrections, progress, widths)
    parents = _best_branching(scores)
    if tree or root is not None:
        # Directly under the root is a safer place for a term with no likely parent than under an unlikely one.
        roots = np.flatnonzero(parents < 0)
        top = roots[guessed_structure(scores).branches[roots].sum(axis=1).argmax()] if root is None else root
        parents[roots[roots != top]] = top
    chosen = np.column_stack([(scores.candidates == parents[:, None]) & scores.filled, parents < 0])
    return parents, (scores.probabilities * chosen).sum(axis=1)


def _without_parent(root: int) -> Correction:
    def corrected(lists: Shortlists, logits: Floats) -> Floats:
        logits[lists.queries == root, :-1] = ABSENT
        return logits

    return corrected


def _best_branching(scores: RerankedLists) -> Indices:
    weights = scores.log_probabilities
    children, places = np.nonzero(scores.filled)
    return maximum_branching(
        children, scores.candidates[children, places], weights[children, places], weights[:, -1] - ROOT_COST
    )
