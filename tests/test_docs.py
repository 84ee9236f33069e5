"""Each page's examples, in order, from a folder that holds only the reader's own files. Tiny models stand in."""

import re
import shlex
from pathlib import Path

import pytest
import transformers
from speakers import PEOPLE, PLACES

import knowgraft
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.models import resolve
from knowgraft.training import loop

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FACTS = [(name, "born in", PLACES[at % 4], "[X] was born in [Y].") for at, name in enumerate(PEOPLE)]


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def own_files(write, everyday, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("catalogue.csv", "shop.csv", "shop.xlsx"):
        knowgraft.write_taxonomy(everyday, name)
    knowgraft.write_taxonomy(
        knowgraft.Taxonomy.from_concepts([knowgraft.Concept("P:1", "physical quality")]), "pato.obo"
    )
    edges = [(concept.name, everyday[parent].name) for concept in everyday for parent in concept.parents]
    links = [(f"thing {at}", "is-a", f"thing {at // 2}") for at in range(2, 200)]
    write("graph.csv", [("head", "relation", "tail"), *links])
    write(
        "conceptnet.csv",
        [("head", "relation", "tail"), *((parent, "has-a", f"part {at}") for at, (_, parent) in enumerate(edges))],
    )
    write("pairs.csv", [("term", "hypernym"), *edges[:40]])
    write("pairs.tsv", "word1\tword2\tlabel\n" + "".join(f"{a}\t{b}\ttrue\n{a}\t{a}s\tfalse\n" for a, b in edges[:9]))
    write("edges.tsv", "".join(f"{child}\t{parent}\n" for child, parent in edges))
    write("products.csv", "sku,name\n1,a toy lion\n2,oak table\n")
    write("labelled.csv", [("text", "concept"), *((f"one {each}", each) for each in everyday.ids[3:8])])
    write("words.txt", "\n".join(everyday.names))
    write("new.csv", "name,definition\nkestrel,a small bird\n")
    for name in ("new_terms.txt", "terms.txt"):
        write(name, "kestrel\nbird\noboe\n")
    for name, facts in (("facts.csv", FACTS[:12]), ("training.csv", FACTS[12:])):
        write(name, [("subject", "relation", "object", "template"), *facts])
    for name in ("articles.txt", "drafts.txt"):
        write(name, "".join(f"{subject} lives in {place}.\n" for subject, _, place, _ in FACTS))
    write("entities.csv", "name,aliases\nAda,Lady L\n")
    for name, verb in (("questions.csv", "likes"), ("probe/rows.csv", "is"), ("exams/rows.csv", "was")):
        write(
            name,
            [
                ("question", "A", "B", "answer"),
                *((f"{each} {verb}", "dog", "cat", "AB"[at % 2]) for at, each in enumerate(everyday.names[:40])),
            ],
        )
    for name in ("sentences.csv", "new_sentences.csv"):
        write(name, [("text", "head", "tail", "label"), *((f"{a} likes {b}", a, b, b) for a, _, b, _ in FACTS)])
    write(
        "german.csv",
        [("Begriff", "Oberbegriff", "Abteilung", "Gruppe", "Artikel"), ("Hund", "Tier", "Haus", "Küche", "Topf")],
    )


@pytest.fixture
def stand_ins(tiny, speaker, monkeypatch):
    labels = {"id2label": {0: "contradiction", 1: "entailment"}, "max_position_embeddings": 512}
    folders = {"MiniLM": tiny, "mnli": lambda: tiny("bert", "ForSequenceClassification", **labels)}
    folders |= {"gpt2": lambda: speaker("gpt2", "bpe"), "bert-base": speaker}

    def folder_of(name, *_):
        return next(make() for part, make in folders.items() if part in name)

    monkeypatch.setattr(resolve, "download", lambda name, _: (None, folder_of(name)))
    for auto in (transformers.AutoTokenizer, transformers.AutoModelForCausalLM):
        load = auto.from_pretrained
        monkeypatch.setattr(
            auto,
            "from_pretrained",
            lambda name, *more, load=load, **options: load(
                folder_of(name) if name == "distilgpt2" else name, *more, **options
            ),
        )
    schedule = loop.Schedule.__init__
    monkeypatch.setattr(
        loop.Schedule,
        "__init__",
        lambda self, steps, *more, **options: schedule(self, min(steps, 2), *more, **options),
    )
    monkeypatch.setattr("knowgraft.inject.evaluator.general_sentences", lambda measured: ["A bird can fly."])


def run_line(line, command):
    words = shlex.split(
        re.sub(r"^accelerate launch .*? -m ", "", line).replace("/usr/share/wordnet", str(DEMO_TAXONOMY)), comments=True
    )
    if words[:1] != ["knowgraft"]:
        return
    saved = words[-1] if ">" in words else None
    if "apply" in words:  # the reader accepts every row first
        import openpyxl

        sheet = (book := openpyxl.load_workbook(words[2])).active
        column = next(cell.column for cell in sheet[1] if cell.value == "accept")
        sheet.cell(2, column, "yes")
        book.save(words[2])
    done = command(*words[1 : -2 if saved else None])
    assert done.exit_code in ((0, 1) if "--fail-on" in words else (0,)), f"{line}\n{done.stderr}"
    if saved:
        Path(saved).write_text(done.stdout)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page.stem != "benchmarks"], ids=lambda page: page.stem
)
def test_a_pages_examples_run(page, own_files, stand_ins, command):
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() * (language == "sh"):
            run_line(line, command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
            anchor
        )


def test_every_public_name_loads_and_is_documented():
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for name in knowgraft.__all__:
        assert getattr(knowgraft, name).__name__ == name
        assert f"`{name}" in manual or hasattr(getattr(knowgraft, name), "to_json")
