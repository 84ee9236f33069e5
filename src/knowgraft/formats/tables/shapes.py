"""The shapes in which a table holds a hierarchy, and a reader for each."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

from knowgraft.formats.draft import OTHER_SPELLINGS, Draft
from knowgraft.formats.grids import Grid, split_list
from knowgraft.formats.options import name_key, relation_name
from knowgraft.formats.tables import codes
from knowgraft.formats.tables.columns import NO_PARENT, listed, loose_key
from knowgraft.formats.tables.layout import BY_ID, BY_NAME, CHILDREN, CODES, DEPTHS, LEVELS, PATHS, TRIPLES, Layout
from knowgraft.formats.tables.lineages import add_lineages
from knowgraft.knowledge import IS_A


def _declare(grid: Grid, layout: Layout, draft: Draft, ids: list[str], names: list[str]) -> None:
    """A concept a row. A concept may take several rows, as long as they agree."""
    draft.places["ids"] = ids
    definitions = layout.cells(grid, "definition")
    synonyms = layout.cells(grid, "synonyms")
    if not draft.ids and not any(synonyms) and all(ids):
        index = dict(zip(ids, range(len(ids)), strict=True))
        if len(index) == len(ids):  # the usual case, in bulk
            draft.index = index
            draft.ids = ids[:]
            draft.definitions = definitions[:]
            draft.synonyms = [()] * len(ids)
            draft.names = [name or concept_id for name, concept_id in zip(names, ids, strict=True)]
            return
    second_definitions = []
    for row, (concept_id, name, definition) in enumerate(zip(ids, names, definitions, strict=True)):
        if not concept_id:
            continue
        position = draft.index.get(concept_id)
        if position is not None and name and draft.names[position] not in (name, concept_id):
            raise grid.error(
                f"the id {concept_id!r} is {name!r} here and {draft.names[position]!r} above. "
                "Give each concept its own id.",
                row,
            )
        if position is not None and definition and draft.definitions[position] not in (definition, ""):
            second_definitions.append(concept_id)
        draft.add(concept_id, name, definition, split_list(synonyms[row]) if synonyms[row] else ())
    draft.omit("second definitions of a concept", second_definitions)


def _names(grid: Grid, layout: Layout) -> list[str]:
    names = layout.cells(grid, "name")
    for other in layout.other_names:
        names = [name or translation for name, translation in zip(names, grid.columns[other], strict=True)]
    return names


def _declare_rows(grid: Grid, layout: Layout, draft: Draft, references: list[str]) -> list[str]:
    """Each row's concept, by its id. With both an id and a code, the references are to the code."""
    ids = layout.cells(grid, "id", "code", "name")
    names = _names(grid, layout)
    _require(grid, ids, "id", names, references)
    _declare(grid, layout, draft, ids, names)
    if {"id", "code"} <= layout.roles.keys():
        draft.places["codes"] = dict(zip(layout.cells(grid, "code"), ids, strict=True))
    return ids


def _by_id(grid: Grid, layout: Layout, draft: Draft) -> None:
    parents = layout.cells(grid, "parent")
    ids = _declare_rows(grid, layout, draft, parents)
    resolve = resolver(grid, draft)
    # A bare list of edges has nowhere to declare its roots, and one that names its parents needs no such row.
    is_bare = layout.roles.keys() <= {"id", "code", "parent", "relation"}
    if is_bare or "parent_name" in layout.roles:
        for parent, name in zip(parents, layout.cells(grid, "parent_name"), strict=True):
            if parent and (is_bare or name) and parent not in draft.index and resolve(parent, None) is None:
                for undeclared in split_list(parent) if is_bare and "|" in parent else [parent]:
                    draft.add(undeclared, name)
    known = [False] * len(parents) if "codes" in draft.places else list(map(draft.index.__contains__, parents))
    _link(grid, layout, draft, ids, parents, known)
    odd_rows = [row for row, parent in enumerate(parents) if parent and not known[row]]
    above_all = _mark_above_all(ids, parents, {parents[row] for row in odd_rows}, resolve)
    draft.omit("a parent that has no row and stands above all roots", list(above_all))
    relations = layout.cells(grid, "relation")
    for row in odd_rows:
        for parent in () if parents[row] in above_all else resolve(parents[row], row) or ():
            draft.link(ids[row], parent, relation_name(relations[row]) if relations[row] else IS_A)


