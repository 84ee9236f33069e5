"""`link`: mark a graph's entities in text."""

import os
from collections import Counter
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Unpack

from knowgraft.errors import KnowgraftError
from knowgraft.formats.corpora import Corpus, TextLike, files_of, linked_line
from knowgraft.formats.entities import EntitiesLike, read_knowledge
from knowgraft.formats.facts import FactsLike
from knowgraft.inject.linker import Linker, tagger_for
from knowgraft.knowledge.passages import Passage
from knowgraft.models import ModelKeywords, ModelLike, ModelOptions, model_files
from knowgraft.output import StrPath, atomic_output, check_apart, check_output
from knowgraft.parameters import Argument, Flag, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import Result, Table
from knowgraft.runtime.garbage import collector_paused

COMMONEST = 10
_ENTITY = attrgetter("entity")


@dataclass(frozen=True, kw_only=True, repr=False)
class LinkResult(Result):
    command = "link"
    passages: int
    mentions: int  # of the graph's entities
    entities: int
    ambiguous: int  # mentions that context had to settle
    other_spans: int
    commonest: list[tuple[str, str, int]]  # id, name, mentions
    out: str | None
    linked: list[Passage]  # the passages themselves, if there is no `out`

    def tables(self) -> list[Table]:
        counts = self.passages, self.mentions, self.entities, self.ambiguous, self.other_spans
        return [
            Table("Linked text", ("passages", "mentions", "entities", "settled by context", "other spans"), [counts]),
            Table("Commonest entities", ("id", "name", "mentions"), self.commonest),
        ]


def nothing_links(text: str, linker: Linker) -> KnowgraftError:
    assert linker.knowledge
    graph = linker.knowledge.graph
    names = ", ".join(map(repr, graph.labels[:3]))
    cause = (
        f"its entities, such as {next(iter(linker.missing))!r}, are missing from"
        if linker.missing
        else "no name in it is in"
    )
    return KnowgraftError(
        f"Nothing in {text} links: {cause} {graph.origin.source}, whose names include {names}. "
        "Give the graph that the text is about, or add ids and aliases with `entities`."
    )


@command("teach")
def link(
    text: Annotated[TextLike, Argument()],
    graph: FactsLike = None,
    out: Annotated[StrPath | None, Flag(required=True)] = None,
    *,
    entities: EntitiesLike = None,
    dates: bool = True,
    ner: ModelLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **model_options: Unpack[ModelKeywords],
) -> LinkResult:
    """Mark a graph's entities in text.

    The text is streamed. Passages that are linked already keep their links.

    Args:
        text: A passage a line, linked JSON Lines, or a folder of these. In Python also a list.
        graph: The graph that the text is about: a table of triples, or a known format.
        out: The JSON Lines file to write.
        entities: A table with name, and any of id, aliases, description and type.
        dates: Mark dates too.
        ner: A token classifier that finds other names, such as dslim/bert-base-NER.
        overwrite: Whether `out` may replace a file that exists.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    corpus = Corpus(text)
    files = files_of(text) if corpus.is_path else []
    if out is not None:
        if Path(out).suffix.lower() not in (".jsonl", ".ndjson"):
            raise KnowgraftError(f"Linked text is JSON Lines, so {out} should end in .jsonl.")
        check_apart(out, graph, entities, files, model_files(ner))
        check_output(out, overwrite)
    # A model's libraries may make garbage cycles, and nothing else here does.
    with collector_paused() if ner is None else nullcontext():
        knowledge = None if graph is None and entities is None else read_knowledge(graph, entities)
        linker = Linker(knowledge, dates, tagger_for(ner, options))
        size = sum(file.stat().st_size for file in files if file.is_file())
        return _linked(corpus, linker, out, overwrite, size, progress)


def _linked(
    corpus: Corpus, linker: Linker, out: StrPath | None, overwrite: bool, size: int, progress: Progress
) -> LinkResult:
    knowledge = linker.knowledge
    kept = []
    counts = Counter[str]()
    passages = 0
    read = 0
    with ExitStack() as stack:
        staged = None if out is None else stack.enter_context(atomic_output(out, overwrite))
        file = staged and stack.enter_context(staged.open("w", encoding="utf-8", errors="backslashreplace"))
        for passages, passage in enumerate(linker(corpus), start=1):
            counts.update(map(_ENTITY, passage.mentions))
            read += len(passage.text)
            if file:
                file.write(linked_line(passage, passages == 1))
            else:
                kept.append(passage)
            if passages % 1000 == 0:
                progress("Linking", read, max(size, read + 1))
        progress("Linking", 1, 1)
        others = counts.pop("", 0)
        if not counts:
            raise (
                nothing_links(corpus.name, linker)
                if knowledge
                else KnowgraftError(f"{corpus.name} has no links. Give `graph`.")
            )
    names = dict(zip(knowledge.graph.ids, knowledge.graph.labels, strict=True)) if knowledge else corpus.labels
    return LinkResult(
        passages=passages,
        mentions=counts.total(),
        entities=len(counts),
        ambiguous=linker.counts["ambiguous"],
        other_spans=others,
        commonest=[(entity, names.get(entity, entity), count) for entity, count in counts.most_common(COMMONEST)],
        out=None if out is None else os.fspath(out),
        linked=kept,
        notices=[*linker.notices(), *([f"Wrote {out}."] if out is not None else [])],
    )
