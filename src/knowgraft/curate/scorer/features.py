"""The numbers that describe a query and each of its candidate parents.

A query that is in the hierarchy is described as if its edges to its parents were not: whatever it and its branch
add to a candidate's counts and centres is subtracted. So every concept is a fair example to learn from.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.stats import rankdata

from knowgraft.curate.scorer.retrieval import Retriever, Shortlists
from knowgraft.curate.scorer.signals import SEARCHES
from knowgraft.curate.scorer.structure import largest, pick
from knowgraft.curate.scorer.terms import FULL, NAME, Floats
from knowgraft.curate.scorer.traits import COUNTED_MENTIONS
from knowgraft.knowledge import Indices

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


class Describer(Retriever):
    def shortlists(self, wanted: csr_array | None = None, only_wanted: bool = False) -> Iterator[Shortlists]:
        """Some queries at a time. The candidates in `wanted` are on the lists whatever retrieval finds."""
        for rows, weights, votes in self._parts():
            merit = self._merit(rows, weights, votes)
            if wanted is not None:
                merit = wanted[rows] if only_wanted else merit + 1000 * (wanted[rows] > 0)
            values, candidates = largest(self.signals.visible(merit, rows), self.width)
            columns = [
                *self._neighbours(candidates, weights, votes),
                *self._words(rows, candidates),
                *self._vectors(rows, candidates),
                *self._standing(rows, candidates),
            ]
            features = torch.from_numpy(np.stack(np.broadcast_arrays(*columns), dtype=np.float32))
            yield Shortlists(
                candidates,
                values > 0,
                features.permute(1, 2, 0).half().contiguous().numpy(),
                np.arange(rows.start, rows.stop),
            )

    def _neighbours(
        self, candidates: Indices, weights: dict[str, csr_array], votes: dict[str, csr_array]
    ) -> Iterator[Floats]:
        """How much of each signal falls on the candidate, its children, grandchildren, branch, parent and siblings."""
        structure = self.structure
        above, rooted = structure.main_parents[candidates], structure.rootedness[candidates]
        both = np.hstack([candidates, above])
        for name, matrix in weights.items():
            itself, parent = np.hsplit(pick(matrix, both), 2)
            children, siblings = np.hsplit(pick(votes[name], both), 2)
            grandchildren = pick(votes[name] @ structure.parents, candidates)
            branch = pick(matrix @ structure.ancestors, candidates)
            for share in (itself, children, grandchildren, branch, parent * rooted, siblings * rooted):
                yield np.arcsinh(40 * share)

    def _words(self, rows: slice, candidates: Indices) -> Iterator[Floats]:
        for matrices in (self.signals.mentions, self.signals.mentioned):
            yield from (pick(matrix[rows], candidates) for matrix in matrices.values())
        distinct, places = np.unique(candidates, return_inverse=True)
        held = {kind: csr_array(bags[1][distinct].T) for kind, bags in self.signals.bags.items()}
        for asked, kind in OVERLAPS:
            bag = self.signals.bags[asked][0][rows]
            yield pick(bag @ held[kind], places)
            if kind.startswith("name"):  # the share of the candidate's name that the query has
                yield pick(bag.sign() @ held[kind].power(2), places)

    @cached_property
    def _views(self) -> list[Floats]:
        return [self.signals.pool.vectors[:, view].contiguous().numpy() for view in (NAME, FULL)]

    def _sums(self, concepts: Indices) -> torch.Tensor:
        """(*concepts, 4, dimensions): the children's names, the children, the branch, and the ancestors, summed."""
        (distinct, places), (names, texts) = np.unique(concepts, return_inverse=True), self._views
        children, branches, ancestors = (
            getattr(self.structure, kind)[distinct] for kind in ("children", "branches", "ancestors")
        )
        sums = children @ names, children @ texts, branches @ texts, ancestors @ texts + texts[distinct]
        return torch.from_numpy(np.stack(sums, axis=1))[torch.from_numpy(places)]

    def _vectors(self, rows: slice, candidates: Indices) -> Iterator[Floats]:
        signals, structure, places = self.signals, self.structure, torch.from_numpy(candidates)
        asked, held = signals.queries.vectors[rows], signals.pool.vectors[places]
        cosines = torch.einsum("qvd,qkwd->vwqk", asked, held).numpy()
        yield from cosines.reshape(-1, *candidates.shape)
        yield from (cosines[views] - signals.nearest[name][rows, None] for name, views in SEARCHES.items())
        above = signals.pool.vectors[torch.from_numpy(structure.main_parents[candidates]), FULL]
        yield from torch.einsum("qvd,qkd->vqk", asked, above).numpy() * structure.rootedness[candidates]
        sums = self._sums(candidates)
        branch = asked[:, FULL] if signals.own is None else self._sums(signals.own[rows])[:, 2]
        own_edge, own_line = (
            pick(self._own(matrix, rows), candidates) for matrix in (structure.parents, structure.ancestors)
        )
        for at, share, own in ((0, own_edge, asked[:, NAME]), (1, own_edge, asked[:, FULL]), (2, own_line, branch)):
            sums[:, :, at].addcmul_(torch.from_numpy(share)[..., None], own[:, None], value=-1)
        lengths = sums.norm(dim=-1).clamp(min=0.3)
        probes = torch.cat([asked, torch.nn.functional.normalize(branch)[:, None]], 1)
        centres = (torch.einsum("qvd,qkwd->vwqk", probes, sums) / lengths.permute(2, 0, 1)).numpy()
        yield from centres.reshape(-1, *candidates.shape)
        children = np.maximum(self.children[candidates] - own_edge, 0.3)
        yield lengths[..., 1].numpy() / children  # how alike its children are
        yield torch.einsum("qkd,qkd->qk", sums[:, :, 1], held[:, :, FULL]).numpy() / children

    def _standing(self, rows: slice, candidates: Indices) -> Iterator[Floats]:
        signals, structure = self.signals, self.structure
        theirs, ours = signals.pool_traits, signals.query_traits
        for kind, counts in zip(COUNTED_MENTIONS, theirs.mentioned, strict=True):
            own_mention = 0 if signals.own is None else pick(signals.mentions[kind][rows], candidates)
            yield _log(counts[candidates] - own_mention)
        yield from (*theirs.shape[:, candidates], *theirs.central[:, candidates])
        yield from (*_log(ours.mentioned[:, rows, None]), *ours.shape[:, rows, None], *ours.central[:, rows, None])
        yield from (nearest[rows, None] for nearest in signals.nearest.values())
        yield _log(np.array([[min(structure.size, 3000)]], np.float32))
        edge, two_up, line = (
            pick(self._own(matrix, rows), candidates)
            for matrix in (structure.parents, structure.grandparents, structure.ancestors)
        )
        children, descendants = (
            np.zeros((len(candidates), 1), np.float32) if signals.own is None else counts[signals.own[rows], None]
            for counts in (self.children, self.descendants)
        )
        below = self.descendants[candidates] - line * (1 + descendants)
        yield from map(_log, (children, descendants, self.children[candidates] - edge, below))
        yield _log(self.grandchildren[candidates] - two_up - edge * children)
        yield from (
            *(np.asarray(count / structure.size, np.float32) for count in (below, descendants)),
            structure.rootedness[candidates],
        )
        yield _log(self._depths[candidates])
        above = structure.main_parents[candidates]
        family = self.children[above] - pick(self._own(structure.parents, rows), above)
        yield _log(family * structure.rootedness[candidates])
        own_root = np.zeros_like(children) if signals.own is None else structure.rootedness[signals.own[rows], None]
        ranks = self._ranks * structure.guessed
        yield from (
            *ranks[:, candidates],
            *(ranks[:, :1, None] * 0 if signals.own is None else ranks[:, signals.own[rows], None]),
        )
        under = pick(self._own(structure.branches, rows), candidates)
        yield from (
            guess * structure.guessed for guess in (edge, np.arcsinh(100 * edge), two_up, line, under, own_root)
        )

    @cached_property
    def _ranks(self) -> Floats:
        """(measures, concepts): 1 for the concept that seems the most general of all, falling towards 0."""
        traits = self.signals.pool_traits
        measures = [*traits.mentioned, traits.mentioned.sum(0), *traits.central[:6], self.children, self.descendants]
        return rankdata(-np.array(measures), axis=1).astype(np.float32) ** -0.5  # type: ignore[no-any-return]

    @cached_property
    def _depths(self) -> Floats:
        return self.structure.ancestors.sum(axis=1)  # type: ignore[no-any-return]


def _log(counts: Floats) -> Floats:
    return np.log1p(np.maximum(counts, 0))
