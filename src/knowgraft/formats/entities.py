"""A graph as teaching needs it: its entities with their aliases, descriptions and types, and its facts in words."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats.corpora import Corpus, files_of, is_linked_set
from knowgraft.formats.facts import FactsLike, facts_of, facts_or_graph, read_facts
from knowgraft.formats.grids import split_list
from knowgraft.formats.options import name_key, relation_name, spelling_key, spellings
from knowgraft.formats.probes import is_published
from knowgraft.formats.rows import columns_of, grid_of, streamed_rows
from knowgraft.formats.source import Source
from knowgraft.formats.templates import TemplatesLike
from knowgraft.knowledge import IS_A, Graph
from knowgraft.knowledge.facts import Facts
from knowgraft.runtime.garbage import collector_paused

_SAID = {
    "name": "name label preflabel",
    "aliases": "aliases alias altlabel altlabels alsoknownas aka synonyms",
    "description": "description definition",
}
_COLUMNS = spellings({"id": "id entity entityid qid uri", **_SAID, "type": "type types class category"})
# In a table of triples, these relations say how an entity is called, and are no facts about it.
_NAMING = spellings(_SAID | {"name": "rdfslabel preflabel"})
_TYPING = (IS_A, "instance-of", "type", "rdf:type", "p31")
# A table, or a data frame.
EntitiesLike = Any


@dataclass(frozen=True)
class Knowledge:
    graph: Graph
    facts: Facts
    given_types: dict[str, str]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        ids: dict[str, set[str]] = {}
        for name, own in self.graph.named.items():
            ids.setdefault(name_key(name), set()).update(self.graph.ids[index] for index in own)
        return {key: own.pop() for key, own in ids.items() if len(own) == 1}

    @cached_property
    def ids_are_names(self) -> bool:
        return self.graph.ids == self.graph.labels

    def id_of(self, written: str) -> str:
        """The entity with this id, or the only one with this name; or "" if there is none."""
        return written if written in self.graph.index else self._by_name.get(name_key(written), "")

    @cached_property
    def types(self) -> dict[str, str]:
        """As given; or else the entity's class in the graph; or else the place that it most often has in a triple."""
        graph = self.graph
        roles = dict[str, dict[str, int]]()
        for head, relation, tail in graph:
            for entity, role in ((head, f"subject of {relation}"), (tail, f"object of {relation}")):
                own = roles.setdefault(entity, {})
                own[role] = own.get(role, 0) + 1
        typing = [pairs for relation, pairs in graph.edges.items() if relation_name(relation) in _TYPING]
        classes = {graph.ids[head]: graph.labels[tail] for pairs in typing for head, tail in pairs.tolist()}
        return {entity: max(own, key=own.__getitem__) for entity, own in roles.items()} | classes | self.given_types


@dataclass
class _Said:
    """What is said of entities beside their triples, by their ids."""

    names: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    entities: dict[str, None] = field(default_factory=dict)  # all of them, in order


def read_knowledge(given: FactsLike, entities: Any = None, templates: TemplatesLike | None = None) -> Knowledge:
    """`entities` is a table that says more of them. With no triples at all, it may stand for the graph."""
    with collector_paused():
        said = _Said()
        graph, facts = _read(given, said)
        if entities is not None:
            _add_table(entities, said, Knowledge(graph, facts, {}))
        if said.entities:
            graph, facts = _told(graph, facts, said)
        if not graph.ids:
            raise KnowgraftError(f"{facts.source} holds no entities. Give a table of subject,relation,object.")
        facts = read_facts(facts, templates).as_clozes() if len(facts) else facts
    return Knowledge(graph, facts, said.types)


def _read(given: FactsLike, said: _Said) -> tuple[Graph, Facts]:
    if given is None:
        return Graph((), (), {}), Facts("the entities", ())
    if is_linked_set(given):
        corpus = Corpus(given)
        deque(corpus, maxlen=0)
        graph = Graph.from_triples(corpus.triples, corpus.labels, os.fspath(given))
        worded = is_published(next(streamed_rows(Source(files_of(given)[0]))))
        return graph, read_facts(given) if worded else facts_of(graph)
    found = facts_or_graph(given)
    if isinstance(found, Graph):
        return found, facts_of(found)
    facts = []
    roles = {relation: _NAMING.get(spelling_key(relation)) for relation in found.by_relation}
    for fact in found.facts:
        role = roles[fact.relation]
        if role:
            said.entities[fact.subject] = None
        if role == "aliases":
            said.aliases.setdefault(fact.subject, []).append(fact.object)
        elif role:
            (said.names if role == "name" else said.descriptions).setdefault(fact.subject, fact.object)
        elif fact.subject:
            facts.append(fact)
    triples = ((fact.subject, fact.relation, fact.object) for fact in facts)
    return Graph.from_triples(triples, {}, found.source), found.having(facts)


def _add_table(given: Any, said: _Said, known: Knowledge) -> None:
    in_graph = known.graph.index
    grid, columns = columns_of(grid_of(given, _COLUMNS, ("name",)), _COLUMNS, ("name",))
    names = [" ".join(name.split()) for name in columns["name"]]
    if "" in names:
        raise grid.error("name is missing. Mend the row, or delete it.", names.index(""))
    entities = []
    for name, given_id in zip(names, columns.get("id") or [""] * len(names), strict=True):
        entity = given_id or (in_graph and known.id_of(name)) or name
        # A graph that knows its entities by name alone has no ids to match.
        entity = name if entity not in in_graph and name in in_graph and name not in said.entities else entity
        said.entities[entity] = None
        entities.append(entity)
    said.names.update(zip(entities, names, strict=True))

    def filled(role: str) -> Iterator[tuple[str, str]]:
        return filter(itemgetter(1), zip(entities, columns.get(role, ()), strict=False))

    for entity, aliases in filled("aliases"):
        said.aliases.setdefault(entity, []).extend(split_list(aliases))
    said.descriptions.update(filled("description"))
    said.types.update(filled("type"))


def _told(graph: Graph, facts: Facts, said: _Said) -> tuple[Graph, Facts]:
    old = dict(zip(graph.ids, graph.labels, strict=True))
    labels = old | {entity: said.names.get(entity) or old.get(entity, entity) for entity in said.entities}
    aliases = {entity: (*graph.aliases.get(entity, ()), *own) for entity, own in said.aliases.items()}
    told = Graph(
        tuple(labels),
        tuple(labels.values()),
        graph.edges,
        graph.origin,
        graph.aliases | aliases,
        graph.descriptions | said.descriptions,
    )
    names = {label: labels[entity] for entity, label in old.items() if label != labels[entity]}
    return told, facts.having(
        replace(
            fact, subject=names.get(fact.subject, fact.subject), object=names.get(fact.object, fact.object), choices=()
        )
        for fact in facts.facts
    )
