"""A table of sentence templates."""

from collections.abc import Sequence

from knowgraft.formats.grids import read_grid
from knowgraft.formats.options import relation_name, spelling_key, spellings
from knowgraft.formats.source import Source
from knowgraft.knowledge.verbaliser import Template, check_template
from knowgraft.output import StrPath

_ROLES = spellings(
    {
        "relation": "relation predicate",
        "template": "template positive sentence",
        "negated": "negated negative negation negatedtemplate",
    }
)


def _roles(header: Sequence[str]) -> dict[str, int]:
    return {_ROLES[key]: at for at, key in enumerate(map(spelling_key, header)) if key in _ROLES}


def read_templates(path: StrPath) -> dict[str, Template]:
    grid = read_grid(Source(path), lambda header: len(_roles(header)) // 2)
    roles, found = _roles(grid.header), dict[str, Template]()
    if len(roles) < 3:
        raise grid.error("expected the columns relation,template,negated.")
    columns = (grid.columns[roles[role]] for role in ("relation", "template", "negated"))
    for row, (relation, template, negated) in enumerate(zip(*columns, strict=True)):
        if (relation or template) and relation != grid.header[roles["relation"]]:
            pair = _tidied(template), _tidied(negated)
            for each in pair:
                check_template(each, f"{grid.name}, {grid.unit} {grid.lines[row]}")
            if not relation or template == negated or found.setdefault(relation_name(relation), pair) != pair:
                raise grid.error("a row needs a relation of its own, and two templates that differ.", row)
    return found


def _tidied(template: str) -> str:
    return " ".join(template.replace("[x]", "[X]").replace("[y]", "[Y]").split())
