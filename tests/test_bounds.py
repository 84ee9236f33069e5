"""Ranks without whole scores, against the whole scores."""

import json

import numpy as np
import pytest

import knowgraft
from knowgraft.models import ModelOptions, resolve_model
from knowgraft.models.lm import LanguageModel, head

ANSWERS = ["dog", "small brown bird", "cat", "old man", "tree", "red light", "the beach", "violin", "a pile of laundry"]
TEMPLATES = ["[X] is near [Y].", "[Y] is what [X] has seen in the square."]
SUBJECTS = ["a boy", "the girl", "two women", "someone"]
KINDS = [("bert", "wordpiece"), ("gpt2", "bpe")]


@pytest.mark.parametrize("part", ["text", "answer", "rest"])
@pytest.mark.parametrize(("family", "kind"), KINDS)
def test_only_texts_below_their_rival_are_cut_short(speaker, monkeypatch, family, kind, part):
    monkeypatch.setattr(head, "VOCABULARY_BLOCK", 16)
    options = ModelOptions(device="cpu")
    model = LanguageModel(resolve_model(speaker(family, kind), options), options)
    rows = [(template, subject, answer) for template in TEMPLATES for subject in SUBJECTS for answer in ANSWERS]
    texts = model.prompter.filled(rows)
    firsts = np.arange(0, len(rows), len(ANSWERS))
    rivals = np.repeat(firsts + np.random.default_rng(0).integers(len(ANSWERS), size=len(firsts)), len(ANSWERS))
    whole = model.totals(texts, part)
    found = model.totals_against(texts, rivals, part)
    is_in = whole >= whole[rivals]
    assert found[is_in] == pytest.approx(whole[is_in], abs=1e-3)
    assert (found[~is_in] < found[rivals][~is_in]).all()
    assert (found >= whole - 1e-3).all()
    assert (found > whole + 0.01).any()


@pytest.mark.parametrize(("family", "kind"), KINDS)
def test_a_probe_has_the_same_figures_with_and_without_details(speaker, write, tmp_path, family, kind):
    rows = [(f"{subject} {answer}", "sees", answer, TEMPLATES[0]) for subject in SUBJECTS for answer in ANSWERS]
    facts = write("facts.csv", [("subject", "relation", "object", "template"), *rows])
    model = speaker(family, kind)
    (ranked,) = knowgraft.probe_facts(facts, model, answers="closed", k=3).results
    (whole,) = knowgraft.probe_facts(facts, model, answers="closed", k=3, details=tmp_path / "details").results
    assert ranked == whole
    lines = (tmp_path / "details").read_text().splitlines()
    assert {len(json.loads(line)["scores"]) for line in lines} == {len(ANSWERS)}
