"""The shape that every command's result shares."""

import html
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from knowgraft import __version__

if TYPE_CHECKING:
    import polars
    from rich.console import Console

RESULT_FORMAT_VERSION = 1
ROWS_SHOWN = 50
Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Rows to show, in a terminal, a notebook or a report. Without columns, each row is one line of text."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 1

    @classmethod
    def of_lines(cls, title: str, lines: Sequence[str]) -> Table:
        return cls(title, (), [(line,) for line in lines])

    def first(self, count: int) -> Table:
        """For a terminal, which is no place for thousands of rows."""
        if len(self.rows) <= count:
            return self
        return replace(self, title=f"{self.title} (the first {count} of {len(self.rows):,})", rows=self.rows[:count])

    def text_rows(self) -> list[list[str]]:
        return [[format_cell(cell, self.decimals) for cell in row] for row in self.rows]


def format_cell(cell: Cell, decimals: int = 1) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, float):
        return f"{cell:.{decimals}f}"
    return f"{cell:,}" if isinstance(cell, int) else cell


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """Prints as tables, shows in a notebook, and converts to JSON and to a data frame."""

    command: ClassVar[str]
    main_scores: ClassVar[tuple[str, ...]] = ()
    notices: list[str] = field(default_factory=list)

    @abstractmethod
    def tables(self) -> list[Table]:
        """What to show. The first table is the main one."""

    def main_table(self) -> Table:
        """The rows of `to_frame`."""
        return self.tables()[0]

    def headlines(self) -> list[tuple[str, str, float]]:
        """For a probe, what --fail-under looks at: a model, and the name and value of its main score."""
        results = getattr(self, "results", ())
        return [
            (result.model, name, result.scores[name])
            for result in results
            for name in self.main_scores
            if name in result.scores
        ]

    def was_interrupted(self) -> bool:
        """Whether Ctrl-C cut the work short, so that it holds only what was done by then."""
        return False

    def has_failed(self) -> bool:
        """Whether a check that the caller asked for found something."""
        return False

    def to_dict(self) -> dict[str, Any]:
        header = {"format_version": RESULT_FORMAT_VERSION, "knowgraft": __version__, "command": self.command}
        return {**header, **_plain(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_frame(self) -> polars.DataFrame:
        import polars

        table = self.main_table()
        return polars.DataFrame(table.rows, schema=list(table.columns), orient="row", infer_schema_length=None)

    def print_to(self, console: Console) -> None:
        from rich import box
        from rich.table import Table as RichTable
        from rich.text import Text

        for table in self.tables():
            if not table.rows:
                continue
            console.print(Text(printable(table.title), style="bold"))
            rows = [[Text(printable(cell)) for cell in row] for row in table.text_rows()]
            if not table.columns:
                console.print(*(row[0] for row in rows), sep="\n", end="\n\n")
                continue
            grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
            for position, column in enumerate(table.columns):
                numeric = not any(isinstance(row[position], str) for row in table.rows)
                grid.add_column(Text(printable(column)), justify="right" if numeric else "left", overflow="fold")
            for row in rows:
                grid.add_row(*row)
            console.print(grid)
            console.print()

    def __repr__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        self.print_to(Console(file=text, width=120, force_jupyter=False, color_system=None))
        return (text.getvalue() + "\n".join(map(printable, self.notices))).rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


@dataclass(frozen=True, kw_only=True, repr=False)
class TrainingResult(Result):
    interrupted: bool

    def was_interrupted(self) -> bool:
        return self.interrupted


@dataclass(frozen=True, kw_only=True, repr=False)
class ModelResult(Result):
    """The result of one model, with its provenance. `models.provenance` gives these fields."""

    model: str
    revision: str
    precision: str
    options: dict[str, Any]


def _plain(value: Any) -> Any:
    """JSON's own types. A field whose name starts with an underscore is for the report alone."""
    if is_dataclass(value):
        return {part.name: _plain(getattr(value, part.name)) for part in fields(value) if part.name[0] != "_"}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


_CONTROL_CHARACTERS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey."""
    return text.translate(_CONTROL_CHARACTERS)


def with_interval(value: float, interval: tuple[float, float] | None, sign: str = "") -> str:
    """Pass "+" as the sign for a difference."""
    between = " to " if sign else "-"
    return f"{value:{sign}.1f}" + (f" ({interval[0]:{sign}.1f}{between}{interval[1]:{sign}.1f})" if interval else "")


def short_names(models: Sequence[str]) -> list[str]:
    short = [model.rstrip("/").rpartition("/")[2] for model in models]
    return short if len(set(short)) == len(set(models)) else list(models)
