"""Layouts in which one column refers to another: parents, lists of children, and triples."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from heapq import nlargest

from knowgraft.formats.options import relation_name
from knowgraft.formats.tables.columns import NO_PARENT, Column, ProfiledTable, listed, loose_key
from knowgraft.formats.tables.layout import CERTAIN, FAIR, POOR, STATED, STRONG, WEAK, CandidateLayout, Layout
from knowgraft.formats.tables.naming import id_column, name_columns
from knowgraft.formats.truth import has_bare_labels
from knowgraft.knowledge import IS_A

MAX_RELATIONS = 5000
# Of the pairs of columns that share values, this many are followed through all rows.
MAX_PAIRS = 30


@dataclass(frozen=True)
class Reference:
    """A column, taken as naming the rows that have those values in a column of keys."""

    column: Column
    keys: Column

    @cached_property
    def unknown(self) -> dict[str, list[str]]:
        """Each cell that is not simply a key, with the keys that it lists or spells otherwise, if any."""
        odd = [cell for cell in self.column.values - self.keys.values if cell.casefold() not in NO_PARENT]
        loose = self.keys.loose_keys if odd else {}
        found = {}
        for cell in odd:
            items = [cell] if loose_key(cell) in loose else listed(cell)
            known = [loose[key] for key in map(loose_key, items) if key in loose]
            found[cell] = known if len(known) > len(items) / 2 else []
        return found

    @cached_property
    def share_found(self) -> float:
        """Of the distinct cells, leaving aside the marks of roots."""
        missing = sum(not keys for keys in self.unknown.values())
        found = len(self.column.values & self.keys.values) + len(self.unknown) - missing
        return found / max(found + missing, 1)

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        """A row's key, and each other key that it names. What is no key stands as it is written."""
        return {
            (key, target)
            for key, cell in zip(self.keys.cells, self.column.cells, strict=True)
            if key and (cell in self.keys.values or cell in self.unknown)
            for target in self.unknown.get(cell) or [cell]
            if target != key
        }

    @cached_property
    def is_acyclic(self) -> bool:
        above = defaultdict(list)
        for key, target in self.pairs:
            above[key].append(target)
        try:
            TopologicalSorter(above).prepare()
        except CycleError:
            return False
        return True


def stated_parents(table: ProfiledTable) -> Iterator[CandidateLayout]:
    """The header or the user says which column has the parents. Their content says which column they refer to."""
    titled = table.titled("parent")
    for parents in titled[:1] if titled and titled[0].hint.is_exact and titled[0].filled else titled:
        ids = table.titled("id", "code")
        names = [column for column in table.titled("name") if column is not parents]
        certainty = CERTAIN + (STATED if parents.hint.is_exact else 0)
        if ids and (ids[0].hint.is_exact or len(ids) == 1) and Reference(parents, ids[0]).share_found == 1:
            yield CandidateLayout(_by_keys(table, parents, ids[0]), certainty)
            continue
        others = [column for column in table.searched if column not in (parents, *titled, *ids, *names)]
        is_fixed = "name" in table.named and bool(names) and not ids
        keys = [column for column in (*ids, *names, *others) if len(column.values) >= column.filled / 4 > 0]
        references = [Reference(parents, column) for column in keys if column.filled >= parents.filled / 2]
        best = max((reference.share_found for reference in references), default=0)
        if (is_fixed and (parents.is_words or Reference(parents, names[0]).share_found >= best)) or best < 0.5:
            # Nothing is referred to, so the titles stand: the parents are roots without rows, or are mistyped.
            for column in (ids or names or name_columns(table, others, len(table)))[: 1 if ids or names else None]:
                yield CandidateLayout(_by_keys(table, parents, column), certainty, is_guess=not (ids or names))
            continue
        fitting = [reference for reference in references if reference.share_found >= 0.9 * best]
        if len(fitting) > 1:
            fitting = [reference for reference in fitting if reference.is_acyclic] or fitting
        fitting = [reference for reference in fitting if reference.keys in (*ids, *names)][:1] or fitting
        for reference in fitting:
            yield CandidateLayout(
                _by_keys(table, parents, reference.keys), certainty if len(fitting) == 1 else STRONG + STATED
            )


def _by_keys(table: ProfiledTable, parents: Column, keys: Column) -> Layout:
    """The layout in which these parents refer to these keys, which are ids or else names."""
    layout = Layout({"parent": parents.at})
    ids = table.titled("id", "code", without=[parents.at])
    is_names = keys is table.named.get("name") or (keys.hint.role == "name" and keys not in table.named.values())
    if is_names and ids and (ids[0].hint.is_exact or ids[0] in table.named.values() or ids[0].is_unique):
        layout = layout.having(id=ids[0].at, name=keys.at)
    elif is_names and (keys.is_words or not _has_other_names(table, keys, parents)):
        layout = layout.having(name=keys.at)
    elif "id" in table.named and keys is not table.named["id"]:
        layout = layout.having(id=table.named["id"].at, code=keys.at)
    elif keys.is_words and keys not in ids and not _has_other_names(table, keys, parents):
        layout = layout.having(name=keys.at)
    else:
        layout = layout.having(**{"code" if keys is table.named.get("code") else "id": keys.at})
    if "id" in layout.roles or "code" in layout.roles:
        layout = _with_parent_names(table, layout, parents)
    relations = table.titled("relation", without=layout.used) or [
        column
        for column in table.searched
        if column.at not in layout.used and not column.hint.role and column not in table.named.values()
    ]
    for column in relations:
        if column is table.named.get("relation") or _has_is_a(column):
            return layout.having(relation=column.at)
    return layout


