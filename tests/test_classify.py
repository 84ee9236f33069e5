"""`classify`, with a tiny model whose weights are random: what it gets right, it has from words and from labels.

It is the one with a BPE tokenizer, since to the WordPiece one all new words are the same.
"""

import csv
import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import hierarchies, taxonomy_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

import knowgraft
from knowgraft import Classifier, KnowgraftError, Taxonomy, classify
from knowgraft.classification.classes import Classes
from knowgraft.classification.decoding import Decoder
from knowgraft.classification.learning import new_head
from knowgraft.classification.methods.box_embeddings import log_share_within
from knowgraft.classification.methods.hilap import TopDownDecoder
from knowgraft.classification.metrics import grade
from knowgraft.classification.review import most_useful
from knowgraft.classification.stacking import HeldOutSignals, fitted_weights
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.retrieval.search import softmax, unit
from knowgraft.retrieval.tfidf import Vocabulary, hashed_counts

# The taxonomy has none of these words, so only labelled items can teach them.
BRANDS = {"lion": "zorbex", "mouse": "quillam", "tiger": "vendrix", "jaguar": "hobnar"}
FILLERS = "small large old young red tame wild quick slow heavy light tall".split()


def branded(count, seed=0):
    draw = random.Random(seed)
    concepts = draw.sample((list(BRANDS) * count)[:count], count)
    return [(" ".join([*draw.sample(FILLERS, 3), BRANDS[each], str(seed)]), each) for each in concepts]


def firsts(result):
    return [item.concepts[0].id for item in result.items]


@pytest.fixture(scope="module")
def taught(tiny, everyday):
    return Classifier.fit(everyday, branded(80), tiny("roberta"), cache=False)


def test_the_taxonomy_alone_finds_leaves_and_claims_no_accuracy(tiny, everyday):
    result = classify(["two old Lions", "a mouse in the house"], everyday, tiny("roberta"))
    assert firsts(result) == ["lion", "mouse"]
    assert result.items[0].concepts[0].path == ("animal", "mammal", "big cat", "lion")
    assert result.held_out is None and any("No accuracy is claimed" in notice for notice in result.notices)


def test_labels_teach_new_words_and_other_concepts_stay_reachable(taught):
    assert [taught(text)[0].id for text, _ in branded(12, seed=1)] == [concept for _, concept in branded(12, seed=1)]
    assert taught("cheetah")[0].id == "cheetah"
    assert taught.held_out.items == 80 and taught.held_out.scores["top-1"] > 90


def test_labels_that_are_noise_get_no_high_claim(tiny, everyday):
    draw = random.Random(0)
    noise = [(text, draw.choice(list(BRANDS))) for text, _ in branded(150)]
    classifier = Classifier.fit(everyday, noise, tiny("roberta"))
    assert classifier.held_out.scores["top-1"] < 45
    assert (
        np.mean([item.concepts[0].score for item in classifier.classify([text for text, _ in branded(30, 1)])]) < 0.55
    )


@pytest.mark.parametrize("method", ["hierarchical", "boxes", "top-down"])
def test_each_variant_learns_and_is_saved(tiny, everyday, method, tmp_path):
    texts, concepts = zip(*branded(10, seed=1), strict=True)
    result = classify(
        texts, everyday.branch("mammal"), tiny("roberta"), train=branded(24), method=method, save=tmp_path / "c"
    )
    assert firsts(result) == list(concepts)
    assert classify(texts, classifier=tmp_path / "c").items == result.items


def test_the_order_of_rows_has_no_effect(taught, tiny, everyday):
    again = Classifier.fit(
        Taxonomy.from_concepts(list(everyday)[::-1]), branded(80)[::-1], tiny("roberta"), cache=False
    )
    assert again("old zorbex") == taught("old zorbex")


def test_a_long_text_is_read_in_parts_to_its_end(taught):
    parts = [f"{'the small old thing is here ' * 20}{end} lives here. " for end in ("lion", "mouse", "tiger")]
    reader = taught._scorer.reader
    whole = reader.read([("".join(parts),)], cached=False).dense[0]
    expected = unit(np.array(list(map(len, parts)), np.float32) @ reader.embedder.embed(parts, cached=False))
    assert np.allclose(whole, expected, atol=1e-4)


def test_an_item_can_have_several_concepts(tiny, everyday):
    pairs = zip(branded(120), branded(120, seed=2), strict=True)
    train = [(f"{one} {other}", [first, second]) for (one, first), (other, second) in pairs]
    classifier = Classifier.fit(everyday.branch("mammal"), train + branded(40, seed=3), tiny("roberta"))
    new = [*zip(branded(20, seed=4), branded(20, seed=5), strict=True)]
    found = classifier.classify([f"{one} {other}" for (one, _), (other, _) in new] + ["tame red vendrix"], top=1)
    wanted = [{first, second} for (_, first), (_, second) in new] + [{"tiger"}]
    assert sum({each.id for each in item.concepts} == own for item, own in zip(found, wanted, strict=True)) >= 18
    # In a wording that is new to it, the second is ranked but need not be sure.
    assert {each.id for each in classifier("old zorbex and wild quillam", top=2)} == {"lion", "mouse"}
    assert classifier.held_out.scores["F1"] > 85


