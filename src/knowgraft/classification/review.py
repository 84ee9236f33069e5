"""The review sheet of `classify`: the items whose labels would teach it the most, and in that order."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from knowgraft.classification.results import ScoredConcept
from knowgraft.formats.labelled_items import ITEM_SHEET_FORMAT_VERSION
from knowgraft.formats.review import label, write_review
from knowgraft.formats.spreadsheets import XLSX_MAX_CHARACTERS
from knowgraft.output import StrPath
from knowgraft.retrieval.search import Floats

SHEET_ROWS = 3000
# How fast a label's worth for another item falls with their cosine.
SHARPNESS = 4.0


@dataclass(slots=True)
class Candidate:
    cells: Sequence[str]  # its text columns
    vector: Floats
    concepts: list[ScoredConcept]
    repeats: int = 1


class ReviewSheet:
    """Of more distinct items than it has rows, it keeps a sample, by their hashes."""

    def __init__(self, titles: Sequence[str]) -> None:
        self._titles = titles
        self._candidates: dict[int, Candidate] = {}
        self._keys: list[int] = []

    def offer(self, key: int, candidate: Candidate) -> None:
        """`key` is the hash of its text."""
        if key in self._candidates:
            self._candidates[key].repeats += 1
        # A text that no cell can hold would not come back whole.
        elif max(map(len, candidate.cells)) <= XLSX_MAX_CHARACTERS // 2:
            self._candidates[key] = candidate
            heapq.heappush(self._keys, key)
            if len(self._keys) > SHEET_ROWS:
                del self._candidates[heapq.heappop(self._keys)]

    def write(self, path: StrPath, overwrite: bool) -> None:
        write_review(self._rows(), (9, *[50] * len(self._titles), 40, 60, 8, 60, 40, 8), path, overwrite)

    def _rows(self) -> Iterator[list[str | float]]:
        yield [
            "accept",
            *self._titles,
            "concept",
            "predicted path",
            "predicted score",
            "other concepts",
            "suggested",
            "version",
        ]
        candidates = [self._candidates[key] for key in sorted(self._candidates)]
        if not candidates:
            return
        doubts = np.array([(1 - each.concepts[0].score) * each.repeats for each in candidates], np.float32)
        for index in most_useful(np.array([each.vector for each in candidates]), doubts):
            best, *others = candidates[index].concepts
            suggested = label(best.name, best.id)
            evidence = " > ".join(best.path), round(best.score, 3), listed(others)
            yield ["", *candidates[index].cells, suggested, *evidence, suggested, f"v{ITEM_SHEET_FORMAT_VERSION}"]


def listed(concepts: Sequence[ScoredConcept]) -> str:
    return "; ".join(f"{label(concept.name, concept.id)} {concept.score:.2f}" for concept in concepts)


def most_useful(vectors: Floats, doubts: Floats) -> Iterator[int]:
    """Each next item is the one that stands for the most doubt which those before it do not stand for.

    This is greedy facility location. Gains only fall, so an item's is computed again only when it comes first.
    """
    nearness = np.exp(SHARPNESS * (vectors @ vectors.T - 1))
    covered = np.zeros(len(vectors), np.float32)
    waiting = sorted(zip((-(nearness @ doubts)).tolist(), range(len(vectors)), strict=True))
    while waiting:
        _, index = heapq.heappop(waiting)
        gain = float(np.maximum(nearness[index] - covered, 0) @ doubts)
        if waiting and gain < -waiting[0][0]:
            heapq.heappush(waiting, (-gain, index))
        else:
            np.maximum(covered, nearness[index], out=covered)
            yield index
