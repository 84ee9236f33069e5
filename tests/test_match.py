"""`match`, and the files that mappings come in."""

import csv
import json
import random

import networkx as nx
import pyoxigraph as ox
import pytest
import yaml
from helpers import hierarchies, taxonomy_of
from hypothesis import given

from knowgraft import Concept, KnowgraftError, Taxonomy, match, write_taxonomy
from knowgraft.formats.known_pairs import read_pairs
from knowgraft.formats.sssom import iri_of, sssom_bytes
from knowgraft.knowledge.mappings import BROAD, EXACT, NARROW, Mapping
from knowgraft.matching.selection import consistent
from knowgraft.matching.wording import content_words

RENAMED = {"big-cat": "Cats_Big", "lion": "LIONS", "mouse": "zorbex"}
DROPPED = ("tiger", "jaguar")


@pytest.fixture(scope="module")
def other(everyday):
    """The same concepts under other ids, but for two."""

    def changed(concept):
        synonyms = (concept.name,) if concept.id == "mouse" else ()
        parents = tuple(f"T:{parent}1" for parent in concept.parents)
        return Concept(f"T:{concept.id}1", RENAMED.get(concept.id, concept.name), "", parents, synonyms)

    return Taxonomy.from_concepts(changed(concept) for concept in everyday if concept.id not in DROPPED)


def best(result):
    return {each.subject_id: (each.predicate_id, each.object_id) for each in reversed(result.mappings)}


def test_equal_concepts_match_and_the_others_go_to_a_broader_one(tiny, everyday, other):
    gold = [(each, f"T:{each}1") for each in everyday.ids if each not in DROPPED]
    result = match(everyday, other, tiny(), gold=gold)
    found = best(result)
    assert [found[each] for each in RENAMED] == [(EXACT, f"T:{each}1") for each in RENAMED]
    assert [found[each] for each in DROPPED] == [(BROAD, "T:big-cat1")] * 2
    assert result.scores["F1"] > 98
    assert list(dict.fromkeys(each.subject_id for each in result.mappings)) == list(everyday.ids)
    assert "it matches the ancestor 'big cat'" in next(
        each.evidence for each in result.mappings if each.subject_id == "tiger"
    )
    backwards = match(other, everyday, tiny()).mappings
    assert {
        each.object_id for each in backwards if (each.subject_id, each.predicate_id) == ("T:big-cat1", NARROW)
    } == set(DROPPED)


def test_a_branch_that_the_target_lacks_is_not_matched(everyday, tmp_path):
    target = everyday.branch("animal")
    # To a tiny network all names are alike. Random word vectors, like a real model, keep unrelated ones apart.
    result = match(everyday, target, "random", out=tmp_path / "m.tsv")
    foreign = set(everyday.ids) - set(target.ids)
    assert set(result.unmatched) <= foreign and len(result.unmatched) > 0.8 * len(foreign)
    assert len(read_pairs(tmp_path / "m.tsv", everyday, target)) == len(everyday) - len(result.unmatched)


def test_namesakes_are_told_apart_by_their_parents(tiny, everyday):
    def with_others(prefix):
        inner = [each for each, children in zip(everyday.ids, everyday.children, strict=True) if children][:12]
        return Taxonomy.from_concepts(
            [*everyday, *(Concept(prefix + each, "Other", parents=(each,)) for each in inner)]
        ), inner

    (source, inner), (target, _) = with_others("a-"), with_others("b-")
    found = best(match(source, target, tiny()))
    assert [found[f"a-{each}"] for each in inner] == [(EXACT, f"b-{each}") for each in inner]


def test_known_pairs_hold_and_are_not_scored(tiny, everyday, other):
    train = [("tiger", "T:lion1", "exact"), ("lion", "T:mammal1", "broad")]
    result = match(everyday, other, tiny(), train=train, gold=[("tiger", "T:lion1"), ("mouse", "T:rodent1")])
    assert [best(result)[each] for each in ("tiger", "lion")] == [(EXACT, "T:lion1"), (BROAD, "T:mammal1")]
    assert result.scores["top-1"] == 0 and any("left out of the scores" in notice for notice in result.notices)
    many = [(each, f"T:{each}1") for each in everyday.ids[20:80]]
    assert best(match(everyday, other, tiny(), train=many))["tiger"] == (BROAD, "T:big-cat1")


