"""The shapes in which a table holds a hierarchy."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress

from knowgraft.formats import codes
from knowgraft.formats.draft import OTHER_SPELLINGS, Draft
from knowgraft.formats.grids import Grid, split_list
from knowgraft.formats.headers import Layout
from knowgraft.formats.options import name_key, relation_name
from knowgraft.formats.outlines import split_path
from knowgraft.knowledge import IS_A

# What exports put in a root's parent cell. Each counts only if no concept has it as its id.
NO_PARENT = frozenset(["0", "0.0", "-1", "-", "null", "none", "nan", "na", "n/a", "#n/a", "\\n", "root", "false"])
_OWL_THING = ("owl:thing", "http://www.w3.org/2002/07/owl#thing")


def column_of(grid: Grid, layout: Layout, *roles: str) -> list[str]:
    found = next((layout.roles[role] for role in roles if role in layout.roles), None)
    return [""] * len(grid.lines) if found is None else grid.columns[found]


def _declare(grid: Grid, layout: Layout, draft: Draft, ids: list[str], names: list[str]) -> None:
    """A concept a row. A concept may take several rows, as long as they agree."""
    draft.places["ids"] = ids
    definitions, synonyms = column_of(grid, layout, "definition"), column_of(grid, layout, "synonyms")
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
    parents, names = column_of(grid, layout, "parent"), column_of(grid, layout, "name")
    candidates = [grid.columns[layout.roles[role]] for role in ("id", "code") if role in layout.roles]
    # With both a row number and a code, the id is the one that the parents refer to.
    ids = candidates[0] if len(candidates) == 1 else max(candidates, key=lambda ids: len(set(parents) & set(ids)))
    _require(grid, ids, "id", names, parents)
    _declare(grid, layout, draft, ids, names)
    # A bare list of edges has nowhere to declare its roots, and one that names its parents needs no such row.
    bare = layout.roles.keys() <= {"id", "code", "parent", "relation"}
    if bare or "parent_name" in layout.roles:
        for parent, name in zip(parents, column_of(grid, layout, "parent_name"), strict=True):
            if (
                parent
                and (bare or name)
                and parent.removesuffix(".0") not in draft.index
                and parent.casefold() not in NO_PARENT
            ):
                draft.add(parent, name)
    known = list(map(draft.index.__contains__, parents))
    _link(grid, layout, draft, ids, parents, known)
    resolve, relations = parent_resolver(grid, draft), column_of(grid, layout, "relation")
    for row in [row for row, parent in enumerate(parents) if parent and not known[row]]:
        for parent in resolve(parents[row], row):
            draft.link(ids[row], parent, relation_name(relations[row]) if relations[row] else IS_A)


def _require(grid: Grid, keys: list[str], what: str, *others: list[str]) -> None:
    for row in [row for row, key in enumerate(keys) if not key]:
        if any(column[row] for column in others):
            raise grid.error(f"the row has no {what}. Fill it in, or delete the row.", row)


def parent_resolver(grid: Grid, draft: Draft) -> Callable[[str, int], list[str]]:
    """For a parent cell that is not simply an id: a name, a number saved as 7.0, a list, or a root's mark."""
    named: dict[str, list[str]] = {}

    def find(text: str, row: int) -> list[str] | None:
        for spelled in (text, text.removesuffix(".0")):
            if spelled in draft.index or spelled in draft.obsolete:
                return [spelled]
        if not named:
            for concept_id, name in zip(draft.ids, draft.names, strict=True):
                for key in {name_key(name), name_key(concept_id)}:
                    named.setdefault(key, []).append(concept_id)
        matches = named.get(name_key(text), [])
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
    children, parents = column_of(grid, layout, "name"), column_of(grid, layout, "parent")
    _declare(grid, layout, draft, children, children)
    undeclared = Counter(parent for parent in parents if parent and parent not in draft.index)
    folded: dict[str, list[str]] = {}
    for name in draft.ids if undeclared else ():
        folded.setdefault(name_key(name), []).append(name)
    for parent, _ in undeclared.most_common():
        if len(same := folded.setdefault(name_key(parent), [])) == 1:
            draft.aliases[parent] = same[0]
        else:
            draft.add(parent)
            same.append(parent)
    draft.omit(OTHER_SPELLINGS, list(draft.aliases))
    _link(
        grid,
        layout,
        draft,
        children,
        parents,
        [bool(child and parent) for child, parent in zip(children, parents, strict=True)],
    )


def _link(grid: Grid, layout: Layout, draft: Draft, children: list[str], parents: list[str], rows: list[bool]) -> None:
    """Link the marked rows: by is-a, or by what a relation column says."""
    if "relation" not in layout.roles:
        draft.links[IS_A] = list(compress(children, rows)), list(compress(parents, rows))
        return
    spelled = cache(relation_name)
    for child, parent, relation in compress(
        zip(children, parents, column_of(grid, layout, "relation"), strict=True), rows
    ):
        draft.link(child, parent, spelled(relation or IS_A))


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
    if "path" in layout.roles:
        cells = column_of(grid, layout, "path")
        separator = ">" if any(">" in cell for cell in cells) else "/"
        paths = [split_path(cell, separator) for cell in cells]
    else:
        paths = list(_level_paths(grid, layout))
    filled = [bool(path) for path in paths]
    ends = iter(
        draft.add_paths(list(compress(paths, filled)), list(compress(column_of(grid, layout, "id", "code"), filled)))
    )
    ids = [next(ends) if path else "" for path in paths]
    _declare(grid, layout, draft, ids, [""] * len(ids))


def _by_codes(grid: Grid, layout: Layout, draft: Draft) -> None:
    if "name" not in layout.roles:
        layout.roles["name"] = layout.roles.pop("definition")
    ids, names = column_of(grid, layout, "code", "id"), codes.without_footnote_marks(column_of(grid, layout, "name"))
    parents = codes.parents_of(ids, "code" in layout.roles)
    if not parents and any(ids):
        raise grid.error(
            "no column gives the parents, and the ids are not hierarchical codes. "
            "Add a parent column, or name it with --columns parent=COLUMN."
        )
    draft.omit("rows without a code", [name for name, code in zip(names, ids, strict=True) if name and not code])
    _declare(grid, layout, draft, ids, names)
    draft.links[IS_A] = list(parents), list(parents.values())


def _triples(grid: Grid, layout: Layout, draft: Draft) -> None:
    heads, relations, tails = (column_of(grid, layout, role) for role in ("head", "relation", "tail"))
    for role, column in zip(("head", "relation", "tail"), (heads, relations, tails), strict=True):
        _require(grid, column, role, heads, relations, tails)
    draft.only_linked = True
    for entity in filter(None, dict.fromkeys(heads + tails)):
        draft.add(entity, entity.replace("_", " "))
    spelled = {written: relation_name(written) for written in set(relations)}
    for head, relation, tail in zip(heads, relations, tails, strict=True):
        if head:
            draft.link(head, tail, spelled[relation])


# shape: (its reader, the roles that it uses)
SHAPES: dict[str, tuple[Callable[[Grid, Layout, Draft], None], str]] = {
    "id and parent": (_by_id, "id code name definition synonyms parent parent_name relation obsolete"),
    "child and parent": (_by_name, "name definition synonyms parent relation"),
    "a column a level": (_by_paths, "id code definition synonyms"),
    "paths": (_by_paths, "id code definition synonyms path"),
    "hierarchical codes": (_by_codes, "id code name definition synonyms obsolete"),
    "triples": (_triples, "head relation tail"),
}
