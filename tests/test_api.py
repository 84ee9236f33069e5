"""The Python interface: what every public function takes, documents, says and leaves alone."""

import ast
import inspect
import json
import re
import subprocess
import sys
import typing
from collections import Counter
from pathlib import Path

import pytest
import torch
import transformers
from docstring_parser import google
from sentence_transformers import SentenceTransformer
from speakers import PEOPLE, PLACES

import knowgraft
from knowgraft import KnowgraftError
from knowgraft.hierarchy.demo import DEMO_TAXONOMY
from knowgraft.parameters import parameters_of
from knowgraft.parameters.signatures import _DECLARATIONS

SOURCE = Path(knowgraft.__file__).parent
PUBLIC = {name: getattr(knowgraft, name) for name in dir(knowgraft)}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
FUNCTIONS |= {
    f"Memory.{name}": value
    for name, value in vars(knowgraft.Memory).items()
    if inspect.isfunction(value) and (name[0] != "_" or name == "__init__")
}
FACTS = [(name, "born in", PLACES[index % 4], "[X] was born in [Y].") for index, name in enumerate(PEOPLE)]


@pytest.mark.parametrize("name", [*FUNCTIONS, "ModelOptions", "ReadOptions", "TrainingConfig", "ProbeCallback"])
def test_every_parameter_is_documented_and_typed(name):
    function = FUNCTIONS.get(name) or PUBLIC[name]
    documented = [entry.arg_name.lstrip("*") for entry in google.parse(function.__doc__).params]
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    assert sorted(documented) == sorted(parameter.name for parameter in parameters)
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = typing.get_args(parameter.annotation)
            assert keywords.__annotations__.keys() <= parameters_of(function).keys()


def test_the_keywords_that_type_checkers_see_are_those_declared():
    for keywords, declarations in _DECLARATIONS.items():
        declared = {}
        for declaration in declarations:
            for owner in getattr(declaration, "option_classes", lambda own=declaration: [own])():
                declared |= typing.get_type_hints(owner)
        for name, annotation in typing.get_type_hints(keywords).items():
            assert annotation == declared[name], (keywords, name)


def test_every_result_type_is_exported():
    for name, function in FUNCTIONS.items():
        if hasattr(function, "command") and name != "demo":
            result = inspect.signature(function).return_annotation
            assert PUBLIC[result.__name__] is result and result.command == name.replace("_", " ")


def test_errors_name_keywords_in_python_and_flags_in_the_command(command, tmp_path, write):
    taken = write("taken.csv", "")
    cases = [
        ({"out": taken}, "pass `overwrite=True`", [taken], "pass --overwrite to"),
        ({"out": tmp_path / "o", "to": "doc"}, "`to` cannot be 'doc'", [tmp_path / "o", "--to", "doc"], "--to cannot"),
    ]
    for keywords, in_python, arguments, in_command in cases:
        with pytest.raises(KnowgraftError, match=in_python):
            knowgraft.convert(DEMO_TAXONOMY, **keywords)
        assert in_command in command("convert", DEMO_TAXONOMY, *arguments).stderr
    assert "'`colour`'" in command("info", DEMO_TAXONOMY, "--root", "`colour`").stderr
    with pytest.raises(TypeError, match="unexpected keyword argument 'layer'"):
        knowgraft.teach_hierarchy(DEMO_TAXONOMY, layer=1)


def modules(*folders):
    for folder in folders or [""]:
        for path in (SOURCE / folder).rglob("*.py"):
            yield path, ast.parse(path.read_text(encoding="utf-8"))


def test_no_error_names_a_flag():
    for path, tree in modules():
        for raised in (node for node in ast.walk(tree) if isinstance(node, ast.Raise) and "cli" not in path.parts):
            outside_commands = re.sub(r"`[a-z][^`]*`", "", ast.unparse(raised))
            assert not re.search(r"--[a-z]", outside_commands), (path, raised.lineno)


