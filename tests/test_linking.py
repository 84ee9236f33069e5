import gzip
import json
import re
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import knowgraft
from knowgraft import KnowgraftError
from knowgraft.formats.corpora import Corpus
from knowgraft.formats.entities import read_knowledge
from knowgraft.inject.entity_vectors.files import read_vectors
from knowgraft.inject.entity_vectors.transe import translation_loss
from knowgraft.knowledge.dates import date_spans
from knowgraft.knowledge.names import NameFinder
from knowgraft.knowledge.passages import Mention, Passage

GRAPH = [("Q1", "capital of", "Q2"), ("Q3", "son of", "Q4"), ("Q5", "located in", "Q2"), ("Q1", "has", "Q5")]
ENTITIES = [
    {"id": "Q1", "name": "Paris", "description": "a city on the Seine"},
    {"id": "Q2", "name": "France", "aliases": ["French Republic"]},
    {"id": "Q3", "name": "Paris", "description": "a prince of Troy"},
    {"id": "Q4", "name": "Priam"},
    {"id": "Q5", "name": "Louvre"},
]


def found(names, text):
    return [text[start:end] for start, end, _ in NameFinder(names).find(text)]


def links(text, **options):
    (passage,) = knowgraft.link([text], GRAPH, entities=ENTITIES, **options).linked
    return [(passage.surface(each), each.entity or each.type) for each in passage.mentions]


_words = st.sampled_from(["ox", "oxen", "box", "né", "o9"])


@given(
    st.lists(st.lists(_words, min_size=1, max_size=3).map(" ".join), min_size=1),
    st.lists(_words | st.sampled_from(" ,😀"), max_size=30),
)
def test_the_finder_agrees_with_a_regular_expression(names, pieces):
    text, longest_first = "".join(pieces).replace("😀", " 😀 "), sorted(names, key=len, reverse=True)
    expected = [match.span() for match in re.finditer(rf"(?<!\w)(?:{'|'.join(longest_first)})(?!\w)", text)]
    assert [each[:2] for each in NameFinder(names).find(text)] == expected


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["Apple"], "An apple from APPLE.", ["APPLE"]),
        (["Apple"], "all lower case apple", ["apple"]),
        (["US", "The", "C"], "The US told us. Us! C", ["US"]),
        (["C++", "AT&T"], "C, C++ and AT&T; AT T", ["C++", "AT&T"]),
        (["New York", "York Times"], "The New-York Times", ["New-York"]),
        (["Zoë", "O'Neil"], "İİ Zoe\u0308 O\u2019Neil", ["Zoe\u0308", "O\u2019Neil"]),
        (["東京"], "私は東京に行く", ["東京"]),
    ],
)
def test_names_as_people_write_them(names, text, expected):
    assert found(names, text) == expected


def test_context_settles_an_ambiguous_name():
    assert links("Paris lies in the French Republic.") == [("Paris", "Q1"), ("French Republic", "Q2")]
    assert links("Priam loved Paris.") == [("Priam", "Q4"), ("Paris", "Q3")]
    assert links("The prince Paris fled from Troy in May 1204.") == [("Paris", "Q3"), ("May 1204", "date")]
    assert links("Paris in 1900", dates=False) == [("Paris", "Q1")]


def test_dates():
    text = "On 4 August 1961, Aug. 4, 1961 or 1961-08-04, in the 1990s; not 3.1415, $1999, 12000 or May."
    assert [text[start:end] for start, end in date_spans(text)] == [
        "4 August 1961",
        "Aug. 4, 1961",
        "1961-08-04",
        "1990s",
    ]


def test_a_tagger_adds_other_spans(tiny):
    model = tiny("bert", "ForTokenClassification", id2label={0: "B-THING"}, label2id={"B-THING": 0})
    assert links("Priam sleeps", ner=model) == [("Priam", "Q4"), ("sleeps", "THING")]
    with pytest.raises(KnowgraftError, match="cannot tag"):
        links("Priam", ner=tiny())


def test_the_command_writes_what_it_reads_back(write, command, tmp_path):
    graph = write("g.csv", "Head;Relation;Tail\nAda;born in;Rome\nAda;also known as;Lady L\n")
    text = write("t.txt", "Lady L left Rome in 1840.\r\n\r\nNothing.\r\n", "utf-16")
    report = json.loads(command("link", text, "--graph", graph, "--out", tmp_path / "o.jsonl", "--json").stdout)
    assert (report["passages"], report["mentions"], report["other_spans"]) == (2, 2, 1)
    first, second = Corpus(tmp_path / "o.jsonl")
    assert first.mentions == ((0, 6, "Ada", ""), (12, 16, "Rome", ""), (20, 24, "", "date")) and second.is_linked


def test_published_linked_sets(write):
    evidence = {"sub_surface": "Ada", "obj_surface": "Roman", "masked_sentence": "The [MASK] Ada."}
    record = {"sub_uri": "Q1", "sub_label": "Ada", "obj_uri": "Q2", "obj_label": "Rome", "evidences": [evidence] * 2}
    trex = write("P19.jsonl", json.dumps(record))
    assert [each[:2] for each in Corpus(trex)] == [("The Roman Ada.", ((4, 9, "Q2", ""), (10, 13, "Q1", "")))]
    assert list(read_knowledge(trex).graph) == [("Q1", "P19", "Q2")]
    row = {"tokens": ["Ada", "of", "New", "York"], "h": ["ada", "Q1", [[0]]], "t": ["new york", "Q3", [[2, 3]]]}
    fewrel = write("val.json", json.dumps({"P19": [row]}))
    assert next(iter(Corpus(fewrel))).mentions == ((0, 3, "Q1", ""), (7, 15, "Q3", ""))
    assert read_knowledge(fewrel).facts.facts[0].object == "New York"
    row = {"sent": "New York is big", "ents": [["Q4", 4, 8, 0.4], ["Q3", 0, 8, 0.9], ["Q5", 12, 15, 0.1]]}
    assert next(iter(Corpus(write("dev.json", json.dumps([row]))))).mentions == ((0, 8, "Q3", ""),)


