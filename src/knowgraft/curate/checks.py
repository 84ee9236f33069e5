"""The audit's checks. Each is a function and a row with a stable code.

A score is the estimated probability that the thing found is a fault.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import rustworkx as rx
from scipy.sparse import csr_array, eye_array

from knowgraft.curate.duplicates import SAME_MEANING, SAME_NAME, likenesses
from knowgraft.curate.scorer.expansion import ExpansionScorer
from knowgraft.curate.scorer.induction import guess
from knowgraft.curate.scorer.signals import Signals
from knowgraft.curate.scorer.weights import ROUNDS, prior
from knowgraft.curate.suggestions import Parent, suggest
from knowgraft.knowledge import Indices, Taxonomy
from knowgraft.retrieval.reranker import ranker_in
from knowgraft.retrieval.shortlists import RerankedLists

# What is expected of a taxonomy before it is read: the share of its edges that are wrong, and that are reversed.
WRONG_EDGES = 0.02
REVERSED_EDGES = 0.002
# No probability from the scorer is trusted below this.
DOUBT = 1e-6


@dataclass(frozen=True)
class Suspicion:
    concept: int
    score: float
    message: str
    action: str = "review"
    other: int | None = None  # the parent in question, or the duplicate
    better: list[Parent] = field(default_factory=list)


class Evidence:
    """`taxonomy` is as it was read. The scorer has the same concepts, without the edges that close cycles."""

    def __init__(self, taxonomy: Taxonomy, scorer: ExpansionScorer, min_score: float) -> None:
        self.taxonomy = taxonomy
        self.scorer = scorer
        self.min_score = min_score
        self.names = taxonomy.names
        self.acyclic = scorer.terms.listed

    @cached_property
    def scores(self) -> RerankedLists:
        return self.scorer.score_own()

    @cached_property
    def likely(self) -> csr_array:
        return self.scores.matrix(len(self.taxonomy))

    def by_text(self, concepts: Indices) -> csr_array:
        """[child, parent]: from the texts alone, how likely these concepts are under their parents and children."""
        size = len(self.taxonomy)
        if not len(concepts):
            return csr_array((size, size), dtype=np.float32)
        child, parent = self.taxonomy.edges.T
        edges = csr_array((np.ones(len(child)), (child, parent)), shape=(size, size))
        rows = np.unique(concepts)
        terms = self.scorer.terms
        signals = Signals(terms.subset(np.isin(np.arange(size), rows)), terms, rows, progress=self.scorer.progress)
        found = guess(signals, [ranker_in(prior(), ROUNDS[0])], (edges + edges.T)[rows]).matrix(size)
        return eye_array(size, dtype=np.float32, format="csr")[rows].T.tocsr() @ found

    def better(self, concept: int) -> list[Parent]:
        return suggest(self.scorer.terms, concept, self.scorer, self.scores, 3, own=concept)


def cycles(evidence: Evidence) -> Iterator[Suspicion]:
    """Each cycle once, at its weakest edge."""
    left = evidence.taxonomy
    components = rx.strongly_connected_components(left.downward)
    by_text = evidence.by_text(
        np.array([concept for each in components if len(each) > 1 for concept in each], np.int64)
    )
    while found := left.cycles():
        weakest = [min(pairwise(cycle), key=lambda edge: by_text[edge] - by_text[edge[::-1]]) for cycle in found]
        for cycle, (child, parent) in zip(found, weakest, strict=True):
            message = (
                f"A cycle, from child to parent: {left.describe_path(cycle)}. "
                f"Its weakest edge is from {evidence.names[child]!r} to {evidence.names[parent]!r}."
            )
            yield Suspicion(child, 1.0, message, "detach", parent)
        keys = np.array([len(left), 1])
        left = replace(left, edges=left.edges[~np.isin(left.edges @ keys, np.array(weakest) @ keys)])


def wrong_parents(evidence: Evidence) -> Iterator[Suspicion]:
    """Bayes' rule. A slip puts a concept under a sibling of its true parent, or else anywhere, equally often."""
    taxonomy = evidence.acyclic
    structure = evidence.scorer.structure
    child, parent = taxonomy.edges.T
    if not len(child):
        return
    likely = evidence.likely
    stated = likely.multiply(structure.parents > 0)
    family = np.maximum(structure.children.sum(axis=1) - 1, 1)
    # A concept's other parents are no evidence against this one.
    rivals = csr_array(((likely - stated) @ structure.parents).multiply(1 / family))
    nearby = rivals[child].multiply(structure.parents[parent]).sum(axis=1)
    own = likely[child, parent]
    elsewhere = 1 - stated.sum(axis=1)[child]
    odds = WRONG_EDGES * (nearby + elsewhere / len(taxonomy)) / 2 / (own + DOUBT)
    shown = evidence.scorer.calibration(own)
    for index in np.flatnonzero(odds / (1 + odds) >= evidence.min_score).tolist():
        concept = int(child[index])
        above = int(parent[index])
        if better := evidence.better(concept):
            message = (
                f"{evidence.names[concept]!r} fits under {better[0].name!r} ({better[0].score:.2f}) better than under "
                f"{evidence.names[above]!r} ({shown[index]:.2f})."
            )
            if better[0].score > shown[index]:
                yield Suspicion(concept, float(odds[index] / (1 + odds[index])), message, "move", above, better)


