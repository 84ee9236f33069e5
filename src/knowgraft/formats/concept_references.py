"""Which concept a cell means: by its id, as "name [id]", by its name or by its path."""

from collections import defaultdict
from functools import cached_property

from knowgraft.errors import KnowgraftError
from knowgraft.formats.grids import split_list
from knowgraft.formats.options import name_key
from knowgraft.formats.review import split_label
from knowgraft.formats.statements import id_of
from knowgraft.formats.tables.columns import loose_key
from knowgraft.knowledge import Taxonomy

_PATH_SEPARATORS = (" > ", ">", " / ", "/", "::", "\u00bb", "\u203a", "\u2192", "\\")
_SHOWN = 5


class ConceptFinder:
    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._known: dict[str, list[int]] = {}

    def one(self, cell: str, place: str) -> int:
        """`place` is the cell's file and row, for messages."""
        found = self.candidates(cell)
        source = self.taxonomy.origin.source
        if not found:
            raise KnowgraftError(f"{place}: {cell!r} is no concept of {source}. Give an id, a name or a path from it.")
        if len(found) > 1:
            listed = "; ".join(
                f"{self.taxonomy.ids[each]!r} for {' > '.join(self.taxonomy.path_names(each))}"
                for each in found[:_SHOWN]
            )
            raise KnowgraftError(f"{place}: {cell!r} names {len(found):,} concepts of {source}. Give an id: {listed}.")
        return found[0]

    def several(self, cell: str, place: str) -> tuple[int, ...]:
        """Those between "|" or ";", unless the whole cell is one."""
        pieces = [cell] if self.candidates(cell) else split_list(cell) or [cell]
        return tuple(sorted({self.one(piece, place) for piece in pieces}))

    def candidates(self, cell: str) -> list[int]:
        if cell not in self._known:
            self._known[cell] = (
                self._by_id(cell) or self._by_name(cell) or self._by_loose_id(cell) or self._by_path(cell)
            )
        return self._known[cell]

    def _by_id(self, cell: str) -> list[int]:
        index = self.taxonomy.index
        if found := next((written for written in (cell, id_of(cell)) if written in index), None):
            return [index[found]]
        # An id may hold brackets too.
        starts = (start for start in range(len(cell)) if cell.startswith(" [", start)) if cell[-1:] == "]" else ()
        return [
            index[cell[start + 2 : -1]] for start in starts if cell[start + 2 : -1] in index and self._fits(cell, start)
        ][:1]

    def _fits(self, cell: str, start: int) -> bool:
        """A name that was retyped before an id that was left says two things."""
        concept = self.taxonomy.index[cell[start + 2 : -1]]
        named = self._named.get(name_key(cell[:start]), [concept])
        return concept in named

    def _by_name(self, cell: str) -> list[int]:
        found = self._named.get(name_key(cell), [])
        return [each for each in found if self.taxonomy.names[each] == cell] or found

    def _by_loose_id(self, cell: str) -> list[int]:
        """A spreadsheet drops leading zeros, and a person the letter case."""
        return self._loose_ids.get(loose_key(split_label(cell)[1] if cell.startswith("[") else cell), [])

    def _by_path(self, cell: str) -> list[int]:
        for separator in _PATH_SEPARATORS:
            steps = [name_key(step) for step in cell.split(separator) if step.strip()]
            if len(steps) > 1 and (found := self._along(steps)):
                return found
        return []

    def _along(self, steps: list[str]) -> list[int]:
        """The ends of the ways down through these names. One from a root wins."""
        taxonomy = self.taxonomy
        starts = self._named.get(steps[0], [])
        for ends in ({each for each in starts if not taxonomy.parents[each]}, set(starts)):
            for step in steps[1:]:
                ends = {each for each in self._named.get(step, []) if ends.intersection(taxonomy.parents[each])}
            if ends:
                return sorted(ends)
        return []

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        return _grouped([name_key(name) for name in self.taxonomy.names])

    @cached_property
    def _loose_ids(self) -> dict[str, list[int]]:
        return _grouped([loose_key(concept_id) for concept_id in self.taxonomy.ids])


def _grouped(keys: list[str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return dict(groups)
