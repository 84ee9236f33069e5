"""place, build, audit and hypernyms, with tiny models: so the texts here say in words where each concept goes."""

import csv
import json
import random
import re
from dataclasses import replace

import numpy as np
import polars
import pytest
from helpers import named_edges

import knowgraft
from knowgraft import Concept, KnowgraftError, Taxonomy
from knowgraft.curate.scorer import examples, expansion
from knowgraft.formats.hypernyms import read_hypernyms
from knowgraft.formats.terms import read_terms


@pytest.fixture(scope="module")
def worded(everyday):
    def defined(concept):
        return replace(
            concept,
            definition="".join(f"a {everyday[above].name} that is {concept.id}" for above in concept.parents[:1]),
        )

    return Taxonomy.from_concepts(map(defined, everyday))


@pytest.fixture(scope="module")
def split(worded):
    """Some leaves, and the rest."""
    leaves = [concept for concept, below in zip(worded, worded.children, strict=True) if not below][::6]
    return leaves, Taxonomy.from_concepts(concept for concept in worded if concept not in leaves)


@pytest.fixture(scope="module")
def lexical(worded, tmp_path_factory):
    """A model of random word vectors, to which texts are alike as far as they share words."""
    words = sorted({word for each in worded for word in re.findall(r"\w+", f"{each.name} {each.definition}".lower())})
    draw, path = random.Random(0), tmp_path_factory.mktemp("vectors") / "lexical.txt"
    path.write_text("".join(f"{word} {' '.join(f'{draw.gauss(0, 1):.3f}' for _ in range(64))}\n" for word in words))
    return path


@pytest.fixture(autouse=True)
def brief_learning(monkeypatch):
    monkeypatch.setattr(expansion, "FOR_NEW_TERMS", expansion.Effort(3000, 8))
    monkeypatch.setattr(expansion, "FOR_OWN_EDGES", expansion.Effort(6000, 8))


def accept_all(sheet):
    header, *rows = csv.reader(sheet.read_text("utf-8-sig").splitlines())
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([header, *(["yes", *row[1:]] for row in rows)])


def test_place_review_and_apply(split, worded, tiny, command, write, tmp_path):
    leaves, rest = split
    source, sheet = tmp_path / "rest.csv", tmp_path / "review.csv"
    knowgraft.write_taxonomy(rest, source)
    terms = write(
        "terms.csv",
        [("id", "name", "definition"), *((each.id, each.name, each.definition) for each in [*leaves, leaves[0]])],
    )
    result = json.loads(command("place", terms, "--into", source, "-m", tiny(), "--sheet", sheet, "--json").stdout)
    assert [(each["term"], each["parents"][0]["id"]) for each in result["placements"]] == [
        (each.name, each.parents[0]) for each in [*leaves, leaves[0]]
    ]
    first = result["placements"][0]["parents"]
    scores = [parent["score"] for parent in first]
    assert scores == sorted(scores, reverse=True)
    assert 0.5 < scores[0] <= 1
    assert first[0]["path"] == [rest.names[at] for at in rest.lineage(rest.index[first[0]["id"]])]
    assert set(first[0]["siblings"]) <= {each.name for each in rest if first[0]["id"] in each.parents}
    assert first[0]["name"].split()[0] in first[0]["matching_words"]
    assert result["held_out"]["top_1"] > 90
    accept_all(sheet)
    knowgraft.apply(sheet, source, tmp_path / "whole.csv")
    assert knowgraft.read_taxonomy(tmp_path / "whole.csv") == worded


def test_held_out_accuracy_is_low_where_there_is_nothing_to_learn():
    draw = random.Random(0)
    concepts = [
        Concept(str(at), f"w{draw.random()}"[3:], "", (str(draw.randrange(20)),) * (at >= 20)) for at in range(200)
    ]
    result = knowgraft.place(["x"], Taxonomy.from_concepts(concepts), "random")
    assert result.held_out.top_1 < 20
    assert result.placements[0].parents[0].score < 0.3


