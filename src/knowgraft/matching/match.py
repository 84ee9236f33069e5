"""`match`: each concept's equal in another taxonomy, or else the nearest one that is broader."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Annotated, Unpack

from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats import TaxonomyInput, read_taxonomy
from knowgraft.formats.known_pairs import MATCH_SHEET_FORMAT_VERSION, PairsLike, read_pairs
from knowgraft.formats.review import check_sheet, label, write_review
from knowgraft.formats.sssom import skos_bytes, sssom_bytes
from knowgraft.knowledge import Taxonomy
from knowgraft.knowledge.mappings import BROAD, EXACT, KnownPair, Mapping
from knowgraft.matching.metrics import agreement
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions, model_files
from knowgraft.models.provenance import EmbedderResult, embedder_provenance
from knowgraft.output import StrPath, atomic_output, check_apart, check_output, resolved
from knowgraft.parameters import Argument, Between, Flag, Seed, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, Table

MAX_CONCEPTS = 200_000
MAX_TOP = 20
# SKOS has no place for a confidence, so it states only what is likelier than this.
LEAST_IN_SKOS = 0.5
NO_MATCH = "Nothing seems equal or broader."
_SHEETS = (".csv", ".xlsx")
_SHEET_COLUMNS = {
    "accept": 9,
    "source": 40,
    "relation": 10,
    "target": 40,
    "confidence": 11,
    "why": 60,
    "source path": 60,
    "target path": 60,
    "other targets": 60,
    "suggested": 20,
    "version": 8,
}


@dataclass(frozen=True, kw_only=True, repr=False)
class MatchResult(EmbedderResult):
    command = "match"
    mappings: list[Mapping]  # in the source's order, and a subject's best first
    unmatched: list[str]  # ids of the source concepts that seem to have no place in the target
    scores: dict[str, float]  # against `gold`
    out: str | None
    sheet: str | None

    def main_table(self) -> Table:
        unmatched = set(self.unmatched)
        rows = [
            (each.subject_id, each.subject_label, "none", None, None, None, NO_MATCH)
            if each.subject_id in unmatched
            else (
                each.subject_id,
                each.subject_label,
                _relation(each),
                each.object_id,
                each.object_label,
                each.confidence,
                each.evidence,
            )
            for each in _firsts(self.mappings)
        ]
        columns = "source id", "source", "relation", "target id", "target", "confidence", "why"
        return Table("Each concept's best mapping", columns, rows, decimals=2)

    def tables(self) -> list[Table]:
        first = self.main_table().first(ROWS_SHOWN)
        shown = replace(
            first,
            columns=[first.columns[index] for index in (1, 2, 4, 5, 6)],
            rows=[[row[index] for index in (1, 2, 4, 5, 6)] for row in first.rows],
        )
        counts = Counter(row[2] for row in self.main_table().rows)
        scores = [tuple(self.scores.values())] if self.scores else []
        return [
            shown,
            Table("Best mappings", ("relation", "concepts"), counts.most_common()),
            Table("Against the gold pairs (%)", tuple(self.scores), scores),
        ]


def _relation(mapping: Mapping) -> str:
    return mapping.predicate_id.removeprefix("skos:").removesuffix("Match")


def _by_subject(mappings: Sequence[Mapping]) -> Iterator[list[Mapping]]:
    return (list(own) for _, own in groupby(mappings, key=lambda each: each.subject_id))


def _firsts(mappings: Sequence[Mapping]) -> list[Mapping]:
    return [own[0] for own in _by_subject(mappings)]


@command("curate")
def match(
    source: Annotated[TaxonomyInput, Argument()],
    target: Annotated[TaxonomyInput, Argument()],
    model: ModelLike = DEFAULT_MODEL,
    *,
    train: Annotated[PairsLike, Flag(metavar="PAIRS")] = None,
    gold: Annotated[PairsLike, Flag(metavar="PAIRS")] = None,
    top: Annotated[int, Between(1, MAX_TOP)] = 3,
    out: StrPath | None = None,
    sheet: StrPath | None = None,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> MatchResult:
    """Match each concept to its equal in another taxonomy, or else to the nearest broader one.

    Exact matches are one to one, and contradict neither hierarchy.

    Args:
        source: The taxonomy whose concepts are matched.
        target: The one that they are matched to.
        model: A Hub name or a folder. In Python also a loaded model.
        train: Pairs that are known: SSSOM, OAEI's format, a table of source,target, or a review sheet. In Python also
            a data frame or a list of pairs.
        gold: Such pairs to score against.
        top: How many mappings to rank for each concept.
        out: Write each concept's best mapping: SSSOM as .tsv, SKOS as .ttl, or a review sheet as .csv or .xlsx.
        sheet: Also write a review sheet, .csv or .xlsx.
        overwrite: Whether the outputs may replace files that exist.
        seed: Seeds the learning from `train`.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    given = read_taxonomy(source).require_acyclic()
    subjects = given.in_text_order()
    objects = read_taxonomy(target).require_acyclic().in_text_order()
    for taxonomy in (subjects, objects):
        if len(taxonomy) > MAX_CONCEPTS:
            raise KnowgraftError(
                f"{taxonomy.origin.source} is past the limit of {MAX_CONCEPTS:,} concepts. Take one branch with `root`."
            )
    _check_outputs(out, sheet, overwrite, [subjects, objects, train, gold, model_files(model)])
    known = [] if train is None else read_pairs(train, subjects, objects)
    right = [] if gold is None else read_pairs(gold, subjects, objects)
    notices = _overlap(right, known)
    embedder = Embedder(model, options, seed, only_ranks=True)

    from knowgraft.matching.alignment import Alignment
    from knowgraft.matching.sides import read_sides
    from knowgraft.retrieval.centring import CentredEmbedder

    centred = CentredEmbedder(embedder)
    sides = read_sides(subjects, objects, centred, progress)
    if not all(pair.predicate or not pair.holds for pair in known):
        known = _with_predicates(known, Alignment(*sides, [], seed).equal_chance)
    alignment = Alignment(*sides, known, seed)
    notices += [
        f"{pair.place}: this exact match conflicts with an earlier one, or with the hierarchies, and is left out."
        for pair in alignment.refused[:ROWS_SHOWN]
    ]
    mappings = sorted(alignment.mappings(top), key=lambda each: given.index[each.subject_id])
    unmatched = {subjects.ids[subject] for subject in alignment.unmatched()}
    stated = [each for each in _firsts(mappings) if each.subject_id not in unmatched]
    if unmatched:
        notices.append(f"{len(unmatched):,} concepts seem to have no match. SSSOM and SKOS leave them out.")
    for path in filter(None, (out, sheet)):
        if path is sheet or Path(path).suffix.lower() in _SHEETS:
            write_review(_sheet_rows(mappings, subjects, objects), list(_SHEET_COLUMNS.values()), path, overwrite)
        else:
            notices += _write(stated, path, overwrite)
        notices.append(f"Wrote {path}.")
    return MatchResult(
        mappings=mappings,
        unmatched=sorted(unmatched, key=given.index.__getitem__),
        scores=agreement(_firsts(mappings), right, known, subjects, objects),
        out=None if out is None else os.fspath(out),
        sheet=None if sheet is None else os.fspath(sheet),
        data=subjects.described()
        | {"target": objects.described(), "known pairs": len(known), "gold pairs": len(right)},
        notices=notices + embedder.notices,
        **embedder_provenance(embedder, *centred.engine, top=top),
    )


