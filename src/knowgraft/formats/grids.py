"""The one table reader: delimited text, workbooks, Parquet and data frames as columns of text."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats.source import Source

DELIMITERS = ",\t;|"
HEADER_SEARCH_ROWS = 30
MAX_CELL_CHARACTERS = 1 << 24
MAX_SHEET_CELLS = 50_000_000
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
    other_sheets: tuple[str, ...] = ()
    sheet: str = ""
    delimiter: str = ""
    quoted: bool = True

    def error(self, message: str, row: int | None = None) -> KnowgraftError:
        place = "" if row is None else f", {self.unit} {self.lines[row]}"
        return KnowgraftError(f"{self.name}{place}: {message}")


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
    if source.first_bytes.startswith(b"PAR1"):
        return _parquet(source)
    if source.suffix in WORKBOOKS and source.first_bytes.startswith((b"PK", b"\xd0\xcf")):
        return _workbook(source, is_header, headerless)
    starts = {mark: _first_rows(source, mark) for mark in DELIMITERS}
    delimiter = max(starts, key=lambda mark: (_header_in(starts[mark], is_header)[0], _usual_width(starts[mark])))
    try:
        grid = _gather(source.name, _delimited_rows(source, delimiter, csv.QUOTE_MINIMAL), is_header, headerless, True)
    except KnowgraftError:
        if delimiter != "\t":
            raise
        # Tab-separated files need no quoting, and many use quotes as ordinary text.
        grid = _gather(source.name, _delimited_rows(source, delimiter, csv.QUOTE_NONE), is_header, headerless, True)
        grid = replace(grid, quoted=False)
    if re.search(r"'[=+\-@]", source.text):
        for column in grid.columns:
            column[:] = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in column]
    return replace(grid, delimiter=delimiter)


def looks_like_table(source: Source, is_header: HeaderTest) -> bool:
    return any(_header_in(_first_rows(source, mark), is_header)[0] for mark in DELIMITERS)


def frame_grid(name: str, frame: Any) -> Grid:
    """A pandas or polars data frame."""
    header = [str(title) for title in frame.columns]
    if hasattr(frame, "iloc"):
        values = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
        values = [[cell.tolist() if hasattr(cell, "tolist") else cell for cell in column] for column in values]
    else:
        values = [frame[title].to_list() for title in frame.columns]
    return Grid(name, header, [list(map(cell_text, column)) for column in values], range(1, len(frame) + 1), "row")


def _first_rows(source: Source, delimiter: str) -> list[Row]:
    rows = csv.reader(io.StringIO(source.head, newline=None), delimiter=delimiter, skipinitialspace=True)
    filled = (cells for cells in rows if any(map(str.strip, cells)))
    return [(0, cells) for cells in islice(filled, HEADER_SEARCH_ROWS)]


def _usual_width(rows: Sequence[Row]) -> int:
    return sorted(len(cells) for _, cells in rows)[len(rows) // 2] if rows else 0


def _header_in(rows: Sequence[Row], is_header: HeaderTest) -> tuple[int, int]:
    """The best row's merit and position."""
    merits = [is_header([cell.strip() for cell in cells]) for _, cells in rows]
    if any(merits):
        return max(merits), merits.index(max(merits))
    return 0, next((at for at, (_, cells) in enumerate(rows) if len(cells) >= _usual_width(rows)), 0)


def _delimited_rows(source: Source, delimiter: str, quoting: Any) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines: Iterable[str] = source.lines()
    if f'" {delimiter}' in source.text or '" \n' in source.text:
        # Strict reading finds unclosed quotes, but would also refuse a space after a closed one.
        lines = _without_spaces_after_quotes(lines, delimiter)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    line = 0
    try:
        for cells in reader:
            if any(cells) and not (len(cells) == 1 and cells[0].startswith("```")):  # pasted from a chat
                yield line + 1, cells
            line = reader.line_num
    except csv.Error as error:
        message = f"a quoted cell is not closed properly ({error}). Close it, and double any quote within it."
        raise source.error(message, line + 1) from error


def _without_spaces_after_quotes(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    mark = re.escape(delimiter)
    cell = re.compile(f'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|$)')
    return (cell.sub(r"\1", line) if '" ' in line else line for line in lines)


def _gather(name: str, rows: Iterator[Row], is_header: HeaderTest, headerless: bool, delimited: bool) -> Grid:
    start = list(islice((row for row in rows if any(map(str.strip, row[1]))), HEADER_SEARCH_ROWS))
    if not start:
        raise KnowgraftError(f"{name} is empty.")
    at = _header_in(start, is_header)[1]
    header = [cell.strip() for cell in start[at][1]]
    if headerless:
        at, header = at - 1, [str(number + 1) for number in range(max(len(cells) for _, cells in start))]
    columns: list[list[str]] = [[] for _ in header]
    lines = array("q")
    body = chain(start[at + 1 :], rows)
    while chunk := list(islice(body, 500)):
        lines.extend(line for line, _ in chunk)
        turned = list(zip_longest(*(cells for _, cells in chunk), fillvalue=""))
        if delimited and any(cell.strip() for extra in turned[len(header) :] for cell in extra):
            line = next(line for line, cells in chunk if any(map(str.strip, cells[len(header) :])))
            raise KnowgraftError(
                f"{name}, line {line}: the row has more cells than the header's {len(header)}. "
                "Put quotes around any text that holds the separator."
            )
        for column, cells in zip(columns, chain(turned, [("",) * len(chunk)] * len(columns)), strict=False):
            column.extend(map(str.strip, cells))
    return Grid(name, header, columns, lines, "line" if delimited else "row")


def _parquet(source: Source) -> Grid:
    import polars

    try:
        return frame_grid(source.name, polars.read_parquet(source.data))
    except polars.exceptions.PolarsError as error:
        raise source.error(f"not a readable Parquet file ({error}). Save it again.") from error


def _check_extent(source: Source) -> None:
    """The parser lays a sheet out whole, so one stray cell in the far corner would take all memory."""
    with source.open_zip() as archive:
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                filled = re.findall(
                    rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>\s*<[vfi]', source.read_member(archive, member)
                )
                letters = max({column for column, _ in filled}, key=lambda column: (len(column), column), default=b"")
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
                if filled and width * (height := int(filled[-1][1])) > MAX_SHEET_CELLS:
                    raise source.error(
                        f"a sheet reaches to {letters.decode()}{height}, past the limit of {MAX_SHEET_CELLS:,} cells. "
                        "Delete any stray cells, or save it as CSV."
                    )


def _workbook(source: Source, is_header: HeaderTest, headerless: bool) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    if source.first_bytes.startswith(b"PK"):
        _check_extent(source)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
            for title in book.sheet_names
        }
    except CalamineError as error:
        raise source.error(f"not a readable workbook ({error}). Save it again as .xlsx.") from error

    def rows(title: str) -> Iterator[Row]:
        texts = enumerate((list(map(cell_text, cells)) for cells in sheets[title]), start=1)
        return (row for row in texts if any(row[1]))

    def merit(title: str) -> tuple[int, bool]:
        return _header_in(list(islice(rows(title), HEADER_SEARCH_ROWS)), is_header)[0], bool(sheets[title])

    best = max(sheets, key=merit)
    grid = _gather(f"{source.name}, sheet {best!r}", rows(best), is_header, headerless, False)
    return replace(grid, sheet=best, other_sheets=tuple(title for title in sheets if title != best and sheets[title]))