def reversed_edges(evidence: Evidence) -> Iterator[Suspicion]:
    """Only the edges whose odds could reach the least score are read both ways."""
    words = evidence.scorer.terms.wording.names
    edges = [edge for edge in evidence.acyclic.edges.tolist() if not set(words[edge[1]]) <= set(words[edge[0]])]
    if not edges:
        return
    child, parent = np.array(edges).T
    support = 0.05 * evidence.likely[child, parent] + 2e-4
    needed = support * evidence.min_score / (REVERSED_EDGES * (1 - evidence.min_score) + DOUBT**2)
    reverse = evidence.by_text(parent[needed <= 1])[parent, child]
    open_edges = (needed <= 1) & (reverse >= needed)
    odds = REVERSED_EDGES * reverse / (evidence.by_text(child[open_edges])[child, parent] + support)
    for concept, above, odd in zip(*(each[open_edges].tolist() for each in (child, parent, odds)), strict=True):
        message = f"{evidence.names[concept]!r} reads as more general than its parent {evidence.names[above]!r}."
        yield Suspicion(concept, odd / (1 + odd), message, "reverse", above)


def near_duplicates(evidence: Evidence) -> Iterator[Suspicion]:
    taxonomy = evidence.taxonomy
    seen = set()
    alike = list(likenesses(evidence.scorer.own_signals, evidence.scorer.embedder))
    namesakes = Counter(each.query for each in alike if each.reason == SAME_NAME)
    for each in alike:
        pair = one, other = each.query, each.concept
        if frozenset(pair) in seen:
            continue
        seen.add(frozenset(pair))
        siblings = not set(taxonomy.parents[one] or [-1]).isdisjoint(taxonomy.parents[other] or [-1])
        if each.reason == SAME_NAME:
            # Catalogues reuse names such as "Accessories" from branch to branch, on purpose.
            score = max(each.cosine, 0.3) * (0.95 if siblings else 0.4 / namesakes[one] ** 2)
        else:
            score = (0.2 if each.reason == SAME_MEANING else 0.3 * each.cosine) * (1.5 if siblings else 1)
        message = (
            f"{evidence.names[one]!r} may repeat {evidence.names[other]!r} [{taxonomy.ids[other]}], "
            f"which {each.reason}."
        )
        yield Suspicion(one, score, message, other=other)


def redundant_edges(evidence: Evidence) -> Iterator[Suspicion]:
    """Certain, but harmless, and some ontologies state them on purpose: so they rank below likely faults."""
    taxonomy = evidence.acyclic
    for concept, parents in enumerate(taxonomy.parents):
        if len(parents) > 1:
            implied = {above: parent for parent in parents for above in rx.ancestors(taxonomy.downward, parent)}
            for above in filter(implied.__contains__, parents):
                message = (
                    f"{evidence.names[concept]!r} is already under {evidence.names[above]!r}, "
                    f"through {evidence.names[implied[above]]!r}."
                )
                yield Suspicion(concept, 0.3, message, "detach", above)


def orphans(evidence: Evidence) -> Iterator[Suspicion]:
    """A concept with no edge at all, or a lesser root that clearly belongs under some concept."""
    taxonomy = evidence.taxonomy
    sizes = np.bincount(taxonomy.trees)[taxonomy.trees]
    roots = taxonomy.roots
    # Where the top level is a list of branches, a bare entry in it is less odd.
    oddness = 0.9 if sum(bool(taxonomy.children[root]) for root in roots) == 1 else 0.35
    if len(roots) > 1:
        for root in roots.tolist():
            alone = not taxonomy.children[root]
            better = evidence.better(root)
            belongs = 1 - float(evidence.scores.probabilities[root, -1])
            score = oddness * (
                0.5 + belongs / 2 if alone else better[0].score if better and sizes[root] < sizes.max() / 2 else 0
            )
            message = f"{evidence.names[root]!r} has {'no parent and no children' if alone else 'no parent'}."
            message += f" It would fit under {better[0].name!r} ({better[0].score:.2f})." if better else ""
            yield Suspicion(root, score, message, "attach" if better else "review", better=better)


CHECKS: dict[str, Callable[[Evidence], Iterator[Suspicion]]] = {
    "cycle": cycles,
    "wrong-parent": wrong_parents,
    "reversed-edge": reversed_edges,
    "near-duplicate": near_duplicates,
    "redundant-edge": redundant_edges,
    "orphan": orphans,
}
