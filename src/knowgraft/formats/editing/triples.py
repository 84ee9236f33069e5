"""A change as RDF statements, in the vocabulary that the file already uses, made in each syntax."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

import pyoxigraph as ox

from knowgraft.formats import rdf
from knowgraft.formats.editing import markup, turtle
from knowgraft.formats.editing.change import Change, Lines
from knowgraft.formats.editing.documents import dumped
from knowgraft.formats.editing.turtle import ANNOTATED, Link, Statement
from knowgraft.formats.obo import compact_id
from knowgraft.formats.rdf import RDF, RDFS, RELATIVE, SKOS, SKOS_XL, Statements


def edit(change: Change, syntax: str) -> bytes:
    found: Statements = change.draft.places["statements"]
    hierarchy = (SKOS + "broader", SKOS + "narrower", RDFS + "subClassOf", RDF + "type")
    nodes = {rdf.id_of(node): node for predicate in hierarchy for pair in found.pairs(predicate) for node in pair}
    expanded = any(compact_id(node) != node for node in nodes.values())
    relative = any(node.startswith(RELATIVE) for node in nodes.values())

    def address(concept: int) -> str:
        concept_id = change.after.ids[concept]
        if concept_id in nodes:
            return nodes[concept_id]
        if expanded and compact_id(purl := rdf.OBO + concept_id.replace(":", "_")) == concept_id:
            return purl
        return RELATIVE + concept_id if relative and ":" not in concept_id else rdf.address(concept_id).value

    lost: set[Link] = set()
    for child, parent in (map(address, edge) for edge in change.lost):
        lost |= {(child, hierarchy[0], parent), (parent, hierarchy[1], child), (child, hierarchy[2], parent)}
    gained = [each for at in change.added for each in _described(change, found, at, address(at))]
    for child, parent in (map(address, edge) for edge in change.gained):
        gained += _linked(found, child, parent)
        gained += [
            (child, SKOS + "inScheme", scheme)
            for scheme in found.linked(parent, SKOS + "inScheme")
            if not found.linked(child, RDF + "type")
        ]
        for scheme in found.linked(child, SKOS + "topConceptOf"):
            lost.add((child, SKOS + "topConceptOf", scheme))
            gained.append((child, SKOS + "inScheme", scheme))
        lost.update((scheme, SKOS + "hasTopConcept", child) for scheme in found.links.get(SKOS + "hasTopConcept", ()))
    return {"rdfxml": _edit_xml, "jsonld": _edit_json_ld}.get(syntax, turtle.edit)(
        change, lost, list(dict.fromkeys(gained))
    )


def _linked(found: Statements, child: str, parent: str) -> list[Statement]:
    up, down, subclass = (
        len(found.links.get(name, ())) for name in (SKOS + "broader", SKOS + "narrower", RDFS + "subClassOf")
    )
    is_skos = SKOS + "Concept" in found.linked(parent, RDF + "type") or up + down > subclass
    if not is_skos:
        return [(child, RDFS + "subClassOf", parent)]
    upward: list[Statement] = [(child, SKOS + "broader", parent)] if up or not down else []
    return [*upward, (parent, SKOS + "narrower", child)] if down else upward


def _described(change: Change, found: Statements, at: int, node: str) -> Iterator[Statement]:
    """A new concept's type, name, definition and synonyms."""
    concept = change.after[change.after.ids[at]]
    kinds = Counter(kind for _, kind in found.pairs(RDF + "type") if kind in rdf.CONCEPT_TYPES)
    kind = kinds.most_common(1)[0][0] if kinds else RDFS + "Class"
    yield node, RDF + "type", kind
    labels = [tag for name in rdf.NAMES for texts in found.texts[name].values() for tag, _ in texts]
    language = min(Counter(labels), key=change.options.language_rank, default=None)
    skos = kind == SKOS + "Concept"
    for predicates, usual, texts in (
        (rdf.NAMES, SKOS + "prefLabel" if skos else RDFS + "label", [concept.name]),
        (rdf.DEFINITIONS, SKOS + "definition" if skos else RDFS + "comment", [concept.definition]),
        (rdf.SYNONYMS, SKOS + "altLabel", concept.synonyms),
    ):
        used = (name for name in predicates if found.texts[name] and not name.startswith(SKOS_XL))
        predicate = max(used, key=lambda name: len(found.texts[name]), default=usual)
        yield from ((node, predicate, ox.Literal(text, language=language)) for text in texts if text)


