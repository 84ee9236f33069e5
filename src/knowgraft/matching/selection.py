"""Exact matches that are one to one, and that the two hierarchies allow."""

from collections.abc import Iterable, Iterator

from knowgraft.knowledge import Taxonomy


def consistent(pairs: Iterable[tuple[int, int]], source: Taxonomy, target: Taxonomy) -> dict[int, int]:
    """Take the pairs in order, but for any that would make a concept its own ancestor in the merged hierarchy."""
    offset = len(source)  # a target concept's number in the merged one is so much higher
    partners: dict[int, int] = {}

    def above(node: int) -> Iterator[int]:
        if node in partners:
            yield partners[node]
        yield from source.parents[node] if node < offset else (offset + each for each in target.parents[node - offset])

    def is_below(start: int, end: int) -> bool:
        seen = {start}
        waiting = [start]
        while waiting:
            fresh = set(above(waiting.pop())) - seen
            seen |= fresh
            waiting += fresh
        return end in seen

    for subject, concept in pairs:
        other = offset + concept
        if (
            subject not in partners
            and other not in partners
            and not is_below(subject, other)
            and not is_below(other, subject)
        ):
            partners[subject] = other
            partners[other] = subject
    return {subject: other - offset for subject, other in partners.items() if subject < offset}