def _has_other_names(table: ProfiledTable, keys: Column, parents: Column) -> bool:
    if "name" in table.named:
        return table.named["name"] is not keys
    others = [column for column in table.columns if column not in (keys, parents)]
    return keys.hint.role != "name" and bool(name_columns(table, others, len(keys.values), only_titled=True))


def _has_is_a(column: Column) -> bool:
    return len(set(column.sample)) <= 40 and len(column.values) < 500 and IS_A in map(relation_name, column.values)


def _with_parent_names(table: ProfiledTable, layout: Layout, parents: Column) -> Layout:
    """A column that names each parent lets a root go without a row of its own."""
    if "parent_name" in table.named:
        return layout.having(parent_name=table.named["parent_name"].at)
    if parents.hint.role == "parent":
        others = table.titled("parent", without=layout.used) if "parent" not in table.named else table.columns
        found = [column for column in others if column.hint.role == "parent" and column.is_words]
    else:
        found = [column for column in table.searched if column.is_words and _repeats_names(table, column, layout)]
    found = [column for column in found if column.at not in layout.used]
    return layout.having(parent_name=found[0].at) if found else layout


def _repeats_names(table: ProfiledTable, column: Column, layout: Layout) -> bool:
    """Whether each row has here what its parent's row has in some other column."""
    row_of = {key: row for row, key in enumerate(layout.cells(table.grid, "id", "code"))}
    parents = layout.cells(table.grid, "parent")
    rows = [(row, row_of[parent]) for row, parent in enumerate(parents[:2000]) if parent and parent in row_of]
    return bool(rows) and any(
        all(column.cells[row] == names.cells[above] for row, above in rows)
        for names in table.searched
        if names is not column and len(names.values) > len(column.values)
    )


def stated_children(table: ProfiledTable) -> Iterator[CandidateLayout]:
    for children in table.titled("children")[:1]:
        keys = [*table.titled("id", "code"), *table.titled("name"), *table.searched]
        references = [Reference(children, column) for column in keys if column is not children and column.is_full]
        best = max(references, key=lambda reference: reference.share_found, default=None)
        if best and (best.share_found or "children" in table.named):
            yield CandidateLayout(_of_children(table, best), CERTAIN)


def _of_children(table: ProfiledTable, reference: Reference) -> Layout:
    roles = _by_keys(table, reference.column, reference.keys).roles
    kept = {role: index for role, index in roles.items() if role in ("id", "code", "name")}
    return Layout(kept | {"children": reference.column.at})


def found_references(table: ProfiledTable) -> Iterator[CandidateLayout]:
    """Any column whose cells are another's, in a way that makes a hierarchy."""
    plain = [column for column in table.searched if not column.is_states and column.mean_length < 300]
    keys = [column for column in plain if column.is_full and len(column.values) >= 0.4 * len(table)]
    shares = {}
    for column in plain:
        if column.hint.is_attribute or column.hint.role in ("parent", "children", "definition", "synonyms"):
            continue
        cells = [set(map(loose_key, (cell, *listed(cell)))) for cell in set(column.sample)]
        for key in keys:
            if key is not column and not _comes_round(column, key):
                shares[column, key] = sum(not key.loose_keys.keys().isdisjoint(items) for items in cells) / len(cells)
    for pair in nlargest(MAX_PAIRS, shares, key=shares.__getitem__):
        if shares[pair]:
            yield from _judged(table, Reference(*pair))


def _comes_round(column: Column, keys: Column) -> bool:
    """A quick look for a cycle, by climbing from one row. Most pairs of columns of numbers have one."""
    row = len(keys.cells) // 2
    seen: set[int] = set()
    while row not in seen and len(seen) < 1000:
        seen.add(row)
        above = keys.rows.get(column.cells[row], row)
        if keys.cells[above] == keys.cells[row]:
            return False
        row = above
    return row in seen


