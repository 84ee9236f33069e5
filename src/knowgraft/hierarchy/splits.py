"""Train, dev and test, such that nothing that is scored was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.evaluation.splits import in_split_order
from knowgraft.hierarchy.evaluator import HierarchyEvaluator
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.knowledge import Taxonomy

MIN_ANCHORS = 20
# (share of the anchors, at most this many)
HELD_OUT = {"test": (0.15, 3000), "dev": (0.10, 1000)}

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class TaxonomySplit:
    train: HierarchyEvaluator
    usable: Mask  # concepts that training may see, in any role
    allowed: Mask  # those, and the ones that were held out of this taxonomy
    dev: HierarchyEvaluator
    test: HierarchyEvaluator
    notices: list[str]

    @property
    def sizes(self) -> dict[str, int]:
        trained = int((self.train.is_scored & self.usable).sum())
        return {"train": trained, "dev": len(self.dev.anchors), "test": len(self.test.anchors)}


def split(
    taxonomy: Taxonomy, dev: Taxonomy | None, test: Taxonomy | None, template: str, exclude: Iterable[str] = ()
) -> TaxonomySplit:
    """Hold out whichever of dev and test is not given. Concepts named in `exclude` are never trained on."""
    train = HierarchyEvaluator(Kinship(taxonomy), template)
    source = taxonomy.origin.source
    notices = []
    given = {
        part: HierarchyEvaluator(Kinship(other), template)
        for part, other in (("test", test), ("dev", dev))
        if other is not None
    }
    # A model knows a concept only by its text, so a concept with the same text is the same leak.
    texts = [text.casefold() for text in train.texts]
    usable = np.ones(len(taxonomy), dtype=bool)
    for part, evaluator in given.items():
        if len(evaluator.taxonomy) == len(taxonomy) and evaluator.taxonomy == taxonomy:
            notices.append(f"`{part}` is the training taxonomy itself: its scores show fit, not what carries over.")
            continue
        own = {text.casefold() for text, scored in zip(evaluator.texts, evaluator.is_scored, strict=True) if scored}
        if shared := [index for index, text in enumerate(texts) if text in own]:
            usable[shared] = False
            notices.append(
                f"{len(shared):,} concepts of {source} are also scored in `{part}`, and were not trained on."
            )
    if banned := {name.casefold() for name in exclude}:
        names = zip(taxonomy.names, taxonomy.synonyms, strict=True)
        named = [not banned.isdisjoint(map(str.casefold, (name, *synonyms))) for name, synonyms in names]
        usable &= ~np.array(named)
        notices.append(f"{sum(named):,} concepts of {source} are named in `exclude`, and were not trained on.")
    allowed = usable.copy()
    held = _hold_out(train, texts, usable, [part for part in HELD_OUT if part not in given])
    for part, mask in held.items():
        given[part] = HierarchyEvaluator(train.kinship, template, mask)
        usable &= ~mask
    if not (train.is_scored & usable).any():
        raise KnowgraftError(f"Nothing in {source} is left to train on. Give a `dev` and a `test` with other concepts.")
    visible = None
    if len(held) == 2:
        # Choosing on dev should not see the test concepts even as relatives, unless others hang from them.
        visible = ~held["test"] | (np.bincount(taxonomy.edges[:, 1], minlength=len(taxonomy)) > 0)
    return TaxonomySplit(train, usable, allowed, given["dev"].sample(visible), given["test"], notices)


def _hold_out(train: HierarchyEvaluator, texts: list[str], usable: Mask, parts: list[str]) -> dict[str, Mask]:
    """Leaves first, as new concepts would arrive. The choice depends on the texts alone, not on the seed."""
    if not parts:
        return {}
    anchors = np.flatnonzero(train.is_scored & usable).tolist()
    inner = {texts[parent] for parent in np.unique(train.taxonomy.edges[:, 1]).tolist()}
    candidates = sorted(in_split_order({texts[anchor] for anchor in anchors}), key=lambda text: text in inner)
    if len(candidates) < MIN_ANCHORS:
        raise KnowgraftError(
            f"{train.taxonomy.origin.source} is too small to split: {len(candidates)} distinct concepts have a "
            f"grandparent, and {MIN_ANCHORS} are needed. Add concepts, or give both `dev` and `test`."
        )
    counts = {part: min(round(HELD_OUT[part][0] * len(candidates)), HELD_OUT[part][1]) for part in parts}
    chosen = in_split_order(candidates[: sum(counts.values())])
    held = {}
    for part, count in counts.items():
        own = set(chosen[:count])
        chosen = chosen[count:]
        held[part] = np.array([text in own for text in texts])
    return held
