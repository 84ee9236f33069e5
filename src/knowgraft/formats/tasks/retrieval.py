"""Queries, a corpus, and judgements of which documents answer which query: as BEIR has them, or as tables."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.formats.options import spellings
from knowgraft.formats.rows import Row
from knowgraft.formats.source import Source
from knowgraft.formats.tasks.fields import SPLITS, table_rows, whole_number
from knowgraft.knowledge.items import Item

_TEXTS = spellings(
    {"id": "id docid corpusid queryid qid", "text": "text query question contents content body", "title": "title"}
)
_JUDGEMENTS = spellings(
    {
        "query": "queryid qid query question",
        "document": "corpusid docid documentid pid document passage positive answer",
        "score": "score relevance rel grade label",
    }
)
_FILES = {"corpus": "corpus|documents|docs", "queries": "queries|topics", "judgements": "qrels?|judge?ments"}
_TREC_LINE = re.compile(r"(\S+)\s+(?:Q?0)\s+(\S+)\s+(-?\d+)\s*")


@dataclass(frozen=True)
class Collection:
    queries: list[Item]  # those with a relevant document. Their labels are its ids, and `gains` its scores.
    documents: dict[str, str]  # by id


def read_collection(given: Any, judgements: Any = None) -> Collection:
    """From a folder with the three parts, or from one table whose rows hold a query's text and a document's."""
    if not isinstance(given, str | os.PathLike) or not Path(given).expanduser().is_dir():
        rows = list(_judgements(given))
        tested = rows if judgements is None else list(_judgements(judgements))
        queries, documents = (
            {row.need(role): row.need(role) for row in rows + tested} for role in ("query", "document")
        )
        return Collection(_judged(tested, queries, documents), documents)
    folder = Path(given).expanduser()
    documents, queries = (_texts(_file(folder, part)) for part in ("corpus", "queries"))
    rows = list(_judgements(_file(folder, "judgements") if judgements is None else judgements))
    return Collection(_judged(rows, queries, documents), documents)


def _file(folder: Path, part: str) -> Path:
    """Of several for different splits, the one for test, or else for dev."""
    words = {
        file: re.findall("[a-z]+", str(file.relative_to(folder)).lower()) for file in sorted(folder.rglob("[!.~]*"))
    }
    found = [
        file for file, own in words.items() if file.is_file() and any(re.fullmatch(_FILES[part], word) for word in own)
    ]
    for split in ("test", "dev"):
        found = [file for file in found if split in map(SPLITS.get, words[file])] or found
    if len(found) != 1:
        raise KnowgraftError(
            f"{folder} has {len(found)} files of the {part}. Give one each, named corpus, queries and judgements."
        )
    return found[0]


def _texts(file: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for row in table_rows(file, _TEXTS, ("id", "text")):
        text = f"{row.get('title')} {row.get('text')}".strip()
        if found.setdefault(row.need("id"), text) != text:
            raise row.error(f"the id {row.get('id')!r} has another text above. Give each its own.")
    return found


def _judgements(given: Any) -> Iterator[Row]:
    source = Source(given) if isinstance(given, str | os.PathLike) else None
    if source is None or not _TREC_LINE.fullmatch(source.head.lstrip().partition("\n")[0]):
        yield from table_rows(given, _JUDGEMENTS, ("query", "document"))
        return
    for number, line in enumerate(source.lines(), 1):
        if cells := _TREC_LINE.fullmatch(line.strip()):
            yield Row(
                f"{source.name}, line {number}", dict(zip(("query", "document", "score"), cells.groups(), strict=True))
            )
        elif line.strip():
            raise source.error("expected a query's id, 0, a document's id and a score. Mend the line.", number)


def _judged(rows: list[Row], queries: dict[str, str], documents: dict[str, str]) -> list[Item]:
    gains: dict[str, dict[str, int]] = {}
    places: dict[str, str] = {}
    for row in rows:
        for role, known in (("query", queries), ("document", documents)):
            if row.need(role) not in known:
                raise row.error(f"there is no {role} with the id {row.get(role)!r}. Add it, or delete the row.")
        query = row.get("query")
        if not queries[query]:
            raise row.error(f"the query {query!r} has no text. Fill it in, or delete the row.")
        if (gain := whole_number(row, row.fields.get("score", 1), "the score")) > 0:
            gains.setdefault(query, {})[row.get("document")] = gain
            places.setdefault(query, row.place)
    if not gains:
        raise KnowgraftError("The judgements name no relevant document. Give each query one with a score above 0.")
    return [
        Item(places[query], queries[query], labels=tuple(sorted(own)), gains=tuple(own[each] for each in sorted(own)))
        for query, own in gains.items()
    ]
