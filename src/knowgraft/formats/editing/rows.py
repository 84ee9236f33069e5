"""A change as edits to a table's rows, whatever holds the table."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from knowgraft.formats.editing.change import Change, path_of
from knowgraft.formats.editing.echoes import Echo, echo_of, require_no_stale_field
from knowgraft.formats.grids import Grid, join_list, split_list
from knowgraft.formats.headers import roles_of
from knowgraft.formats.options import ReadOptions, name_key, relation_name
from knowgraft.formats.paths import separator_of
from knowgraft.formats.tables.columns import NO_PARENT, ProfiledTable
from knowgraft.formats.tables.layout import CHILDREN, CODES, DEPTHS, LEVELS, PATHS, TRIPLES, Layout
from knowgraft.formats.tables.levels import stated_levels
from knowgraft.formats.tables.lineages import CODED, OF_PARENT
from knowgraft.formats.tables.shapes import resolver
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
    shape = table.layout.shape
    if shape == TRIPLES:
        table.edit_triples()
        return table.edits
    if shape == DEPTHS:
        raise change.refusal("the order of its rows holds the hierarchy, and rows are not reordered")
    if shape == CODES and change.moves:
        raise change.refusal(f"its codes hold the hierarchy, so {change.after.names[min(change.moves)]!r} cannot move")
    table.find_echoes()
    if shape in (PATHS, LEVELS):
        change.require_one_parent()
    elif shape != CHILDREN:
        for concept, (lost, gained) in change.moves.items():
            table.move(concept, lost, gained)
    table.update_echoes()
    table.update_levels()
    # A concept that only its children's rows named would vanish with them.
    deserted = {parent for _, parent in change.lost if parent not in table.rows and not change.after.children[parent]}
    if shape == CHILDREN:  # and one that only its parent's row named needs a row to have children, or to be a root
        touched = {*(parent for _, parent in change.gained), *(child for child, _ in change.lost)}
        deserted = {concept for concept in touched if concept < len(change.before) and concept not in table.rows}
    for concept in [*sorted(deserted), *change.added]:
        table.add(concept)
    return table.edits


class _Table:
    def __init__(self, change: Change, list_columns: Collection[int]) -> None:
        self.change = change
        self.edits = RowEdits()
        self.after = change.after
        self.grid: Grid = change.draft.places["grid"]
        self.layout: Layout = change.draft.places["layout"]
        self.echoes: dict[int, Echo] = {}
        self.levels: tuple[int, ...] = ()
        self.name_uses = Counter(self.after.names)
        self.ends_at_parent = change.draft.places.get("paths") == OF_PARENT
        titled = roles_of(self.grid.header).get("name")
        self.name_column = self.layout.roles.get("name", None if titled in self.layout.used else titled)
        self.rows: dict[int, list[int]] = {}
        self.ids: list[str] = change.draft.places.get("ids", [])
        for row, concept_id in enumerate(self.ids):
            if concept_id in change.before:
                self.rows.setdefault(change.before.index[concept_id], []).append(row)
        self.parents, self.relations = (self.layout.cells(self.grid, role) for role in ("parent", "relation"))
        self.is_a = next((cell for cell in self.relations if relation_name(cell) == IS_A), "")
        self.resolve = resolver(self.grid, change.draft)
        named = [cell for cell in self.parents if cell and cell.casefold() not in NO_PARENT]
        names = set(change.before.names)
        self.by_name = sum(cell in names for cell in named) > sum(cell in change.before for cell in named)
        one_row_each = len(self.rows) == sum(map(len, self.rows.values()))
        several = any(len(above) > 1 for above in change.before.parents)
        self.in_lists = self.layout.roles.get("parent") in list_columns or (one_row_each and several)
        self.root_mark = next(
            (cell for cell in self.parents if cell.casefold() in NO_PARENT and cell not in self.after), ""
        )

    def find_echoes(self) -> None:
        """The columns that give the hierarchy, other than as a row's own parents."""
        layout = self.layout
        before = self.change.before
        own = {layout.roles[role] for role in ("path", "children") if role in layout.roles}
        self._find_levels()
        for index in sorted(own | set(range(len(self.grid.header))) - layout.used - set(self.levels)):
            cells = {concept: self.grid.columns[index][rows[0]] for concept, rows in self.rows.items()}
            if echo := echo_of(before, cells, self.grid.header[index]):
                self.echoes[index] = echo
            elif index == layout.roles.get("path") and self.change.draft.places["paths"] != CODED:
                mark = separator_of(self.grid.columns[index])[0]
                spaced = mark == ">" or any(f" {mark} " in cell for cell in cells.values())
                self.echoes[index] = Echo(
                    "ancestors" if self.ends_at_parent else "path", True, f" {mark} " if spaced else mark
                )
            elif index in own:
                raise self.change.refusal(
                    f"its column {self.grid.header[index]!r} is written in a way that cannot be kept"
                )
            elif any(cells.values()):
                require_no_stale_field(self.change, self.grid.header[index])

    def _find_levels(self) -> None:
        if self.layout.levels:
            if self.change.draft.places["paths"] == CODED:
                raise self.change.refusal("its levels have codes, which would have to change with them")
            self.levels = self.layout.levels
            return
        for stated in stated_levels(ProfiledTable(self.grid, ReadOptions())):
            if self.layout.used.isdisjoint(stated.layout.used) and self.rows:
                deepest = max(self.rows, key=self.change.before.depths.__getitem__)
                shown = [
                    cell for index in stated.layout.levels if (cell := self.grid.columns[index][self.rows[deepest][0]])
                ]
                if list(map(name_key, shown)) == list(map(name_key, path_of(self.change.before, deepest))):
                    if stated.layout.level_ids:
                        raise self.change.refusal("its levels have codes, which would have to change with them")
                    self.levels = stated.layout.levels

    def _cells(self, **by_role: str) -> Cells:
        return {self.layout.roles[role]: text for role, text in by_role.items() if role in self.layout.roles}

    def _written(self, parent: int) -> str:
        name = self.after.names[parent]
        return name if self.by_name and self.name_uses[name] == 1 else self.after.ids[parent]

    def _parent_cells(self, parents: list[int], others: list[str]) -> Cells:
        written = [*others, *map(self._written, parents)]
        cell = written[0] if len(written) == 1 else join_list(written) or self.root_mark
        return self._cells(parent=cell, parent_name="|".join(self.after.names[index] for index in parents))

    def _listed(self, row: int) -> dict[str, int | None]:
        """A row's parents as written, and as concepts."""
        cell = self.parents[row]
        before = self.change.before
        aliases = self.change.draft.aliases
        if not cell or relation_name(self.relations[row] or IS_A) != IS_A:
            return {}
        found = [aliases[cell]] if cell in aliases else self.resolve(cell, None) or []
        written = [cell] if len(found) == 1 else split_list(cell) if len(split_list(cell)) == len(found) else found
        return dict(zip(written, map(before.index.get, found), strict=False))

    def move(self, concept: int, lost: list[int], gained: list[int]) -> None:
        rows = self.rows.get(concept, [])
        waiting = list(gained)
        if not rows:
            self.add(concept)
            return
        for row in rows:
            listed = self._listed(row)
            line = self.grid.lines[row]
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
        columns = [column for index, column in enumerate(self.grid.columns) if index not in own]
        others = [other for other in rows if other != row and self.grid.lines[other] not in self.edits.removed]
        return any(all(column[row] in ("", column[other]) for column in columns) for other in others)

    def _level_cells(self, concept: int) -> Cells:
        path = path_of(self.after, concept)
        steps = path[:-1] if self.ends_at_parent else path
        if self.layout.levels and len(steps) > len(self.levels):
            raise self.change.refusal(
                f"it has {len(self.levels)} level columns, and {path[-1]!r} would need {len(steps)}"
            )
        return dict(zip(self.levels, steps + [""] * len(self.levels), strict=False))

    def update_echoes(self) -> None:
        for index, echo in self.echoes.items():
            if self.change.moves or echo.about == "children":
                for concept, rows in self.rows.items():
                    if echo.differs(self.change, concept):
                        for row in rows:
                            self.edits.changed[self.grid.lines[row]][index] = echo.text(self.after, concept)

    def update_levels(self) -> None:
        if not self.change.moves or not self.levels:
            return
        moved = {row: concept for concept, rows in self.rows.items() if self.change.repathed(concept) for row in rows}
        for row, concept in moved.items():
            self.edits.changed[self.grid.lines[row]] |= self._level_cells(concept)
            # The next row's empty levels repeated this one's, so now it spells them out.
            below = next((index for index in range(row + 1, len(self.ids)) if self.ids[index]), row)
            if self.layout.levels and below not in moved and not self.grid.columns[self.levels[0]][below]:
                self.edits.changed[self.grid.lines[below]] |= self._level_cells(self.after.index[self.ids[below]])

    def add(self, concept: int) -> None:
        found = self.after[self.after.ids[concept]]
        cells = self._cells(id=found.id, code=found.id, definition=found.definition, relation=self.is_a)
        cells |= self._cells(synonyms=join_list(found.synonyms))
        if self.name_column is not None:
            cells.setdefault(self.name_column, found.name)
        cells |= {index: echo.text(self.after, concept) for index, echo in self.echoes.items()}
        if self.levels:
            cells |= self._level_cells(concept)
        parents = self.after.parents[concept]
        is_one_row = self.in_lists or not parents or "parent" not in self.layout.roles
        for some in [parents] if is_one_row else [[parent] for parent in parents]:
            self.edits.added.append((None, cells | self._parent_cells(some, [])))

    def edit_triples(self) -> None:
        heads, tails = (self.layout.cells(self.grid, role) for role in ("head", "tail"))
        ids = self.after.ids
        lost = {(ids[child], ids[parent]) for child, parent in self.change.lost}
        for line, head, relation, tail in zip(self.grid.lines, heads, self.relations, tails, strict=True):
            if (head, tail) in lost and relation_name(relation) == IS_A:
                self.edits.removed.add(line)
        for child, parent in self.change.gained:
            self.edits.added.append((None, self._cells(head=ids[child], relation=self.is_a, tail=ids[parent])))
