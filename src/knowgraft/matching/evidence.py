"""What a person can check of a mapping."""

from collections.abc import Mapping

from knowgraft.matching.sides import Side

ALIKE = 0.5


def evidence(source: Side, target: Side, subject: int, concept: int, exact: Mapping[int, int]) -> str:
    """`exact` gives the source concepts' equals."""
    reasons = [_wording(source, target, subject, concept)]
    definitions = float(source.definition_vectors[subject] @ target.definition_vectors[concept])
    if definitions >= ALIKE:
        reasons.append(f"similar definitions ({definitions:.2f})")
    own = source.taxonomy
    their_parents = target.taxonomy.parents[concept]
    if any(exact.get(parent) in their_parents for parent in own.parents[subject]):
        reasons.append("their parents match")
    ancestors = source.ancestors.indices[source.ancestors.indptr[subject] : source.ancestors.indptr[subject + 1]]
    reasons += [
        f"it matches the ancestor {own.names[each]!r}" for each in ancestors.tolist() if exact.get(each) == concept
    ]
    their_children = set(target.taxonomy.children[concept]) if own.children[subject] else ()
    if count := sum(exact.get(child) in their_children for child in own.children[subject]):
        reasons.append(f"children that match: {count:,}")
    text = "; ".join(reasons)
    return f"{text[0].upper()}{text[1:]}."


def _wording(source: Side, target: Side, subject: int, concept: int) -> str:
    if source.name_keys[subject] == target.name_keys[concept]:
        return "the same name"
    cosines = source.padded_vectors[subject] @ target.padded_vectors[concept].T
    own, theirs = divmod(int(cosines.argmax()), cosines.shape[1])
    first = source.labels.texts[source.labels.rows[subject, own]]
    second = target.labels.texts[target.labels.rows[concept, theirs]]
    if not set(source.labels.all_words[subject]).isdisjoint(target.labels.all_words[concept]):
        return "a label in common"
    pair = f"{first!r} and {second!r}" if own or theirs else "the names"
    return f"{pair} have a cosine of {cosines.max():.2f}"
