"""A table that need not fit in memory, as a series of grids under one header."""

from collections.abc import Iterator
from itertools import batched, chain, islice

from knowgraft.formats.grids import (
    WORKBOOKS,
    Grid,
    HeaderTest,
    delimited_rows,
    delimiter_of,
    gather,
    header_in,
    quotes_enclose_cells,
    read_grid,
    unescape_formulas,
)
from knowgraft.formats.record_grids import records_grid
from knowgraft.formats.rows import JSON_SUFFIXES, streamed_rows
from knowgraft.formats.source import Source

ROWS_AT_ONCE = 2048


def is_binary_table(source: Source) -> bool:
    is_workbook = source.suffix in WORKBOOKS and source.first_bytes.startswith((b"PK", b"\xd0\xcf"))
    return is_workbook or source.first_bytes.startswith(b"PAR1")


def streamed_grids(source: Source, is_header: HeaderTest) -> Iterator[Grid]:
    """Workbooks, Parquet files and JSON lists come whole."""
    if is_binary_table(source):
        yield read_grid(source, is_header)
    elif source.suffix in JSON_SUFFIXES:
        yield from _of_records(source)
    else:
        yield from _of_delimited(source, is_header)


def ended_lines(source: Source) -> Iterator[str]:
    return (line.removeprefix("\ufeff") + "\n" for line in source.streamed_lines())


def _of_records(source: Source) -> Iterator[Grid]:
    every_key = dict.fromkeys(key for row in streamed_rows(source) for key in row.fields)
    for rows in batched(streamed_rows(source), ROWS_AT_ONCE, strict=False):
        lines = [int(row.place.rpartition(" ")[2]) for row in rows]
        grid = records_grid(source.name, [every_key | dict(row.fields) for row in rows], lines=lines)
        yield Grid(grid.name, grid.header, grid.columns, lines, rows[0].place.split()[-2])


def _of_delimited(source: Source, is_header: HeaderTest) -> Iterator[Grid]:
    delimiter = delimiter_of(source, is_header)
    if_quoted = islice(delimited_rows(source, ended_lines(source), delimiter), 8 * ROWS_AT_ONCE)
    rows = delimited_rows(source, ended_lines(source), delimiter, delimiter != "\t" or quotes_enclose_cells(if_quoted))
    first = list(islice(rows, ROWS_AT_ONCE))
    if not first:
        raise source.error("the file is empty.")
    position = header_in(gather(source.name, iter(first)).first_rows(), is_header)[1]
    for body in chain([first[position + 1 :]], batched(rows, ROWS_AT_ONCE, strict=False)):
        grid = gather(source.name, chain([first[position]], body))
        unescape_formulas(grid)
        yield grid.under(0)