def test_what_was_learned_is_cached_and_free_of_row_order(split, lexical, own_cache, monkeypatch):
    leaves, rest = split
    first = knowgraft.place(leaves, rest, lexical)
    assert knowgraft.place(leaves[::-1], Taxonomy.from_concepts(reversed(list(rest))), lexical, cache=False).placements[
        -1
    ].parents[0].score == pytest.approx(first.placements[0].parents[0].score, abs=1e-3)
    (stored,) = (own_cache / "scorers").iterdir()
    stored.write_bytes(b"damaged")
    assert knowgraft.place(leaves, rest, lexical).placements == first.placements
    monkeypatch.setattr(expansion, "train_reranker", None)
    assert knowgraft.place(leaves, rest, lexical).placements == first.placements
    with pytest.raises(TypeError):
        knowgraft.place(leaves, Taxonomy.from_concepts([*rest, leaves[0]]), lexical)


def test_duplicates_and_strangers_are_flagged(write):
    """With word vectors in which each family lies along its own axis."""
    words = {"pets": ["dog", "cat", "pony", "hamster"], "tools": ["saw", "drill", "hammer", "axe"]}
    draw, lines, concepts = random.Random(0), {}, [Concept("c++", "C++ Guides", "", ("tools",), ("handbook",))]
    for axis, (parent, children) in enumerate(words.items()):
        for word in [parent, *children, "new" + parent]:
            lines[word] = [4.0 * (at == axis) + draw.gauss(0, 0.6) for at in range(40)]
        concepts += [Concept(parent, parent), *(Concept(child, child, "", (parent,)) for child in children)]
    lines |= {
        "hound": lines["dog"],
        "opera": [-4.0 * (at < 2) + draw.gauss(0, 0.6) for at in range(40)],
        "guides": lines["tools"],
    }
    vectors = write("vectors.txt", "".join(f"{word} {' '.join(map(str, values))}\n" for word, values in lines.items()))
    placed = knowgraft.place(
        ["DOGS", "hound", "Hand-book", "C# guides", "opera"], Taxonomy.from_concepts(concepts), vectors
    ).placements
    assert [each.duplicate_of and each.duplicate_of.id for each in placed] == ["dog", "dog", "c++", None, None]
    assert [each.fits_nowhere for each in placed] == [False] * 4 + [True]


def test_build_finds_the_hierarchy_whatever_the_order(worded, lexical, command, write, tmp_path):
    rows = [(each.id, each.name, each.definition) for each in worded]
    knowgraft.write_taxonomy(worded, tmp_path / "gold.csv")
    for name in "ab":
        random.Random(name).shuffle(rows)
        terms = write("terms.csv", [("id", "name", "definition"), *rows])
        run = command(
            "build",
            terms,
            "--out",
            tmp_path / f"{name}.csv",
            "-m",
            lexical,
            "--gold",
            tmp_path / "gold.csv",
            "--json",
            "--no-cache",
        )
    result = json.loads(run.stdout)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert (tmp_path / "a.csv").read_text().startswith("id,name,definition,parent\n")
    assert sorted(knowgraft.read_taxonomy(tmp_path / "a.csv").require_acyclic().ids) == sorted(worded.ids)
    assert result["scores"]["edge"]["f1"] > 90
    assert all(0 <= edge["confidence"] <= 1 for edge in result["edges"])


NAMES = ["oak tree", "Tree", "red oak tree", "pine tree", "knife", "bread knife", "steak knife", "pine tree"]


@pytest.mark.parametrize(
    ("options", "root"), [({"root": "things"}, "things"), ({"root": "KNIFE"}, "knife"), ({"tree": True}, "Tree")]
)
def test_build_under_one_root(options, root):
    result = knowgraft.build(NAMES, model="random", **options)
    assert [edge.name for edge in result.edges if edge.parent is None] == [root]
    assert {("red oak tree", "oak tree"), ("bread knife", "knife")} < set(named_edges(result.taxonomy))
    assert "each taken once: 1" in result.notices[0]


def test_namesakes_with_different_definitions_stay_apart():
    terms = [("bank", "a slope"), ("bank", "a firm"), "slope", "firm"]
    assert {("bank", "slope"), ("bank", "firm")} <= set(named_edges(knowgraft.build(terms, model="random").taxonomy))


