"""The named features that describe a query and each of its candidate parents.

A query that is in the hierarchy is described as if its edges to its parents were not: whatever it and its branch
add to a candidate's counts and centres is subtracted. So every concept is a fair example to learn from.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, product

import numpy as np
from scipy.sparse import csr_array

from knowgraft.curate.scorer.candidates import CandidateSearch
from knowgraft.curate.scorer.centres import SUMS, Centres
from knowgraft.curate.scorer.generality import CENTRAL_NAMES, COUNTED_MENTIONS, SHAPE_NAMES
from knowgraft.curate.scorer.signals import SEARCHES
from knowgraft.curate.scorer.terms import FULL, NAME, VIEWS
from knowgraft.knowledge import Indices
from knowgraft.retrieval.search import Floats, dense_dots, largest, pick, sparse_dots, unit
from knowgraft.retrieval.shortlists import Feature, Shortlists
from knowgraft.runtime.threads import threaded_map

# The query's words, and the candidate's.
OVERLAPS = (
    ("name", "name"),
    ("text", "text"),
    ("letters", "letters"),
    ("text", "name"),
    ("opening", "name"),
    ("opening", "head"),
    ("text", "head"),
    ("head", "head"),
    ("name", "head"),
    ("name", "text"),
    ("head", "opening"),
    ("stems", "name stems"),
    ("stems", "stems"),
)


_RANKED_BY = (
    *(f"times {kind}" for kind in COUNTED_MENTIONS),
    "all mentions",
    *CENTRAL_NAMES[:6],
    "children",
    "descendants",
)


class FeatureExtractor(CandidateSearch):
    def shortlists(
        self, wanted: csr_array | None = None, only_wanted: bool = False, queries: Indices | None = None
    ) -> Iterator[Shortlists]:
        """Of all queries, or of these, some at a time. The candidates in `wanted` are on the lists in any case."""

        def described(rows: Indices) -> Shortlists:
            weights, votes = self._weights_and_votes(rows)
            merit = wanted[rows] if wanted is not None and only_wanted else self._merit(rows, weights, votes)
            if wanted is not None and not only_wanted:
                merit = merit + 1000 * (wanted[rows] > 0)
            values, candidates = largest(self.signals.visible(merit, rows), self.width)
            features = chain(
                self._neighbours(candidates, weights, votes),
                self._words(rows, candidates),
                self._vectors(rows, candidates),
                self._generality(rows, candidates),
                self._position(rows, candidates),
                self._guesses(rows, candidates),
            )
            return Shortlists.of(candidates, values > 0, features, rows)

        parts = self._parts(queries)
        # The first goes alone, and computes all that the others share.
        yield from map(described, parts[:1])
        yield from threaded_map(described, parts[1:])

    def _neighbours(
        self, candidates: Indices, weights: dict[str, csr_array], votes: dict[str, csr_array]
    ) -> Iterator[Feature]:
        """How much of each signal falls on the candidate and on its relatives."""
        structure = self.structure
        rooted = structure.rootedness[candidates]
        with_parents = np.hstack([candidates, structure.main_parents[candidates]])
        for signal, matrix in weights.items():
            itself, parent = np.hsplit(pick(matrix, with_parents), 2)
            children, siblings = np.hsplit(pick(votes[signal], with_parents), 2)
            shares = {
                "itself": itself,
                "children": children,
                "grandchildren": pick(votes[signal] @ structure.parents, candidates),
                "branch": pick(matrix @ structure.ancestors, candidates),
                "parent": parent * rooted,
                "siblings": siblings * rooted,
            }
            for relative, share in shares.items():
                yield f"vote: {signal}, on {relative}", np.arcsinh(40 * share)

    def _words(self, rows: Indices, candidates: Indices) -> Iterator[Feature]:
        for kind, matrix in self.signals.mentions.items():
            yield f"mention: query {kind} candidate", pick(matrix[rows], candidates)
        for kind, matrix in self.signals.mentioned.items():
            yield f"mention: candidate {kind} query", pick(matrix[rows], candidates)
        bags = self.signals.bags
        overlaps: dict[str, Floats] = {}
        for kind in dict.fromkeys(kind for _, kind in OVERLAPS):
            askers = [asked for asked, held in OVERLAPS if held == kind]
            probes = [bags[asked][0][rows] for asked in askers]
            products = sparse_dots(probes, bags[kind][1], candidates)
            overlaps |= dict(zip((f"{asked} with {kind}" for asked in askers), products, strict=True))
            if kind in self._squares:
                shares = sparse_dots([probe.sign() for probe in probes], self._squares[kind], candidates)
                overlaps |= dict(zip((f"share of {kind} in {asked}" for asked in askers), shares, strict=True))
        for asked, kind in OVERLAPS:  # in the order of the shipped weights, which then need no copy
            for name in (f"{asked} with {kind}", f"share of {kind} in {asked}"):
                if name in overlaps:
                    yield f"overlap: {name}", overlaps[name]

    @cached_property
    def _squares(self) -> dict[str, csr_array]:
        """Each word's share of a concept's name."""
        return {kind: self.signals.bags[kind][1].power(2) for kind in ("name", "name stems")}

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.signals.pool.vectors, self.structure)

    def _vectors(self, rows: Indices, candidates: Indices) -> Iterator[Feature]:
        signals = self.signals
        structure = self.structure
        asked = signals.queries.vectors[rows]
        branch = asked[:, FULL] if signals.own is None else self._centres.branches(signals.own[rows])
        probes = np.concatenate([asked, unit(branch)[:, None]], axis=1)
        cosines = dense_dots(probes, signals.pool.distinct_vectors, candidates)
        cosines = np.broadcast_to(cosines, (len(cosines), len(VIEWS), *candidates.shape))
        yield from _named("cosine: {} to {}", product(VIEWS, VIEWS), chain.from_iterable(cosines[: len(VIEWS)]))
        for search, views in SEARCHES.items():
            yield f"cosine: behind the nearest, {search}", cosines[views] - signals.nearest[search][rows, None]
        to_parent = np.zeros((len(VIEWS), *candidates.shape), np.float32)
        if structure.parents.nnz:
            to_parent = dense_dots(asked, signals.pool.vectors[:, FULL, None], structure.main_parents[candidates])[:, 0]
        yield from _named("cosine: {} to its parent", VIEWS, to_parent * structure.rootedness[candidates])
        yield from self._to_centres(rows, candidates, probes, np.linalg.norm(branch, axis=1), cosines[:, FULL])

    def _to_centres(
        self, rows: Indices, candidates: Indices, probes: Floats, branch_lengths: Floats, with_texts: Floats
    ) -> Iterator[Feature]:
        """Cosines to the mean vectors of the candidate's relatives. The probes are the query's views and branch."""
        products, squares, like_children = self._centres.products(probes, candidates, with_texts)
        own_edge = self._own_at(self.structure.parents, rows, candidates)
        own_line = self._own_at(self.structure.ancestors, rows, candidates) * branch_lengths[:, None]
        among = (probes @ probes.mT).transpose(1, 2, 0)[..., None]
        # What the query adds to a sum is a multiple of one of its probes.
        for index, (share, own) in enumerate(((own_edge, NAME), (own_edge, FULL), (own_line, len(VIEWS)))):
            squares[index] += share * (share * among[own, own] - 2 * products[own, index])
            products[:, index] -= share * among[own]
        lengths = np.sqrt(np.maximum(squares, 0.3**2))
        pairs = product((*VIEWS, "branch"), SUMS)
        yield from _named("centre: {} to its {}", pairs, chain.from_iterable(products / lengths))
        children = np.maximum(self.children[candidates] - own_edge, 0.3)
        yield "candidate: how alike its children are", lengths[1] / children
        yield "candidate: how like it its children are", (like_children - own_edge * with_texts[FULL]) / children

    def _generality(self, rows: Indices, candidates: Indices) -> Iterator[Feature]:
        signals = self.signals
        theirs = signals.pool_traits
        ours = signals.query_traits
        for kind, counts in zip(COUNTED_MENTIONS, theirs.mentioned, strict=True):
            own_mention = 0 if signals.own is None else pick(signals.mentions[kind][rows], candidates)
            yield f"candidate: others {kind} it", _log(counts[candidates] - own_mention)
        yield from _named("candidate: {}", SHAPE_NAMES, theirs.shape[:, candidates])
        yield from _named("candidate: {}", CENTRAL_NAMES, theirs.central[:, candidates])
        yield from _named("query: others {} it", COUNTED_MENTIONS, _log(ours.mentioned[:, rows, None]))
        yield from _named("query: {}", SHAPE_NAMES, ours.shape[:, rows, None])
        yield from _named("query: {}", CENTRAL_NAMES, ours.central[:, rows, None])
        for search, nearest in signals.nearest.items():
            yield f"query: its nearest, {search}", nearest[rows, None]

    def _position(self, rows: Indices, candidates: Indices) -> Iterator[Feature]:
        structure = self.structure
        edge = self._own_at(structure.parents, rows, candidates)
        two_up = self._own_at(structure.grandparents, rows, candidates)
        line = self._own_at(structure.ancestors, rows, candidates)
        children = self._of_queries(self.children, rows)
        descendants = self._of_queries(self.descendants, rows)
        below = self.descendants[candidates] - line * (1 + descendants)
        above = structure.main_parents[candidates]
        family = self.children[above] - self._own_at(structure.parents, rows, above)
        yield "taxonomy: size", _log(np.array([[min(structure.size, 3000)]], np.float32))
        yield "query: children", _log(children)
        yield "query: descendants", _log(descendants)
        yield "candidate: children", _log(self.children[candidates] - edge)
        yield "candidate: descendants", _log(below)
        yield "candidate: grandchildren", _log(self.grandchildren[candidates] - two_up - edge * children)
        yield "candidate: share of concepts below it", np.asarray(below / structure.size, np.float32)
        yield "query: share of concepts below it", np.asarray(descendants / structure.size, np.float32)
        yield "candidate: has a parent", structure.rootedness[candidates]
        yield "candidate: depth", _log(self._depths[candidates])
        yield "candidate: its parent's children", _log(family * structure.rootedness[candidates])

    def _guesses(self, rows: Indices, candidates: Indices) -> Iterator[Feature]:
        """What the last round guessed. All are 0 for a known hierarchy, where they would be the answer."""
        structure = self.structure
        ranks = self._ranks * structure.guessed
        yield from _named("guess: candidate's rank by {}", _RANKED_BY, ranks[:, candidates])
        yield from _named("guess: query's rank by {}", _RANKED_BY, (self._of_queries(own, rows) for own in ranks))
        edge = self._own_at(structure.parents, rows, candidates)
        guesses = {
            "it is the parent": edge,
            "it is the parent, however faintly": np.arcsinh(100 * edge),
            "it is the grandparent": self._own_at(structure.grandparents, rows, candidates),
            "it is an ancestor": self._own_at(structure.ancestors, rows, candidates),
            "it is below the query": self._own_at(structure.branches, rows, candidates),
            "the query has a parent": self._of_queries(structure.rootedness, rows),
        }
        for name, guess in guesses.items():
            yield f"guess: {name}", guess * structure.guessed

    def _own_at(self, matrix: csr_array, rows: Indices, candidates: Indices) -> Floats:
        return pick(self._own(matrix, rows), candidates)

    def _of_queries(self, by_concept: Floats, rows: Indices) -> Floats:
        """A column of the queries' own values; zeros for new terms."""
        own = self.signals.own
        return np.zeros((len(rows), 1), np.float32) if own is None else by_concept[own[rows], None]

    @cached_property
    def _ranks(self) -> Floats:
        """(`_RANKED_BY`, concepts): 1 for the concept that seems the most general of all, falling towards 0."""
        traits = self.signals.pool_traits
        measures = [*traits.mentioned, traits.mentioned.sum(0), *traits.central[:6], self.children, self.descendants]
        return np.array([_mean_ranks(-measure) for measure in measures], np.float32) ** -0.5

    @cached_property
    def _depths(self) -> Floats:
        return self.structure.ancestors.sum(axis=1)  # type: ignore[no-any-return]


def _named(pattern: str, fillers: Iterable[str | tuple[str, ...]], columns: Iterable[Floats]) -> Iterator[Feature]:
    for filler, column in zip(fillers, columns, strict=True):
        yield pattern.format(*([filler] if isinstance(filler, str) else filler)), column


def _mean_ranks(values: Floats) -> Floats:
    """From 1. Equal values share the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places].astype(np.float32)


def _log(counts: Floats) -> Floats:
    return np.log1p(np.maximum(counts, 0))
