"""Every shared taxonomy's counts, and reading speed against pronto and rdflib, from file to parent links."""

import warnings

import pronto
import rdflib
from common import header, parser, row, timed

import knowgraft

warnings.simplefilter("ignore")


def with_pronto(path):
    terms = pronto.Ontology(str(path), import_depth=0, encoding="utf-8").terms()
    return {t.id: (t.name, t.definition, list(t.superclasses(1, with_self=False))) for t in terms if not t.obsolete}


def with_rdflib(path):
    graph = rdflib.Graph().parse(path, format="turtle" if path.suffix == ".ttl" else "xml")
    links = [*graph.subject_objects(rdflib.RDFS.subClassOf), *graph.subject_objects(rdflib.SKOS.broader)]
    return links, dict(graph.subject_objects(rdflib.RDFS.label)), dict(graph.subject_objects(rdflib.SKOS.prefLabel))


PEERS = {".obo": with_pronto, ".owl": with_rdflib, ".rdf": with_rdflib, ".ttl": with_rdflib}

if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data / "taxonomies"
    header("file", "concepts", "edges", "ms", "peer's ms", "ratio")
    for path in sorted(folder.glob("*/*")):
        ours, taxonomy = timed(lambda path=path: knowgraft.read_taxonomy(path), 5)
        theirs = timed(lambda path=path: PEERS[path.suffix](path), 5)[0] if path.suffix in PEERS else None
        against = (round(1000 * theirs), f"{theirs / ours:.1f}x") if theirs else ("", "")
        row(path.name, f"{len(taxonomy):,}", f"{len(taxonomy.edges):,}", round(1000 * ours), *against)
    forms = {knowgraft.read_taxonomy(path) for path in folder.glob("*/symp.*")}
    print(f"\nThe forms of SYMP give {len(forms)} distinct taxonomy.")
