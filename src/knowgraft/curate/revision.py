"""Accepted rows turned into a changed taxonomy, each checked against the taxonomy as it now is."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import rustworkx as rx

from knowgraft.curate.sheet import NEW, Proposal, label
from knowgraft.errors import KnowgraftError
from knowgraft.formats.editing import Editor
from knowgraft.formats.grids import split_list
from knowgraft.formats.options import name_key
from knowgraft.knowledge import Concept, Taxonomy

# action: whether it needs an old parent, and a new one
_NEEDS = {
    "add": (False, True),
    "move": (True, True),
    "attach": (False, True),
    "detach": (True, False),
    "reverse": (True, False),
}
_LABEL = re.compile(r"(.*?)\s*\[([^\[\]]*)\]", re.DOTALL)


@dataclass(frozen=True)
class Applied:
    action: str
    name: str
    id: str
    old_parent: str | None
    new_parent: str | None


class _NotFound(KnowgraftError):
    pass


class Revision:
    def __init__(self, editor: Editor, stale: bool) -> None:
        self.editor, self.concepts = editor, {concept.id: concept for concept in editor.taxonomy}
        self.advice = (
            "The taxonomy has changed since the sheet was made: correct the row, or make a new sheet."
            if stale
            else "Correct the row, or leave it unaccepted."
        )
        self.applied: list[Applied] = []
        self.skipped: list[str] = []
        self._spelled: defaultdict[str, list[str]] = defaultdict(list)
        self._added: dict[str, str] = {}  # a new term's cell and definition: its id
        self._causes: dict[tuple[str, str], str] = {}  # a gained edge: its row
        for concept in self.concepts.values():
            self._register(concept)

    def make(self, rows: list[tuple[str, Proposal]]) -> Taxonomy:
        # A row may name a term that a later row adds, so such rows wait their turn.
        while rows:
            waiting, errors = [], []
            for place, row in rows:
                try:
                    self._take(place, row)
                except _NotFound as error:
                    waiting.append((place, row))
                    errors.append(f"{place}: {error}")
                except KnowgraftError as error:
                    raise KnowgraftError(f"{place}: {error}") from error
            if len(waiting) == len(rows):
                more = f" Other rows with such a fault: {len(errors) - 1:,}." * (len(errors) > 1)
                raise KnowgraftError(errors[0] + more)
            rows = waiting
        after = replace(Taxonomy.from_concepts(self.concepts.values()), origin=self.editor.taxonomy.origin)
        self._refuse_cycles(after)
        return after

    def _register(self, concept: Concept) -> None:
        for text in {name_key(concept.name), name_key(label(concept.name, concept.id))}:
            self._spelled[text].append(concept.id)

    def _find(self, cell: str) -> str:
        """The concept that a cell names: as "name [id]", by id, or by name."""
        if cell in self.concepts:
            return cell
        matches = self._spelled.get(name_key(cell), [])
        matches = [
            key for key in matches if cell in (self.concepts[key].name, label(self.concepts[key].name, key))
        ] or matches
        if len(matches) > 1:
            raise KnowgraftError(f"{cell!r} could be any of {', '.join(map(repr, matches[:5]))}. Write its id.")
        if matches:
            return matches[0]
        if (parts := _LABEL.fullmatch(cell)) and parts[2] in self.concepts:
            name = self.concepts[parts[2]].name
            # An encoding that lacks a letter leaves a "?" for it.
            if not parts[1] or re.fullmatch(re.escape(parts[1]).replace(r"\?", "."), name):
                return parts[2]
            raise KnowgraftError(
                f"the id {parts[2]!r} is {name!r}, not {parts[1]!r}. Write a name or an id alone. {self.advice}"
            )
        raise _NotFound(f"{cell!r} is not in {self.editor.source.name}. {self.advice}")

    def _take(self, place: str, row: Proposal) -> None:
        if row.action == "review":
            self.skipped.append(f"{place}: {row.concept} needs a decision by hand")
            return
        cells = {"concept": row.concept, "old parent": row.old_parent, "new parent": row.new_parent}
        for (title, cell), needed in zip(cells.items(), (True, *_NEEDS[row.action]), strict=True):
            if bool(cell) != needed:
                raise KnowgraftError(
                    f"to {row.action}, {title} must be {'filled in' if needed else 'empty'}. Correct that, "
                    "or change the action."
                )
        old, new = (self._find(cell) if cell else None for cell in (row.old_parent, row.new_parent))
        concept = self._new_concept(row, new) if row.action == "add" and new else self._find(row.concept)
        parents = self.concepts[concept].parents
        if row.action == "reverse":
            done = old not in parents and concept in self.concepts[old or ""].parents
        else:
            done = old == new or (old not in parents and (new is None or new in parents))
        if done:
            self.skipped.append(f"{place}: {self.concepts[concept].name} is already so")
            return
        if old and old not in parents:
            raise KnowgraftError(f"{row.old_parent} is not, or no longer, a parent of {row.concept}. {self.advice}")
        if row.action == "reverse" and old:
            above = self.concepts[old].parents
            self._change(place, old, above, (concept,))
            self._change(place, concept, (old,), above)
        else:
            self._change(place, concept, (old,) if old else (), (new,) if new else ())
        names = (self.concepts[key].name if key else None for key in (old, new))
        self.applied.append(Applied(row.action, self.concepts[concept].name, concept, *names))

    def _new_concept(self, row: Proposal, parent: str) -> str:
        name, given = parts.groups() if (parts := _LABEL.fullmatch(row.concept)) else (row.concept, "")
        name, key = " ".join(name.split()), f"{name_key(row.concept)}\n{row.definition}"
        if not name:
            raise KnowgraftError("the new term has no name. Fill it in.")
        there = [each for each in self._spelled.get(name_key(name), []) if parent in self.concepts[each].parents]
        if key in self._added or there:
            return self._added.get(key) or there[0]
        new_id = self.editor.mint.new_id(name, parent, "" if given.casefold() == NEW else given)
        self.concepts[new_id] = Concept(new_id, name, row.definition, (), tuple(split_list(row.synonyms)))
        self._register(self.concepts[new_id])
        self._spelled[name_key(row.concept)] = self._spelled[name_key(row.concept)] or [new_id]
        return self._added.setdefault(key, new_id)

    def _change(self, place: str, concept: str, lost: tuple[str, ...], gained: tuple[str, ...]) -> None:
        kept = (parent for parent in self.concepts[concept].parents if parent not in lost)
        self.concepts[concept] = replace(self.concepts[concept], parents=tuple(dict.fromkeys((*kept, *gained))))
        self._causes |= {(concept, parent): place for parent in gained}

    def _refuse_cycles(self, after: Taxonomy) -> None:
        """Only those that a row closes: a sheet may mend one old cycle and leave another."""
        tangles = {
            at: number
            for number, members in enumerate(rx.strongly_connected_components(after.downward))
            for at in members
        }
        for edge, place in reversed(self._causes.items()):
            child, parent = (after.index[key] for key in edge)
            if tangles[child] == tangles[parent] and parent in after.parents[child]:
                down = [child] if child == parent else rx.dijkstra_shortest_paths(after.downward, child, parent)[parent]
                cycle = after.describe_path([child, *reversed(list(down))])
                raise KnowgraftError(
                    f"{place}: this would make a cycle, from child to parent: {cycle}. Nothing was written. "
                    "Choose another parent, or leave the row unaccepted."
                )
