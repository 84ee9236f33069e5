"""What suggests that a term is general, whatever its edges."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from knowgraft.curate.scorer.terms import ANCHOR_NAMES, NAME, VIEWS, Terms
from knowgraft.retrieval.search import Floats, unit

COUNTED_MENTIONS = ("defined by", "defined as", "named after", "headed by")
# The rows of `Generality.shape` and `Generality.central`.
SHAPE_NAMES = (
    "words in its name",
    "letters in its name",
    "other names with its head",
    "other names with its first word",
    "other names with its rarest word",
    "starts with a capital",
    "joins several things",
    "is a plural",
    *(f"reads like {anchor}" for anchor in ANCHOR_NAMES),
    "words in its definition",
    "has a definition",
)
CENTRAL_NAMES = tuple(f"its {own} to the mean {mean}" for own in VIEWS for mean in VIEWS)
_JOINED = re.compile(r"[&,/]| and ")
_PLURAL = re.compile(r"[^siu]s$")


@dataclass(frozen=True)
class Generality:
    """Each is (traits, terms)."""

    mentioned: Floats  # how often the pool mentions it, in each of `COUNTED_MENTIONS`
    shape: Floats  # its lengths, how common its words are, its spelling, and how like a heading it reads
    central: Floats  # the cosine of each of its views to the pool's mean of each

    @classmethod
    def of(cls, terms: Terms, pool: Terms, mentioned: list[Floats]) -> Generality:
        centre = unit(pool.vectors.mean(axis=0))
        style = _style(terms, pool)
        central = np.concatenate([centre @ terms.vectors[:, view].T for view in range(len(VIEWS))])
        # Only how a name differs from its pool counts: a catalogue may write all names in capitals and plurals.
        usual = (style if terms is pool else _style(pool, pool)).mean(axis=1, keepdims=True)
        defined = [np.log1p(list(map(len, terms.wording.definitions))), list(map(bool, terms.listed.definitions))]
        return cls(np.array(mentioned, np.float32), np.array([*(style - usual), *defined], np.float32), central)

    def __getitem__(self, terms: np.ndarray) -> Generality:
        return Generality(self.mentioned[:, terms], self.shape[:, terms], self.central[:, terms])


def _style(terms: Terms, pool: Terms) -> Floats:
    names = terms.listed.names
    counts = [list(map(len, terms.wording.names)), list(map(len, names)), *_word_counts(terms, pool)]
    flags = [
        [name[:1].isupper() for name in names],
        *([bool(each.search(name)) for name in names] for each in (_JOINED, _PLURAL)),
    ]
    return np.array([*np.log1p(counts), *flags, *terms.anchors @ terms.vectors[:, NAME].T], np.float32)


def _word_counts(terms: Terms, pool: Terms) -> list[list[int]]:
    """How many other names in the pool have each name's head as theirs, its first word, and its rarest word."""
    heads = Counter(pool.wording.heads)
    words = Counter(word for name in pool.wording.names for word in set(name))
    counts = [[words[word] for word in name] or [0] for name in terms.wording.names]
    found = [heads[head] for head in terms.wording.heads], [count[0] for count in counts], list(map(min, counts))
    itself = 1 if terms is pool else 0
    return [[max(0, count - itself) for count in column] for column in found]