def _mark_above_all(ids: list[str], parents: list[str], odd: set[str], resolve: Resolver) -> set[str]:
    """Where no row is a root and one parent has no row, such as TOTAL, that parent is no typo: it marks the roots."""
    if "" in parents or any(map(str.__eq__, ids, parents, strict=True)):
        return set()
    without_rows = {cell: found for cell in odd if not (found := resolve(cell, None))}
    is_mark = list(without_rows.values()) == [None] and len(set(parents)) > 1
    return set(without_rows) if is_mark else set()


def _require(grid: Grid, keys: list[str], what: str, *others: list[str]) -> None:
    for row in [row for row, key in enumerate(keys) if not key]:
        if any(column[row] for column in others):
            raise grid.error(f"the row has no {what}. Fill it in, or delete the row.", row)


# From a cell and its row to the ids that it means. Without a row, a cell that means nothing gives None, not an error.
Resolver = Callable[[str, int | None], list[str] | None]


def resolver(grid: Grid, draft: Draft, what: str = "parent") -> Resolver:
    """For a cell that is not simply an id: a name, a number saved as 7.0, a list, or a root's mark."""
    named: dict[str, list[str]] = {}
    by_code = draft.places.get("codes", {})

    def find(text: str, row: int | None) -> list[str] | None:
        for spelled in (text, text.removesuffix(".0")):
            if spelled in by_code or spelled in draft.index or spelled in draft.obsolete:
                return [by_code.get(spelled, spelled)]
        if not named:
            for concept_id, name in zip(draft.ids, draft.names, strict=True):
                for key in {name_key(name), loose_key(concept_id)}:
                    named.setdefault(key, []).append(concept_id)
        matches = named.get(loose_key(text), [])
        if text.casefold() in NO_PARENT:
            matches = [match for match in matches if draft.names[draft.index[match]] == text]
            return matches if len(matches) == 1 else []
        if len(matches) > 1 and row is not None:
            raise grid.error(f"the {what} {text!r} could be any of {', '.join(matches[:5])}. Give its id.", row)
        return matches or None

    def resolve(cell: str, row: int | None) -> list[str] | None:
        if (whole := find(cell, row)) is not None:
            return whole
        for parts in (split_list(cell), listed(cell)):
            found = [find(part, row) for part in parts]
            if None not in found:
                return [concept_id for ids in found for concept_id in ids or ()]
        if row is None:
            return None
        raise grid.error(f"unknown {what} {cell!r}: no row has that id. Add its row, or correct the {what}.", row)

    return resolve


def _by_name(grid: Grid, layout: Layout, draft: Draft) -> None:
    children = _names(grid, layout)
    parents = layout.cells(grid, "parent")
    _declare(grid, layout, draft, children, children)
    undeclared = Counter(parent for parent in parents if parent and parent not in draft.index)
    folded: dict[str, list[str]] = {}
    if undeclared:
        for name in draft.ids:
            folded.setdefault(name_key(name), []).append(name)
    meanings = {}  # of the cells that are a root's mark or a list
    for cell, _ in undeclared.most_common():
        names = _names_in(cell, folded)
        if names != [cell]:
            meanings[cell] = names
        for name in names:
            same = folded.setdefault(name_key(name), [])
            if name not in draft.index and len(same) == 1:
                draft.aliases[name] = same[0]
            elif name not in draft.index:
                draft.add(name)
                same.append(name)
    draft.omit(OTHER_SPELLINGS, list(draft.aliases))
    rows = [bool(child and parent) and parent not in meanings for child, parent in zip(children, parents, strict=True)]
    _link(grid, layout, draft, children, parents, rows)
    for child, cell, relation in zip(children, parents, layout.cells(grid, "relation"), strict=True):
        if child:
            for parent in meanings.get(cell, ()):
                draft.link(child, parent, relation_name(relation or IS_A))


def _names_in(cell: str, known: dict[str, list[str]]) -> list[str]:
    """The parents in a cell that is no row's name. A comma or semicolon may be part of a name, and a bar seldom is."""
    # "Root" is as often the name of a root that has no row.
    if cell.casefold() in NO_PARENT - {"root"}:
        return []
    if known.get(name_key(cell)):
        return [cell]
    for parts in (split_list(cell), listed(cell)):
        if parts and all(known.get(name_key(part)) for part in parts):
            return parts
    return [part for part in map(str.strip, cell.split("|")) if part] if "\\|" not in cell else [cell]


