"""A random taxonomy, written as a table of any shape, is read back equal or refused. It is never misread."""

import csv
import random
import re
import shlex
from collections import Counter

import pytest

from knowgraft import KnowgraftError, read_taxonomy
from knowgraft.formats.tables.columns import NO_PARENT
from knowgraft.knowledge.general_text import GENERAL_TEXT

# A root that has no row and is called "null" cannot be told from a root's mark.
WORDS = sorted(set(re.findall(r"\b[a-z]{4,9}\b", GENERAL_TEXT.read_text())) - NO_PARENT)
TABLES_A_SHAPE = 60


class Tree:
    """Concepts in the order of an outline. Each is its path of positions, such as (2, 1, 3)."""

    def __init__(self, draw):
        self.draw, self.depth, self.paths = draw, draw.randint(3, 4), []
        for root in range(1, draw.randint(1, 5) + 1):
            self._grow((root,))
        style = draw.choice([str.capitalize, str.title, str.lower])
        names = {" ".join(draw.sample(WORDS, draw.randint(1, 3))) for _ in range(4 * len(self.paths))}
        self.name = dict(zip(self.paths, map(style, draw.sample(sorted(names), len(self.paths))), strict=True))
        numbers = draw.choice([list(range(1, len(self.paths) + 1)), draw.sample(range(1, 90_000), len(self.paths))])
        pattern = draw.choice(["{}", "{}", "c{}", "EX:{:06}", "https://example.org/c/{}"])
        self.id = dict(zip(self.paths, map(pattern.format, numbers), strict=True))
        self.code = {path: ".".join(map(str, path)) for path in self.paths}
        if draw.random() < 0.5:
            self.code = {path: "".join(f"{step:02}" for step in path) for path in self.paths}
        self.leaves = [path for path in self.paths if (*path, 1) not in self.name]

    def _grow(self, path):
        self.paths.append(path)
        # The first branch reaches the full depth, and others may end early.
        if len(path) < self.depth and (set(path) == {1} or len(path) == 1 or self.draw.random() < 0.8):
            for child in range(1, self.draw.randint(2, 4) + 1):
                self._grow((*path, child))

    def steps(self, path, of):
        return [of.get(path[:end], "") if end <= len(path) else "" for end in range(1, self.depth + 1)]

    def lineages(self):
        return sorted(tuple(filter(None, self.steps(path, self.name))) for path in self.paths)


def id_and_parent(tree):
    mark = tree.draw.choice(["", "", "NULL", "0"])
    return ["id", "name", "parent"], [[tree.id[at], tree.name[at], tree.id.get(at[:-1], mark)] for at in tree.paths]


def child_and_parent(tree):
    with_roots = tree.draw.random() < 0.5
    rows = [[tree.name[at], tree.name.get(at[:-1], "")] for at in tree.paths if with_roots or len(at) > 1]
    return ["child", "parent"], rows


def children(tree):
    below = {at: "|".join(tree.id[other] for other in tree.paths if other[:-1] == at) for at in tree.paths}
    return ["id", "name", "children"], [[tree.id[at], tree.name[at], below[at]] for at in tree.paths]


def levels(tree):
    rows = [tree.steps(at, tree.name) for at in tree.draw.choice([tree.paths, tree.leaves])]
    return [f"Level {number + 1}" for number in range(tree.depth)], rows


def stairs(tree):
    rows = [[tree.name[at] if level == len(at) - 1 else "" for level in range(tree.depth)] for at in tree.paths]
    return [f"Tier {number + 1}" for number in range(tree.depth)], rows


def id_and_name_a_level(tree):
    header = [f"L{number + 1} {role}" for role in ("code", "name") for number in range(tree.depth)]
    return header, [tree.steps(at, tree.code) + tree.steps(at, tree.name) for at in tree.leaves]


def level_codes_and_one_name(tree):
    header = [*(f"Level {number + 1}" for number in range(tree.depth)), "Title"]
    return header, [[*tree.steps(at, tree.code), tree.name[at]] for at in tree.paths]


def paths(tree):
    separator, rows = tree.draw.choice([" > ", ">", "/", " / ", "::"]), tree.draw.choice([tree.paths, tree.leaves])
    return ["id", "path"], [[tree.id[at], separator.join(filter(None, tree.steps(at, tree.name)))] for at in rows]