def _check_outputs(out: StrPath | None, sheet: StrPath | None, overwrite: bool, inputs: list[object]) -> None:
    check_sheet(sheet, overwrite, *inputs)
    if out is not None:
        if Path(out).suffix.lower() not in (".tsv", ".ttl", *_SHEETS):
            raise KnowgraftError(
                f"{out} should end in .tsv for SSSOM, .ttl for SKOS, or .csv or .xlsx for a review sheet."
            )
        if sheet is not None and resolved(sheet) == resolved(out):
            raise KnowgraftError("`out` and `sheet` each need a file of their own. Choose another path.")
        check_apart(out, *inputs)
        check_output(out, overwrite)


def _overlap(gold: Sequence[KnownPair], known: Sequence[KnownPair]) -> list[str]:
    taught = {pair.subject for pair in known if pair.holds}
    seen = [pair.place for pair in gold if pair.subject in taught]
    if not seen:
        return []
    places = "; ".join(seen[:3])
    if len(seen) == len(gold):
        raise KnowgraftError(f"{places}: these and all other gold pairs are also in training. Give other ones.")
    return [f"{len(seen):,} gold pairs are of concepts in training, and are left out of the scores: {places}."]


def _with_predicates(known: Sequence[KnownPair], equal_chance: Callable[[int, int], float]) -> list[KnownPair]:
    """Where the file gives none. If its pairs are one to one they are equal, and else only those that seem so."""
    unsaid = {(pair.subject, pair.object) for pair in known if pair.holds and not pair.predicate}
    is_one_to_one = len(unsaid) == len({pair[0] for pair in unsaid}) == len({pair[1] for pair in unsaid})
    is_equal = {pair: equal_chance(*pair) >= 0.5 for pair in unsaid}
    all_equal = is_one_to_one and sum(is_equal.values()) >= len(unsaid) / 2
    return [
        replace(pair, predicate=EXACT if all_equal or is_equal[pair.subject, pair.object] else BROAD)
        if pair.holds and not pair.predicate
        else pair
        for pair in known
    ]


def _write(mappings: list[Mapping], path: StrPath, overwrite: bool) -> list[str]:
    """Gives its notices."""
    is_skos = Path(path).suffix.lower() == ".ttl"
    stated = [each for each in mappings if each.confidence >= LEAST_IN_SKOS or not is_skos]
    with atomic_output(path, overwrite) as staged:
        staged.write_bytes(skos_bytes(stated) if is_skos else sssom_bytes(stated))
    left_out = len(mappings) - len(stated)
    return (
        [f"SKOS holds no confidence, so {left_out:,} mappings under {LEAST_IN_SKOS} are left out."] if left_out else []
    )


def _sheet_rows(mappings: Sequence[Mapping], source: Taxonomy, target: Taxonomy) -> Iterator[list[str | float]]:
    """The least sure first."""
    yield list(_SHEET_COLUMNS)
    for best, *others in sorted(_by_subject(mappings), key=lambda own: own[0].confidence):
        concept = label(best.object_label, best.object_id)
        paths = (
            " > ".join(side.path_names(side.index[own]))
            for side, own in ((source, best.subject_id), (target, best.object_id))
        )
        listed = "; ".join(
            f"{_relation(each)} {label(each.object_label, each.object_id)} {each.confidence:.2f}" for each in others
        )
        proposal = label(best.subject_label, best.subject_id), _relation(best), concept
        yield [
            "",
            *proposal,
            round(best.confidence, 3),
            best.evidence,
            *paths,
            listed,
            f"{_relation(best)} {concept}",
            f"v{MATCH_SHEET_FORMAT_VERSION}",
        ]