def _edit_xml(change: Change, lost: set[Link], gained: list[Statement]) -> bytes:
    root = markup.parsed(change)
    about, resource = f"{{{RDF}}}about", f"{{{RDF}}}resource"

    def absolute(element: Any, reference: str) -> str:
        return reference if re.match(r"[a-zA-Z][\w+.-]*:", reference) else urljoin(element.base or RELATIVE, reference)

    def subject_of(element: Any) -> str:
        own_id = element.get(f"{{{RDF}}}ID")
        reference = element.get(about, own_id and "#" + own_id)
        return "" if reference is None else absolute(element, reference)

    def target_of(link: Any) -> str:
        return (
            absolute(link, link.get(resource))
            if resource in link.attrib
            else "".join(map(subject_of, link.iterchildren("*")))
        )

    subjects: dict[str, Any] = {}
    for element in list(root.iter("*")):
        links = [(re.sub("[{}]", "", link.tag), link) for link in element.iterchildren("*")]
        if subject := subject_of(element):
            subjects.setdefault(subject, element)
            for link in [link for name, link in links if (subject, name, target_of(link)) in lost]:
                root.extend(link.iterchildren("*"))  # a concept described inside the link lives on
                markup.remove(link)
        annotated = {name: target_of(link) for name, link in links if name in ANNOTATED}
        if tuple(map(annotated.get, ANNOTATED)) in lost:  # an editor would bring the edge back from its annotation
            markup.remove(element)
    for subject, predicate, value in gained:
        if subject not in subjects:
            typed = predicate == RDF + "type"
            tag = _tag(str(value) if typed else RDF + "Description")
            subjects[subject] = markup.add(root, tag, {about: subject.removeprefix(RELATIVE)})
            if typed:
                continue
        if isinstance(value, str):
            markup.add(subjects[subject], _tag(predicate), {resource: value.removeprefix(RELATIVE)})
        else:
            language = {"{http://www.w3.org/XML/1998/namespace}lang": value.language} if value.language else {}
            markup.add(subjects[subject], _tag(predicate), language, value.value)
    return markup.serialised(change, root)


def _tag(address: str) -> str:
    return re.sub(r"(.*[#/])", r"{\1}", address)


def _edit_json_ld(change: Change, lost: set[Link], gained: list[Statement]) -> bytes:
    """A context can spell a statement in endless ways, so each top-level node that loses one is expanded."""
    document = change.source.json
    wrapper = (
        document
        if isinstance(document, dict) and document.keys() <= {"@context", "@graph"} and "@graph" in document
        else None
    )
    nodes = wrapper["@graph"] if wrapper else document
    nodes = nodes if isinstance(nodes, list) else [nodes]
    context = {"@context": wrapper["@context"]} if wrapper and "@context" in wrapper else {}
    kept = []
    for node in nodes:
        text = dumped(context | {"@graph": [node]}, "")
        quads = list(ox.parse(text, ox.RdfFormat.JSON_LD, base_iri=RELATIVE, lenient=True)) if lost else []
        left = [quad for quad in quads if tuple(getattr(term, "value", None) for term in quad.triple) not in lost]
        kept += [node] if len(left) == len(quads) else _expanded(change, left)
    triples = [
        ox.Quad(
            ox.NamedNode(subject), ox.NamedNode(predicate), ox.NamedNode(value) if isinstance(value, str) else value
        )
        for subject, predicate, value in gained
    ]
    kept += _expanded(change, triples)
    return Lines(change.source).rewritten(
        dumped(wrapper | {"@graph": kept} if wrapper else kept, change.source.text) + "\n"
    )


def _expanded(change: Change, quads: list[ox.Quad]) -> list[Any]:
    text = (ox.serialize(quads, format=ox.RdfFormat.JSON_LD) or b"").decode()
    return change.source.parse_json(text.replace(f'"{RELATIVE}', '"'))  # type: ignore[no-any-return]
