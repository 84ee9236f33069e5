"""A taxonomy or graph from a table: find the header and the live rows, then read them by shape."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from knowgraft.formats.draft import Draft
from knowgraft.formats.grids import Grid, HeaderTest, read_grid
from knowgraft.formats.headers import Layout, layout_of, parse_columns
from knowgraft.formats.options import ReadOptions, relation_name
from knowgraft.formats.shapes import SHAPES, column_of
from knowgraft.formats.source import Source
from knowgraft.knowledge import IS_A


def header_test(options: ReadOptions) -> HeaderTest:
    def merit(cells: Sequence[str]) -> int:
        layout = layout_of(cells, options.columns)
        return len(layout.roles) + len(layout.levels) if layout.shape and len(cells) > 1 else 0

    return merit


def read(source: Source, options: ReadOptions) -> Draft:
    titles = [title for listed in parse_columns(options.columns).values() for title in listed]
    by_number = bool(titles) and all(title.isdecimal() for title in titles)
    grid = read_grid(source, header_test(options), headerless=by_number)
    if not options.columns and not layout_of(grid.header, None).shape and len(grid.header) == 3:
        # Knowledge graphs are usually published as bare triples.
        bare = read_grid(source, header_test(options), headerless=True)
        heads, relations, tails = map(set, bare.columns)
        if len(relations) < min(len(heads), len(tails)) and heads & tails and relations.isdisjoint(heads | tails):
            grid = replace(bare, header=["head", "relation", "tail"])
    return from_grid(grid, options)


def from_grid(grid: Grid, options: ReadOptions) -> Draft:
    layout = layout_of(grid.header, options.columns)
    if layout.shape is None:
        asked = f"--columns {options.columns} does not fit" if options.columns else "cannot tell the hierarchy from"
        raise grid.error(
            f"{asked} the columns {', '.join(map(repr, grid.header[:12]))}. Use the header id,name,definition,parent, "
            "or say which is which, as in --columns child=Term,parent=Broader (by number if there is no header)."
        )
    draft = Draft(f"table ({layout.shape})")
    read_shape, roles = SHAPES[layout.shape]
    if layout.shape != "triples" and IS_A not in map(relation_name, set(column_of(grid, layout, "relation")) - {""}):
        roles = roles.replace("relation", "")
    levels = layout.levels if layout.shape == "a column a level" else []
    layout = Layout(
        {role: at for role, at in layout.roles.items() if role in roles.split() and at not in levels}, levels
    )
    used = {*layout.roles.values(), *levels}
    unused = [title for at, title in enumerate(grid.header) if at not in used and title and any(grid.columns[at])]
    draft.omit("columns not used", unused)
    draft.omit("other sheets", grid.other_sheets)
    grid = _live_rows(grid, layout, draft)
    draft.places |= {"grid": grid, "layout": layout}
    read_shape(grid, layout, draft)
    return draft


def _live_rows(grid: Grid, layout: Layout, draft: Draft) -> Grid:
    """Without comments, a footer, obsolete terms, or the header again where files were joined end to end."""
    first, title = grid.columns[0], grid.header[0]

    def cells(row: int) -> list[str]:
        return [column[row] for column in grid.columns]

    suspects = [row for row, cell in enumerate(first) if cell.startswith("# ") or cell == title]
    notes = {row for row in suspects if cells(row) == grid.header or (first[row] != title and not any(cells(row)[1:]))}
    # Where concepts have names, a last row with only its first cell is a total or a source.
    row, names = len(first) - 1, layout.roles.get("name", 0)
    while names and row > 0 and not any(cells(row)[1:]) and any(grid.columns[names]):
        if first[row] and first[row] not in column_of(grid, layout, "parent"):
            notes.add(row)
        row -= 1
    draft.omit("comments, footers and repeated headers", [first[row] for row in sorted(notes)])
    obsolete = set()
    if "obsolete" in layout.roles:
        marks, keys = column_of(grid, layout, "obsolete"), column_of(grid, layout, "id", "code", "name")
        obsolete = {row for row, mark in enumerate(marks) if mark.casefold() in ("true", "yes", "y", "1", "x")}
        draft.obsolete.update(keys[row] for row in obsolete)
    if not notes and not obsolete:
        return grid
    keep = [row not in notes and row not in obsolete for row in range(len(first))]
    columns = [list(compress(column, keep)) for column in grid.columns]
    return replace(grid, columns=columns, lines=list(compress(grid.lines, keep)))
