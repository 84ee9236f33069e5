"""The one table reader: delimited text, workbooks, Parquet and data frames as columns of text."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice, zip_longest
from typing import Any, Self

from knowgraft.errors import KnowgraftError
from knowgraft.formats import workbooks
from knowgraft.formats.source import Source

DELIMITERS = ",\t;|"
HEADER_SEARCH_ROWS = 30
MAX_CELL_CHARACTERS = 1 << 24
MAX_COLUMNS = 20_000
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# A spreadsheet runs a CSV cell that starts like this. Writers put an apostrophe first; readers take it off.
FORMULA = re.compile(r"'*[=+\-@]")

Row = tuple[int, Sequence[str]]  # its line, and its cells
# How well a row would serve as the header: 0 for not at all.
HeaderTest = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Grid:
    name: str
    header: list[str]
    columns: list[list[str]]
    lines: Sequence[int]
    unit: str = "line"
    sheet: str = ""
    delimiter: str = ""
    quoted: bool = True
    headed: bool = True  # if not, the header is the columns' numbers
    widths: Sequence[int] = ()  # how many cells each of the first rows was written with
    failed_cells: Sequence[tuple[int, int, str]] = ()  # a workbook's #N/A and the like: line, column, text

    def error(self, message: str, row: int | None = None) -> KnowgraftError:
        place = "" if row is None else f", {self.unit} {self.lines[row]}"
        return KnowgraftError(f"{self.name}{place}: {message}")

    def row(self, index: int) -> list[str]:
        return [column[index] for column in self.columns]

    def first_rows(self) -> list[list[str]]:
        """The rows among which a header may stand."""
        return [self.row(index)[:width] for index, width in enumerate(self.widths)]

    def from_row(self, first: int) -> Self:
        columns = [column[first:] for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[first:], widths=self.widths[first:])

    def under(self, header_row: int) -> Self:
        """The rows below one, with that one as their header."""
        body = self.from_row(header_row + 1)
        width = self.widths[header_row]
        # If all rows have the same several cells more, their titles are missing. One more may be the first.
        if len(body.widths) > 2 and min(body.widths) == len(self.columns) > width + 1:
            width = len(self.columns)
        for extra in filter(any, body.columns[width:]):
            raise body.error(
                f"the row has more cells than the header's {width}. "
                "Put quotes around any text that holds the separator.",
                next(index for index, cell in enumerate(extra) if cell),
            )
        return replace(body, header=self.row(header_row)[:width], columns=body.columns[:width], headed=True)

    def keeping(self, rows: Sequence[bool]) -> Self:
        columns = [list(compress(column, rows)) for column in self.columns]
        return replace(self, columns=columns, lines=list(compress(self.lines, rows)), widths=())

    def require_values(self, columns: Collection[int]) -> None:
        """Refuse a formula's error in these columns: it is neither a text nor an empty cell."""
        lines = set(self.lines) if self.failed_cells else ()
        for line, column, text in self.failed_cells:
            if column in columns and line in lines:
                raise KnowgraftError(
                    f"{self.name}, row {line}: column {column + 1} shows the error {text}. Mend the cell, or empty it."
                )


