"""What suggests that a term is general, whatever its edges."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch

from knowgraft.curate.scorer.terms import NAME, Floats, Terms

COUNTED_MENTIONS = ("defined by", "defined as", "named after", "headed by")
_JOINED, _PLURAL = re.compile(r"[&,/]| and "), re.compile(r"[^siu]s$")


@dataclass(frozen=True)
class Traits:
    """Each is (traits, terms)."""

    mentioned: Floats  # how often the pool mentions it, in each of `COUNTED_MENTIONS`
    shape: Floats  # its lengths, how common its words are, its spelling, and how like a heading it reads
    central: Floats  # the cosine of each of its views to the pool's mean of each

    @classmethod
    def of(cls, terms: Terms, pool: Terms, mentioned: list[Floats]) -> "Traits":
        centre, style = torch.nn.functional.normalize(pool.vectors.mean(0)), _style(terms, pool)
        central = torch.cat([centre @ view.T for view in terms.vectors.unbind(1)]).numpy()
        # Only how a name differs from its pool counts: a catalogue may write all names in capitals and plurals.
        usual = (style if terms is pool else _style(pool, pool)).mean(axis=1, keepdims=True)
        defined = [np.log1p(list(map(len, terms.wording.definitions))), list(map(bool, terms.listed.definitions))]
        return cls(np.array(mentioned, np.float32), np.array([*(style - usual), *defined], np.float32), central)

    def __getitem__(self, terms: np.ndarray) -> "Traits":
        return Traits(self.mentioned[:, terms], self.shape[:, terms], self.central[:, terms])


def _style(terms: Terms, pool: Terms) -> Floats:
    names = terms.listed.names
    counts = [list(map(len, terms.wording.names)), list(map(len, names)), *_word_counts(terms, pool)]
    flags = [
        [name[:1].isupper() for name in names],
        *([bool(each.search(name)) for name in names] for each in (_JOINED, _PLURAL)),
    ]
    return np.array([*np.log1p(counts), *flags, *(terms.anchors @ terms.vectors[:, NAME].T).numpy()], np.float32)


def _word_counts(terms: Terms, pool: Terms) -> list[list[int]]:
    """How many other names in the pool have each name's head as theirs, its first word, and its rarest word."""
    heads, words = Counter(pool.wording.heads), Counter(word for name in pool.wording.names for word in set(name))
    counts = [[words[word] for word in name] or [0] for name in terms.wording.names]
    found = [heads[head] for head in terms.wording.heads], [each[0] for each in counts], list(map(min, counts))
    return [[count - (terms is pool) * bool(count) for count in column] for column in found]