def test_levels_and_confidence(taught, tiny, everyday, tmp_path):
    taught.save(tmp_path / "c")
    assert Classifier.load(tmp_path / "c", level=3)("old zorbex")[0].id == "big-cat"
    assert [each.id for each in taught("old red tame zorbex", confidence=0.8)] == ["lion"]
    stops = [taught("zorbex vendrix hobnar", confidence=confidence) for confidence in (0.9, 1)]
    assert [[each.id for each in own] for own in stops] == [["big-cat"], []]
    assert firsts(classify(["a rodent"], everyday, tiny("roberta"), level="any")) == ["rodent"]
    with pytest.raises(KnowgraftError, match="has 4 levels"):
        classify(["a"], everyday, tiny("roberta"), level=9)


def test_gold_leaves_out_what_was_trained_on(taught, write, tmp_path):
    taught.save(tmp_path / "c")
    seen = branded(80)[0]
    gold = write(
        "gold.csv",
        [("text", "concept"), ("tall zorbex", "lion"), (seen[0].upper(), seen[1]), ("tall quillam", "tiger")],
    )
    result = classify(gold, gold=gold, classifier=tmp_path / "c")
    scores = result.results[0].scores
    assert (result.results[0].items, scores["top-1"], scores["level 2"], scores["level 3"]) == (2, 50, 100, 50)
    assert any("gold.csv, line 3" in notice for notice in result.notices)
    with pytest.raises(KnowgraftError, match="item 1: these and all other gold items are also in training"):
        classify(["a"], gold=[seen], classifier=tmp_path / "c")


def test_a_saved_classifier_notices_what_has_changed(taught, tiny, everyday, tmp_path):
    taught.save(folder := tmp_path / "c")
    assert Classifier.load(folder, everyday, cache=False)("old zorbex") == taught("old zorbex")
    assert not any(b"zorbex" in file.read_bytes() for file in folder.iterdir())
    moved = Taxonomy.from_concepts(
        replace(each, parents=("rodent",)) if each.id == "lion" else each for each in everyday
    )
    with pytest.raises(KnowgraftError, match=r"'lion' \(id 'lion'\) differs in its parents"):
        Classifier.load(folder, moved)
    with pytest.raises(KnowgraftError, match="is not the model"):
        Classifier.load(folder, model=tiny("bert"))
    (folder / "arrays.safetensors").write_bytes(b"")
    with pytest.raises(KnowgraftError, match="missing or was changed"):
        Classifier.load(folder)
    (folder / "classifier.json").write_text('{"format_version": 2}')
    with pytest.raises(KnowgraftError, match="newer knowgraft"):
        Classifier.load(folder)


def test_the_command_adds_columns_and_its_sheet_comes_back(command, tiny, write, tmp_path):
    rows = [
        ("sku", "name", "price"),
        ("7", "=lion <b>", "-1"),
        ("8", "mouse", "2"),
        ("9", "zorbex", ""),
        ("10", "tiger", ""),
    ]
    items, out, sheet, page = (
        write("items.csv", rows),
        tmp_path / "out.csv",
        tmp_path / "sheet.csv",
        tmp_path / "p.html",
    )
    common = "classify", items, "--into", DEMO_TAXONOMY, "--model", tiny("roberta")
    done = command(*common, "--out", out, "--sheet", sheet, "--report", page, "--json")
    assert json.loads(done.stdout)["items"][0]["concepts"][0].keys() == {"id", "name", "path", "score"}
    written = list(csv.reader(out.read_text().splitlines()))
    assert [row[:4] for row in written[:2]] == [[*rows[0], "predicted id"], ["7", "'=lion <b>", "-1", "lion"]]
    assert "<b>" not in page.read_text().partition("<main>")[2]
    review = list(csv.DictReader(sheet.read_text().splitlines()))
    changes = {"zorbex": {"concept": "jaguar"}, "mouse": {"accept": "Yes"}, "tiger": {"accept": "no"}}
    write("sheet.csv", [list(review[0]), *(list((row | changes.get(row["name"], {})).values()) for row in review)])
    again = json.loads(command(*common, "--train", sheet, "--json").stdout)
    assert again["data"]["train"]["items"] == 2 and again["items"][2]["concepts"][0]["id"] == "jaguar"
    assert "never changed" in command(*common, "--out", items, "--overwrite").stderr


def test_models_are_compared_on_gold(tiny, everyday, tmp_path):
    gold = [(f"one {name}", name) for name in BRANDS]
    result = classify(["lion"], everyday, [tiny("roberta"), "random"], gold=gold)
    assert [each.gain is None for each in result.results] == [True, False]
    knowgraft.write_report(result, tmp_path / "p.html")
    assert "against the first" in (tmp_path / "p.html").read_text()


