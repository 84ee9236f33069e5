"""Rows as CSV or xlsx, in which no text can become a formula."""

import codecs
import csv
import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import BinaryIO

from knowgraft.errors import KnowgraftError
from knowgraft.formats.grids import FORMULA

XLSX_MAX_ROWS = 1_048_576
XLSX_MAX_CHARACTERS = 32_767
IN_MEMORY_BYTES = 1 << 26
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
_NEGATIVE = re.compile(r"-[0-9]+(?:[.,][0-9]+)?")
Rows = Iterable[Sequence[str | float]]


def fits_cell(text: str) -> bool:
    """Excel counts in UTF-16, where an emoji or a rare Chinese character is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) <= 2 * XLSX_MAX_CHARACTERS


def as_csv_text(cell: str) -> str:
    return "'" + cell if FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


def csv_bytes(rows: Rows, delimiter: str) -> bytes:
    data = io.BytesIO()
    _write_csv(data, rows, delimiter)
    return data.getvalue()


def write_rows(path: Path, rows: Rows, title: str) -> None:
    """A header and the rows below it, in the format of the path's ending. But for a workbook, they are streamed."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        path.write_bytes(xlsx_bytes(rows, title))
    elif suffix == ".jsonl":
        rows = iter(rows)
        header = _distinct(next(rows))
        with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)
    else:
        with path.open("wb") as table:
            _write_csv(table, rows, "\t" if suffix == ".tsv" else ",")


def _distinct(header: Sequence[str | float]) -> list[str]:
    """As JSON's keys, under which a repeated title would lose a column."""
    keys: list[str] = []
    for title in map(str, header):
        numbered = (f"{title} {number}" for number in count(2))
        keys.append(next(key for key in numbered if key not in keys and key not in header) if title in keys else title)
    return keys


def _write_csv(file: BinaryIO, rows: Rows, delimiter: str) -> None:
    is_ascii = True
    with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES) as body:
        writer = csv.writer(codecs.getwriter("utf-8")(body, "backslashreplace"), delimiter=delimiter)
        for row in rows:
            cells = [as_csv_text(cell) if isinstance(cell, str) else cell for cell in row]
            is_ascii = is_ascii and "".join(map(str, cells)).isascii()
            writer.writerow(cells)
        if not is_ascii:  # which Excel would misread without the mark
            file.write(codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)


def xlsx_bytes(
    rows: Rows, title: str, widths: Sequence[int] = (30,) * 5, first_column_offers: Sequence[str] = ()
) -> bytes:
    import xlsxwriter

    data = io.BytesIO()
    number = 0
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        sheet = book.add_worksheet(title)
        text = book.add_format({"num_format": "@"})
        for column, width in enumerate(widths):
            sheet.set_column(column, column, width, text)
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(rows):
            if number >= XLSX_MAX_ROWS or not all(fits_cell(str(cell)) for cell in row):
                raise KnowgraftError(
                    f"A sheet holds {XLSX_MAX_ROWS:,} rows and {XLSX_MAX_CHARACTERS:,} characters a cell, and the "
                    f"row that starts {str(next(filter(None, row)))[:80]!r} goes past that. Write CSV instead."
                )
            for column, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write_number(number, column, cell)
                elif cell.startswith("<r>") and cell.endswith("</r>"):  # the library would take it for its own markup
                    sheet.write_rich_string(number, column, cell[0], cell[1], cell[2:])
                elif cell:
                    sheet.write_string(number, column, cell)
        if first_column_offers and number:
            offer = {"validate": "list", "source": list(first_column_offers), "show_error": False}
            sheet.data_validation(1, 0, number, 0, offer)
            sheet.autofilter(0, 0, number, len(widths) - 1)
    return data.getvalue()
