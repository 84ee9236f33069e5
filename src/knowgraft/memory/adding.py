"""`memory add`: facts, or documents. Either is one write."""

from itertools import chain, islice
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats.corpora import Corpus, files_of
from knowgraft.formats.documents import read_documents
from knowgraft.formats.entities import Knowledge
from knowgraft.memory import texts
from knowgraft.memory.opened import Opened
from knowgraft.memory.outcome import Added
from knowgraft.progress import Progress

CHARACTERS_A_TOKEN = 4.4


def add_facts(opened: Opened, knowledge: Knowledge, seed: int, progress: Progress) -> Added:
    if not len(knowledge.facts):
        raise KnowgraftError(f"{knowledge.facts.source} has no triples. Give a table of subject,relation,object.")
    with opened.writing():
        count, notices = opened.triples.add(knowledge), opened.train_if_needed(seed, progress)
    known = len(knowledge.facts) - count
    return Added(**opened.about, facts=count, notices=notices + [f"{known:,} facts were there already."] * bool(known))


def add_text(opened: Opened, source: Any, overwrite: bool, keys_of: texts.KeysOf, progress: Progress) -> Added:
    corpus, documents, repeated = Corpus(source), read_documents(source), dict[str, str]()
    if (first := next((each for each in documents if each.digest()), None)) is None:
        raise KnowgraftError(f"{corpus.name} holds no text. Give a file that has some.")
    size = int(sum(file.stat().st_size for file in files_of(source)) / CHARACTERS_A_TOKEN) if corpus.is_path else 0
    with opened.writing():
        store, counting, keys = opened.store, "SELECT count(*) FROM documents", 0
        before, new = store.value(counting), texts.new_documents(store, chain([first], documents), overwrite, repeated)
        if head := list(islice(new, 1)):  # with nothing new, no model is loaded
            keys = texts.append(store, opened.keys, opened.model, chain(head, new), keys_of, size, progress)
            opened.after_keys_changed(False, True, progress)
        count = store.value(counting) - before
        if replaced := texts.replaced_documents(store, repeated):
            texts.erase(store, opened.keys, replaced)
            opened.after_keys_changed(True, False, progress)
    notices = [
        f"{len(repeated):,} documents, such as {name!r}, were there already, and are not added again."
        for name in islice(repeated.values(), 1)
    ]
    return Added(**opened.about, documents=count, keys=keys, notices=notices)
