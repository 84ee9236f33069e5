"""OWL, RDFS and SKOS, in Turtle, RDF/XML, N-Triples and JSON-LD. Nothing that a file refers to is fetched."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

import pyoxigraph as ox

from knowgraft.formats.draft import Draft
from knowgraft.formats.obo import compact_id, local_name
from knowgraft.formats.options import ReadOptions, relation_name
from knowgraft.formats.source import Source
from knowgraft.formats.xml_guard import without_declaration
from knowgraft.knowledge import IS_A, Taxonomy

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
DCTERMS = "http://purl.org/dc/terms/"
OBO = "http://purl.obolibrary.org/obo/"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
# An id that is no web address is written under this prefix, and read back without it.
OWN = "urn:knowgraft:"
RELATIVE = "http://relative.invalid/"

# In order of preference.
NAMES = (SKOS + "prefLabel", SKOS_XL + "prefLabel", RDFS + "label", "http://schema.org/name", "https://schema.org/name")
DEFINITIONS = (SKOS + "definition", OBO + "IAO_0000115", SKOS + "scopeNote", DCTERMS + "description", RDFS + "comment")
SYNONYMS = (
    *(SKOS + "altLabel", SKOS_XL + "altLabel"),
    *(f"{OBO_IN_OWL}has{scope}Synonym" for scope in ("Exact", "Related", "Narrow", "Broad")),
)
REPLACEMENTS = (OBO + "IAO_0100001", DCTERMS + "isReplacedBy")
CONCEPT_TYPES = {SKOS + "Concept", OWL + "Class", RDFS + "Class", OWL + "DeprecatedClass"}
_BUILT_IN = (RDF, RDFS, OWL)
_NOT_RELATIONS = (*_BUILT_IN, SKOS_XL, OBO_IN_OWL, *REPLACEMENTS, SKOS + "broader", SKOS + "narrower", *DEFINITIONS)

SYNTAXES = {
    "turtle": ox.RdfFormat.TRIG,  # a superset of Turtle and of N-Triples
    "nquads": ox.RdfFormat.N_QUADS,
    "rdfxml": ox.RdfFormat.RDF_XML,
    "jsonld": ox.RdfFormat.JSON_LD,
}
Node = str  # an address, or "_:" and a blank node's name


class Statements:
    """A file's triples, by predicate and then by subject."""

    def __init__(self, source: Source, syntax: str, options: ReadOptions) -> None:
        self.options = options
        self.links: defaultdict[str, dict[Node, list[Node]]] = defaultdict(dict)
        self.texts: defaultdict[str, dict[Node, list[tuple[str | None, str]]]] = defaultdict(dict)
        wanted = {*NAMES, *DEFINITIONS, *SYNONYMS, *REPLACEMENTS, OWL + "deprecated", OBO_IN_OWL + "hasAlternativeId"}
        wanted |= {SKOS_XL + "literalForm", RDF + "value"}
        text = without_declaration(source.text) if syntax == "rdfxml" else source.text
        try:
            for quad in ox.parse(text, SYNTAXES[syntax], base_iri=RELATIVE, lenient=True):
                predicate, target = quad.predicate.value, quad.object
                if type(target) is not ox.Literal:
                    self.links[predicate].setdefault(_node(quad.subject), []).append(_node(target))
                elif predicate in wanted:
                    self.texts[predicate].setdefault(_node(quad.subject), []).append((target.language, target.value))
        except SyntaxError as error:
            remote = "remote context" in error.msg.lower() or "LoadDocumentCallback" in error.msg
            fix = "its @context is remote, and nothing is fetched. Put the context inside the file."
            raise source.error(
                fix if remote else f"not valid RDF ({error.msg}). Mend it there.", error.lineno
            ) from error

    def pairs(self, predicate: str) -> Iterator[tuple[Node, Node]]:
        return ((subject, target) for subject, targets in self.links.get(predicate, {}).items() for target in targets)

    def linked(self, node: Node, predicate: str) -> list[Node]:
        return self.links[predicate].get(node, []) if predicate in self.links else []

    def values(self, node: Node, predicates: tuple[str, ...], worst_rank: int = 4) -> list[list[str]]:
        """The texts, grouped and ordered by language and then by predicate."""
        found: dict[tuple[int, int], list[str]] = {}
        for place, predicate in enumerate(predicates):
            texts = self.texts[predicate].get(node, [])
            for holder in self.linked(node, predicate):  # SKOS-XL, and notes that are resources
                texts = texts + self.texts[SKOS_XL + "literalForm"].get(
                    holder, self.texts[RDF + "value"].get(holder, [])
                )
            for language, text in texts:
                if text.strip() and (rank := self.options.language_rank(language)) <= worst_rank:
                    found.setdefault((rank, place), []).append(text)
        return [found[key] for key in sorted(found)]

    def name(self, node: Node) -> str:
        fallback = unquote(local_name(id_of(node)))
        # Some ontologies are named in English by their addresses, and labelled only in other languages.
        readable = self.options.language.startswith("en") and re.fullmatch(r"[A-Za-z_-]{3,}", fallback)
        names = self.values(node, NAMES, 3 if readable else 4)
        return min(names[0]) if names else fallback

    def members(self, head: Node) -> Iterator[Node]:
        seen = set()
        while head not in seen and (first := self.linked(head, RDF + "first")):
            seen.add(head)
            yield first[0]
            head = next(iter(self.linked(head, RDF + "rest")), head)

    def conjuncts(self, node: Node) -> list[Node]:
        return [member for head in self.linked(node, OWL + "intersectionOf") for member in self.members(head)]


