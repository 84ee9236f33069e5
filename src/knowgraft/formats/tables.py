"""A taxonomy or graph from a table, in whichever shape it has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

from knowgraft.formats import codes
from knowgraft.formats.draft import Draft
from knowgraft.formats.grids import Grid, HeaderTest, read_grid, split_list
from knowgraft.formats.headers import Layout, layout_of, parse_columns
from knowgraft.formats.options import ReadOptions, relation_name
from knowgraft.formats.outlines import split_path
from knowgraft.formats.source import Source
from knowgraft.knowledge import IS_A

# What exports put in a root's parent cell. Each counts only if no concept has it as its id.
NO_PARENT = frozenset(["0", "0.0", "-1", "-", "null", "none", "nan", "na", "n/a", "#n/a", "\\n", "root", "false"])
_OWL_THING = ("owl:thing", "http://www.w3.org/2002/07/owl#thing")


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
    used = {*layout.roles.values(), *(layout.levels if layout.shape == "a column a level" else ())}
    unused = [title for at, title in enumerate(grid.header) if at not in used and title and any(grid.columns[at])]
    draft.omit("columns not used", unused)
    draft.omit("other sheets", grid.other_sheets)
    _SHAPES[layout.shape](_without_comments(grid, layout, draft), layout, draft)
    return draft


def _without_comments(grid: Grid, layout: Layout, draft: Draft) -> Grid:
    """Drop comment lines, and the header where files were joined end to end."""
    first, title = grid.columns[0], grid.header[0]
    dropped = set()
    for row in [row for row, cell in enumerate(first) if cell[:2] == "# " or cell == title]:
        cells = [column[row] for column in grid.columns]
        if cells == grid.header or (first[row] != title and not any(cells[1:])):
            dropped.add(row)
    if not dropped:
        return grid
    draft.omit("comment lines and repeated headers", [first[row] for row in sorted(dropped)])
    keep = [row not in dropped for row in range(len(first))]
    columns = [list(compress(column, keep)) for column in grid.columns]
    return replace(grid, columns=columns, lines=list(compress(grid.lines, keep)))


def _column(grid: Grid, layout: Layout, *roles: str) -> list[str]:
    found = next((layout.roles[role] for role in roles if role in layout.roles), None)
    return [""] * len(grid.lines) if found is None else grid.columns[found]


def _declare(grid: Grid, layout: Layout, draft: Draft, ids: list[str], names: list[str]) -> None:
    """A concept a row. A concept may take several rows, as long as they agree."""
    definitions, synonyms = _column(grid, layout, "definition"), _column(grid, layout, "synonyms")
    if not draft.ids and not any(synonyms) and all(ids):
        index = dict(zip(ids, range(len(ids)), strict=True))
        if len(index) == len(ids):  # the usual case, in bulk
            draft.index, draft.ids, draft.definitions, draft.synonyms = index, ids[:], definitions[:], [()] * len(ids)
            draft.names = [name or concept_id for name, concept_id in zip(names, ids, strict=True)]
            return
    second_definitions = []
    for row, (concept_id, name, definition) in enumerate(zip(ids, names, definitions, strict=True)):
        if not concept_id:
            continue
        at = draft.index.get(concept_id)
        if at is not None and name and draft.names[at] not in (name, concept_id):
            raise grid.error(
                f"the id {concept_id!r} is {name!r} here and {draft.names[at]!r} above. Give each concept its own id.",
                row,
            )
        if at is not None and definition and draft.definitions[at] not in (definition, ""):
            second_definitions.append(concept_id)
        draft.add(concept_id, name, definition, split_list(synonyms[row]) if synonyms[row] else ())
    draft.omit("second definitions of a concept", second_definitions)


def _by_id(grid: Grid, layout: Layout, draft: Draft) -> None:
    parents, names = _column(grid, layout, "parent"), _column(grid, layout, "name")
    candidates = [grid.columns[layout.roles[role]] for role in ("id", "code") if role in layout.roles]
    # With both a row number and a code, the id is the one that the parents refer to.
    ids = candidates[0] if len(candidates) == 1 else max(candidates, key=lambda ids: len(set(parents) & set(ids)))
    _require(grid, ids, "id", names, parents)
    _declare(grid, layout, draft, ids, names)
    known = list(map(draft.index.__contains__, parents))
    draft.links[IS_A] = list(compress(ids, known)), list(compress(parents, known))
    unknown = [row for row, parent in enumerate(parents) if parent and not known[row]]
    if not unknown:
        return
    if layout.roles.keys() <= {"id", "code", "parent"}:
        # A bare list of edges has nowhere to declare its roots.
        for row in unknown:
            if parents[row].casefold() not in NO_PARENT:
                draft.add(parents[row])
                draft.link(ids[row], parents[row])
        return
    resolve = _parent_resolver(grid, draft)
    for row in unknown:
        for parent in resolve(parents[row], row):
            draft.link(ids[row], parent)


def _require(grid: Grid, keys: list[str], what: str, *others: list[str]) -> None:
    for row in [row for row, key in enumerate(keys) if not key]:
        if any(column[row] for column in others):
            raise grid.error(f"the row has no {what}. Fill it in, or delete the row.", row)


def _parent_resolver(grid: Grid, draft: Draft) -> Callable[[str, int], list[str]]:
    """For a parent cell that is not simply an id: a name, a number saved as 7.0, a list, or a root's mark."""
    named: dict[str, list[str]] = {}

    def find(text: str, row: int) -> list[str] | None:
        for spelled in (text, text.removesuffix(".0")):
            if spelled in draft.index:
                return [spelled]
        if not named:
            for concept_id, name in zip(draft.ids, draft.names, strict=True):
                for key in {name.casefold(), concept_id.casefold()}:
                    named.setdefault(key, []).append(concept_id)
        matches = named.get(text.casefold(), [])
        if text.casefold() in NO_PARENT or text.casefold() in _OWL_THING:
            matches = [match for match in matches if draft.names[draft.index[match]] == text]
            return matches if len(matches) == 1 else []
        if len(matches) > 1:
            raise grid.error(f"the parent {text!r} could be any of {', '.join(matches[:5])}. Give its id.", row)
        return matches or None

    def resolve(cell: str, row: int) -> list[str]:
        if (whole := find(cell, row)) is not None:
            return whole
        for parts in (split_list(cell), [part.strip() for part in cell.split(",")]):
            found = [find(part, row) for part in parts]
            if None not in found:
                return [parent for parents in found for parent in parents or ()]
        raise grid.error(f"unknown parent {cell!r}: no row has that id. Add its row, or correct the parent.", row)

    return resolve