@pytest.mark.parametrize(
    ("mentions", "message"),
    [
        ([(0, 5, "Q1"), (3, 8, "Q2")], "line 2: the mentions at 0 to 5 and 3 to 8 overlap"),
        ([(6, 99, "Q1")], "line 2: the offsets 6 to 99"),
        ([(-1, 3, "Q1")], "offsets -1 to 3"),
        ([("x", 3, "Q1")], "whole number"),
        ([(0, 5, "Q99")], "'Q99', are missing from"),
        ([], "Nothing in .* links"),
    ],
)
def test_bad_mentions(write, tmp_path, mentions, message):
    record = {
        "text": "Paris is big",
        "mentions": [dict(zip(("start", "end", "id"), each, strict=True)) for each in mentions],
    }
    with pytest.raises(KnowgraftError, match=message):
        knowgraft.link(write("t.jsonl", "\n" + json.dumps(record)), GRAPH, tmp_path / "o.jsonl", entities=ENTITIES)
    assert not (tmp_path / "o.jsonl").exists()


def test_an_entity_missing_from_the_graph_is_named_and_loses_only_its_link():
    mentions = [{"start": 0, "end": 3, "entity": "Q99"}, {"start": 4.0, "end": 9, "entity": "priam"}]
    result = knowgraft.link([{"text": "Ada Priam", "mentions": mentions}], GRAPH, entities=ENTITIES)
    assert [each.entity for each in result.linked[0].mentions] == ["", "Q4"] and "'Q99' in text 1" in result.notices[0]


def test_a_corpus_streams(write, tmp_path):
    def peak(megabytes):
        lines = "".join(f"Priam é {at} {'x' * 1000}\n" for at in range(1000 * megabytes))
        corpus = write(f"{megabytes}.txt.gz", gzip.compress(lines.encode(), 1))
        tracemalloc.start()
        assert (
            knowgraft.link(corpus, GRAPH, tmp_path / f"{megabytes}.jsonl", entities=ENTITIES, dates=False).mentions
            == 1000 * megabytes
        )
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(16) < peak(4) + 3e6


@given(st.text("ab .", max_size=60), st.lists(st.tuples(st.integers(0, 59), st.integers(1, 9))), st.integers(1, 30))
def test_pieces_keep_every_mention_and_word(text, spans, size):
    spans = [Mention(at, at + length, "e") for at, length in spans if at + length <= len(text) and text[at] != " "]
    passage = Passage(text).adding(spans)
    pieces = list(passage.pieces(size))
    assert "".join(each.text for each in pieces).replace(" ", "") == text.replace(" ", "")
    assert [each.surface(own) for each in pieces for own in each.mentions] == list(
        map(passage.surface, passage.mentions)
    )


PEOPLE = [(f"p{at}", "born in", f"city{at % 4}") for at in range(24)]


@pytest.mark.parametrize("method", ["transe", "cooccurrence", "descriptions"])
def test_vectors_put_alike_entities_together(method, tiny, tmp_path):
    text = (
        [f"{head} lived in {tail} by the {tail}river" for head, _, tail in PEOPLE] if method == "cooccurrence" else None
    )
    entities = [
        {"name": head, "description": ["dog", "tree", "car", "fruit"][at % 4] * 1}
        for at, (head, _, _) in enumerate(PEOPLE)
    ]
    result = knowgraft.embed_entities(
        PEOPLE, tmp_path / "v.safetensors", method=method, text=text, entities=entities, model=tiny(), dimensions=6
    )
    saved = read_vectors(tmp_path / "v.safetensors")
    assert saved.ids == result.ids and np.array_equal(saved.matrix[:28], result.vectors)
    people = result.vectors[[result.ids.index(head) for head, _, _ in PEOPLE]]
    distances = np.linalg.norm(people[:, None] - people, axis=2) + 99 * np.eye(24)
    assert (distances.argmin(1) % 4 == np.arange(24) % 4).all()
    assert result.fit == (100 if method == "transe" else None)


def test_translation_loss_prefers_the_right_tail():
    right, wrong, never = torch.eye(2)[:1], torch.eye(2)[1:], torch.tensor([[False]])
    assert translation_loss(right, right, wrong, never) < translation_loss(wrong, right, wrong, never)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.txt", "3 2\nENTITY/French_Republic 1 2\nthe 0 0\nENTITY/Priam 3 4\n"),
        ("v.tsv", "<http://example.org/Q2>\t1\t2\nQ77\t0\t0\nQ4\t3\t4\n"),
        ("v.csv", "Vectors\n\nID;x;y\nfrance;1,0;2\nQ4;3;4\n"),
    ],
)
def test_other_peoples_vector_files(write, name, content):
    vectors = read_vectors(write(name, content)).of(read_knowledge(GRAPH, ENTITIES), name)
    assert dict(zip(vectors.ids, vectors.matrix.tolist(), strict=False)) == {"Q2": [1, 2], "Q4": [3, 4]}
    with pytest.raises(KnowgraftError, match="Use the same ids"):
        vectors.of(read_knowledge(PEOPLE), name)