def backwards(numbers):
    """Trees in a style that the shipped weights get wrong: a parent's definition lists its children."""
    concepts = []
    for tree in numbers:
        names = [f"q{random.Random(9 * tree + at).getrandbits(30):x}" for at in range(6)]
        concepts += [Concept(names[0], names[0], "a " + ", ".join(names[1:]))]
        concepts += [Concept(name, name, "some thing", (names[0],)) for name in names[1:]]
    return Taxonomy.from_concepts(concepts)


def test_build_learns_another_style_and_tunes_the_model(tiny, monkeypatch, own_cache):
    monkeypatch.setattr(examples, "MIN_TO_TUNE_MODEL", 50)
    monkeypatch.setattr(examples, "EPOCHS", 10)
    gold = backwards([100, 101])
    plain, learned, again = (
        knowgraft.build(gold, model=tiny(), gold=gold, learn_from=each) for each in (None, *[backwards(range(25))] * 2)
    )
    assert plain.scores["edge"].f1 < learned.scores["edge"].f1 == 100
    assert again.edges == learned.edges
    assert b"pointer/body" in next((own_cache / "scorers").iterdir()).read_bytes()


@pytest.fixture(scope="module")
def damaged(worded):
    concepts = {concept.id: concept for concept in worded}
    leaves = [concept for concept, below in zip(worded, worded.children, strict=True) if not below]
    moved, lost, copied, doubled, looped = leaves[0], leaves[40], leaves[60], leaves[80], leaves[100]
    above = worded[looped.parents[0]]
    concepts[moved.id] = replace(moved, parents=leaves[-1].parents)
    concepts[lost.id] = replace(lost, parents=())
    concepts["copy"] = replace(copied, id="copy", name=copied.name.upper())
    concepts[doubled.id] = replace(doubled, parents=(*doubled.parents, *worded[doubled.parents[0]].parents))
    concepts[above.id] = replace(above, parents=(*above.parents, looped.id))
    concepts["low"] = Concept("low", "wild zebu", "a zebu that is free", leaves[20].parents)
    concepts["high"] = Concept("high", "zebu", leaves[20].definition, ("low",))
    wanted = {
        "cycle": above.id,
        "wrong-parent": moved.id,
        "orphan": lost.id,
        "redundant-edge": doubled.id,
        "near-duplicate": "copy",
        "reversed-edge": "high",
    }
    return Taxonomy.from_concepts(concepts.values()), wanted


def test_audit_finds_each_kind_of_fault_and_its_sheet_mends_them(damaged, worded, command, tmp_path):
    taxonomy, wanted = damaged
    source, sheet = tmp_path / "damaged.json", tmp_path / "review.csv"
    knowgraft.write_taxonomy(taxonomy, source)
    run = command("audit", source, "-m", "random", "--sheet", sheet, "--json")
    findings = json.loads(run.stdout)["findings"]
    assert run.exit_code == 0
    assert {each["code"]: each["concept"] for each in reversed(findings)} == wanted
    assert [each["score"] for each in findings] == sorted((each["score"] for each in findings), reverse=True)
    assert command("audit", source, "-m", "random", "--fail-on", "orphan,cycle").exit_code == 1
    accept_all(sheet)
    assert "by hand" in knowgraft.apply(sheet, source, tmp_path / "mended.json").skipped[0]
    mended = knowgraft.read_taxonomy(tmp_path / "mended.json")
    assert all(mended[each.id] == each for each in worded)
    assert mended["low"].parents == ("high",)


def test_a_sound_taxonomy_passes(worded):
    assert not knowgraft.audit(worded, "random", fail_on="any", min_score=0.5).failed


