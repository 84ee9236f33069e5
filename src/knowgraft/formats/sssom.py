"""Mappings as SSSOM's TSV, and as SKOS in Turtle."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import pyoxigraph as ox
import yaml

from knowgraft import __version__
from knowgraft.errors import KnowgraftError
from knowgraft.formats.obo import compact_id, namespace_of
from knowgraft.formats.rdf import address
from knowgraft.formats.spreadsheets import as_csv_text
from knowgraft.formats.vocabularies import OBO, OWN, SKOS
from knowgraft.knowledge import stable_hash
from knowgraft.knowledge.mappings import Mapping

BUILT_IN_PREFIXES = {"skos": SKOS, "semapv": "https://w3id.org/semapv/vocab/"}
BY_MATCHER = "semapv:CompositeMatching"
NO_LICENCE = "https://w3id.org/sssom/license/unspecified"
_COLUMNS = "subject_id subject_label predicate_id object_id object_label mapping_justification confidence comment"
_OBO_ID = re.compile(r"([A-Za-z][A-Za-z0-9_]*):([A-Za-z]*\d\w*)")


def iri_of(concept_id: str) -> str:
    """An id such as PATO:0000001 has its OBO address. Any other has the one that `convert` gives it in SKOS."""
    if obo := _OBO_ID.fullmatch(concept_id):
        iri = f"{OBO}{obo[1]}_{obo[2]}"
        if compact_id(iri) == concept_id:
            return iri
    return address(concept_id).value


class _Prefixes:
    """SSSOM writes every id as a CURIE, and declares each prefix."""

    def __init__(self) -> None:
        self._by_namespace = {namespace: prefix for prefix, namespace in BUILT_IN_PREFIXES.items()}

    @property
    def curie_map(self) -> dict[str, str]:
        return {prefix: namespace for namespace, prefix in self._by_namespace.items()}

    def curie(self, concept_id: str, side: str) -> str:
        iri = iri_of(concept_id)
        if iri.startswith(OBO) and (obo := _OBO_ID.fullmatch(concept_id)):
            return f"{self._prefix(iri.removesuffix(obo[2]), obo[1])}:{obo[2]}"
        if iri.startswith(OWN):
            return f"{self._prefix(OWN, 'knowgraft')}:{iri.removeprefix(OWN)}"
        namespace = namespace_of(iri.rstrip("/#"))
        return f"{self._prefix(namespace, side)}:{iri.removeprefix(namespace)}"

    def _prefix(self, namespace: str, wanted: str) -> str:
        if namespace not in self._by_namespace:
            is_taken = wanted in self._by_namespace.values()
            self._by_namespace[namespace] = f"{wanted}{len(self._by_namespace)}" if is_taken else wanted
        return self._by_namespace[namespace]


def sssom_bytes(mappings: Sequence[Mapping]) -> bytes:
    prefixes = _Prefixes()
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(_COLUMNS.split())
    for each in mappings:
        subject = prefixes.curie(each.subject_id, "source"), _text(each.subject_label)
        target = prefixes.curie(each.object_id, "target"), _text(each.object_label)
        writer.writerow(
            [*subject, each.predicate_id, *target, BY_MATCHER, round(each.confidence, 3), _text(each.evidence)]
        )
    metadata = {
        "curie_map": prefixes.curie_map,
        "mapping_set_id": f"{OWN}mappings:{stable_hash(table.getvalue()):x}",
        "license": NO_LICENCE,
        "mapping_tool": "knowgraft",
        "mapping_tool_version": __version__,
    }
    block = "".join(f"#{line}\n" for line in yaml.safe_dump(metadata, sort_keys=False, width=10_000).splitlines())
    return (block + table.getvalue()).encode(errors="backslashreplace")


def _text(text: str) -> str:
    return as_csv_text(" ".join(text.split()))


def skos_bytes(mappings: Iterable[Mapping]) -> bytes:
    triples = [
        ox.Triple(
            ox.NamedNode(iri_of(each.subject_id)),
            ox.NamedNode(SKOS + each.predicate_id.removeprefix("skos:")),
            ox.NamedNode(iri_of(each.object_id)),
        )
        for each in mappings
    ]
    return ox.serialize(triples, format=ox.RdfFormat.TURTLE, prefixes={"skos": SKOS}) or b""


def curie_map_of(block: str, name: str) -> dict[str, str]:
    """From the comment lines that open an SSSOM file."""
    try:
        metadata = yaml.safe_load("\n".join(line[1:].rstrip("\t") for line in block.splitlines()))
    except yaml.YAMLError, RecursionError:
        metadata = None
    found = metadata.get("curie_map", {}) if isinstance(metadata, dict) else {}
    if not isinstance(found, dict):
        raise KnowgraftError(
            f"{name}: curie_map should give each prefix its address. Mend the lines that start with #."
        )
    return {str(prefix): namespace for prefix, namespace in found.items() if isinstance(namespace, str)}