def cell_text(value: Any) -> str:
    """A typed cell as the text that its owner sees."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | tuple):
        return join_list(map(cell_text, value))
    return str(value)


def join_list(items: Iterable[str]) -> str:
    return "|".join(re.sub(r"([\\|;])", r"\\\1", item) for item in items)


def split_list(cell: str) -> list[str]:
    """Items between "|" or ";". A backslash keeps either as text."""
    items = re.findall(r"(?:\\[\\|;]|[^|;])+", cell)
    return [text for item in items if (text := re.sub(r"\\([\\|;])", r"\1", item).strip())]


def read_grid(source: Source, is_header: HeaderTest, headerless: bool = False) -> Grid:
    """The table under the row that best passes `is_header`; if none does, under the first full row."""
    sheets = read_sheets(source, is_header)
    if sheets[0].headed:
        return sheets[0]
    found = [header_in(sheet.first_rows(), is_header) for sheet in sheets]
    best = max(range(len(sheets)), key=lambda index: found[index][0])
    grid = sheets[best]
    # A sheet of the same width may be the same list, carried on without its header.
    alike = [
        sheet.sheet
        for sheet, (merit, _) in zip(sheets, found, strict=True)
        if merit or _filled_width(sheet) == _filled_width(grid)
    ]
    if len(alike) > 1:
        raise source.error(
            f"the sheets {', '.join(map(repr, alike))} all hold such rows. Put them on one sheet, or hide the others."
        )
    header_row = found[best][1]
    return grid.from_row(header_row) if headerless else grid.under(header_row)


def read_sheets(source: Source, is_header: HeaderTest, sheet: str | None = None) -> list[Grid]:
    """Every row of each visible sheet, or of the one named. Only Parquet comes with its header in place."""
    if source.suffix in WORKBOOKS and source.first_bytes.startswith((b"PK", b"\xd0\xcf")):
        grids = [_sheet_grid(source, each) for each in workbooks.read(source, sheet)]
    elif source.first_bytes.startswith(b"PAR1"):
        return [_parquet(source)]
    else:
        grids = [_delimited(source, is_header)]
    if not (filled := [grid for grid in grids if grid.lines]):
        raise KnowgraftError(f"{source.name} is empty.")
    return filled


def is_rectangular(source: Source) -> bool:
    """Whether some separator cuts nearly all of the first lines into the same number of cells."""
    if re.search(r"^ +\S", source.head, re.MULTILINE) and not source.head.startswith(" "):  # an outline
        return False
    for mark in DELIMITERS:
        rows = _first_rows(source, mark)
        width = _usual_width(rows)
        alike = sum(len(cells) == width and sum(map(bool, cells)) > 1 for cells in rows)
        # In running text, a space follows each comma.
        running = mark == "," and source.head.count(", ") > 0.9 * source.head.count(",")
        if len(rows) > 1 and alike >= 0.8 * len(rows) and not running:
            return True
    return False


def looks_like_table(source: Source, is_header: HeaderTest) -> bool:
    return any(header_in(_first_rows(source, mark), is_header)[0] for mark in DELIMITERS)


def frame_grid(name: str, frame: Any) -> Grid:
    """A pandas or polars data frame."""
    header = [str(title) for title in frame.columns]
    if hasattr(frame, "iloc"):
        values = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
        values = [[cell.tolist() if hasattr(cell, "tolist") else cell for cell in column] for column in values]
    else:
        values = [frame[title].to_list() for title in frame.columns]
    return Grid(name, header, [list(map(cell_text, column)) for column in values], range(1, len(frame) + 1), "row")


def grid_of_rows(name: str, rows: Iterable[Sequence[str]]) -> Grid:
    """Rows of text, of which the first may be a header."""
    return replace(gather(name, (row for row in enumerate(rows, start=1) if any(row[1]))), unit="row")


def _first_rows(source: Source, delimiter: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(source.head, newline=None), delimiter=delimiter, skipinitialspace=True)
    stripped = ([cell.strip() for cell in cells] for cells in iter(lambda: next_row(rows), None))
    return list(islice(filter(any, stripped), HEADER_SEARCH_ROWS))


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    return sorted(map(len, rows))[len(rows) // 2] if rows else 0


def _filled_width(grid: Grid) -> int:
    return sum(map(any, grid.columns))


def header_in(rows: Sequence[Sequence[str]], is_header: HeaderTest) -> tuple[int, int]:
    """The best row's merit and position."""
    merits = list(map(is_header, rows))
    if any(merits):
        return max(merits), merits.index(max(merits))
    return 0, next((index for index, cells in enumerate(rows) if len(cells) >= _usual_width(rows)), 0)


def delimiter_of(source: Source, is_header: HeaderTest) -> str:
    def merit(mark: str) -> tuple[int, bool, int]:
        rows = _first_rows(source, mark)
        width = _usual_width(rows)
        # A comma or a bar within the cells cuts the rows unevenly.
        even = width > 1 and sum(len(cells) == width for cells in rows) >= 0.8 * len(rows)
        return header_in(rows, is_header)[0], even, width

    return max(DELIMITERS, key=merit)


