import json
import re
import subprocess
import sys

import pytest

import knowgraft
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.hierarchy.properties import PROPERTIES


def test_info_and_convert(command, tmp_path):
    assert command("convert", DEMO_TAXONOMY, tmp_path / "t.ttl", "--root", "big cat").exit_code == 0
    found = json.loads(command("info", tmp_path / "t.ttl", "--json").stdout)
    assert (found["concepts"], found["edges"], found["roots"], found["format_version"]) == (6, 5, 1, 1)


@pytest.mark.parametrize("repeat", [[], ["--model"]])
def test_probe_json(command, tiny, repeat):
    found = json.loads(
        command("probe", "hierarchy", DEMO_TAXONOMY, "--model", tiny(), *repeat, "random", "--json", "--seed", 3).stdout
    )
    assert [result["model"] for result in found["results"]] == [str(tiny()), "random"]
    for result in found["results"]:
        assert list(result["scores"]) == [*PROPERTIES, "P-*", "A-*", "S-*", "All"]
        assert list(result["ternaries"]) == list(PROPERTIES)
        assert result["revision"] and result["precision"] in ("float32", "bfloat16")
    assert (found["seed"], len(found["data"]["digest"]), found["options"]["pooling"]) == (3, 64, "auto")


def test_teach_then_compare(command, tiny, tmp_path, write):
    arguments = ("teach", "hierarchy", DEMO_TAXONOMY, "--model", tiny(), "--epochs", 2, "--json")
    saved = [
        write(f"{loss}.json", command(*arguments, "--loss", loss, "--out", tmp_path / loss).stdout)
        for loss in ("ternary", "triplet")
    ]
    first, second = (json.loads(path.read_text()) for path in saved)
    assert first["before"] == second["before"]
    compared = json.loads(command("compare", *saved, "--json").stdout)["comparisons"]
    assert [row["differences"]["All"] for row in compared] == pytest.approx(
        [second["after"]["All"] - first["after"]["All"]]
    )


def test_demo(command, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command("demo", "--model", tiny())
    assert re.search(
        r"labelled items were kept out.*% after.*model-written.*before +after.*Retention", result.stdout, re.DOTALL
    )
    assert not list(tmp_path.iterdir())


def test_names_are_printed_as_text(command, write):
    result = command("info", write("t.csv", "child,parent\n[bold]x[/oops],\x1b[2Jtop\n"))
    assert "[bold]x[/oops]" in result.stdout
    assert "\x1b" not in result.stdout


def test_a_cycle_is_reported_refused_and_broken(command, write, tmp_path):
    path = write("t.csv", "child,parent\nb,a\nc,b\nd,c\nb,d\n")
    assert "b -> d -> c -> b" in command("info", path).stdout
    for arguments in (("probe", "hierarchy", path, "--model", "random"), ("convert", path, tmp_path / "o.csv")):
        refused, broken = command(*arguments), command(*arguments, "--break-cycles")
        assert (refused.exit_code, broken.exit_code) == (2, 0)
        assert re.search(r"b -> d -> c -> b.*--break-cycles", refused.stderr)
        assert "break cycles: 1 (b -> d)" in broken.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["info", "nowhere.csv"], "nowhere.csv does not exist"),
        (["info", DEMO_TAXONOMY, "--format", "doc"], "--format cannot be"),
        (["info", DEMO_TAXONOMY.parent], "not WordNet"),
        (["info", DEMO_TAXONOMY, "--report", DEMO_TAXONOMY, "--overwrite"], "should end in .html"),
        (["probe", "hierarchy", DEMO_TAXONOMY, "--model", "nobody/nothing"], "cannot be reached"),
        (["probe", "hierarchy", DEMO_TAXONOMY, "--model", DEMO_TAXONOMY], "not a word2vec"),
        (["probe", "hierarchy", DEMO_TAXONOMY, "--model", "random", "--root", "saw"], "too flat"),
        (["probe", "hierarchy", DEMO_TAXONOMY, "--model", "random", "--distance", "poincare"], "--geometry poincare"),
        (["probe", "hierarchy", DEMO_TAXONOMY, "--model", "random", "--seed", "-1"], "--seed"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(command, arguments, message):
    result = command(*arguments, "--json")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_help_reading_and_a_cached_probe_load_no_torch(tiny):
    knowgraft.probe_hierarchy(DEMO_TAXONOMY, tiny(), by_layer=True)
    script = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop(1).split())); from knowgraft.cli import main; main()"
    )
    for barred, *arguments in (
        ("torch sklearn", "--help"),
        ("torch", "info", DEMO_TAXONOMY),
        ("torch", "probe", "hierarchy", DEMO_TAXONOMY, "--model", tiny(), "--by-layer"),
    ):
        assert subprocess.run([sys.executable, "-c", script, barred, *arguments], capture_output=True).returncode == 0