def _node(term: Any) -> Node:
    return term.value if type(term) is ox.NamedNode else f"_:{term}"


def _is_named(node: Node) -> bool:
    return not node.startswith(("_:", *_BUILT_IN))


def id_of(node: Node) -> str:
    return unquote(node.removeprefix(OWN)) if node.startswith(OWN) else compact_id(node.removeprefix(RELATIVE))


def read(source: Source, options: ReadOptions, syntax: str) -> Draft:
    found = Statements(source, syntax, options)
    draft = Draft(f"RDF ({syntax})")
    draft.places["statements"] = found
    links = list(dict.fromkeys(_links(found)))
    typed = {node for node, kind in found.pairs(RDF + "type") if kind in CONCEPT_TYPES}
    described = typed.union(*(found.texts[name] for name in NAMES), found.links.get(SKOS_XL + "prefLabel", ()))
    concepts = typed.copy()
    for child, parent, relation in links:
        if relation == IS_A:
            # A parent that the file never describes is imported, unless the file describes nothing at all.
            concepts.update((child, parent) if parent in described or child not in described else (child,))
    in_hierarchy = {node for child, parent, relation in links if relation == IS_A for node in (child, parent)}
    labelled = described - typed | {node for node in typed if found.values(node, NAMES)}
    mentioned = {node for node in concepts - in_hierarchy - labelled if _is_named(node)} if labelled else set()
    retired = {
        node for node, values in found.texts[OWL + "deprecated"].items() if values[0][1].lower() in ("true", "1")
    }
    retired.update(node for node, kind in found.pairs(RDF + "type") if kind == OWL + "DeprecatedClass")
    # Vocabularies declare the foreign classes that they point to, and say nothing else about them.
    draft.omit("classes with neither a label nor a place in the hierarchy", sorted(map(id_of, mentioned - retired)))
    # Where a file has real definitions, its comments are remarks.
    has_definitions = any(not concepts.isdisjoint(found.texts[predicate]) for predicate in DEFINITIONS[:2])
    for node in sorted(filter(_is_named, concepts - mentioned - retired)):
        definitions = found.values(node, DEFINITIONS[:3] if has_definitions else DEFINITIONS, 3)
        synonyms = [text for texts in found.values(node, SYNONYMS, 2) for text in texts]
        draft.add(id_of(node), found.name(node), min(definitions[0]) if definitions else "", synonyms)
    for node in filter(_is_named, retired & concepts):
        successors = [id_of(target) for predicate in REPLACEMENTS for target in found.linked(node, predicate)]
        successors += [compact_id(texts[0]) for texts in found.values(node, REPLACEMENTS)]
        draft.retire(id_of(node), next(iter(successors), None))
    for node, alternatives in found.texts[OBO_IN_OWL + "hasAlternativeId"].items():
        draft.aliases.update((alternative, id_of(node)) for _, alternative in alternatives)
    for head, tail, relation in links:
        draft.link(id_of(head), id_of(tail), relation)
        for node in (head, tail) if relation != IS_A else ():
            if (node not in concepts or node in mentioned) and node not in retired and id_of(node) not in draft.others:
                draft.others[id_of(node)] = found.name(node)
    if not draft.ids:
        draft.only_linked = True
    return draft


