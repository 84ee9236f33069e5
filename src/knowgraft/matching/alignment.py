"""From the two taxonomies, and any pairs that are known, to each source concept's mappings."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge.mappings import BROAD, CLOSE, EXACT, NARROW, KnownPair, Mapping
from knowgraft.matching.evidence import evidence
from knowgraft.matching.matcher import BROADER, EQUAL, PLACED, Direction, overruled, probabilities
from knowgraft.matching.selection import consistent
from knowgraft.matching.sides import Side
from knowgraft.retrieval.shortlists import Shortlists

LIKELY = 0.5
FAINT = 0.02  # a mapping that is less likely is listed only as a concept's first
KNOWN = "It is among the known pairs."


class Alignment:
    """Each matrix is (source concepts, target concepts). Known pairs must have their predicates."""

    def __init__(self, source: Side, target: Side, known: Sequence[KnownPair], seed: int) -> None:
        self._source = source
        self._target = target
        self._known = known
        self._seed = seed
        self._directions = Direction(source, target), Direction(target, source)
        self._equal = self._equal_probabilities()
        pairs = self._equal.tocoo()
        likeliest = np.argsort(-pairs.data, kind="stable")[: (pairs.data >= LIKELY).sum()]
        found = zip(*(side[likeliest].tolist() for side in pairs.coords), strict=True)
        given = [(pair.subject, pair.object) for pair in known if pair.holds and pair.predicate == EXACT]
        self.exact = consistent([*given, *found], source.taxonomy, target.taxonomy)
        self.refused = [
            pair
            for pair in known
            if pair.holds and pair.predicate == EXACT and self.exact.get(pair.subject) != pair.object
        ]
        upward = self._directions[0].broader_lists(self._equal)
        forward = upward, self._equal, self._marks([BROAD]), self._marks([BROAD], holds=False)
        self._broad = self._broader(BROADER, *forward)
        self._placed = self._broader(PLACED, *forward).sum(axis=1)
        del upward, forward
        backward = [
            csr_array(each.T) for each in (self._equal, self._marks([NARROW]), self._marks([NARROW], holds=False))
        ]
        downward = self._directions[1].broader_lists(backward[0])
        self._narrow = csr_array(self._broader(BROADER, downward, *backward).T)

    def _marks(self, predicates: Collection[str], holds: bool = True) -> csr_array:
        pairs = {
            (pair.subject, pair.object) for pair in self._known if pair.predicate in predicates and pair.holds == holds
        }
        places = np.array(sorted(pairs), np.int64).reshape(-1, 2).T
        return csr_array((np.ones(len(pairs), np.float32), places), (len(self._source), len(self._target)))

    def _equal_probabilities(self) -> csr_array:
        """The mean over the two directions."""
        known = self._marks([EXACT])
        found = []
        for direction, equal, broad in zip(
            self._directions, (known, known.T), (self._marks([BROAD]), self._marks([NARROW]).T), strict=True
        ):
            equal = csr_array(equal)
            taught = np.flatnonzero((equal + broad).sum(axis=1)).tolist()
            found.append(probabilities(EQUAL, direction.equal_lists(equal), equal, taught, self._seed))
        mean = csr_array((found[0] + found[1].T) / 2)
        unequal = self._marks([BROAD, NARROW]) + self._marks([EXACT, CLOSE, ""], holds=False)
        return overruled(_without(mean, unequal), known)

    def _broader(
        self, ranker: str, lists: Shortlists, equal: csr_array, known: csr_array, wrong: csr_array
    ) -> csr_array:
        """A concept has a nearest broader one only as far as it has no equal."""
        found = probabilities(ranker, lists, known, np.flatnonzero(known.sum(axis=1)).tolist(), self._seed)
        unmatched = np.maximum(1 - equal.sum(axis=1), 1e-4)
        return _without(csr_array(found.multiply(unmatched[:, None])), wrong)

    def equal_chance(self, subject: int, concept: int) -> float:
        return _row(self._equal, subject).get(concept, 0.0)

    def unmatched(self) -> list[int]:
        """The source concepts that most likely have neither an equal nor a broader concept in the target."""
        chances = self._equal.sum(axis=1) + self._placed
        known = [pair.subject for pair in self._known if pair.holds]
        return np.setdiff1d(np.flatnonzero(chances < LIKELY), known).tolist()

    def mappings(self, top: int) -> Iterator[Mapping]:
        """A subject's best first."""
        source = self._source.taxonomy
        target = self._target.taxonomy
        given: dict[int, dict[int, str]] = {}
        refused = set(self.refused)
        for pair in self._known:
            if pair.holds and pair not in refused:
                given.setdefault(pair.subject, {})[pair.object] = pair.predicate
        taken = set(self.exact.values())
        for subject in range(len(source)):
            own = given.get(subject, {})
            ranked = [
                (concept, predicate, 1.0)
                for concept, predicate in sorted(own.items(), key=lambda each: each[1] != EXACT)
            ]
            ranked += [found for found in self._ranked(subject, taken) if found[0] not in own]
            for rank, (concept, predicate, confidence) in enumerate(ranked[:top]):
                if not rank or confidence >= FAINT:
                    why = (
                        KNOWN if concept in own else evidence(self._source, self._target, subject, concept, self.exact)
                    )
                    ends = (
                        source.ids[subject],
                        source.names[subject],
                        predicate,
                        target.ids[concept],
                        target.names[concept],
                    )
                    yield Mapping(*ends, min(confidence, 1.0), why)

    def _ranked(self, subject: int, taken: Collection[int]) -> list[tuple[int, str, float]]:
        """The equal; or else the likeliest place for the concept; and then the others by their probability."""
        equal, broad, narrow = (_row(matrix, subject) for matrix in (self._equal, self._broad, self._narrow))
        found = []
        for concept in sorted(equal.keys() | broad.keys() | narrow.keys()):
            chances = {CLOSE: equal.get(concept, 0.0), BROAD: broad.get(concept, 0.0)}
            if concept not in taken:
                chances[NARROW] = narrow.get(concept, 0.0)
            predicate = max(chances, key=chances.__getitem__)
            found.append((concept, predicate, chances[predicate]))
        found.sort(key=lambda each: -each[2])
        if subject in self.exact:
            first = self.exact[subject], EXACT, equal[self.exact[subject]]
        else:
            places = [each for each in found if each[1] != NARROW] or found
            if not places:
                return []
            first = max(places, key=lambda each: equal.get(each[0], 0) + broad.get(each[0], 0))
        return [first, *(each for each in found if each[0] != first[0])]


def _row(matrix: csr_array, row: int) -> dict[int, float]:
    part = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return dict(zip(matrix.indices[part].tolist(), matrix.data[part].tolist(), strict=True))


def _without(matrix: csr_array, marks: csr_array) -> csr_array:
    return csr_array(matrix - matrix * (marks > 0))