def test_no_class_name_is_used_twice():
    names = Counter(node.name for _, tree in modules() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_features_do_not_reach_into_a_network():
    for path, tree in modules(
        *"classification curate downstream facts hierarchy inject matching memory reasoning training".split()
    ):
        attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        assert attributes.isdisjoint({"network", "pipeline", "base_model", "get_input_embeddings"}), path


def test_a_loaded_model_gives_the_results_of_its_folder_and_stays_as_it_was(tiny, speaker, learnable, tmp_path):
    embedder = SentenceTransformer(str(tiny()))
    weights = {name: value.clone() for name, value in embedder.state_dict().items()}
    loaded, saved = knowgraft.probe_hierarchy(DEMO_TAXONOMY, [embedder, tiny()]).results
    assert loaded.scores == saved.scores and loaded.model == f"{tiny().name} (loaded)"
    knowgraft.teach_hierarchy(learnable, embedder, tmp_path / "taught", steps=3)
    assert all(torch.equal(value, weights[name]) for name, value in embedder.state_dict().items())

    folder = speaker("gpt2", "bpe")
    network = transformers.AutoModelForCausalLM.from_pretrained(folder).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    wanted = knowgraft.score("Ada lives in Rome.", folder).scores
    for model in (network, (network, tokenizer)):
        assert knowgraft.score("Ada lives in Rome.", model).scores == wanted
    assert network.training
    pipeline = transformers.pipeline("text-generation", network, tokenizer=tokenizer)
    assert knowgraft.score("Ada lives in Rome.", pipeline).scores == wanted
    knowgraft.memory_add(tmp_path / "memory", ["Ada lives in Rome."], network)
    assert knowgraft.memory_ask(tmp_path / "memory", "Ada lives in").model == str(folder)
    by_memory = [knowgraft.probe_facts(FACTS, model, memory=tmp_path / "memory") for model in (network, folder)]
    assert by_memory[0].results[0].scores == by_memory[1].results[0].scores


def test_a_loaded_model_is_read_as_it_is_now_and_not_from_the_cache(speaker):
    network = transformers.AutoModelForMaskedLM.from_pretrained(speaker())
    before = knowgraft.embed("Ada", network).vectors
    with torch.no_grad():
        network.bert.embeddings.LayerNorm.bias += 1
    assert knowgraft.embed("Ada", network).vectors != pytest.approx(before, abs=0.01)


def test_a_model_that_cannot_be_used_is_refused(speaker, tmp_path):
    network = transformers.AutoModelForMaskedLM.from_config(
        transformers.AutoConfig.for_model("bert", num_hidden_layers=0)
    )
    with pytest.raises(KnowgraftError, match=r"Give the pair \(model, tokenizer\)"):
        knowgraft.ask("Ada [MASK]", network)
    with pytest.raises(KnowgraftError, match="A model cannot be a Linear"):
        knowgraft.ask("Ada [MASK]", torch.nn.Linear(1, 1))
    network = transformers.AutoModelForMaskedLM.from_pretrained(speaker())
    with pytest.raises(KnowgraftError, match="must name its base"):
        knowgraft.teach_facts(FACTS, network, tmp_path / "out", adapter=True)


WATCHED = """
import csv, ctypes, gc, json, logging, random, signal, sys
import numpy, sentence_transformers, torch, transformers
import knowgraft

def state():
    loggers = [logging.getLogger(name) for name in ("", "transformers", "sentence_transformers")]
    return {
        "generators": (random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "csv": csv.field_size_limit(),
        "logs": [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers],
        "bars": transformers.logging.is_progress_bar_enabled(),
        "signals": signal.getsignal(signal.SIGINT),
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        "faiss": "faiss" in sys.modules,
        "allocator": list(tuned),
    }

tuned = []
sys.addaudithook(lambda event, arguments: event == "ctypes.dlsym" and arguments[1] == "mallopt" and tuned.append(1))
before = state()
for name, arguments, keywords in json.loads(sys.argv[1]):
    getattr(knowgraft, name)(*arguments, **keywords)
    changed = [part for part, value in state().items() if value != before[part]]
    assert not changed, (name, changed)
"""


def test_a_call_leaves_the_process_as_it_was(tiny, speaker, learnable, tmp_path):
    texts = [f"{name} was born in {place}." for name, _, place, _ in FACTS]
    rows = [{"text": f"{name} likes {place}", "mention": name, "labels": place} for name, _, place, _ in FACTS * 2]
    few = {"steps": 2, "dropout": 0.1}
    calls = [
        ("info", [DEMO_TAXONOMY], {}),
        ("teach_hierarchy", [learnable, tiny(), "taught"], few | {"geometry": "order", "adapter": True}),
        ("score_isa", [[["dog", "animal"]], "taught"], {}),
        ("place", [["kestrel"], DEMO_TAXONOMY, tiny()], {}),
        ("build", [["tree", "oak tree", "pine tree"], None, tiny()], {}),
        ("generate_reasoning", [learnable, "data"], {"hops": 1, "size": 60}),
        ("teach_reasoning", ["data", tiny(), "reasoner"], few),
        ("probe_facts", [FACTS, speaker()], {"learn": "soft"}),
        ("teach_facts", [texts, speaker(), "fused"], {"method": "fuse", "graph": FACTS, "limit": 2, **few}),
        ("teach_facts", [texts, speaker(), "judge"], {"method": "replace", "graph": FACTS, "limit": 2, **few}),
        ("flag", [texts, "judge"], {"graph": FACTS}),
        ("transfer", ["typing", rows, tiny()], few),
        ("memory_add", ["memory", texts, speaker("gpt2", "bpe")], {}),
        ("memory_add", ["memory", FACTS], {}),
        ("memory_ask", ["memory", "Ada was born in"], {}),
    ]
    script = [sys.executable, "-c", WATCHED, json.dumps(calls, default=str)]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
