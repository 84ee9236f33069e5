"""Accepted rows turned into a changed taxonomy, each checked against the taxonomy as it now is."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import rustworkx as rx

from knowgraft.curate.sheet import Proposal
from knowgraft.errors import KnowgraftError
from knowgraft.formats.editing import Editor
from knowgraft.formats.grids import split_list
from knowgraft.formats.options import name_key
from knowgraft.formats.review import NEW, label, split_label
from knowgraft.knowledge import Concept, Taxonomy

# action: whether it needs an old parent, and a new one
_NEEDS = {
    "add": (False, True),
    "move": (True, True),
    "attach": (False, True),
    "detach": (True, False),
    "reverse": (True, False),
}


@dataclass(frozen=True)
class Applied:
    action: str
    name: str
    id: str
    old_parent: str | None
    new_parent: str | None


class _NotFound(KnowgraftError):
    def __init__(self, message: str, cell: str) -> None:
        super().__init__(message)
        self.cell = cell


class _Spellings:
    """Concepts by the ways in which a cell may name them. No look-up grows with the number of namesakes."""

    def __init__(self) -> None:
        # By whether the spelling is exact, whether the concepts are in the sheet's branch, and the text.
        self._ids: defaultdict[tuple[bool, bool, str], list[str]] = defaultdict(list)

    def add(self, concept_id: str, texts: Collection[str], in_branch: bool) -> None:
        for text in texts:
            self._ids[True, in_branch, text].append(concept_id)
        for key in set(map(name_key, texts)):
            self._ids[False, in_branch, key].append(concept_id)

    def matches(self, cell: str) -> list[str]:
        """An exact spelling wins, and then a concept in the branch."""
        key = name_key(cell)
        tiers = (True, True, cell), (True, False, cell), (False, True, key), (False, False, key)
        return next((self._ids[tier] for tier in tiers if tier in self._ids), [])


class Revision:
    def __init__(self, editor: Editor, stale: bool, branch: Collection[str]) -> None:
        """`stale` says that the taxonomy has changed since the sheet was made. `branch` has the ids it was made for."""
        self.editor = editor
        self.concepts = {concept.id: concept for concept in editor.taxonomy}
        self.advice = (
            "The taxonomy has changed since the sheet was made: correct the row, or make a new sheet."
            if stale
            else "Correct the row, or leave it unaccepted."
        )
        self.applied: list[Applied] = []
        self.skipped: list[str] = []
        self._spellings = _Spellings()
        self._parents: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._children: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # by parent and name
        self._added: dict[str, str] = {}  # a new term's cell and definition: its id
        self._causes: dict[tuple[str, str], str] = {}  # a gained edge: its row
        # Rows go by their positions. One that names a term which a later row adds waits for that name.
        self._ready: deque[int] = deque()
        self._waiting: defaultdict[str, list[int]] = defaultdict(list)
        for concept in self.concepts.values():
            self._spellings.add(concept.id, {concept.name, label(concept.name, concept.id)}, concept.id in branch)
            self._link(concept.id, concept.parents)

    def make(self, rows: Sequence[tuple[str, Proposal]]) -> Taxonomy:
        """The taxonomy after these rows, each of which comes with its place in the sheet."""
        self._ready.extend(range(len(rows)))
        unmet: dict[int, str] = {}
        done: set[int] = set()
        while self._ready:
            index = self._ready.popleft()
            if index in done:  # it was waiting for both a name and an id
                continue
            place, row = rows[index]
            try:
                self._take(place, row)
            except _NotFound as error:
                unmet[index] = f"{place}: {error}"
                for text in {error.cell, split_label(error.cell)[1] or error.cell}:
                    self._waiting[name_key(text)].append(index)
            except KnowgraftError as error:
                raise KnowgraftError(f"{place}: {error}") from error
            else:
                done.add(index)
        if faults := sorted(unmet.keys() - done):
            more = f" Other rows with such a fault: {len(faults) - 1:,}." if len(faults) > 1 else ""
            raise KnowgraftError(unmet[faults[0]] + more)
        concepts = (replace(concept, parents=tuple(self._parents[key])) for key, concept in self.concepts.items())
        after = replace(Taxonomy.from_concepts(concepts), origin=self.editor.taxonomy.origin)
        self._refuse_cycles(after)
        return after

    def _find(self, cell: str) -> str:
        """The concept that a cell names: as "name [id]", by id, or by name."""
        if cell in self.concepts:
            return cell
        matches = self._spellings.matches(cell)
        if len(matches) > 1:
            raise KnowgraftError(f"{cell!r} could be any of {', '.join(map(repr, matches[:5]))}. Write its id.")
        if matches:
            return matches[0]
        written, concept_id = split_label(cell)
        if concept_id in self.concepts:
            name = self.concepts[concept_id].name
            # An encoding that lacks a letter leaves a "?" for it.
            if not written or re.fullmatch(re.escape(written).replace(r"\?", "."), name):
                return concept_id
            raise KnowgraftError(
                f"the id {concept_id!r} is {name!r}, not {written!r}. Write a name or an id alone. {self.advice}"
            )
        raise _NotFound(f"{cell!r} is not in {self.editor.source.name}. {self.advice}", cell)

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
        parents = self._parents[concept]
        if row.action == "reverse":
            done = old not in parents and concept in self._parents[old or ""]
        else:
            done = old == new or (old not in parents and (new is None or new in parents))
        if done:
            self.skipped.append(f"{place}: {self.concepts[concept].name} is already so")
            return
        if old and old not in parents:
            raise KnowgraftError(f"{row.old_parent} is not, or no longer, a parent of {row.concept}. {self.advice}")
        if row.action == "reverse" and old:
            above = tuple(self._parents[old])
            self._change(place, old, above, (concept,))
            self._change(place, concept, (old,), above)
        else:
            self._change(place, concept, (old,) if old else (), (new,) if new else ())
        names = (self.concepts[key].name if key else None for key in (old, new))
        self.applied.append(Applied(row.action, self.concepts[concept].name, concept, *names))

    def _new_concept(self, row: Proposal, parent: str) -> str:
        name, given = split_label(row.concept)
        name = " ".join(name.split())
        key = f"{name_key(row.concept)}\n{row.definition}"
        if not name:
            raise KnowgraftError("the new term has no name. Fill it in.")
        if there := self._added.get(key) or next(iter(self._children[parent, name_key(name)]), None):
            return there
        given, notation = self.editor.notations.id_and_notation("" if given.casefold() == NEW else given, row.notation)
        new_id = self.editor.mint.new_id(name, parent, given)
        self.editor.notations.give(new_id, notation)
        self.concepts[new_id] = Concept(new_id, name, row.definition, (), tuple(split_list(row.synonyms)))
        texts = {name, label(name, new_id)}
        if not self._spellings.matches(row.concept):
            texts.add(row.concept)
        self._spellings.add(new_id, texts, in_branch=True)
        self._ready.extend(
            sorted(index for text in (new_id, *texts) for index in self._waiting.pop(name_key(text), ()))
        )
        return self._added.setdefault(key, new_id)

    def _link(self, concept: str, parents: Iterable[str]) -> None:
        name = name_key(self.concepts[concept].name)
        for parent in parents:
            self._parents[concept][parent] = None
            self._children[parent, name][concept] = None

    def _change(self, place: str, concept: str, lost: tuple[str, ...], gained: tuple[str, ...]) -> None:
        for parent in lost:
            del self._parents[concept][parent]
            del self._children[parent, name_key(self.concepts[concept].name)][concept]
        self._link(concept, gained)
        self._causes |= {(concept, parent): place for parent in gained}

    def _refuse_cycles(self, after: Taxonomy) -> None:
        """Only those that a row closes: a sheet may mend one old cycle and leave another."""
        tangles = {
            index: number
            for number, members in enumerate(rx.strongly_connected_components(after.downward))
            for index in members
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
