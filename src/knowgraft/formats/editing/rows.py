"""A change as edits to a table's rows, whatever holds the table."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from knowgraft.formats.editing.change import Change, path_of
from knowgraft.formats.grids import Grid, join_list, split_list
from knowgraft.formats.headers import Layout, layout_of
from knowgraft.formats.options import name_key, relation_name
from knowgraft.formats.outlines import split_path
from knowgraft.formats.shapes import NO_PARENT, column_of, parent_resolver
from knowgraft.knowledge import IS_A

Cells = dict[int, str]  # by column


@dataclass
class RowEdits:
    """Rows go by their numbers in the file: `Grid.lines`."""

    changed: defaultdict[int, Cells] = field(default_factory=lambda: defaultdict(dict))
    removed: set[int] = field(default_factory=set)
    added: list[tuple[int | None, Cells]] = field(default_factory=list)  # each a copy of a row, or else new


def row_edits(change: Change, list_columns: Collection[int] = ()) -> RowEdits:
    table = _Table(change, list_columns)
    shape = change.draft.format.rpartition("(")[2].removesuffix(")")
    if shape == "triples":
        table.edit_triples()
        return table.edits
    if shape == "hierarchical codes" and change.moves:
        raise change.refusal(f"its codes hold the hierarchy, so {change.after.names[min(change.moves)]!r} cannot move")
    by_path = shape in ("paths", "a column a level")
    if by_path:
        change.require_one_parent()
    else:
        for concept, (lost, gained) in change.moves.items():
            table.move(concept, lost, gained)
    table.repath(by_path)
    # A concept that only its children's rows named would vanish with them.
    deserted = {parent for _, parent in change.lost if parent not in table.rows and not change.after.children[parent]}
    for concept in [*sorted(deserted), *change.added]:
        table.add(concept, by_path)
    return table.edits


class _Table:
    def __init__(self, change: Change, list_columns: Collection[int]) -> None:
        self.change, self.edits, self.after = change, RowEdits(), change.after
        self.grid: Grid = change.draft.places["grid"]
        self.layout: Layout = change.draft.places["layout"]
        # With the columns that reading did not need, such as paths beside parents.
        self.whole = layout_of(self.grid.header, change.options.columns)
        self.rows: dict[int, list[int]] = {}
        self.ids: list[str] = change.draft.places.get("ids", [])
        for row, concept_id in enumerate(self.ids):
            if concept_id in change.before:
                self.rows.setdefault(change.before.index[concept_id], []).append(row)
        self.parents, self.relations = (column_of(self.grid, self.layout, role) for role in ("parent", "relation"))
        self.is_a = next((cell for cell in self.relations if relation_name(cell) == IS_A), "")
        self.resolve = parent_resolver(self.grid, change.draft)
        named = [cell for cell in self.parents if cell and cell.casefold() not in NO_PARENT]
        names = set(change.before.names)
        self.by_name = sum(cell in names for cell in named) > sum(cell in change.before for cell in named)
        one_row_each = len(self.rows) == sum(map(len, self.rows.values()))
        several = any(len(above) > 1 for above in change.before.parents)
        self.in_lists = self.layout.roles.get("parent") in list_columns or (one_row_each and several)
        self.root_mark = next(
            (cell for cell in self.parents if cell.casefold() in NO_PARENT and cell not in self.after), ""
        )
        paths = column_of(self.grid, self.whole, "path")
        self.step = next((mark for mark in (" > ", ">", " / ", "/") if any(mark in cell for cell in paths)), " > ")

    def _cells(self, **by_role: str) -> Cells:
        return {self.layout.roles[role]: text for role, text in by_role.items() if role in self.layout.roles}

    def _written(self, parent: int) -> str:
        name = self.after.names[parent]
        return name if self.by_name and self.after.names.count(name) == 1 else self.after.ids[parent]

    def _parent_cells(self, parents: list[int], others: list[str]) -> Cells:
        written = [*others, *map(self._written, parents)]
        cell = written[0] if len(written) == 1 else join_list(written) or self.root_mark
        return self._cells(parent=cell, parent_name="|".join(self.after.names[at] for at in parents))

    def _listed(self, row: int) -> dict[str, int | None]:
        """A row's parents as written, and as concepts."""
        cell, before, aliases = self.parents[row], self.change.before, self.change.draft.aliases
        if not cell or relation_name(self.relations[row] or IS_A) != IS_A:
            return {}
        found = [aliases[cell]] if cell in aliases else self.resolve(cell, row)
        written = [cell] if len(found) == 1 else split_list(cell) if len(split_list(cell)) == len(found) else found
        return dict(zip(written, map(before.index.get, found), strict=False))

    def move(self, concept: int, lost: list[int], gained: list[int]) -> None:
        rows, waiting = self.rows.get(concept, []), list(gained)
        if not rows:
            self.add(concept, False)
            return
        for row in rows:
            listed, line = self._listed(row), self.grid.lines[row]
            kept = [written for written, parent in listed.items() if parent not in lost]
            is_free = not listed and relation_name(self.relations[row] or IS_A) == IS_A
            if len(kept) == len(listed) and not (waiting and (is_free or self.in_lists)):
                continue
            taken = [waiting.pop() for _ in range(len(waiting) if self.in_lists else min(1, len(waiting)))]
            if not kept and not taken and self._is_spare(row, rows):
                self.edits.removed.add(line)
            else:
                self.edits.changed[line] |= self._parent_cells(taken, kept)
        for parent in waiting:
            self.edits.added.append(
                (self.grid.lines[rows[0]], self._parent_cells([parent], []) | self._cells(relation=self.is_a))
            )

    def _is_spare(self, row: int, rows: list[int]) -> bool:
        """Whether another row of the concept says all that this one does, but for its parent."""
        own = {self.layout.roles.get(role) for role in ("parent", "parent_name")}
        columns = [column for at, column in enumerate(self.grid.columns) if at not in own]
        others = [other for other in rows if other != row and self.grid.lines[other] not in self.edits.removed]
        return any(all(column[row] in ("", column[other]) for column in columns) for other in others)

    def _path_cells(self, concept: int) -> Cells:
        path, levels = path_of(self.after, concept), self.whole.levels if len(self.whole.levels) > 1 else []
        if self.layout.levels and len(path) > len(levels):
            raise self.change.refusal(f"it has {len(levels)} level columns, and {path[-1]!r} would need {len(path)}")
        cells = dict(zip(levels, path + [""] * len(levels), strict=False))
        return cells | ({self.whole.roles["path"]: self.step.join(path)} if "path" in self.whole.roles else {})

    def _shows_path(self, row: int, concept: int) -> bool:
        shown = [self.grid.columns[at][row] for at in self.whole.levels if self.grid.columns[at][row]]
        if "path" in self.whole.roles:
            shown = list(split_path(self.grid.columns[self.whole.roles["path"]][row], self.step.strip()))
        return list(map(name_key, shown)) == list(map(name_key, path_of(self.change.before, concept)))

    def repath(self, by_path: bool) -> None:
        if not self.change.moves or not (by_path or self.whole.levels or "path" in self.whole.roles):
            return
        moved = {row: concept for concept, rows in self.rows.items() if self.change.repathed(concept) for row in rows}
        for row, concept in moved.items():
            if by_path or self._shows_path(row, concept):
                self.edits.changed[self.grid.lines[row]] |= self._path_cells(concept)
            # The next row's empty levels repeated this one's, so now it spells them out.
            below = next((at for at in range(row + 1, len(self.ids)) if self.ids[at]), row)
            if self.layout.levels and below not in moved and not self.grid.columns[self.layout.levels[0]][below]:
                self.edits.changed[self.grid.lines[below]] |= self._path_cells(self.after.index[self.ids[below]])

    def add(self, concept: int, by_path: bool) -> None:
        found, roles = self.after[self.after.ids[concept]], self.layout.roles
        key = next(
            (role for role in ("id", "code") if role in roles and self.grid.columns[roles[role]] == self.ids), "id"
        )
        cells = self._cells(**{key: found.id}, name=found.name, definition=found.definition, relation=self.is_a)
        cells |= self._cells(synonyms=join_list(found.synonyms))
        if "name" in self.whole.roles:
            cells.setdefault(self.whole.roles["name"], found.name)
        last = max(self.rows, key=lambda at: self.change.before.depths[at])
        if by_path or self._shows_path(self.rows[last][0], last):
            cells |= self._path_cells(concept)
        parents = self.after.parents[concept]
        for some in [parents] if self.in_lists or not parents else [[parent] for parent in parents]:
            self.edits.added.append((None, cells | self._parent_cells(some, [])))

    def edit_triples(self) -> None:
        heads, tails = (column_of(self.grid, self.layout, role) for role in ("head", "tail"))
        ids = self.after.ids
        lost = {(ids[child], ids[parent]) for child, parent in self.change.lost}
        for line, head, relation, tail in zip(self.grid.lines, heads, self.relations, tails, strict=True):
            if (head, tail) in lost and relation_name(relation) == IS_A:
                self.edits.removed.add(line)
        for child, parent in self.change.gained:
            self.edits.added.append((None, self._cells(head=ids[child], relation=self.is_a, tail=ids[parent])))
