import json
import shutil

import pytest
import torch
import transformers
from datasets import Dataset
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from speakers import PEOPLE, PLACES

import knowgraft
from knowgraft.hierarchy.demo import DEMO_TAXONOMY

FACTS = [(name, "born in", PLACES[at % 4], "[X] was born in [Y].") for at, name in enumerate(PEOPLE)]
QUIET = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "use_cpu": True, "learning_rate": 0.01}


def logged(trainer, name):
    return {line["step"]: line[name] for line in trainer.state.log_history if name in line}


def test_it_logs_facts_and_leaves_training_as_it_was(speaker, tmp_path, own_cache):
    def trained(probed):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder := speaker("gpt2", "bpe", spread=0.1))
        rows = [tokenizer(f"{name} was born in {place}.") for name, _, place, _ in FACTS]
        trainer = transformers.Trainer(
            transformers.AutoModelForCausalLM.from_pretrained(folder),
            transformers.TrainingArguments(tmp_path, max_steps=5, logging_steps=2, **QUIET),
            transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
            rows,
            processing_class=tokenizer,
        )
        if probed:
            trainer.add_callback(knowgraft.ProbeCallback(trainer, facts=FACTS, every=2))
        trainer.train()
        return trainer

    plain, probed = trained(False), trained(True)
    assert all(map(torch.equal, plain.model.parameters(), probed.model.parameters(), strict=True))
    assert logged(probed, "loss") == logged(plain, "loss") and list(logged(probed, "facts/MRR")) == [0, 2, 4, 5]
    assert not list(own_cache.iterdir())
    probed.save_model(tmp_path / "end")
    assert logged(probed, "facts/MRR")[5] == knowgraft.probe_facts(FACTS, tmp_path / "end").results[0].scores["MRR"]


def test_it_logs_the_hierarchy_for_sentence_transformers(tiny, everyday, tmp_path):
    model, pairs = (
        SentenceTransformer(str(tiny())),
        {"name": list(everyday.names[:16]), "text": list(everyday.definitions[:16])},
    )
    arguments = SentenceTransformerTrainingArguments(tmp_path, num_train_epochs=2, **QUIET)
    trainer = SentenceTransformerTrainer(
        model, arguments, Dataset.from_dict(pairs), loss=MultipleNegativesRankingLoss(model)
    )
    trainer.add_callback(knowgraft.ProbeCallback(trainer, taxonomy=everyday))
    trainer.train()
    scores = logged(trainer, "hierarchy/All")
    assert (
        list(scores) == [0, 2, 4]
        and scores[4] != scores[0] == knowgraft.probe_hierarchy(everyday, tiny()).results[0].scores["All"]
    )
    with pytest.raises(knowgraft.KnowgraftError, match="nothing to probe"):
        knowgraft.ProbeCallback(trainer)


def test_a_model_that_needs_a_prefix_gets_it(tiny, everyday, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "e5-small-v2")
    arguments = SentenceTransformerTrainingArguments(tmp_path / "out", **QUIET)
    trainer = SentenceTransformerTrainer(SentenceTransformer(str(folder)), arguments)
    prefixed, bare = (knowgraft.probe_hierarchy(everyday, model).results[0].scores["All"] for model in (folder, tiny()))
    assert knowgraft.ProbeCallback(trainer, taxonomy=everyday).scores()["hierarchy/All"] == prefixed != bare


@pytest.mark.parametrize("probe", ["hierarchy", "facts", "hypernymy"])
def test_fail_under(command, tiny, speaker, write, probe):
    data, model, name = {
        "hierarchy": (DEMO_TAXONOMY, tiny(), "All"),
        "facts": (write("f.csv", [("subject", "relation", "object", "template"), *FACTS]), speaker(), "P@1"),
        "hypernymy": (write("p.csv", "word1,word2,score\ndog,animal,9\ncat,car,1\noak,tree,8\n"), tiny(), "graded"),
    }[probe]
    score = json.loads(command("probe", probe, data, "-m", model, "--json").stdout)["results"][0]["scores"][name]
    assert command("probe", probe, data, "-m", model, "--fail-under", score).exit_code == 0
    failed = command("probe", probe, data, "-m", model, "--fail-under", min(100, score + 0.01), "--json")
    assert failed.exit_code == 1 and f"has {name}" in failed.stderr and json.loads(failed.stdout)["results"]


@pytest.mark.parametrize("job", ["probe", "teach hierarchy", "graft"])
def test_the_generators_of_the_callers_gpus_are_left_alone(job, tiny, speaker, everyday, tmp_path, monkeypatch):
    model = tiny() if job == "teach hierarchy" else speaker()
    reseeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", reseeded.append)
    monkeypatch.setattr(torch.mps, "manual_seed", reseeded.append)
    torch.manual_seed(7)
    assert 7 in reseeded, "the spies must see what torch does to a GPU's generator"
    reseeded.clear()
    state = torch.get_rng_state()
    if job == "probe":
        knowgraft.probe_facts(FACTS, model)
        knowgraft.probe_hierarchy(everyday, model)
    elif job == "teach hierarchy":
        knowgraft.teach_hierarchy(everyday, model, tmp_path / "m", adapter=True, epochs=0.1)
    else:
        knowgraft.teach_facts(FACTS, model, tmp_path / "m", method="align", limit=2)
    assert not reseeded
    assert torch.equal(torch.get_rng_state(), state)
