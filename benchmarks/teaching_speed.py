"""Teaching without A-S, against sentence-transformers' triplet training given 400 seconds."""

import random
import tempfile
import time

from common import MINILM, WITHOUT_A_S, header, parser, row, subtrees, timed
from datasets import Dataset
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import TripletDistanceMetric, TripletLoss
from transformers import PrinterCallback, TrainerCallback

import knowgraft
from knowgraft.defaults import DEFAULT_TEMPLATE
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.hierarchy.properties import COMPARISONS
from knowgraft.hierarchy.texts import texts_of

PEER_SECONDS, BATCH = 400, 32
data = parser(__doc__).parse_args().data
train, dev, test = (knowgraft.read_taxonomy(subtrees(data, part)) for part in ("train", "dev", "test"))


def triplets():
    """For each anchor, a few ternaries of each comparison."""
    kinship, texts, shuffler = Kinship(train), texts_of(train, DEFAULT_TEMPLATE), random.Random(0)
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

    def on_train_begin(self, args, state, control, **_):
        self.start = time.perf_counter()

    def on_step_begin(self, args, state, control, optimizer, **_):
        share = (time.perf_counter() - self.start) / PEER_SECONDS
        control.should_training_stop = share >= 1
        for group in optimizer.param_groups:
            group["lr"] = args.learning_rate * max(0, min(share / 0.06, (1 - share) / 0.94))


def peer(out):
    model = SentenceTransformer(MINILM)
    settings = SentenceTransformerTrainingArguments(
        out,
        per_device_train_batch_size=BATCH,
        learning_rate=4e-5,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    loss = TripletLoss(model, TripletDistanceMetric.COSINE, triplet_margin=0.1)
    trainer = SentenceTransformerTrainer(
        model, settings, Dataset.from_list(list(triplets())), loss=loss, callbacks=[Clock()]
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    model.save(out, create_model_card=False)
    return knowgraft.probe_hierarchy(test, out).results[0].scores


def ours(out, **options):
    return knowgraft.teach_hierarchy(train, MINILM, out, dev=dev, test=test, properties=WITHOUT_A_S, **options).after


header("all-MiniLM-L6-v2, without A-S", "seconds, with loading and scoring", "All on test")
for label, job in {
    f"sentence-transformers, TripletLoss, {PEER_SECONDS} s": peer,
    "knowgraft, --epochs 0.5": lambda out: ours(out, epochs=0.5),
    "knowgraft, defaults": ours,
}.items():
    with tempfile.TemporaryDirectory() as scratch:
        seconds, scores = timed(lambda job=job: job(f"{scratch}/model"))
    row(label, round(seconds), scores["All"])
