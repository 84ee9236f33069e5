"""The one way to part data: by a hash of each row's group, so that neither a seed nor the rows' order changes it."""

from collections.abc import Callable, Iterable

from knowgraft.knowledge import stable_hash


def fold_of(group: str, folds: int) -> int:
    """From 0. A group stays in its fold however the data grows, and the folds are only about equal."""
    return stable_hash(group) % folds


def in_split_order[T](rows: Iterable[T], group_of: Callable[[T], str] = str) -> list[T]:
    """For parts of an exact size: take them from the front. A group's rows stay together, in their own order."""
    return sorted(rows, key=lambda row: stable_hash(group_of(row)))
