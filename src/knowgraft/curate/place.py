"""`place`: ranked parents for new terms."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Unpack

import numpy as np

from knowgraft.curate.inputs import check_size, numbered
from knowgraft.curate.sheet import Proposal, write_sheet
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats import TaxonomyInput, read_taxonomy
from knowgraft.formats.grids import join_list
from knowgraft.formats.review import check_sheet, label
from knowgraft.formats.terms import TermsLike, read_terms
from knowgraft.knowledge import Concept
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions, model_files
from knowgraft.models.provenance import EmbedderResult, embedder_provenance
from knowgraft.output import StrPath
from knowgraft.parameters import Argument, Between, Flag, Seed, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, Table

if TYPE_CHECKING:
    from knowgraft.curate.scorer.expansion import ExpansionScorer
    from knowgraft.curate.scorer.signals import Signals
    from knowgraft.curate.scorer.terms import Terms
    from knowgraft.curate.suggestions import Parent
    from knowgraft.retrieval.calibration import HeldOutScores

MAX_TOP = 40
# A term fits nowhere if it is further from every concept than all but this share of the concepts are from the rest.
REMOTE_SHARE = 0.05


@dataclass(frozen=True)
class Duplicate:
    id: str
    name: str
    reason: str


@dataclass(frozen=True)
class Placement:
    term: str
    id: str | None
    parents: list[Parent]
    duplicate_of: Duplicate | None
    fits_nowhere: bool

    @property
    def note(self) -> str:
        if same := self.duplicate_of:
            return f"May be there already: {label(same.name, same.id)} {same.reason}."
        return "Seems to fit nowhere." if self.fits_nowhere else ""


@dataclass(frozen=True, kw_only=True, repr=False)
class PlaceResult(EmbedderResult):
    command = "place"
    placements: list[Placement]
    held_out: HeldOutScores | None
    sheet: str | None

    def main_table(self) -> Table:
        rows = [
            (
                placement.term,
                placement.parents[0].id,
                " > ".join(placement.parents[0].path),
                placement.parents[0].score,
                placement.note,
            )
            for placement in self.placements
        ]
        return Table("Placements", ("term", "parent id", "parent", "score", "note"), rows, decimals=2)

    def tables(self) -> list[Table]:
        return [self.main_table().first(ROWS_SHOWN), *([self.held_out.table()] if self.held_out else [])]


@command("curate")
def place(
    terms: Annotated[TermsLike, Argument()],
    into: TaxonomyInput,
    model: ModelLike = DEFAULT_MODEL,
    *,
    top: Annotated[int, Between(1, MAX_TOP)] = 5,
    sheet: Annotated[StrPath | None, Flag("--sheet", "--out")] = None,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> PlaceResult:
    """Find parents for new terms.

    The ranker learns from the taxonomy's own edges first.

    Args:
        terms: A table of name, definition and id, or a term a line. In Python also a data frame, or a list of names, of
            (name, definition) pairs or of concepts.
        into: The taxonomy.
        model: A Hub name or a folder. In Python also a loaded model.
        top: How many parents to rank for each term.
        sheet: Also write a review sheet, .csv or .xlsx, for `apply`.
        overwrite: Whether `sheet` may replace a file that exists.
        seed: Seeds the rankers' training.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    given = read_terms(terms)
    taxonomy = read_taxonomy(into).require_acyclic()
    check_sheet(sheet, overwrite, terms, taxonomy, model_files(model))
    check_size(given.source, len(given.terms))
    check_size(taxonomy.origin.source, len(taxonomy))
    if not len(taxonomy.edges):
        raise KnowgraftError(f"{taxonomy.origin.source} has no edges. Make a first hierarchy with `knowgraft build`.")
    embedder = Embedder(model, options, seed, only_ranks=True)
    distinct = list(dict.fromkeys(given.terms))

    from knowgraft.curate.novelty import novelty
    from knowgraft.curate.scorer.expansion import ExpansionScorer, reads_openings
    from knowgraft.curate.scorer.terms import Terms

    pool = Terms.remembered(taxonomy.in_text_order(), embedder, progress, reads_openings(taxonomy))
    queries = Terms.embedded(numbered(distinct), embedder, progress, reads_openings(taxonomy))
    scorer = ExpansionScorer(pool, embedder, progress)
    signals = scorer.signals_of(queries)
    oddity, alike = novelty(queries.listed.names, signals.closeness, taxonomy.names, scorer.learned["closeness"])
    found = dict(zip(distinct, _placements(distinct, queries, signals, scorer, top, alike), strict=True))
    if sheet is not None:
        write_sheet([_proposal(*each) for each in found.items()], taxonomy, sheet, overwrite)
    notices = (
        [f"Repeated terms, each placed once: {len(given.terms) - len(distinct):,}."]
        if len(distinct) < len(given.terms)
        else []
    )
    if any(taxonomy.definitions) and not any(queries.listed.definitions):
        notices.append("The concepts have definitions and the terms have none. Definitions would raise the accuracy.")
    if oddity:
        notices.append(
            f"The terms are unlike the taxonomy's own concepts: {oddity}. So no accuracy is claimed, and the scores "
            "are lowered. To put products, titles or documents into a taxonomy, use `knowgraft classify`."
        )
    return PlaceResult(
        placements=[found[term] for term in given.terms],
        held_out=None if oddity else scorer.held_out(),
        sheet=None if sheet is None else os.fspath(sheet),
        data=pool.listed.described() | {"terms": queries.listed.described() | {"source": given.source}},
        notices=notices + ([f"Wrote {sheet}."] if sheet is not None else []) + embedder.notices,
        **embedder_provenance(embedder, pool.precision, pool.backend, top=top),
    )


def _placements(
    terms: list[Concept], queries: Terms, signals: Signals, scorer: ExpansionScorer, top: int, alike: float
) -> list[Placement]:
    """The calibration holds only for the share of the terms that is `alike`, and the others count as wrong."""
    taxonomy = scorer.terms.listed

    from knowgraft.curate.duplicates import likenesses
    from knowgraft.curate.suggestions import suggest

    scores = scorer.score_new(signals)
    duplicates = dict[int, Duplicate]()
    for each in likenesses(signals, scorer.embedder):
        duplicates.setdefault(
            each.query, Duplicate(taxonomy.ids[each.concept], taxonomy.names[each.concept], each.reason)
        )
    remote = signals.closeness < np.quantile(scorer.learned["closeness"], REMOTE_SHARE)
    # However far its vector, a term that names a concept has some place.
    nowhere = remote & (signals.weights["named"].sum(axis=1) == 0)
    return [
        Placement(
            term.name,
            term.id or None,
            [replace(parent, score=alike * parent.score) for parent in suggest(queries, index, scorer, scores, top)],
            duplicates.get(index),
            bool(nowhere[index]) and index not in duplicates,
        )
        for index, term in enumerate(terms)
    ]


def _proposal(term: Concept, placement: Placement) -> Proposal:
    best, *others = placement.parents
    why = f"{placement.note} {best.evidence}".strip()

    from knowgraft.curate.suggestions import listed

    return Proposal(
        "add",
        label(term.name, term.id),
        "",
        best.label,
        best.score,
        why,
        listed(others),
        term.definition,
        join_list(term.synonyms),
    )
