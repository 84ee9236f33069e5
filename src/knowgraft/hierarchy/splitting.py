"""Train, dev and test, such that nothing that is scored was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.hierarchy.exam import Exam
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.knowledge import Taxonomy, stable_hash

MIN_ANCHORS = 20
# (share of the anchors, at most this many)
HELD_OUT = {"test": (0.15, 3000), "dev": (0.10, 1000)}

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Split:
    train: Exam
    usable: Mask  # concepts that training may see, in any role
    dev: Exam
    test: Exam
    notices: list[str]

    @property
    def sizes(self) -> dict[str, int]:
        trained = int((self.train.is_scored & self.usable).sum())
        return {"train": trained, "dev": len(self.dev.anchors), "test": len(self.test.anchors)}


def split(
    taxonomy: Taxonomy, dev: Taxonomy | None, test: Taxonomy | None, template: str, exclude: Iterable[str] = ()
) -> Split:
    """Hold out whichever of dev and test is not given. Concepts named in `exclude` are never trained on."""
    train = Exam(Kinship(taxonomy), template)
    source, notices = taxonomy.origin.source, []
    given = {
        part: Exam(Kinship(other), template) for part, other in (("test", test), ("dev", dev)) if other is not None
    }
    # A model knows a concept only by its text, so a concept with the same text is the same leak.
    texts = [text.casefold() for text in train.texts]
    usable = np.ones(len(taxonomy), dtype=bool)
    for part, exam in given.items():
        if len(exam.taxonomy) == len(taxonomy) and exam.taxonomy == taxonomy:
            notices.append(f"--{part} is the training taxonomy itself: its scores show fit, not what carries over.")
            continue
        own = {text.casefold() for text, scored in zip(exam.texts, exam.is_scored, strict=True) if scored}
        if shared := [at for at, text in enumerate(texts) if text in own]:
            usable[shared] = False
            notices.append(
                f"{len(shared):,} concepts of {source} are also scored in --{part}, and were not trained on."
            )
    if banned := {name.casefold() for name in exclude}:
        names = zip(taxonomy.names, taxonomy.synonyms, strict=True)
        named = [not banned.isdisjoint(map(str.casefold, (name, *synonyms))) for name, synonyms in names]
        usable &= ~np.array(named)
        notices.append(f"{sum(named):,} concepts of {source} are named in --exclude, and were not trained on.")
    held = _hold_out(train, texts, usable, [part for part in HELD_OUT if part not in given])
    for part, mask in held.items():
        given[part] = Exam(train.kinship, template, mask)
        usable &= ~mask
    if not (train.is_scored & usable).any():
        raise KnowgraftError(f"Nothing in {source} is left to train on. Give a --dev and a --test with other concepts.")
    visible = None
    if len(held) == 2:
        # Choosing on dev should not see the test concepts even as relatives, unless others hang from them.
        visible = ~held["test"] | (np.bincount(taxonomy.edges[:, 1], minlength=len(taxonomy)) > 0)
    return Split(train, usable, given["dev"].sample(visible), given["test"], notices)


def _hold_out(train: Exam, texts: list[str], usable: Mask, parts: list[str]) -> dict[str, Mask]:
    """Leaves first, as new concepts would arrive. The choice depends on the texts alone, not on the seed."""
    if not parts:
        return {}
    anchors = np.flatnonzero(train.is_scored & usable).tolist()
    inner = {texts[parent] for parent in np.unique(train.taxonomy.edges[:, 1]).tolist()}
    candidates = sorted({texts[anchor] for anchor in anchors}, key=lambda text: (text in inner, stable_hash(text)))
    if len(candidates) < MIN_ANCHORS:
        raise KnowgraftError(
            f"{train.taxonomy.origin.source} is too small to split: {len(candidates)} distinct concepts have a "
            f"grandparent, and {MIN_ANCHORS} are needed. Add concepts, or give both --dev and --test."
        )
    counts = {part: min(round(HELD_OUT[part][0] * len(candidates)), HELD_OUT[part][1]) for part in parts}
    chosen = sorted(candidates[: sum(counts.values())], key=stable_hash)
    held = {}
    for part, count in counts.items():
        own, chosen = set(chosen[:count]), chosen[count:]
        held[part] = np.array([text in own for text in texts])
    return held