@pytest.mark.parametrize("most_examples", [3000, 40])
def test_each_concept_is_judged_by_a_ranker_that_did_not_train_on_it(worded, monkeypatch, most_examples):
    def marked(start, lists, rows, *_):
        """A ranker that tells, by its logit for none, which fold it never saw."""
        (unseen,) = set(range(expansion.FOLDS)) - set(turns[turns < most_examples][rows] % expansion.FOLDS)
        marks = {"none.2.weight": 0 * start.weights["none.2.weight"], "none.2.bias": np.float32([unseen])}
        return replace(start, weights=start.weights | marks)

    turns = np.random.default_rng(0).permutation(len(worded))
    monkeypatch.setattr(expansion, "train_reranker", marked)
    monkeypatch.setattr(expansion, "FOR_NEW_TERMS", expansion.Effort(most_examples, 1))
    embedder = knowgraft.models.Embedder("random", knowgraft.models.ModelOptions())
    scores = expansion.ExpansionScorer(expansion.Terms.embedded(worded, embedder), embedder).score_own()
    assert (scores.logits[:, -1] == turns % expansion.FOLDS).all()
    assert all(set(own) <= set(listed) for own, listed in zip(worded.parents, scores.candidates.tolist(), strict=True))


VOCABULARY = ["seabird", "bread", "gull", "tern", "tool", "flour", "river", *(f"word{at}" for at in range(150))]


def test_hypernyms_learns_from_pairs(command, write):
    train = write(
        "train.csv",
        [
            ("Term", "Hypernyms"),
            *((f"{at} {word}", above) for at in range(30) for word, above in (("loaf", "bread"), ("saw", "tool"))),
        ],
    )
    files = (
        write("terms.txt", "rye loaf\nband saw\ntool\n"),
        "--vocabulary",
        write("words.txt", "\n".join(VOCABULARY)),
        "--gold",
        write("gold.txt", "rye loaf\tbread\nband saw\ttool\n"),
    )
    before, after = (
        json.loads(command("hypernyms", *files, *more, "-m", "random", "--json").stdout)
        for more in ([], ["--train", train])
    )
    assert before["scores"]["MAP"] < after["scores"]["MAP"] == 100
    assert "tool" not in [each["name"] for each in after["results"][2]["hypernyms"]]


def test_a_corpus_and_the_oracle_supply_candidates():
    corpus = [
        "The tern is a seabird.",
        "A seabird such as the tern.",
        "Bread needs flour.",
        *(f"filler{at}" for at in range(40)),
    ]

    def found(**options):
        return [
            each.name
            for each in knowgraft.hypernyms(["Tern"], VOCABULARY, "random", candidates=2, top=3, **options)
            .results[0]
            .hypernyms
        ]

    assert found(corpus=corpus, rerank=False) == ["seabird"]
    assert "seabird" in found(corpus=corpus)
    assert "river" not in found()
    assert "river" in found(gold={"tern": "river"}, oracle=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "class\n\n oak,  red \r\ntitle"),
        ("a.txt", "Name\nclass\noak, red\ntitle\n"),
        ("a.csv", 'New terms, May\n\nTERM\nclass\n"oak, red"\ntitle\n'),
        ("a.csv", "class\noak, red\ntitle\n"),
        ("a.csv", "Term;Source\nclass;x\noak, red;\n;\ntitle;y\n"),
        ("a.csv", '```csv\nid,name\n1,class\n2,"oak, red"\n3,title\n```\n'),
        ("a.terms", "0\tclass\n1\toak, red\n2\ttitle\n"),
        ("a.txt", "class\tConcept\noak, red Concept\ntitle\tEntity\n"),
        ("a.tsv", "My list\nLabel\tID\nclass\t7\noak, red\t8\ntitle\t9\n"),
        ("a.json", '["class", {"name": "oak, red"}, "title"]'),
    ],
)
def test_terms_as_people_save_them(name, text, write):
    assert [term.name for term in read_terms(write(name, text)).terms] == ["class", "oak, red", "title"]


def test_a_semeval_line_is_no_header(write):
    assert len({term.name for term in read_terms(write("a.txt", "gene code\tConcept\nflu\tConcept\n")).terms}) == 2


def test_terms_as_objects():
    frame = polars.DataFrame({"Term": ["oak"], "Description": ["a tree"]})
    for given in (frame, [("oak", "a tree"), ""], [{"name": "oak", "definition": "a tree"}]):
        assert read_terms(given).terms == [Concept("", "oak", "a tree")]