def _links(found: Statements) -> Iterator[tuple[Node, Node, str]]:
    """(head, tail, relation), between named things."""
    relations: dict[str, str] = {}

    def relation(predicate: str) -> str:
        if predicate not in relations:
            relations[predicate] = relation_name(found.name(predicate))
        return relations[predicate]

    def below(node: Node, expressions: list[Node]) -> Iterator[tuple[Node, Node, str]]:
        anonymous = [expression for expression in expressions if not _is_named(expression)]
        for part in (part for whole in anonymous for part in found.conjuncts(whole) or [whole]):
            if _is_named(part):
                yield node, part, IS_A
            for predicate in found.linked(part, OWL + "onProperty"):
                yield from ((node, tail, relation(predicate)) for tail in found.linked(part, OWL + "someValuesFrom"))

    def every_link() -> Iterator[tuple[Node, Node, str]]:
        yield from ((child, parent, IS_A) for child, parent in found.pairs(SKOS + "broader"))
        yield from ((child, parent, IS_A) for parent, child in found.pairs(SKOS + "narrower"))
        for node, expressions in found.links.get(RDFS + "subClassOf", {}).items():
            yield from ((node, parent, IS_A) for parent in expressions)
            yield from below(node, expressions)
        for node, expressions in found.links.get(OWL + "equivalentClass", {}).items():
            # A defined class with no stated parent is a kind of the named class in its definition.
            if not any(map(_is_named, found.linked(node, RDFS + "subClassOf"))):
                yield from below(node, expressions)
        types = found.pairs(RDF + "type")
        yield from ((node, kind, "instance-of") for node, kind in types if not kind.startswith((SKOS, SKOS_XL)))
        for predicate in [name for name in found.links if not name.startswith(_NOT_RELATIONS)]:
            if OWL + "AnnotationProperty" not in found.linked(predicate, RDF + "type"):
                yield from ((head, tail, relation(predicate)) for head, tail in found.pairs(predicate))

    return (link for link in every_link() if _is_named(link[0]) and _is_named(link[1]))


def address(concept_id: str) -> ox.NamedNode:
    try:
        if re.match(r"https?://", concept_id) and id_of(concept_id) == concept_id and _is_named(concept_id):
            return ox.NamedNode(concept_id)
    except ValueError:
        pass
    return ox.NamedNode(OWN + quote(concept_id, safe=":"))


def write_skos(taxonomy: Taxonomy, language: str) -> bytes:
    def triples() -> Iterator[ox.Triple]:
        kind, concept_type = ox.NamedNode(RDF + "type"), ox.NamedNode(SKOS + "Concept")
        for concept in taxonomy:
            node = address(concept.id)
            yield ox.Triple(node, kind, concept_type)
            texts = [("prefLabel", concept.name), ("definition", concept.definition)]
            for term, text in (*texts, *(("altLabel", synonym) for synonym in concept.synonyms)):
                if text:
                    yield ox.Triple(node, ox.NamedNode(SKOS + term), ox.Literal(text, language=language))
            yield from (ox.Triple(node, ox.NamedNode(SKOS + "broader"), address(parent)) for parent in concept.parents)

    return ox.serialize(triples(), format=ox.RdfFormat.TURTLE, prefixes={"skos": SKOS}) or b""
