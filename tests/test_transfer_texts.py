"""`transfer classification` and `transfer retrieval`."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score
from speakers import PEOPLE, PLACES

import knowgraft
from knowgraft import KnowgraftError
from knowgraft.downstream.metrics import NDCG
from knowgraft.knowledge.items import Item

CORPUS = {"d1": "lion", "d2": "a small mouse", "d3": "tiger", "d4": "oak"}
QUERIES = {"q1": "lion", "q2": "tiger", "q3": "never judged"}
JUDGED = [("q1", "d1", 2), ("q1", "d4", 0), ("q2", "d2", 1)]


def test_classification_is_learned_and_predicts(speaker, tmp_path):
    draw = random.Random(0)
    places = draw.choices(PLACES[:2], k=120)
    rows = [{"name": " ".join(draw.sample(PEOPLE, 3)), "description": place, "concept": place} for place in places]
    test = [*rows[100:], {"name": PEOPLE[0], "description": PLACES[2], "concept": "new"}]
    options = {"epochs": 6, "learning_rate": 3e-3, "precision": "float32", "out": tmp_path / "tuned"}
    result = knowgraft.transfer("classification", rows[:100], speaker(spread=0.02), test=test, **options)
    assert result.results[0].score == pytest.approx(100 * 20 / 21)
    assert any("1 test rows have a label that no training row has" in notice for notice in result.notices)
    predicted = knowgraft.predict([f"{PEOPLE[0]} {place}" for place in PLACES[:2]], tmp_path / "tuned")
    assert [each.labels for each in predicted.predictions] == [[place] for place in PLACES[:2]]


def lines(texts):
    return "".join(json.dumps({"_id": key, "text": text}) + "\n" for key, text in texts.items())


@pytest.fixture
def beir(write, tmp_path):
    write("beir/corpus.jsonl", lines(CORPUS))
    write("beir/queries.jsonl", lines(QUERIES))
    write("beir/qrels/train.tsv", "query-id\tcorpus-id\tscore\nq3\td4\t1\n")
    write(
        "beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\n" + "".join("{}\t{}\t{}\n".format(*row) for row in JUDGED)
    )
    return tmp_path / "beir"


def test_retrieval_in_each_format_ranks_by_cosine(beir, tiny, write):
    vectors = knowgraft.embed([QUERIES["q2"], *CORPUS.values()], tiny()).vectors
    cosines = vectors[1:] @ vectors[0] / np.linalg.norm(vectors[1:], axis=1)
    expected = 50 + 50 / np.log2(2 + (cosines > cosines[1]).sum())
    trec = write("judged.txt", "".join("{} 0 {} {}\n".format(*row) for row in JUDGED))
    pairs = [
        {"query": QUERIES[query], "document": CORPUS[document], "score": score}
        for query, document, score in [*JUDGED, ("q2", "d3", 0)]
    ]
    results = [
        knowgraft.transfer("retrieval", data, tiny(), test=test)
        for data, test in ((beir, None), (beir, trec), (pairs, None))
    ]
    assert [each.results[0].score for each in results] == pytest.approx([expected] * 3)
    assert results[0].data["test"] == 2 and knowgraft.compare(results[:2])


def test_a_judgement_of_nothing_names_its_row(beir, tiny, write):
    write("beir/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq1\td9\t1\n")
    with pytest.raises(KnowgraftError, match="line 2: there is no document with the id 'd9'"):
        knowgraft.transfer("retrieval", beir, tiny())


@given(st.lists(st.integers(0, 3), min_size=2, max_size=25).filter(any))
def test_ndcg_against_scikit_learn(gains):
    relevant = {str(rank): gain for rank, gain in enumerate(gains) if gain}
    item = Item("", labels=tuple(relevant), gains=tuple(relevant.values()))
    counts = np.array(NDCG.count([item], [list(map(str, range(len(gains))))]))
    assert NDCG.score(counts[0]) == pytest.approx(100 * ndcg_score([gains], [-np.arange(len(gains))], k=10))


def test_retrieval_refuses_a_dev_that_it_would_ignore(beir, tiny):
    with pytest.raises(KnowgraftError, match="no use for `dev`"):
        knowgraft.transfer("retrieval", beir, tiny(), dev=beir / "qrels/train.tsv")