def _by_name(grid: Grid, layout: Layout, draft: Draft) -> None:
    children, parents = _column(grid, layout, "name"), _column(grid, layout, "parent")
    _declare(grid, layout, draft, children, children)
    folded: dict[str, list[str]] = {}
    for parent in [parent for parent in dict.fromkeys(parents) if parent and parent not in draft.index]:
        if not folded:
            for name in draft.ids:
                folded.setdefault(name.casefold(), []).append(name)
        if len(same := folded.get(parent.casefold(), [])) == 1:
            draft.aliases[parent] = same[0]
        else:
            draft.add(parent)
    whole = [bool(child and parent) for child, parent in zip(children, parents, strict=True)]
    draft.links[IS_A] = list(compress(children, whole)), list(compress(parents, whole))


def _level_paths(grid: Grid, layout: Layout) -> Iterator[tuple[str, ...]]:
    above: Sequence[str] = ()
    for row, cells in enumerate(zip(*(grid.columns[at] for at in layout.levels), strict=True)):
        first = next((level for level, cell in enumerate(cells) if cell), None)
        if first is None:
            yield ()
            continue
        if first and not above:
            raise grid.error("the first level is empty, and no row above gives it. Fill it in.", row)
        # Empty leading cells (merged, or laid out as stairs) repeat the row above.
        above = (*above[:first], *cells[first:])
        yield tuple(filter(None, above))


def _by_paths(grid: Grid, layout: Layout, draft: Draft) -> None:
    if layout.shape == "paths":
        cells = _column(grid, layout, "path")
        separator = ">" if any(">" in cell for cell in cells) else "/"
        paths = [split_path(cell, separator) for cell in cells]
    else:
        paths = list(_level_paths(grid, layout))
    filled = [bool(path) for path in paths]
    ends = iter(
        draft.add_paths(list(compress(paths, filled)), list(compress(_column(grid, layout, "id", "code"), filled)))
    )
    ids = [next(ends) if path else "" for path in paths]
    _declare(grid, layout, draft, ids, [path[-1] if path else "" for path in paths])


def _by_codes(grid: Grid, layout: Layout, draft: Draft) -> None:
    if "name" not in layout.roles:
        layout.roles["name"] = layout.roles.pop("definition")
    ids, names = _column(grid, layout, "code", "id"), codes.without_footnote_marks(_column(grid, layout, "name"))
    parents = codes.parents_of(ids, "code" in layout.roles)
    if not parents:
        raise grid.error(
            "no column gives the parents, and the ids are not hierarchical codes. "
            "Add a parent column, or name it with --columns parent=COLUMN."
        )
    draft.omit("rows without a code", [name for name, code in zip(names, ids, strict=True) if name and not code])
    _declare(grid, layout, draft, ids, names)
    draft.links[IS_A] = list(parents), list(parents.values())


def _triples(grid: Grid, layout: Layout, draft: Draft) -> None:
    heads, relations, tails = (_column(grid, layout, role) for role in ("head", "relation", "tail"))
    for role, column in zip(("head", "relation", "tail"), (heads, relations, tails), strict=True):
        _require(grid, column, role, heads, relations, tails)
    draft.only_linked = True
    for entity in filter(None, dict.fromkeys(heads + tails)):
        draft.add(entity, entity.replace("_", " "))
    spelled = {written: relation_name(written) for written in set(relations)}
    for head, relation, tail in zip(heads, relations, tails, strict=True):
        if head:
            draft.link(head, tail, spelled[relation])


_SHAPES: dict[str, Callable[[Grid, Layout, Draft], None]] = {
    "id and parent": _by_id,
    "child and parent": _by_name,
    "a column a level": _by_paths,
    "paths": _by_paths,
    "hierarchical codes": _by_codes,
    "triples": _triples,
}