def _link(grid: Grid, layout: Layout, draft: Draft, children: list[str], parents: list[str], rows: list[bool]) -> None:
    """Link the marked rows: by is-a, or by what a relation column says."""
    if "relation" not in layout.roles:
        draft.links[IS_A] = list(compress(children, rows)), list(compress(parents, rows))
        return
    spelled = cache(relation_name)
    for child, parent, relation in compress(zip(children, parents, layout.cells(grid, "relation"), strict=True), rows):
        draft.link(child, parent, spelled(relation or IS_A))


def _by_children(grid: Grid, layout: Layout, draft: Draft) -> None:
    cells = layout.cells(grid, "children")
    ids = _declare_rows(grid, layout, draft, cells)
    resolve = resolver(grid, draft, "child")
    has_ids = bool(layout.roles.keys() & {"id", "code"})
    for row, (parent, cell) in enumerate(zip(ids, cells, strict=True)):
        if not has_ids and resolve(cell, None) is None:  # a leaf needs no row to have a name
            for name in split_list(cell):
                draft.add(name)
        if cell:
            for child in resolve(cell, row) or ():
                draft.link(child, parent)


def depths_of(cells: Sequence[str]) -> list[int | None]:
    """From 0. Numbers go by their order, as 2, 4 and 6 digits do, and words by where they first stand."""
    values = list(filter(None, dict.fromkeys(cells)))
    if all(value.removesuffix(".0").isdecimal() for value in values):
        values.sort(key=float)
    depths = {value: depth for depth, value in enumerate(values)}
    return list(map(depths.get, cells))


def _by_depths(grid: Grid, layout: Layout, draft: Draft) -> None:
    given = layout.cells(grid, "id", "code")
    names = _names(grid, layout)
    _require(grid, layout.cells(grid, "depth"), "depth", names)
    ids = []
    above: list[tuple[int, str]] = []
    for depth, concept_id, name in zip(depths_of(layout.cells(grid, "depth")), given, names, strict=True):
        if depth is None or not (concept_id or name):
            ids.append("")
            continue
        while above and above[-1][0] >= depth:
            above.pop()
        ids.append(draft.add_below(above[-1][1] if above else None, name, concept_id or None))
        above.append((depth, ids[-1]))
    _declare(grid, layout, draft, ids, names)


def _by_lineages(grid: Grid, layout: Layout, draft: Draft) -> None:
    ids = add_lineages(grid, layout, _names(grid, layout), draft)
    draft.places["ids"] = ids
    if layout.roles.keys() & {"definition", "synonyms"}:
        _declare(grid, layout, draft, ids, [""] * len(ids))


def _by_codes(grid: Grid, layout: Layout, draft: Draft) -> None:
    written = layout.cells(grid, "code")
    names = codes.without_footnote_marks(_names(grid, layout))
    ids = layout.cells(grid, "id", "code")
    draft.omit("rows without a code", [name for name, code in zip(names, ids, strict=True) if name and not code])
    _declare(grid, layout, draft, ids, names)
    parents = codes.parents_of(written)
    id_of = dict(zip(written, ids, strict=True))
    draft.links[IS_A] = [id_of[code] for code in parents], [id_of[code] for code in parents.values()]


def _triples(grid: Grid, layout: Layout, draft: Draft) -> None:
    heads, relations, tails = (layout.cells(grid, role) for role in ("head", "relation", "tail"))
    for role, column in zip(("head", "relation", "tail"), (heads, relations, tails), strict=True):
        _require(grid, column, role, heads, relations, tails)
    draft.only_linked = True
    for entity in filter(None, dict.fromkeys(heads + tails)):
        draft.add(entity, entity.replace("_", " "))
    spelled = {written: relation_name(written) for written in set(relations)}
    for head, relation, tail in zip(heads, relations, tails, strict=True):
        if head:
            draft.link(head, tail, spelled[relation])


SHAPES: dict[str, Callable[[Grid, Layout, Draft], None]] = {
    BY_ID: _by_id,
    BY_NAME: _by_name,
    CHILDREN: _by_children,
    LEVELS: _by_lineages,
    PATHS: _by_lineages,
    DEPTHS: _by_depths,
    CODES: _by_codes,
    TRIPLES: _triples,
}