def test_semeval_files_pair_up_by_line(write):
    terms, gold = (
        write("data/x.data.txt", "oak\tConcept\nElm\tEntity\n"),
        write("gold/x.gold.txt", "tree\tplant\nperson\n"),
    )
    assert (
        read_hypernyms(terms) == read_hypernyms(gold, ["oak", "Elm"]) == {"oak": ["tree", "plant"], "Elm": ["person"]}
    )
    assert list(read_hypernyms(write("data/x.data.txt", "parent care\tConcept\nflu\tConcept\n")))[1] == "flu"
    common = write("common.txt", "disease\tstate\ndisease\tinfection\ndisease\tlesion\n")
    assert read_hypernyms(common, ["disease", "flu", "ulcer"])["flu"] == ["disease", "infection"]
    with pytest.raises(KnowgraftError, match="2 lines for 3 terms"):
        read_hypernyms(gold, ["oak", "Elm", "ash"])


@pytest.mark.parametrize(
    ("terms", "arguments", "message"),
    [
        ("\n\n", "place {terms} --into {tree}", "no terms"),
        ("name,definition\n,a tree\n", "place {terms} --into {tree}", "line 2: the row has no name"),
        ("id,name\n1,oak\n1,elm\n", "build {terms}", "line 3: the id '1'"),
        ("oak,a tree\nelm,a tree\n", "build {terms}", "no header"),
        ("oak\nOAK\n", "build {terms}", "only one term"),
        ("oak\nelm\n", "build {terms} --gold {tree}", "none of the terms"),
        ("oak\nelm\n", "build {terms} --out {terms} --overwrite", "source itself"),
        ("oak\n", "place {terms} --into {tree} --sheet {tree} --overwrite", "source itself"),
        ("oak\n", "place {terms} --into {tree} --sheet a.pdf", "should end in"),
        ("oak\n", "audit {tree} --fail-on typo", "cannot be 'typo'"),
        ("oak\n", "hypernyms {terms} --vocabulary {terms} --first bm25", "needs a --corpus"),
        ("oak\n", "hypernyms {terms} --vocabulary {terms} --oracle", "needs --gold"),
    ],
)
def test_bad_input(terms, arguments, message, write, command):
    paths = {"terms": write("terms.csv", terms), "tree": write("tree.csv", "child,parent\ndog,pet\n")}
    run = command(*(part.format(**paths) for part in arguments.split()), "-m", "random")
    assert (run.exit_code, message in run.stderr) == (2, True)


def test_the_smallest_inputs(write):
    tree = write("tree.csv", "child,parent\ndog,pet\n")
    assert knowgraft.place(["!"], tree, "random").placements[0].parents
    assert knowgraft.audit(tree, "random").held_out.concepts == 1
    assert knowgraft.build(["?", "!"], model="random", tree=True).roots == 1
    assert knowgraft.hypernyms(["pet"], ["pet"], "random").results[0].hypernyms == []


def test_definitions_that_only_start_alike_are_no_duplicates(write):
    formula = " ".join(["a quality of a bearer"] * 4)
    words = {"a": 0, "quality": 0, "of": 0, "bearer": 0, "bent": 1, "cut": 4, "crooked": 1, "angle": 2, "blade": 3}
    rows = [f"{word} {' '.join(str(int(axis == own)) for axis in range(5))}" for word, own in words.items()]
    bent = Concept("bent", "bent", f"{formula} {'angle ' * 20}", ("top",))
    taxonomy = Taxonomy.from_concepts([Concept("top", "top"), bent])
    terms = [("cut", f"{formula} {'blade ' * 20}")], [("crooked", bent.definition)]
    model = write("words.txt", "\n".join(rows))
    other, same = (knowgraft.place(each, taxonomy, model).placements[0].duplicate_of for each in terms)
    assert (other, same.id) == (None, "bent")


def test_place_claims_no_accuracy_for_items(split, tiny):
    leaves, rest = split
    products = [
        f"Deluxe {each.name} gift set with a free bag, size {number}" for number, each in enumerate([*leaves] * 3)
    ]
    result = knowgraft.place(products, rest, tiny())
    assert result.held_out is None and any("knowgraft classify" in notice for notice in result.notices)
    assert max(each.parents[0].score for each in result.placements) < 0.4
