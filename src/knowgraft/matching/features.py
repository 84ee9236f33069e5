"""What speaks for a pair of concepts: their wording, and how their relatives are matched."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices
from knowgraft.matching.sides import Side
from knowgraft.retrieval.search import Floats, dense_dots, largest, pick, slices, spread
from knowgraft.retrieval.shortlists import Feature, Shortlists
from knowgraft.retrieval.tfidf import row_sizes
from knowgraft.runtime.threads import threaded_map

LIKENESS = "likeness"
UNLIKE = 0.6  # below this, two words are not taken for each other
ROWS_AT_ONCE = 256
KEPT = 8  # targets for each source, wherever evidence is passed along the hierarchy


def worded(source: Side, target: Side, candidates: Indices, votes: Floats) -> Shortlists:
    """Every source concept's candidates, with the features of their wording."""

    def part(rows: slice) -> Shortlists:
        queries = np.arange(rows.start, rows.stop)
        features = _wording(source, target, queries, candidates[rows])
        return Shortlists.of(candidates[rows], votes[rows] > 0, features, queries)

    lists = Shortlists.joined(list(threaded_map(part, list(slices(len(source), ROWS_AT_ONCE)))))
    return lists.adding(_rivals(lists, len(target)))


def feature(lists: Shortlists, name: str) -> Floats:
    values: Floats = lists.features[..., lists.feature_names.index(name)]
    return values