def test_a_sheet_comes_back(command, tiny, everyday, other, write, tmp_path):
    for name, taxonomy in (("a.csv", everyday), ("b.csv", other)):
        write_taxonomy(taxonomy, tmp_path / name)
    common = "match", tmp_path / "a.csv", tmp_path / "b.csv", "--model", tiny()
    done = command(*common, "--out", tmp_path / "m.ttl", "--sheet", tmp_path / "s.csv", "--report", tmp_path / "p.html")
    assert done.exit_code == 0
    triples = {
        (each.subject.value, each.predicate.value.rpartition("#")[2], each.object.value)
        for each in ox.parse(path=tmp_path / "m.ttl")
    }
    assert ("urn:knowgraft:lion", "exactMatch", "http://purl.obolibrary.org/obo/T_lion1") in triples
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    changes = {
        "tiger [tiger]": {"target": "rodent"},
        "lion [lion]": {"accept": "no"},
        "jaguar [jaguar]": {"accept": "x"},
    }
    write("s.csv", [list(rows[0]), *(list((row | changes.get(row["source"], {})).values()) for row in rows)])
    mappings = json.loads(command(*common, "--train", tmp_path / "s.csv", "--json").stdout)["mappings"]
    found = {each["subject_id"]: (each["object_id"], each["confidence"]) for each in reversed(mappings)}
    assert (found["tiger"], found["jaguar"]) == (("T:rodent1", 1), ("T:big-cat1", 1))
    assert found["lion"][0] != "T:lion1"


IDS = ["PATO:0000001", "http://a.example/x#Y_1", "https://b.example/terms/7/", "Toys > Kites & Co", "a:b", "12", "é\t#"]


def test_sssom_declares_its_prefixes_and_reads_back(write):
    taxonomy = Taxonomy.from_concepts(Concept(each, f"name {number}") for number, each in enumerate(IDS))
    mappings = [
        Mapping(one, '=a "b"\n', BROAD, other, "#c", 0.5, "") for one, other in zip(IDS, IDS[1:] + IDS[:1], strict=True)
    ]
    lines = sssom_bytes(mappings).decode().splitlines()
    metadata = yaml.safe_load("\n".join(line[1:] for line in lines if line[0] == "#"))
    rows = list(csv.DictReader((line for line in lines if line[0] != "#"), delimiter="\t"))
    expanded = [
        metadata["curie_map"][prefix] + local for prefix, _, local in (row["subject_id"].partition(":") for row in rows)
    ]
    assert expanded == list(map(iri_of, IDS))
    assert {"mapping_set_id", "license"} <= metadata.keys() and rows[0]["subject_label"] == '\'=a "b"'
    pairs = read_pairs(write("m.sssom.tsv", "\n".join(lines)), taxonomy, taxonomy)
    assert [(each.subject, each.object, each.predicate) for each in pairs] == [
        (at, (at + 1) % len(IDS), BROAD) for at in range(len(IDS))
    ]


ALIGNMENT = """<?xml version="1.0"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
  xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><Alignment><map><Cell>
  <entity1 rdf:resource="http://purl.obolibrary.org/obo/T_lion1"/><entity2 rdf:resource="urn:knowgraft:tiger"/>
  <relation>&gt;</relation></Cell></map></Alignment></rdf:RDF>"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rdf", ALIGNMENT),
        ("a.csv", "Our pairs\n\nSource;Target;Relation\nanimal > mammal > big cat > tiger;LIONS;broader\n"),
        (
            "a.tsv",
            "subject_id\tpredicate_id\tobject_id\ntiger\tskos:broadMatch\tT:lion1\nlion\tskos:exactMatch\tsssom:NoTermFound\n",
        ),
    ],
)
def test_each_format_of_pairs(write, everyday, other, name, content):
    (pair,) = read_pairs(write(name, content), everyday, other)
    assert (everyday.ids[pair.subject], other.ids[pair.object], pair.predicate) == ("tiger", "T:lion1", BROAD)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#a: b\nsource,target\nlion,LIONS\nlion,unicorn\n", "line 4: 'unicorn' is no concept"),
        ("source,target\nlion,\n", "line 2: the pair lacks a concept"),
        ("source,target,relation\nlion,LIONS,eats\n", "line 2: the relation is 'eats'"),
        ("a,b\nlion,LIONS\n", "expected the columns source,target"),
    ],
)
def test_bad_pairs_name_their_row(write, everyday, other, content, message):
    with pytest.raises(KnowgraftError, match=message):
        read_pairs(write("a.csv", content), everyday, other)


@given(hierarchies(2, 10), hierarchies(2, 10))
def test_a_pair_is_taken_unless_it_is_taken_or_closes_a_cycle(first, second):
    source, target = taxonomy_of(first), taxonomy_of(second)
    pairs = [(one, other) for one in range(len(source)) for other in range(len(target))]
    random.Random(len(pairs)).shuffle(pairs)
    taken = {}
    for one, other in pairs:
        merged = {theirs: own for own, theirs in (taken | {one: other}).items()}
        graph = nx.DiGraph(source.edges.tolist())
        graph.add_edges_from([merged.get(each, -1 - each) for each in edge] for edge in target.edges.tolist())
        if one not in taken and other not in taken.values() and nx.is_directed_acyclic_graph(graph):
            taken[one] = other
    assert consistent(pairs, source, target) == taken


def test_names_with_the_same_words():
    assert content_words("Cords of the Spine") == content_words("spine cord")
    assert content_words("Third Rib") == content_words("rib III") != content_words("rib 2")
    assert content_words("vitamin A") != content_words("vitamin")
