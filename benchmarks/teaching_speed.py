"""Teaching without A-S, against sentence-transformers' triplet training at the same precision and its best rate."""

import random
import tempfile
import time
from functools import partial

from common import MINILM, WITHOUT_A_S, header, parser, row, sts, subtrees, timed
from datasets import Dataset
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import TripletDistanceMetric, TripletLoss
from transformers import PrinterCallback, TrainerCallback

import knowgraft
from knowgraft.defaults import DEFAULT_TEMPLATE
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.hierarchy.properties import COMPARISONS
from knowgraft.knowledge.concept_text import concept_texts

BATCH = 32
RATES = (4e-5, 1e-4, 2.5e-4)
SHORT_SECONDS, LONG_SECONDS = 25, 150
data = parser(__doc__).parse_args().data
train, dev, test = (knowgraft.read_taxonomy(subtrees(data, part)) for part in ("train", "dev", "test"))


def triplets():
    """For each anchor, a few ternaries of each comparison."""
    kinship, texts, shuffler = Kinship(train), concept_texts(train, DEFAULT_TEMPLATE), random.Random(0)
    for family in kinship.families(kinship.is_anchor.nonzero()[0].tolist()):
        for anchor in family.anchors:
            for name, *kinds in COMPARISONS * 2:
                sides = [family.relatives[family.bounds[kind] : family.bounds[kind + 1]] for kind in kinds]
                sides = [side[side != anchor] for side in sides]
                if name != "A-S" and all(map(len, sides)):
                    near, far = (texts[shuffler.choice(side)] for side in sides)
                    yield {"anchor": texts[anchor], "positive": near, "negative": far}


class Clock(TrainerCallback):
    """Brings the rate down to zero over the time allowed, and stops there."""

    def __init__(self, seconds):
        self.seconds = seconds

    def on_train_begin(self, args, state, control, **_):
        self.start = time.perf_counter()

    def on_step_begin(self, args, state, control, optimizer, **_):
        share = (time.perf_counter() - self.start) / self.seconds
        control.should_training_stop = share >= 1
        for group in optimizer.param_groups:
            group["lr"] = args.learning_rate * max(0, min(share / 0.06, (1 - share) / 0.94))


def peer(out, rate, seconds):
    # In bfloat16 on a CPU, eager attention is the faster kind.
    model = SentenceTransformer(MINILM, model_kwargs={"attn_implementation": "eager"})
    settings = SentenceTransformerTrainingArguments(
        out,
        per_device_train_batch_size=BATCH,
        learning_rate=rate,
        bf16=True,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    loss = TripletLoss(model, TripletDistanceMetric.COSINE, triplet_margin=0.1)
    trainer = SentenceTransformerTrainer(
        model, settings, Dataset.from_list(list(triplets())), loss=loss, callbacks=[Clock(seconds)]
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    model.save(out, create_model_card=False)


def ours(out, **options):
    knowgraft.teach_hierarchy(
        train, MINILM, out, dev=dev, test=test, properties=WITHOUT_A_S, precision="bfloat16", task_weight=0, **options
    )


def measured(label, job):
    """Prints its row, and gives its score on dev. Only knowgraft's time includes its scoring."""
    with tempfile.TemporaryDirectory() as scratch:
        out = f"{scratch}/model"
        seconds, _ = timed(partial(job, out))
        on_dev, on_test = (knowgraft.probe_hierarchy(part, out).results[0].scores["All"] for part in (dev, test))
        row(label, round(seconds), on_dev, on_test, sts(data, out))
    return on_dev


header("all-MiniLM-L6-v2, without A-S", "seconds", "All on dev", "All on test", "STS-B")
by_rate = {
    rate: measured(f"TripletLoss, rate {rate}", partial(peer, rate=rate, seconds=SHORT_SECONDS)) for rate in RATES
}
best = max(by_rate, key=by_rate.get)
measured(f"TripletLoss, rate {best}", partial(peer, rate=best, seconds=LONG_SECONDS))
measured("knowgraft, --epochs 0.5", partial(ours, epochs=0.5))
measured("knowgraft, defaults", ours)
