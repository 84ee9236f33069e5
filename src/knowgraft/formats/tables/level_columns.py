"""Columns as levels: which of them are one level, and which level lies within which."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from itertools import islice, product
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from knowgraft.formats.tables.columns import Column

# A long table is judged by this many runs of rows. Runs keep siblings together.
RUNS = 40
RUN_ROWS = 250

Numbers = NDArray[np.int64]  # a number for each distinct cell, and 0 for an empty one


@dataclass(eq=False)
class Level:
    """Columns that divide the rows in the same way, such as a code and its name in two languages."""

    columns: list[Column]
    numbers: Numbers  # of the first, which has the most distinct cells
    facts: dict[tuple[str, Level], Any] = field(default_factory=dict)  # what was found about levels below it

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        return self.numbers > 0

    @cached_property
    def count(self) -> int:
        return count_distinct(self.numbers[self.filled])

    @property
    def is_words(self) -> bool:
        return any(column.is_words for column in self.columns)

    @property
    def is_titled(self) -> bool:
        return any(column.hint.suggests_level for column in self.columns)

    @property
    def repeats(self) -> bool:
        return bool(self.count <= 0.8 * self.filled.sum())

    @property
    def is_in_runs(self) -> bool:
        """Whether equal cells follow each other far more often than chance would have it."""
        shares = np.bincount(self.numbers) / len(self.numbers)
        chance = float(shares @ shares)
        return bool((self.numbers[1:] == self.numbers[:-1]).mean() > chance + 0.4 * (1 - chance))


def count_distinct(*columns: Numbers) -> int:
    """How many distinct rows these columns have."""
    joined, *others = columns
    for index, column in enumerate(others):
        # Numbered afresh between columns, so that the product cannot overflow.
        joined = np.unique(joined, return_inverse=True)[1] if index else joined
        joined = joined * (column.max(initial=0) + 1) + column
    return int((np.diff(np.sort(joined), prepend=-1) != 0).sum())


def _numbered(column: Column) -> Numbers:
    cells = column.cells
    if len(cells) > RUNS * RUN_ROWS:
        starts = range(0, len(cells), len(cells) // RUNS)
        cells = [cell for start in starts for cell in cells[start : start + RUN_ROWS]]
    numbers = {"": 0}
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], dtype=np.int64)


def levels_of(columns: list[Column]) -> list[Level]:
    levels: list[Level] = []
    singles = [Level([column], _numbered(column)) for column in columns]
    for single in sorted(singles, key=lambda level: (-level.count, level.is_words)):
        same = [level for level in levels if _is_same(level, single)]
        if same:
            same[-1].columns += single.columns
        else:
            levels.append(single)
    return levels


def _is_same(level: Level, other: Level) -> bool:
    first = level.columns[0]
    column = other.columns[0]
    is_kin = bool(column.hint.stem) and column.hint.stem in {column.hint.stem for column in level.columns}
    # Names come again under other parents, and translations of them do not always agree.
    least = 0.4 if is_kin else 0.75 if (column.is_words and not first.is_words) or first.explains(column) else 0.87
    if other.count < least * level.count or (level.filled != other.filled).mean() > 0.02:
        return False
    return (
        count_distinct(level.numbers[level.filled], other.numbers[level.filled])
        <= (1.15 if first.is_words else 1.02) * level.count
    )


def _once[T](relation: Callable[[Level, Level], T]) -> Callable[[Level, Level], T]:
    """Many chains of levels share a pair, and it is looked at only once."""

    @wraps(relation)
    def kept(upper: Level, lower: Level) -> T:
        if (relation.__name__, lower) not in upper.facts:
            upper.facts[relation.__name__, lower] = relation(upper, lower)
        return cast(T, upper.facts[relation.__name__, lower])

    return kept


@_once
def extends(upper: Level, lower: Level) -> bool:
    """Whether a code of the lower level starts with that of the upper."""

    def starts(above: Column, below: Column) -> bool:
        pairs = [pair for pair in islice(zip(above.cells, below.cells, strict=True), 200) if all(pair)]
        return sum(code.startswith(start) and code != start for start, code in pairs) > 0.9 * len(pairs) > 0

    return any(starts(a, b) for a, b in product(upper.columns, lower.columns) if not (a.is_words or b.is_words))


@_once
def strays(upper: Level, lower: Level) -> float:
    """Of the rows that repeat a value of the lower level, the share that put it under another of the upper."""
    rows = lower.filled
    places = count_distinct(upper.numbers[rows], lower.numbers[rows])
    return (places - lower.count) / max(int(rows.sum()) - lower.count, 1)


@_once
def has_own_rows(upper: Level, lower: Level) -> bool:
    """Whether each parent has one row that stops at it. That shows the order, however often names come again."""
    if not 0 < (upper.filled & ~lower.filled).sum() <= 1.3 * upper.count:
        return False
    # A parent's own row may lie outside the runs that are numbered, so all rows are looked at.
    rows = list(zip(upper.columns[0].cells, lower.columns[0].cells, strict=True))
    parents = {above for above, below in rows if below}
    return len(parents - {above for above, below in rows if not below}) <= 0.02 * len(parents)


def tells_rows_apart(chain: list[Level]) -> bool:
    """Whether the levels tell all rows apart."""
    return count_distinct(*(level.numbers for level in chain)) >= 0.9 * len(chain[0].numbers)


def nests(upper: Level, lower: Level) -> bool:
    if (lower.filled & ~upper.filled).sum() > 0.02 * lower.filled.sum():
        return False
    if upper.is_words == lower.is_words and has_own_rows(upper, lower):
        return not upper.is_words or _may_follow(upper, lower)
    if not upper.repeats:
        return False
    if count_distinct(upper.numbers[upper.filled], lower.numbers[upper.filled]) < 1.15 * upper.count:
        return False
    is_within = _lies_within(upper, lower) or has_own_rows(upper, lower) or extends(upper, lower)
    return is_within and _may_follow(upper, lower)


def _lies_within(upper: Level, lower: Level) -> bool:
    if upper.count == 1:  # such as a column that says "shop" throughout
        return not upper.filled.all()
    pairs = count_distinct(upper.numbers[lower.filled], lower.numbers[lower.filled])
    return lower.count >= (0.7 if lower.repeats else 0.6) * pairs and (
        pairs > count_distinct(upper.numbers[lower.filled]) or not lower.repeats
    )


def _may_follow(upper: Level, lower: Level) -> bool:
    """Bare codes need more than nesting to be levels, and not every column of words is one."""
    if not lower.is_words:
        is_evident = lower.is_titled or extends(upper, lower) or (lower.repeats and not strays(upper, lower))
        return not upper.is_words and is_evident
    if not upper.is_words:
        is_coded = not all(column.is_words for column in lower.columns) and not upper.columns[0].is_measures
        return upper.is_titled or extends(upper, lower) or (is_coded and lower.repeats and upper.count > 2)
    names = next(column for column in upper.columns if column.is_words)
    worded = [column for column in lower.columns if column.is_words]
    if all(column.hint.role == "definition" or column.explains(names) for column in worded):
        return bool(upper.count < 0.4 * upper.filled.sum())
    # A column of parents is no level: its names stand among their children, and not beside themselves.
    beside = {
        above for column in worded for above, name in zip(names.cells, column.cells, strict=True) if above == name
    }
    return all(len(names.values & column.values - beside) < 0.4 * len(names.values) for column in worded)