def lineage(parents, concept):
    return {concept}.union(*(lineage(parents, parent) for parent in parents[concept]))


@given(hierarchies(most_parents=2, most_concepts=14), st.integers(0, 99), st.booleans())
def test_probabilities_stops_and_scores_against_sets(parents, seed, any_level):
    taxonomy = taxonomy_of(parents)
    above = [lineage(dict(enumerate(taxonomy.parents)), concept) for concept in range(len(taxonomy))]
    top = set(taxonomy.roots.tolist()) if len(taxonomy.roots) == 1 else set()
    classes = Classes(taxonomy, any_level)
    decoder = Decoder(classes, None)
    draw = np.random.default_rng(seed)
    shares = softmax(3 * draw.normal(size=(6, len(classes))).astype(np.float32))
    summed = [
        [
            sum(share for share, each in zip(own, classes.concepts, strict=True) if concept in above[each])
            for concept in range(len(taxonomy))
        ]
        for own in shares
    ]
    assert np.allclose(decoder.along_hierarchy(shares), summed, atol=1e-5)
    for own, stops in zip(summed, decoder.stops(decoder.along_hierarchy(shares), 0.6), strict=True):
        sure = {concept for concept, share in enumerate(own) if share >= 0.6} - top
        assert stops.sum() == bool(sure)
        assert not any(stop in above[other] - {other} for stop in np.flatnonzero(stops) for other in sure)
    several = replace(decoder, several=True).along_hierarchy(shares)
    assert all((several[:, child] <= several[:, parent] + 1e-5).all() for child, parent in taxonomy.edges)
    gold = draw.choice(classes.concepts, 6)
    pairs = [
        (above[one] - top, above[other] - top)
        for one, other in zip(classes.concepts[shares.argmax(1)], gold, strict=True)
    ]
    scores = grade(decoder, shares, gold[:, None].tolist()).scores()
    assert scores["top-1"] == pytest.approx(100 * np.mean(classes.concepts[shares.argmax(1)] == gold))
    assert scores["hierarchical F1"] == pytest.approx(
        200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
    )


FORK = taxonomy_of({0: [], 1: [0], 2: [0], 3: [1], 4: [1], 5: [2]})


def test_top_down_follows_the_likelier_branch():
    shares = np.array([[0.31, 0.29, 0.4]], np.float32)
    assert [kind(Classes(FORK, False), None).ranked(shares, 2)[0].tolist() for kind in (Decoder, TopDownDecoder)] == [
        [[5, 3]],
        [[3, 5]],
    ]


def test_the_losses_prefer_the_right_answer_and_then_a_near_miss():
    def losses(method, label=3):
        head = new_head(method, Classes(FORK, False), 4)
        return [float(head.loss(4 * row[None], np.array([label]))) for row in torch.eye(3)]

    right, sibling, cousin = losses("flat")
    assert right < sibling == pytest.approx(cousin)
    right, sibling, cousin = losses("hierarchical")
    assert right < sibling < cousin - 0.1
    one, other, outside = losses("flat", label=1)
    assert one == pytest.approx(other) and one < outside
    boxes = torch.tensor([[[-9.0], [9]], [[0.5], [9]], [[3], [9]]])
    within, half, apart = log_share_within(torch.tensor([[[0.0], [1]]]), boxes)[0].exp()
    assert (within, half, apart) == pytest.approx((1, 0.5, 0), abs=0.05)


def test_stacking_finds_the_weights_that_made_the_labels():
    draw = np.random.default_rng(0)
    signals = draw.normal(size=(4000, 6, 2)).astype(np.float32)
    labels = (signals @ [2, -0.5] + draw.gumbel(size=(4000, 6))).argmax(axis=1)
    found = fitted_weights(
        [HeldOutSignals(signals, np.zeros((4000, 6)), labels[:, None] == np.arange(6))], {"a": 1, "b": 1}
    )
    assert found == pytest.approx({"a": 2, "b": -0.5}, abs=0.1)


def test_the_sheets_order_is_the_greedy_one():
    draw = np.random.default_rng(0)
    vectors, doubts = unit(draw.normal(size=(30, 3)).astype(np.float32)), draw.random(30, np.float32)
    nearness = np.exp(4 * (vectors @ vectors.T - 1))
    order = []
    while len(order) < 12:
        order.append(max(range(30), key=lambda each: nearness[[*order, each]].max(axis=0) @ doubts))
    found = list(most_useful(vectors, doubts))
    assert found[:12] == order and sorted(found) == list(range(30))


def test_tfidf_against_scikit_learn():
    texts = ["red kite red", "blue kite", "red saw blade", "blue blue blue"]
    counts = hashed_counts(texts, letters=False)
    ours = Vocabulary.of(counts).vectors(counts)
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(texts)
    peer.idf_ = np.log(5 / (peer.transform(texts) > 0).sum(axis=0).A1) + 0.1
    theirs = peer.transform(texts)
    assert np.allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)