def _judged(table: ProfiledTable, reference: Reference) -> Iterator[CandidateLayout]:
    column = reference.column
    keys = reference.keys
    pairs = reference.pairs
    sources = {key for key, _ in pairs}
    targets = {target for _, target in pairs}
    inner = targets & keys.values
    written = {item.removesuffix(".0") for cell in column.sample for item in (cell, *listed(cell))}
    is_spelled_alike = keys.is_words or not written.isdisjoint(keys.values)  # 01 is a code, and not the first row
    is_flag = column.is_integers and len(targets) < 3 and len(sources) < 0.8 * len(keys.values)
    if not inner or not is_spelled_alike or is_flag or not reference.is_acyclic:
        return
    if len(targets) > len(sources):
        if reference.share_found >= 0.9 and any(len(found) > 1 for found in reference.unknown.values()):
            yield CandidateLayout(_of_children(table, reference), STRONG)
        elif len(targets) < 1.2 * len(sources):
            yield CandidateLayout(_by_keys(table, column, keys), STRONG - 0.1, is_guess=True)
        return
    # Two levels side by side share a few names. Between children and parents, the parents have rows of their own.
    if len(sources) < len(keys.values) / 2 or len(inner) < len(targets) / 4:
        return
    is_declared = reference.share_found >= 0.9
    strength = STRONG + 0.05 if is_declared else STRONG - 0.05
    loops = sum(map(str.__eq__, keys.cells, column.cells, strict=True))
    if loops and len(targets & sources) < len(targets) / 4:
        strength = WEAK  # two levels, in which a group has a member of its own name, as a district has its town
    if keys.is_integers and column.is_integers and len(table.searched) > 2:
        strength = _strength_among_numbers(reference, strength, bool(loops))
    if not strength:
        return
    layout = _by_keys(table, column, keys)
    ids = id_column(table, [other for other in table.searched if other.at not in layout.used], len(table))
    if "id" not in layout.roles and ids and reference.share_found == 1:
        # Where names repeat, the ids tell namesakes apart, or else they only number the edges.
        yield CandidateLayout(layout.having(id=ids.at), strength, is_guess=True)
        if keys.is_unique:
            return
    yield CandidateLayout(layout, strength, is_guess=not is_declared or len(targets) < 3)


def _strength_among_numbers(reference: Reference, strength: float, has_loops: bool) -> float:
    """Where the keys run 1, 2, 3, any count or rating finds them all. It then seldom makes a tree, but it may."""
    try:
        pairs = [(float(key), float(target)) for key, target in reference.pairs]
        numbers = list(map(float, reference.keys.values))
    except ValueError:
        return strength
    if len(numbers) < 0.2 * (max(numbers) - min(numbers)):
        return strength
    highest = max(target for _, target in pairs) - min(numbers)
    is_top_down = sum(target < key for key, target in pairs) >= 0.9 * len(pairs)
    if highest > 0.3 * len(numbers) + 4:
        # Numbers drawn at random leave many a parent with one child.
        families = Counter(target for _, target in pairs)
        has_families = list(families.values()).count(1) < 0.3 * len(families) and highest > 0.6 * len(numbers)
        return strength - 0.1 if is_top_down or has_families else POOR
    # Only the first few rows would be parents. They are if the rows were numbered from the top down.
    if has_loops or not all(target < key for key, target in pairs):
        return 0
    return FAIR if reference.column.filled == len(reference.column.cells) else strength - 0.1


def triples(table: ProfiledTable) -> Iterator[CandidateLayout]:
    """By their titles; or three bare columns, of which one has a few relations that the other two lack.

    A fourth bare column may say whether each triple is true.
    """
    roles = ("head", "relation", "tail")
    titled = [table.titled(role) for role in roles]
    if all(titled):
        yield CandidateLayout(
            Layout({role: found[0].at for role, found in zip(roles, titled, strict=True)}), CERTAIN + 1
        )
    elif (len(table.columns) == 3 or has_bare_labels(table.grid)) and all(column.is_full for column in table.columns):
        yield from _bare_triples(table, table.columns[:3])


def _bare_triples(table: ProfiledTable, columns: Sequence[Column]) -> Iterator[CandidateLayout]:
    for relations in columns:
        heads, tails = (column for column in columns if column is not relations)
        is_few = len(relations.values) < min(len(heads.values), len(tails.values), MAX_RELATIONS)
        if not is_few or not relations.values.isdisjoint(heads.values | tails.values):
            continue
        has_is_a = IS_A in map(relation_name, relations.values)
        is_plausible = relations.at == 1 and not relations.is_states and relations.is_integers == heads.is_integers
        if not has_is_a and (not is_plausible or relations.is_measures or heads.values.isdisjoint(tails.values)):
            continue
        is_a = {written for written in relations.values if relation_name(written) == IS_A}
        rows = [row for row, relation in enumerate(relations.cells) if relation in is_a]
        children, parents = (len({column.cells[row] for row in rows}) for column in (heads, tails))
        # A hierarchy has more children than parents, though a few edges of it, or of a larger graph, need not show it.
        is_upside_down = parents > children and len(rows) > max(2, len(table) / 2)
        is_plain = is_upside_down and parents >= 1.5 * children and len(rows) >= 6
        orders = [] if is_plain else [(heads, tails)]
        orders += [(tails, heads)] if is_upside_down else []
        # Taken for a hierarchy, facts such as "born in" would be misread. Taken for facts, a hierarchy is refused.
        strength = CERTAIN if has_is_a else STRONG + STATED
        for first, second in orders:
            yield CandidateLayout(Layout({"head": first.at, "relation": relations.at, "tail": second.at}), strength)
