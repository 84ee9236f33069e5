"""The inputs and the calls that everything.py times."""

import csv
import json
import os
import random
import shutil
from functools import cached_property, wraps
from itertools import cycle, islice

import numpy as np
from common import MINILM, WORDNET
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import knowgraft
from knowgraft.formats.corpora import Corpus
from knowgraft.formats.tasks.mentions import read_relations

MASKED, CAUSAL = "distilbert/distilbert-base-uncased", "distilbert/distilgpt2"


def made(suffix=""):
    """A method that writes an input to `path`, once for each size. It gives the path."""

    def decorate(write):
        @wraps(write)
        def once(self, *sizes):
            if not (path := self.folder / f"{write.__name__}-{'-'.join(map(str, sizes))}{suffix}").exists():
                os.environ["KNOWGRAFT_CACHE"] = str(self.folder / "cache")
                write(self, path, *sizes)
            return str(path)

        return once

    return decorate


def table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


class Inputs:
    """Seed 0 gives the inputs that the code was profiled on. Another draws others from the same sources."""

    def __init__(self, data, folder, seed=0):
        self.data, self.folder, self.seed = data, folder, seed

    @cached_property
    def wordnet(self):
        return knowgraft.read_taxonomy(WORDNET)

    @cached_property
    def depths(self):
        """With a seed, each edge has a random length."""
        if not self.seed:
            return self.wordnet.depths
        children, parents = self.wordnet.edges.T
        lengths = np.random.default_rng(self.seed).exponential(size=len(children)) ** 2
        edges = sparse.csr_matrix((lengths, (parents, children)), shape=(len(self.wordnet),) * 2)
        return dijkstra(edges, indices=np.setdiff1d(parents, children), min_only=True)

    def top(self, size, after=0):
        """WordNet's nouns from the top down."""
        return np.argsort(self.depths, kind="stable")[after : after + size]

    @cached_property
    def trex(self):
        facts = knowgraft.read_facts(self.data / "lama/TREx").facts
        return random.Random(self.seed).sample(facts, len(facts))

    @cached_property
    def sentences(self):
        texts = list(dict.fromkeys(each.text for each in Corpus(self.data / "lama/TREx")))
        return random.Random(self.seed).sample(texts, len(texts))

    @made(".csv")
    def taxonomy(self, path, size):
        knowgraft.write_taxonomy(self.wordnet.subset(np.isin(np.arange(len(self.wordnet)), self.top(size))), path)

    @made(".obo")
    def ontology(self, path, size):
        knowgraft.convert(self.taxonomy(size), path)

    @made(".csv")
    def terms(self, path, size, after):
        table(
            path,
            ("name", "definition"),
            ((self.wordnet.names[at], self.wordnet.definitions[at]) for at in self.top(size, after)),
        )

    @made(".txt")
    def names(self, path, size, after):
        path.write_text("\n".join(self.wordnet.names[at] for at in self.top(size, after)), encoding="utf-8")

    @made(".csv")
    def pairs(self, path, size):
        names, edges = self.wordnet.names, self.wordnet.edges[self.seed :: 5][:size].tolist()
        table(
            path,
            ("word1", "word2", "label"),
            ((names[one], names[other if one % 2 else one // 2], one % 2) for one, other in edges),
        )

    @made(".csv")
    def sheet(self, path, size):
        knowgraft.place(self.terms(size // 10, size), self.taxonomy(size), sheet=path)
        with path.open(encoding="utf-8-sig") as file:
            rows = [each | {"accept": "yes"} for each in csv.DictReader(file)]
        table(path, list(rows[0]), (each.values() for each in rows))

    @made(".json")
    def result(self, path, size):
        path.write_text(knowgraft.probe_hierarchy(self.taxonomy(size), [MINILM, "random"]).to_json())

    @made()
    def examples(self, path, size):
        knowgraft.generate_reasoning(self.taxonomy(10_000), path, size=size)

    @made()
    def reasoner(self, path):
        knowgraft.teach_reasoning(self.examples(200), MINILM, path, epochs=0.2)

    @made(".csv")
    def facts(self, path, size):
        rows = ((fact.subject, fact.relation, fact.object, fact.templates[0]) for fact in self.trex[:size])
        table(path, ("subject", "relation", "object", "template"), rows)

    @made(".csv")
    def entities(self, path):
        """100,000 names: those of T-REx's subjects and objects, and WordNet's nouns."""
        names = [name for fact in self.trex for name in (fact.subject, fact.object)]
        names += [
            name for own in zip(self.wordnet.names, self.wordnet.synonyms, strict=True) for name in (own[0], *own[1])
        ]
        table(path, ("name",), ([name] for name in list(dict.fromkeys(names))[:100_000]))

    @made(".txt")
    def text(self, path, size):
        path.write_text("\n".join(islice(cycle(self.sentences), size)), encoding="utf-8")

    @made(".jsonl")
    def linked(self, path, size):
        passages = knowgraft.link(self.data / "lama/TREx/P19.jsonl").linked[:size]
        records = (
            {"text": each.text, "mentions": [own._asdict() | {"type": "thing"} for own in each.mentions]}
            for each in passages
        )
        path.write_text("\n".join(map(json.dumps, records)))

    @made()
    def judge(self, path):
        knowgraft.teach_facts(self.linked(100), MASKED, path, method="replace", steps=2, limit=1, retention=0)

    @made(".csv")
    def relations(self, path, size):
        file = next((self.data / "semeval2010_task8").rglob("*TRAIN*"))

        def tagged(item):
            (a, b), (c, d), text = *item.spans, item.text
            return f"{text[:a]}<e1>{text[a:b]}</e1>{text[b:c]}<e2>{text[c:d]}</e2>{text[d:]}"

        items = list(read_relations(file, True))
        if self.seed:
            random.Random(self.seed).shuffle(items)
        table(path, ("text", "label"), ((tagged(item), item.labels[0].partition("(")[0]) for item in items[:size]))

    @made()
    def tuned(self, path):
        knowgraft.transfer("relations", self.relations(200), out=path, epochs=0.2)

    @made()
    def store(self, path, size):
        shutil.copytree(self.graph_store(2000), path)
        knowgraft.memory_add(path / "store", {"text": "\n".join(self.sentences[:size]), "note": "A short note."})

    @made()
    def graph_store(self, path, size):
        knowgraft.memory_add(path / "store", self.facts(size), CAUSAL)

    def cached(self, function, *arguments, **options):
        os.environ["KNOWGRAFT_CACHE"] = str(self.folder / "cache")
        function(*arguments, **options)
        return list(arguments), options, {"cache": os.environ["KNOWGRAFT_CACHE"]}


def call(*arguments, start=None, **options):
    return list(arguments), options, {"start": start}


# name: (what the sizes count, the sizes, the call for a size, its peer in peers.py)
FEATURES = {
    "info": ("concepts, OBO", (2000, 80_000), lambda given, size: call(given.ontology(size)), "pronto"),
    "convert": ("concepts", (2000, 80_000), lambda given, size: call(given.taxonomy(size), "out.ttl"), ""),
    "probe hierarchy": (
        "concepts",
        (2000, 20_000),
        lambda given, size: call(given.taxonomy(size)),
        "sentence_transformers",
    ),
    "probe hierarchy, cached": (
        "concepts",
        (2000, 20_000),
        lambda given, size: given.cached(knowgraft.probe_hierarchy, given.taxonomy(size)),
        "",
    ),
    "compare": ("concepts", (2000, 20_000), lambda given, size: call([given.result(size)]), ""),
    "probe hypernymy": ("pairs", (1000, 10_000), lambda given, size: call(given.pairs(size)), ""),
    "teach hierarchy, 0.2 epochs": (
        "concepts",
        (500, 5000),
        lambda given, size: call(given.taxonomy(size), out="out", epochs=0.2, task_weight=0),
        "",
    ),
    "place": (
        "concepts, a tenth as many terms",
        (500, 5000),
        lambda given, size: call(given.terms(size // 10, size), into=given.taxonomy(size)),
        "",
    ),
    "audit": ("concepts", (500, 5000), lambda given, size: call(given.taxonomy(size)), ""),
    "build": ("terms", (500, 5000), lambda given, size: call(given.terms(size, 0), out="out.csv"), ""),
    "apply": (
        "concepts, a tenth as many rows",
        (500, 5000),
        lambda given, size: call(given.sheet(size), to=given.taxonomy(size), out="out.csv"),
        "",
    ),
    "hypernyms": (
        "candidates, a fiftieth as many terms",
        (3000, 30_000),
        lambda given, size: call(given.names(size // 50, size), vocabulary=given.names(size, 0)),
        "",
    ),
    "generate reasoning": (
        "examples",
        (3500, 35_000),
        lambda given, size: call(given.taxonomy(80_000), out="out", size=size),
        "",
    ),
    "teach reasoning, 1 epoch": (
        "examples",
        (100, 1000),
        lambda given, size: call(given.examples(size), out="out", epochs=1),
        "",
    ),
    "probe reasoning": (
        "examples",
        (200, 2000),
        lambda given, size: call(f"{given.examples(10 * size)}/test.jsonl", model=given.reasoner()),
        "",
    ),
    "filter": (
        "rows",
        (200, 2000),
        lambda given, size: call(f"{given.examples(10 * size)}/test.jsonl", out="out.jsonl", samples=100),
        "",
    ),
    "ask": ("text", (1,), lambda given, size: call("Ravens can [MASK].", model=MASKED), "fill_mask"),
    "score": (
        "sentences",
        (100, 1000),
        lambda given, size: call([each.lstrip("-") for each in given.sentences[:size]], model=CAUSAL),
        "minicons",
    ),
    "probe facts": ("facts", (500, 5000), lambda given, size: call(given.facts(size), model=MASKED), "fill_mask"),
    "probe facts, cached": (
        "facts",
        (500, 5000),
        lambda given, size: given.cached(knowgraft.probe_facts, given.facts(size), model=MASKED),
        "",
    ),
    "generate templates": (
        "sentences",
        (8000, 80_000),
        lambda given, size: call(given.facts(5000), corpus=given.text(size)),
        "",
    ),
    "transfer, 1 epoch": (
        "rows",
        (250, 2500),
        lambda given, size: call("relations", given.relations(size), epochs=1),
        "trainer",
    ),
    "predict": ("rows", (500, 5000), lambda given, size: call(given.relations(size), model=given.tuned()), ""),
    "link": (
        "sentences, 100,000 names",
        (20_000, 200_000),
        lambda given, size: call(given.text(size), entities=given.entities(), out="out.jsonl"),
        "flashtext",
    ),
    "embed entities": (
        "triples",
        (2000, 20_000),
        lambda given, size: call(given.facts(size), out="out.safetensors"),
        "",
    ),
    "teach facts, 1 epoch": (
        "triples",
        (200, 2000),
        lambda given, size: call(given.facts(size), model=MASKED, out="out", epochs=1, limit=200),
        "",
    ),
    "flag": ("sentences", (100, 1000), lambda given, size: call(given.linked(size), model=given.judge()), ""),
    "memory add, text": ("sentences", (200, 2000), lambda given, size: call("store", given.text(size)), ""),
    "memory add, facts": ("facts", (2000, 20_000), lambda given, size: call("store", given.facts(size)), ""),
    "memory set": (
        "sentences stored",
        (200, 2000),
        lambda given, size: call("store", "Ada", "P19", "Rome", start=given.store(size)),
        "",
    ),
    "memory ask": (
        "sentences stored",
        (200, 2000),
        lambda given, size: call("store", "Ada was born in", start=given.store(size)),
        "",
    ),
    "memory perplexity": (
        "sentences stored",
        (200, 2000),
        lambda given, size: call(
            "store", str(given.data / "wikitext2/valid.txt"), tokens=4096, start=given.store(size)
        ),
        "",
    ),
    "memory remove": (
        "sentences stored",
        (200, 2000),
        lambda given, size: call("store", "note", start=given.store(size)),
        "",
    ),
}
