"""What suggests that a term is general, whatever its edges."""

from dataclasses import dataclass

import numpy as np
import torch

from knowgraft.curate.scorer.terms import Floats, Terms

COUNTED_MENTIONS = ("defined by", "defined as", "named after", "headed by")


@dataclass(frozen=True)
class Traits:
    """Each is (traits, terms)."""

    mentioned: Floats  # how often the pool mentions it, in each of `COUNTED_MENTIONS`
    shape: Floats  # its lengths, whether it has a definition, whether it has a capital
    central: Floats  # the cosine of each of its views to the pool's mean of each

    @classmethod
    def of(cls, terms: Terms, pool: Terms, mentioned: list[Floats]) -> "Traits":
        names, centre = terms.listed.names, torch.nn.functional.normalize(pool.vectors.mean(0))
        lengths = [list(map(len, texts)) for texts in (terms.wording.names, names, terms.wording.definitions)]
        flags = [list(map(bool, terms.listed.definitions)), [name[:1].isupper() for name in names]]
        central = torch.cat([centre @ view.T for view in terms.vectors.unbind(1)]).numpy()
        return cls(np.array(mentioned, np.float32), np.array([*np.log1p(lengths), *flags], np.float32), central)

    def __getitem__(self, terms: np.ndarray) -> "Traits":
        return Traits(self.mentioned[:, terms], self.shape[:, terms], self.central[:, terms])