def _delimited(source: Source, is_header: HeaderTest) -> Grid:
    delimiter = delimiter_of(source, is_header)
    may_be_text = delimiter == "\t" and '"' in source.text and re.search(r'(?:^|[\t\n]) *"', source.text)
    quoted = not may_be_text or quotes_enclose_cells(delimited_rows(source, source.lines(), delimiter))
    grid = gather(source.name, delimited_rows(source, source.lines(), delimiter, quoted))
    if re.search(r"'[=+\-@]", source.text):
        unescape_formulas(grid)
    return replace(grid, delimiter=delimiter, quoted=quoted)


def unescape_formulas(grid: Grid) -> None:
    for column in grid.columns:
        column[:] = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in column]


def quotes_enclose_cells(if_quoted: Iterable[Row]) -> bool:
    """Tab-separated files need no quoting, and many use quotes as ordinary text."""
    try:
        rows = [cells for _, cells in if_quoted]
    except KnowgraftError:
        return False
    texts = ["\t".join(cells) for cells in rows]
    tabs = {text.count("\t") for text in texts if "\n" not in text} - {0}
    # Lines that each have a row's number of tabs are rows, whatever quotes stand around them.
    return not any(
        all(line.count("\t") in tabs for line in text.split("\n") if line)
        for text, cells in zip(texts, rows, strict=True)
        if "\n" in text and text.count("\t") >= len(cells)
    )


def next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """With room for long cells. That limit is the whole process's, so it is put back."""
    earlier = csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(earlier)


def delimited_rows(source: Source, lines: Iterable[str], delimiter: str, quoted: bool = True) -> Iterator[Row]:
    """`lines` are those of the source, with their ends."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    # Strict reading finds unclosed quotes, but would also refuse a space after a closed one.
    lines = _without_spaces_after_quotes(lines, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    line = 0
    try:
        while (cells := next_row(reader)) is not None:
            blank = not (cells and cells[0].strip()) and not any(map(str.strip, cells))
            if not blank and not (len(cells) == 1 and cells[0].startswith("```")):  # pasted from a chat
                yield line + 1, cells
            line = reader.line_num
    except csv.Error as error:
        message = f"a quoted cell is not closed properly ({error}). Close it, and double any quote within it."
        raise source.error(message, line + 1) from error


def _without_spaces_after_quotes(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    mark = re.escape(delimiter)
    cell = re.compile(f'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|$)')
    return (cell.sub(r"\1", line) if '" ' in line else line for line in lines)


def gather(name: str, rows: Iterator[Row]) -> Grid:
    columns: list[list[str]] = []
    lines = array("q")
    widths: list[int] = []
    while chunk := list(islice(rows, 500)):
        widths = widths or [len(cells) for _, cells in chunk[:HEADER_SEARCH_ROWS]]
        turned = list(zip_longest(*(cells for _, cells in chunk), fillvalue=""))
        if len(turned) > MAX_COLUMNS:
            raise KnowgraftError(f"{name} has a row past the limit of {MAX_COLUMNS:,} cells. Check its line ends.")
        while len(turned) > max(widths) and not any(turned[-1]):
            turned.pop()
        columns += [[""] * len(lines) for _ in turned[len(columns) :]]
        lines.extend(line for line, _ in chunk)
        turned += [("",) * len(chunk)] * (len(columns) - len(turned))
        for column, cells in zip(columns, turned, strict=True):
            column.extend(map(str.strip, cells))
    return Grid(name, [str(index + 1) for index in range(len(columns))], columns, lines, headed=False, widths=widths)


def _sheet_grid(source: Source, sheet: workbooks.Sheet) -> Grid:
    grid = grid_of_rows(f"{source.name}, sheet {sheet.title!r}", (list(map(cell_text, row)) for row in sheet.rows))
    return replace(grid, sheet=sheet.title, failed_cells=sheet.failed_cells)


def _parquet(source: Source) -> Grid:
    import polars

    try:
        return frame_grid(source.name, polars.read_parquet(source.data))
    except polars.exceptions.PolarsError as error:
        raise source.error(f"not a readable Parquet file ({error}). Save it again.") from error
