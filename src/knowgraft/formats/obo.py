"""OBO files and OBO Graphs JSON."""

import re
from typing import Any

from knowgraft.formats.draft import Draft
from knowgraft.formats.options import ReadOptions, relation_name
from knowgraft.formats.source import Source
from knowgraft.knowledge import Concept, Taxonomy

_PURL = re.compile(r"https?://purl\.obolibrary\.org/obo/([A-Za-z][A-Za-z0-9_]*?)_([A-Za-z]*\d\w*)")
_QUOTED = r'"((?:[^"\\\n]|\\.)*+)"'
# Published files break the grammar in headers, dates and cross-references. None of those is needed, so the
# parser never sees them. Lines are blanked, not removed, so that an error names the right one. The space
# before a closing quote lets the parser take a text that ends in a backslash.
_CLEANING = (
    (r"^(?![ \t]*(?:\[|(?:id|name|def|synonym|is_a|relationship|alt_id|is_obsolete|replaced_by):[ \t]*\S)).+", ""),
    (rf"^[ \t]*def:[ \t]*{_QUOTED}.*", r'def: "\1 " []'),
    (rf"^[ \t]*synonym:[ \t]*{_QUOTED}.*", r'synonym: "\1 " EXACT []'),
    (r" ! .*(?<!\[\])$", ""),
    (r"^is_obsolete:[ \t]*(?:True|TRUE)", "is_obsolete: true"),
)


def compact_id(iri: str) -> str:
    """PATO:0000001 for its OBO address, so that every form of an ontology gives the same ids."""
    match = _PURL.fullmatch(iri) if "obolibrary" in iri else None
    return f"{match[1]}:{match[2]}" if match else iri


def local_name(iri: str) -> str:
    return re.split(r"[#/]", iri.rstrip("/#"))[-1]


def _id_text(identifier: Any) -> str:
    if hasattr(identifier, "prefix"):
        return f"{identifier.prefix}:{identifier.local}"
    return str(identifier.unescaped) if hasattr(identifier, "unescaped") else compact_id(str(identifier))


def read(source: Source, options: ReadOptions) -> Draft:
    import fastobo

    text = source.text.replace(":\u00a0", ": ")
    for pattern, replacement in _CLEANING:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    try:
        frames = fastobo.loads(text + "\n")
    except SyntaxError as error:
        raise source.error(f"not valid OBO ({error.msg}). Mend that line.", error.lineno) from error
    draft, relation_names, relationships = Draft("OBO"), {}, []
    for frame in frames:
        term = _id_text(frame.id)
        clauses: dict[str, list[Any]] = {}
        for clause in frame:
            clauses.setdefault(clause.raw_tag(), []).append(clause)
        name = clauses["name"][0].name if "name" in clauses else ""
        if not isinstance(frame, fastobo.term.TermFrame):
            relation_names[term] = name
            continue
        draft.aliases.update((_id_text(clause.alt_id), term) for clause in clauses.get("alt_id", ()))
        if any(clause.obsolete for clause in clauses.get("is_obsolete", ())):
            draft.retire(term, _id_text(clauses["replaced_by"][0].term) if "replaced_by" in clauses else None)
            continue
        definition = clauses["def"][0].definition if "def" in clauses else ""
        draft.add(term, name, definition, [clause.synonym.desc for clause in clauses.get("synonym", ())])
        for clause in clauses.get("is_a", ()):
            draft.link(term, _id_text(clause.term))
        relationships += [(term, _id_text(c.term), _id_text(c.typedef)) for c in clauses.get("relationship", ())]
    spelled = {
        written: relation_name(relation_names.get(written) or written) for written in {r[2] for r in relationships}
    }
    for term, target, relation in relationships:
        draft.link(term, target, spelled[relation])
    return draft


def read_graphs(source: Source, options: ReadOptions) -> Draft:
    draft = Draft("OBO Graphs JSON")
    try:
        graphs = source.json["graphs"]
        nodes = [node for graph in graphs for node in graph.get("nodes") or ()]
        for node in nodes:
            _declare_node(draft, node)
        labels = {node["id"]: node.get("lbl") for node in nodes}
        for edge in (edge for graph in graphs for edge in graph.get("edges") or ()):
            if edge["pred"] not in ("subPropertyOf", "inverseOf"):
                relation = relation_name(labels.get(edge["pred"]) or local_name(compact_id(edge["pred"])))
                draft.link(compact_id(edge.get("sub") or edge["subj"]), compact_id(edge["obj"]), relation)
    except (KeyError, TypeError, AttributeError) as error:
        raise source.error(f"it does not follow the OBO Graphs schema (at {error}). Export it again.") from error
    return draft


def _declare_node(draft: Draft, node: dict[str, Any]) -> None:
    term, meta = compact_id(node["id"]), node.get("meta") or {}
    values: dict[str, list[str]] = {}
    for entry in meta.get("basicPropertyValues") or ():
        values.setdefault(local_name(entry["pred"]), []).append(str(entry.get("val", "")))
    draft.aliases.update((compact_id(alternative), term) for alternative in values.get("hasAlternativeId", ()))
    # Converters mark an obsolete term with a flag, or with the OWL annotation itself.
    if "true" in map(str.lower, [str(meta.get("deprecated")), *values.get("deprecated", ())]):
        replacements = values.get("IAO_0100001") or values.get("IAO:0100001") or [""]
        draft.retire(term, compact_id(replacements[0]))
    elif node.get("type", "CLASS" if node.get("lbl") else None) == "CLASS" and local_name(term) != "Thing":
        definition = (meta.get("definition") or {}).get("val") or ""
        draft.add(term, node.get("lbl") or "", definition, [entry["val"] for entry in meta.get("synonyms") or ()])
    elif node.get("type") == "INDIVIDUAL":
        draft.others[term] = node.get("lbl") or term


def escaped(text: str, special: str) -> str:
    text = re.sub(f"([\\\\{special}])", r"\\\1", text)
    return text.replace("\n", "\\n").replace("\t", "\\t").replace("\r", "\\r").replace("\f", "\\f")


def written_id(concept_id: str) -> str:
    if re.fullmatch(r"[A-Za-z]\w*:\w+|https?://[A-Za-z][\w.-]*(/[\w.~/-]*)?(#[\w.-]+)?", concept_id, re.ASCII):
        return concept_id if compact_id(concept_id) == concept_id else escaped(concept_id, ":")
    return escaped(concept_id, ' :!{}"')


def stanza(concept: Concept) -> list[str]:
    lines = ["", "[Term]", f"id: {written_id(concept.id)}", f"name: {escaped(concept.name, '!{}')}"]
    quoted = [escaped(text, '"') for text in (concept.definition, *concept.synonyms)]
    lines += [f'def: "{quoted[0]}" []'] if concept.definition else []
    lines += [f'synonym: "{synonym}" RELATED []' for synonym in quoted[1:]]
    return lines + [f"is_a: {written_id(parent)}" for parent in concept.parents]


def write(taxonomy: Taxonomy) -> bytes:
    lines = ["format-version: 1.4", *(line for concept in taxonomy for line in stanza(concept))]
    return ("\n".join(lines) + "\n").encode()
