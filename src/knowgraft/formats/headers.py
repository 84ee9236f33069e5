"""Which column is which: usual spellings, and the user's --columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from knowgraft.errors import KnowgraftError, check_choice
from knowgraft.formats.options import spelling_key, spellings

# Within a role, an earlier spelling wins when a table has several.
ROLE_SPELLINGS = {
    "id": "id uniqueid conceptid termid nodeid categoryid catid classid childid identifier uid uuid uri iri curie key",
    "code": "code notation childcode",
    "name": "name label preflabel preferredlabel preferredname preferredterm childname childlabel child hyponym "
    "subclass narrower term concept title class node item subcategory category word text bezeichnung nom nombre",
    "definition": "definition definitions def description desc gloss meaning scopenote comment",
    "synonyms": "synonyms synonym altlabel altlabels alternativelabels aliases alias alternativenames",
    "parent": "parentid parentids parentcode parenturi parentkey broaderid broaderuri pid parent parents parentname "
    "parentlabel broader broaderterm hypernym superclass subclassof isa",
    "obsolete": "obsolete isobsolete deprecated",
    "path": "path fullpath breadcrumb breadcrumbs hierarchy",
    "head": "head subject subj source from start",
    "relation": "relation predicate pred rel relationship relationtype property",
    "tail": "tail object obj target to end",
}
_ROLES = spellings(ROLE_SPELLINGS)
_RANKS = {spelling: rank for rank, spelling in enumerate(_ROLES)}
# "2022 NAICS Code" and "Category name" are known by their last word.
_LAST_WORDS = spellings(
    {"id": "id", "code": "code", "name": "name label title", "definition": "definition description", "path": "path"}
)
_LEVEL = re.compile(
    r"(?:[a-z]*(?:level|tier|category)|lvl|lv|l|cat|depth|ebene|niveau|nivel)(\d+)(?:name|label|title)?"
)
_NAMES_A_PARENT = re.compile(r"(^parent|name|label|title)$")
_LADDERS = (
    "domain kingdom phylum class order family genus species",
    "department maincategory category subcategory subsubcategory subsubsubcategory",
    "segment family class commodity",
    "sector section division group class subclass",
)


@dataclass
class Layout:
    """Column positions, by role."""

    roles: dict[str, int] = field(default_factory=dict)
    levels: list[int] = field(default_factory=list)

    @property
    def shape(self) -> str | None:
        has = self.roles.keys()
        if {"head", "relation", "tail"} <= has:
            return "triples"
        if "parent" in has and has & {"id", "code"}:
            return "id and parent"
        if {"parent", "name"} <= has:
            return "child and parent"
        if len(self.levels) > 1:
            return "a column a level"
        if "path" in has:
            return "paths"
        return "hierarchical codes" if has & {"id", "code"} and has & {"name", "definition"} else None


def _guess(header: Sequence[str]) -> Layout:
    ranked, levels = [], {}
    for position, title in enumerate(header):
        # "skos:prefLabel@en" and "Name (required)" are a name.
        title = re.sub(r"^\w+:(?=\w)|@[\w-]+$|\s*[(\[].*[)\]]$", "", title)
        key = spelling_key(title)
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())
        if level := _LEVEL.fullmatch(key):
            levels[int(level[1])] = position
        elif key in _ROLES:
            ranked.append((_RANKS[key], position, _ROLES[key]))
        elif len(words) <= 4 and "parent" in words:
            ranked.append((_RANKS["parentid" if words[-1] in ("id", "code") else "parentname"], position, "parent"))
        elif 1 < len(words) <= 4 and words[-1] in _LAST_WORDS:
            ranked.append((len(_RANKS), position, _LAST_WORDS[words[-1]]))
    layout = Layout(levels=[levels[number] for number in sorted(levels)])
    for _, position, role in sorted(ranked):
        layout.roles.setdefault(role, position)
        if (
            role == "parent"
            and position != layout.roles[role]
            and _NAMES_A_PARENT.search(spelling_key(header[position]))
        ):
            layout.roles.setdefault("parent_name", position)
    if len(levels) < 2:
        keys = [spelling_key(title) for title in header]
        layout.levels = max(
            ([keys.index(step) for step in ladder.split() if step in keys] for ladder in _LADDERS), key=len
        )
    return layout


def find_column(header: Sequence[str], wanted: str) -> int | None:
    """By title, or by number from 1."""
    keys = [spelling_key(title) for title in header]
    if spelling_key(wanted) in keys:
        return keys.index(spelling_key(wanted))
    return int(wanted) - 1 if wanted.isdecimal() and 0 < int(wanted) <= len(header) else None


def parse_columns(columns: str | None) -> dict[str, list[str]]:
    """From "id=Code,levels=A+B" to {role: titles}."""
    chosen = {}
    for part in re.split(r",(?=\s*\w+\s*=)", columns) if columns else []:
        role, equals, title = (piece.strip() for piece in part.partition("="))
        if not equals or not title:
            raise KnowgraftError(f"--columns takes ROLE=COLUMN pairs, such as name=Label,parent=Broader, not {part!r}.")
        role = {"child": "name"}.get(role.lower(), role.lower())
        check_choice("A role in --columns", role, [*ROLE_SPELLINGS, "child", "levels"])
        chosen[role] = [piece.strip() for piece in title.split("+")] if role == "levels" else [title]
    return chosen


def layout_of(header: Sequence[str], columns: str | None) -> Layout:
    """The layout if this row is the header. Its shape is None if the row cannot be."""
    layout, chosen = _guess(header), parse_columns(columns)
    if chosen.keys() & {"levels", "path", "code"}:
        layout.roles.pop("parent", None)
    if chosen.keys() & {"path", "code"}:
        layout.levels = []
    if chosen.keys() - {"head", "relation", "tail"}:
        layout.roles.pop("head", None)
    for role, titles in chosen.items():
        positions = [position for title in titles if (position := find_column(header, title)) is not None]
        if len(positions) < len(titles):
            return Layout()
        layout.roles = {other: at for other, at in layout.roles.items() if at not in positions or other in chosen}
        if role == "levels":
            layout.levels = positions
        else:
            layout.roles[role] = positions[0]
    return layout
