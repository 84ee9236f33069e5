"""What a table's columns hold: words or codes, how full they are, and how much they vary."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from knowgraft.formats.grids import Grid, split_list
from knowgraft.formats.headers import LEVEL_ROLES, Hint, find_column, hint_of, parse_columns
from knowgraft.formats.options import ReadOptions, name_key
from knowgraft.formats.truth import is_column_of_marks
from knowgraft.knowledge import Omission

SAMPLE_CELLS = 120
# Content is searched in this many columns. Titles are looked at in all.
MAX_COLUMNS_SEARCHED = 60
# What exports put in a root's parent cell. Each counts only if no concept has it as its id.
NO_PARENT = frozenset(
    r"0 0.0 -1 - null none nan na n/a <na> \n root false nil [] owl:thing http://www.w3.org/2002/07/owl#thing".split()
)
_STATES = frozenset(
    "true false t f yes no y n x active inactive enabled disabled published draft current approved accepted valid "
    "deleted archived public private null none en de fr es it en-us en-gb".split()
)
_WORD = re.compile(r"[^\W\d_]{2}|[\u2e80-\ud7ff]")
_ADDRESS = re.compile(r"\S+://\S+|\S+@\S+\.\S+|\S+\.(?:png|jpe?g|svg|gif|html?)")
_MEASURE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|[-+$\u20ac\u00a3]?\d*[.,]\d+(?:e-?\d+)?%?")


def is_words(cell: str) -> bool:
    """Whether it could be a name: not a number, a code such as A01 or XIV, a date or an address."""
    if " " in cell:
        return sum(map(str.isalpha, cell)) >= 0.3 * len(cell) and bool(_WORD.search(cell))
    if cell.isascii() and (any(map(str.isdigit, cell)) or (cell.isupper() and len(cell) <= 4)):
        return False
    return bool(_WORD.search(cell)) and not _ADDRESS.fullmatch(cell)


def are_words(cells: Sequence[str]) -> bool:
    sample = sample_of(cells)
    return sum(map(is_words, sample)) > len(sample) / 2


def sample_of(cells: Sequence[str]) -> list[str]:
    filled = list(filter(None, cells))
    return filled[:: len(filled) // SAMPLE_CELLS + 1]


def loose_key(cell: str) -> str:
    """The same for the ways in which one id or name is saved: 7, 007 and 7.0, or Food and FOOD."""
    number = cell.removesuffix(".0")
    return number.lstrip("0") or "0" if number.isdecimal() else name_key(cell)


def listed(cell: str) -> list[str]:
    """The items of "a|b", "a; b", "a, b" or "['a', 'b']"."""
    cell = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}") else cell
    items = split_list(cell)
    return [item for part in (cell.split(",") if len(items) == 1 else items) if (item := part.strip(" '\""))]


class Column:
    def __init__(self, index: int, hint: Hint, cells: list[str]) -> None:
        self.at = index
        self.hint = hint
        self.cells = cells

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def loose_keys(self) -> dict[str, str]:
        return {loose_key(value): value for value in self.values}

    @cached_property
    def rows(self) -> dict[str, int]:
        """A row for each value."""
        return {cell: row for row, cell in enumerate(self.cells) if cell}

    @cached_property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @cached_property
    def sample(self) -> list[str]:
        return sample_of(self.cells)

    @cached_property
    def is_words(self) -> bool:
        return are_words(self.sample)

    @cached_property
    def is_integers(self) -> bool:
        return all(re.fullmatch(r"-?\d{1,18}(\.0)?", cell) or cell.casefold() in NO_PARENT for cell in self.sample)

    @cached_property
    def is_measures(self) -> bool:
        """Dates, prices and the like, which are neither names nor ids."""
        return not self.is_integers and sum(map(bool, map(_MEASURE.fullmatch, self.sample))) > 0.8 * len(self.sample)

    @cached_property
    def is_addresses(self) -> bool:
        return sum(map(bool, map(_ADDRESS.fullmatch, self.sample))) > len(self.sample) / 2

    @cached_property
    def is_states(self) -> bool:
        return all(cell.casefold() in _STATES for cell in self.sample)

    @cached_property
    def mean_length(self) -> float:
        return sum(map(len, self.sample)) / max(len(self.sample), 1)

    @property
    def is_full(self) -> bool:
        return self.filled >= 0.95 * len(self.cells)

    @property
    def is_unique(self) -> bool:
        return len(self.values) == self.filled

    def explains(self, names: Column) -> bool:
        """Whether its texts are so much longer than these names that they would be their definitions."""
        return self.is_words and self.mean_length >= max(20, 1.7 * names.mean_length)


def _hint(title: str, cells: Sequence[str]) -> Hint:
    return Hint(is_attribute=True) if is_column_of_marks(title, cells) else hint_of(title)


class ProfiledTable:
    """A grid's columns, with what the user said about them."""

    def __init__(self, grid: Grid, options: ReadOptions, left_out: Sequence[Omission] = ()) -> None:
        self.grid = grid
        self.left_out = left_out  # the rows that were no data
        self.options = options
        hints = [_hint(*pair) if grid.headed else Hint() for pair in zip(grid.header, grid.columns, strict=True)]
        self.columns = [Column(index, *pair) for index, pair in enumerate(zip(hints, grid.columns, strict=True))]
        positions = {role: self._find(titles) for role, titles in parse_columns(options.columns).items()}
        self.named_levels = tuple(index for index in positions.get("levels", ()) if index is not None)
        self.named_level_ids = positions.get("level_ids", ())
        self.named = {role: self.columns[found[0] or 0] for role, found in positions.items() if role not in LEVEL_ROLES}
        if self.named_level_ids and len(self.named_level_ids) != len(self.named_levels):
            raise grid.error("`columns` needs as many level_ids as levels. For a level without ids, write A++C.")

    def _find(self, titles: list[str]) -> tuple[int | None, ...]:
        positions = tuple(find_column(self.grid.header, title) if title else None for title in titles)
        if any(title and index is None for title, index in zip(titles, positions, strict=True)):
            shown = ", ".join(map(repr, self.grid.header[:30]))
            raise self.grid.error(f"`columns={self.options.columns!r}` does not fit the columns {shown}.")
        return positions

    def __len__(self) -> int:
        return len(self.grid.lines)

    @cached_property
    def searched(self) -> list[Column]:
        """The columns whose content may hold the hierarchy."""
        taken = [column for role, column in self.named.items() if role not in ("id", "code", "name")]
        free = [column for column in self.columns if column not in taken and any(column.cells)]
        return free[:MAX_COLUMNS_SEARCHED]

    def titled(self, *roles: str, without: Collection[int] = ()) -> list[Column]:
        """The column that the user named for one of these roles; or else those whose titles suggest one, best first."""
        if named := [self.named[role] for role in roles if role in self.named]:
            return named
        found = [
            column
            for column in self.columns
            if column.hint.role in roles and column.at not in without and column not in self.named.values()
        ]
        return sorted(found, key=self.preference)

    def preference(self, column: Column) -> tuple[bool, bool, int, int]:
        """Lower for the language asked for, and then for the more usual spelling."""
        language = self.options.language_rank(column.hint.language)
        misses_request = self.options.language != "en" and language > 1
        return misses_request, language > 3, column.hint.rank, language
