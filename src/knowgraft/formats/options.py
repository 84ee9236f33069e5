"""What a user may say about how to read a file."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, TypedDict

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import IS_A
from knowgraft.knowledge.wordings import relation_words
from knowgraft.output import StrPath
from knowgraft.parameters import Flag, OneOf, keywords_of


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of every function that reads a taxonomy.

    Args:
        root: Take one branch, by id or name.
        relation: The relation to follow, such as part-of; several with commas.
        language: The language of names and definitions.
        pos: WordNet's part of speech.
        columns: Which column is which: name=Term,parent=Broader.
        format: The format, where the file does not show it.
        break_cycles: Set aside the edges that close cycles.
        encoding: The text's encoding, such as cp1250. By default it is detected.
        worksheet: The workbook's sheet to read.
        with_files: Further files of the same taxonomy.
    """

    panel: ClassVar[str] = "Reading"
    root: str | None = None
    relation: str = IS_A
    language: str = "en"
    pos: Annotated[str, OneOf(("nouns", "verbs"))] = "nouns"
    columns: str | None = None
    format: str | None = None
    break_cycles: bool = False
    encoding: str | None = None
    worksheet: str | None = None
    with_files: Annotated[Sequence[StrPath] | None, Flag("--with", many=True, metavar="FILE")] = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError) as error:
            raise KnowgraftError(
                f"`encoding` cannot be {self.encoding!r}. Use a name such as utf-8, cp1250 or gb18030."
            ) from error

    def language_rank(self, tag: str | None) -> int:
        """0 for the language asked for, then its regional forms, no language, English, and the rest."""
        tag = (tag or "").lower()
        wanted = self.language.lower().replace("_", "-")
        if tag == wanted:
            return 0
        if tag.partition("-")[0] == wanted.partition("-")[0]:
            return 1
        return 2 if not tag else 3 if tag.partition("-")[0] == "en" else 4

    def in_language[T](self, by_language: Mapping[str, T]) -> T:
        if self.language in by_language:
            return by_language[self.language]
        return by_language[min(by_language, key=lambda tag: (self.language_rank(tag), tag))]


@keywords_of(ReadOptions)
class ReadKeywords(TypedDict, total=False):
    root: str | None
    relation: str
    language: str
    pos: str
    columns: str | None
    format: str | None
    break_cycles: bool
    encoding: str | None
    worksheet: str | None
    with_files: Sequence[StrPath] | None


def spelling_key(word: str) -> str:
    """The same for "Parent ID", "parent_id" and "parentId"."""
    return re.sub(r"[\W_]+", "", word.casefold())


def name_key(name: str) -> str:
    """The same for names that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def spellings(groups: Mapping[str, str]) -> dict[str, str]:
    """From {meaning: its spellings, spaced} to {spelling: meaning}."""
    return {spelling: meaning for meaning, listed in groups.items() for spelling in listed.split()}


_RELATIONS = spellings(
    {
        IS_A: "isa subclassof rdfssubclassof broader skosbroader hypernym kindof typeof",
        "part-of": "partof ispartof bfo0000050 holopart partholonym",
    }
)


def relation_name(written: str) -> str:
    """One name for "PartOf", "_part_of" and "part of"."""
    return _RELATIONS.get(spelling_key(written)) or relation_words(written).replace(" ", "-") or written.strip()