def _wording(source: Side, target: Side, queries: Indices, candidates: Indices) -> Iterator[Feature]:
    def cosines(own: Floats, theirs: Floats) -> Floats:
        products: Floats = dense_dots(own[queries, None], theirs[:, None], candidates)[0, 0]
        return products

    subjects = np.repeat(queries, candidates.shape[1])
    objects = candidates.ravel()
    by_label = dense_dots(source.padded_vectors[queries], target.padded_vectors, candidates)
    best = by_label.reshape(-1, candidates.size).argmax(axis=0)
    own_label = source.labels.rows[subjects, best // by_label.shape[1]]
    their_label = target.labels.rows[objects, best % by_label.shape[1]]
    shared = csr_array(source.keys[subjects] * target.keys[objects])
    namesakes = source.keys.sum(axis=0) * target.keys.sum(axis=0)
    pairwise = {
        "same name": source.name_keys[subjects] == target.name_keys[objects],
        "same label": row_sizes(shared) > 0,
        "same rare label": np.minimum(shared @ (1 / np.maximum(namesakes, 1)), 2),
        "label cosine": by_label.max(axis=(0, 1)).ravel(),
        "letters": (source.letters[own_label] * target.letters[their_label]).sum(axis=1),
        **_words(source, target, subjects, objects, own_label, their_label),
    }
    found = {name: values.reshape(candidates.shape).astype(np.float32) for name, values in pairwise.items()}
    found["path cosine"] = cosines(source.path_vectors, target.path_vectors)
    wording = found["label cosine"] + (found["source words found"] + found["target words found"]) / 2
    found[LIKENESS] = np.maximum(wording / 2, found["same label"]) + (found["same name"] + found["path cosine"]) / 10
    yield from found.items()
    yield "name cosine", by_label[0, 0]
    yield "parents' cosine", cosines(source.parent_vectors, target.parent_vectors)
    yield "cosine of the source's parent", cosines(source.parent_vectors, target.name_vectors)
    yield "cosine of the target's parent", cosines(source.name_vectors, target.parent_vectors)
    yield "cosine of the source's path", cosines(source.path_vectors, target.name_vectors)
    definitions = cosines(source.definition_vectors, target.definition_vectors)
    yield "definitions' cosine", definitions
    yield "both are defined", (definitions != 0).astype(np.float32)
    yield "source is a leaf", (row_sizes(source.children)[queries, None] == 0).astype(np.float32)
    yield "target is a leaf", (row_sizes(target.children)[candidates] == 0).astype(np.float32)


def _words(
    source: Side, target: Side, subjects: Indices, objects: Indices, own_label: Indices, their_label: Indices
) -> dict[str, NDArray[Any]]:
    lexicon = source.lexicon
    own = source.word_numbers[own_label]
    theirs = target.word_numbers[their_label]
    likeness = lexicon.likeness(own, theirs)
    found: dict[str, NDArray[Any]] = {}
    for side, words, best, context in (
        ("source", own, likeness.max(axis=2), target.context[objects]),
        ("target", theirs, likeness.max(axis=1), source.context[subjects]),
    ):
        rarity = lexicon.rarity[words]
        is_lacking = (words > 0) & (best < UNLIKE)
        is_implied = pick(context, words) > 0  # by the other's ancestors
        found |= {
            f"{side} words": np.log((words > 0).sum(axis=1)),
            f"{side} words found": np.vecdot(best, rarity) / rarity.sum(axis=1),
            f"{side} words found as they are": np.vecdot(best == 1, rarity) / rarity.sum(axis=1),
            f"{side}'s least found word": np.where(words > 0, best, 1).min(axis=1),
            f"{side} words lacking": is_lacking.sum(axis=1),
            f"{side} words lacking in ancestors too": (is_lacking & ~is_implied).sum(axis=1),
            f"{side}'s rarest lacking word": (is_lacking * rarity).max(axis=1) / lexicon.rarity.max(),
            f"{side} has a number of its own": (is_lacking & lexicon.is_mark[words]).any(axis=1),
        }
    return found


def _rivals(lists: Shortlists, targets: int) -> Iterator[Feature]:
    """How far a pair is ahead of the best other pair of its source, and of its target."""
    likeness = np.maximum(feature(lists, LIKENESS), 1e-3) * lists.filled
    matrix = spread(likeness, lists.candidates, targets)
    by_source = largest(matrix, 2)[0][:, None]
    by_target = largest(csr_array(matrix.T), 2)[0][lists.candidates]
    for name, best in (("lead among targets", by_source), ("lead among sources", by_target)):
        lead = likeness - np.where(likeness >= best[..., 0], best[..., 1], best[..., 0])
        yield name, np.tanh(4 * lead)


def first_anchors(lists: Shortlists, targets: int) -> csr_array:
    """Rough probabilities that pairs are equal: they are much alike, and each is the other's best."""
    is_alike = np.clip((feature(lists, LIKENESS) - 0.75) * 4, 0, 1)
    leads = np.minimum(feature(lists, "lead among targets"), feature(lists, "lead among sources"))
    return spread(is_alike * np.clip(0.4 + 3 * leads, 0, 1) * lists.filled, lists.candidates, targets)


def _means(matrix: csr_array) -> csr_array:
    return csr_array(matrix.multiply(1 / np.maximum(row_sizes(matrix), 1)[:, None].astype(np.float32)))


def _best(matrix: csr_array) -> csr_array:
    return spread(*largest(csr_array(matrix), KEPT), matrix.shape[1])


class Relatives:
    """Where the matches of a source concept's relatives lie. Each matrix is (source concepts, target concepts)."""

    def __init__(self, source: Side, target: Side, anchors: csr_array) -> None:
        self._source = source
        self._target = target
        self._anchors = anchors
        self._matched = np.minimum(anchors.sum(axis=1), 1)

    @cached_property
    def inherited(self) -> csr_array:
        """The match of the nearest ancestor that has one."""
        parents = _means(self._source.parents)
        unmatched = (1 - self._matched)[:, None]
        total = step = _best(parents @ self._anchors)
        while step.nnz:
            step = _best(parents @ csr_array(step.multiply(unmatched)))
            total = total + step
        return total

    @cached_property
    def above_siblings(self) -> csr_array:
        """The parents of its siblings' matches."""
        return _best(_means(self._source.parents) @ self.above_children)

    @cached_property
    def above_children(self) -> csr_array:
        votes = self._source.children @ self._anchors @ self._target.parents
        return _best(votes.multiply(1 / (1 + self._source.children @ self._matched)[:, None]))

    @cached_property
    def above_match(self) -> csr_array:
        return _best(self._anchors @ self._target.parents)

    def features(self, candidates: Indices) -> Iterator[Feature]:
        source = self._source
        target = self._target
        anchors = self._anchors

        def paired(own: csr_array, theirs: csr_array) -> Floats:
            """For each pair, the product of the source's row and the target's."""
            parts = []
            for rows in slices(len(candidates), 4 * ROWS_AT_ONCE):
                subjects = np.repeat(np.arange(rows.start, rows.stop), candidates.shape[1])
                parts.append((own[subjects] * theirs[candidates[rows].ravel()]).sum(axis=1))
            return np.concatenate(parts).reshape(candidates.shape)

        own = pick(anchors, candidates)
        taken = np.minimum(anchors.sum(axis=0), 1)
        matched_above = source.ancestors @ anchors
        shared = paired(matched_above, target.ancestors)
        parents_match = np.minimum(paired(source.parents @ anchors, target.parents), 1)
        yield "anchor", own
        yield "source has another anchor", np.maximum(self._matched[:, None] - own, 0)
        yield "target has another anchor", np.maximum(taken[candidates] - own, 0)
        yield "parents match", parents_match
        yield "source's parent has a match", np.minimum(source.parents @ self._matched, 1)[:, None]
        yield "target's parent has a match", np.minimum(target.parents @ taken, 1)[candidates]
        yield "source's ancestors match", (shared + 0.1) / (source.ancestors @ self._matched + 0.2)[:, None]
        yield "target's ancestors match", (shared + 0.1) / (target.ancestors @ taken + 0.2)[candidates]
        yield "children match", pick(self.above_children, candidates)
        yield "match of the parent", pick(source.parents @ anchors, candidates)
        yield "match of an ancestor", np.minimum(pick(matched_above, candidates), 1)
        yield "match of the nearest ancestor", pick(self.inherited, candidates)
        yield "below the nearest ancestor's match", paired(self.inherited, target.ancestors)
        yield "above the nearest ancestor's match", pick(self.inherited @ target.ancestors, candidates)
        yield "above the siblings' matches", pick(self.above_siblings, candidates)
        yield "above the match", pick(self.above_match, candidates)
        yield "target's match is a descendant", pick(csr_array(source.ancestors.T @ anchors), candidates)
        # Whether a pair's ancestors matter depends on whether the two hierarchies agree at all.
        for name, agrees in (("parents", parents_match), ("ancestors", np.minimum(shared, 1))):
            yield f"share of the anchors whose {name} match", np.full(own.shape, (own * agrees).sum() / (own.sum() + 1))
        for name, matched in (("sources", self._matched), ("targets", taken)):
            yield f"share of the {name} with a match", np.full(candidates.shape, matched.mean(), np.float32)
