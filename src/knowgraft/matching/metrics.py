"""How far mappings agree with pairs that are known. Every figure runs from 0 to 100."""

from collections.abc import Sequence

from knowgraft.evaluation import calibration_error
from knowgraft.knowledge import Taxonomy
from knowgraft.knowledge.mappings import EXACT, KnownPair, Mapping


def agreement(
    firsts: Sequence[Mapping], gold: Sequence[KnownPair], known: Sequence[KnownPair], source: Taxonomy, target: Taxonomy
) -> dict[str, float]:
    """Of each subject's first mapping. The subjects of `known` pairs are left out."""
    taught = {source.ids[pair.subject] for pair in known if pair.holds}
    right = [(source.ids[pair.subject], target.ids[pair.object], pair.predicate) for pair in gold if pair.holds]
    right = [each for each in right if each[0] not in taught]
    pairs = {each[:2] for each in right}
    subjects = {each[0] for each in right}
    scores = {}
    if subjects:
        scores["top-1"] = 100 * sum((each.subject_id, each.object_id) in pairs for each in firsts) / len(subjects)
    is_one_to_one = len(pairs) == len(subjects) == len({each[1] for each in right})
    equal = {each[:2] for each in right if each[2] == EXACT or (not each[2] and is_one_to_one)}
    if equal:
        exact = [each for each in firsts if each.predicate_id == EXACT and each.subject_id not in taught]
        hits = [(each.subject_id, each.object_id) in equal for each in exact]
        scores["precision"] = 100 * sum(hits) / max(len(exact), 1)
        scores["recall"] = 100 * sum(hits) / len(equal)
        scores["F1"] = 200 * sum(hits) / (len(exact) + len(equal))
        if exact:
            scores["calibration error"] = 100 * calibration_error([each.confidence for each in exact], hits)
    return scores