def codes(tree):
    return ["code", "title"], [[tree.code[at], tree.name[at]] for at in tree.paths]


def depths(tree):
    return ["level", "name"], [[len(at), tree.name[at]] for at in tree.paths]


def triples(tree):
    return ["head", "relation", "tail"], [[tree.name[at], "is_a", tree.name[at[:-1]]] for at in tree.paths if at[:-1]]


SHAPES = [id_and_parent, child_and_parent, children, levels, stairs, id_and_name_a_level, level_codes_and_one_name]
SHAPES += [paths, codes, depths, triples]
IN_ORDER = (stairs, depths)
EXTRAS = {
    "status": lambda draw, row: draw.choice(["active", "inactive"]),
    "visible": lambda draw, row: draw.choice("01"),
    "updated": lambda draw, row: f"20{draw.randint(10, 25)}-0{draw.randint(1, 9)}-1{draw.randint(0, 9)}",
    "price": lambda draw, row: f"{draw.uniform(1, 90):.2f}",
    "stock": lambda draw, row: draw.randint(0, 40),
    "rating": lambda draw, row: draw.randint(1, 5),
    "row": lambda draw, row: row + 1,
    "url": lambda draw, row: f"https://example.org/page/{draw.getrandbits(40):x}",
    "lang": lambda draw, row: "en",
    "owner": lambda draw, row: draw.choice(["sales team", "data team", "support"]),
    "description": lambda draw, row: " ".join(draw.sample(WORDS, draw.randint(7, 14))),
    "note": lambda draw, row: " ".join(draw.sample(WORDS, 6)) if draw.random() < 0.1 else "",
}


def nonsense(draw):
    word = "".join(draw.choice("bdfgkmprsvz") + draw.choice("aeiou") for _ in range(draw.randint(3, 4)))
    return draw.choice([word, word.upper(), word.title(), f"{word}_{draw.randint(1, 9)}"])


def write_table(shape, seed, path):
    draw = random.Random(f"{shape.__name__} {seed}")
    tree = Tree(draw)
    header, rows = shape(tree)
    if shape not in IN_ORDER and draw.random() < 0.5:
        draw.shuffle(rows)
    for title in draw.sample(sorted(EXTRAS), draw.randint(0, 3)):
        header = [*header, title]
        rows = [[*row, EXTRAS[title](draw, at)] for at, row in enumerate(rows)]
    heading = draw.choice([[header], [[nonsense(draw) for _ in header]], []])
    order = draw.sample(range(len(header)), len(header))
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=draw.choice(",;\t"))
        writer.writerows([row[at] for at in order] for row in [*heading, *rows])
    return tree


def outcome(shape, seed, path):
    tree = write_table(shape, seed, path)
    try:
        found = read_taxonomy(path)
    except KnowgraftError:
        return "refused"
    lineages = sorted(tuple(found.names[at] for at in found.lineage(concept)) for concept in range(len(found)))
    is_equal = lineages == tree.lineages() and len(found.edges) == sum(len(at) > 1 for at in tree.paths)
    return "equal" if is_equal else f"seed {seed} misread with {found.origin.reading}"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_table_is_read_back_equal_or_refused(shape, tmp_path):
    outcomes = Counter(outcome(shape, seed, tmp_path / "t.csv") for seed in range(TABLES_A_SHAPE))
    assert outcomes.keys() <= {"equal", "refused"}
    assert outcomes["equal"] >= 0.9 * TABLES_A_SHAPE


def flat_list(tree):
    return ["id", "name"], [[tree.id[at], tree.name[at]] for at in tree.paths]


def test_a_list_with_no_hierarchy_is_refused(tmp_path):
    assert {outcome(flat_list, seed, tmp_path / "t.csv") for seed in range(150)} == {"refused"}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_columns_that_info_shows_give_the_same_reading(shape, tmp_path):
    for seed in range(15):
        if outcome(shape, seed, tmp_path / "t.csv") == "equal":
            found = read_taxonomy(tmp_path / "t.csv")
            columns = shlex.split(found.origin.reading)[-1] if found.origin.reading else None
            assert read_taxonomy(tmp_path / "t.csv", columns=columns) == found
