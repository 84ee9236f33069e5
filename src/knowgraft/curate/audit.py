"""`audit`: what is likely wrong in a taxonomy, most suspect first."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Unpack

from knowgraft.curate.inputs import check_size
from knowgraft.curate.sheet import Proposal, write_sheet
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError, check_choice
from knowgraft.formats import TaxonomyInput, read_taxonomy
from knowgraft.formats.review import check_sheet, label
from knowgraft.knowledge import Taxonomy
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions, model_files
from knowgraft.models.provenance import EmbedderResult, embedder_provenance
from knowgraft.output import StrPath
from knowgraft.parameters import Argument, Between, Flag, Seed, command, parse_list
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, Table

if TYPE_CHECKING:
    from knowgraft.curate.checks import Evidence, Suspicion
    from knowgraft.curate.suggestions import Parent
    from knowgraft.retrieval.calibration import HeldOutScores

MAX_CONCEPTS = 300_000


@dataclass(frozen=True)
class Finding:
    code: str
    concept: str  # its id
    name: str
    score: float
    message: str
    other: str | None  # the id of the parent in question, or of the duplicate
    parents: list[Parent]  # better ones


@dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(EmbedderResult):
    command = "audit"
    findings: list[Finding]
    counts: dict[str, int]
    failed: bool  # there is a finding with a code in `fail_on`
    held_out: HeldOutScores | None
    sheet: str | None

    def has_failed(self) -> bool:
        return self.failed

    def main_table(self) -> Table:
        rows = [(finding.code, finding.concept, finding.score, finding.message) for finding in self.findings]
        return Table("Findings", ("code", "concept", "score", "message"), rows, decimals=2)

    def tables(self) -> list[Table]:
        counts = Table(f"{self.data['source']}: findings by code", list(self.counts), [list(self.counts.values())])
        return [self.main_table().first(ROWS_SHOWN), counts, *([self.held_out.table()] if self.held_out else [])]


@command("curate")
def audit(
    taxonomy: Annotated[TaxonomyInput, Argument()],
    model: ModelLike = DEFAULT_MODEL,
    *,
    min_score: Annotated[float, Between(0, 1)] = 0.1,
    fail_on: Annotated[str | Sequence[str], Flag(metavar="CODE,...")] = (),
    sheet: Annotated[StrPath | None, Flag("--sheet", "--out")] = None,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> AuditResult:
    """Find likely faults in a taxonomy.

    Each concept is judged by a ranker that did not train on its edges.

    Args:
        taxonomy: A table, ontology, outline or folder. In Python also a `Taxonomy`, a data frame or a networkx graph.
        model: A Hub name or a folder. In Python also a loaded model.
        min_score: Leave out findings that score below this.
        fail_on: Fail, with exit status 1, on findings with these codes, or on 'any'.
        sheet: Also write a review sheet, .csv or .xlsx, for `apply`.
        overwrite: Whether `sheet` may replace a file that exists.
        seed: Seeds the rankers' training.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    fatal = [code.lower() for code in parse_list(fail_on)]

    from knowgraft.curate.checks import CHECKS, Evidence
    from knowgraft.curate.scorer.expansion import ExpansionScorer, reads_openings
    from knowgraft.curate.scorer.terms import Terms

    for code in fatal:
        check_choice("A code in `fail_on`", code, ("any", *CHECKS))
    read = read_taxonomy(taxonomy)
    check_sheet(sheet, overwrite, read, model_files(model))
    check_size(read.origin.source, len(read), MAX_CONCEPTS)
    if not len(read.edges):
        raise KnowgraftError(f"{read.origin.source} has no edges, so there is nothing to audit.")
    ordered = read.in_text_order()
    embedder = Embedder(model, options, seed, only_ranks=True)
    terms = Terms.embedded(ordered.break_cycles(), embedder, progress, reads_openings(read))
    evidence = Evidence(ordered, ExpansionScorer(terms, embedder, progress, will_score_own=True), min_score)
    found = _ranked(evidence)
    notices = list(embedder.notices)
    if sheet is not None:
        write_sheet([_proposal(ordered, *each) for each in found], read, sheet, overwrite)
        notices.insert(0, f"Wrote {sheet}.")
    counts = Counter(code for code, _ in found)
    return AuditResult(
        findings=[_finding(ordered, *each) for each in found],
        counts={code: counts[code] for code in CHECKS},
        failed=any(code in fatal or "any" in fatal for code in counts),
        held_out=evidence.scorer.held_out(),
        sheet=None if sheet is None else os.fspath(sheet),
        data=read.described(),
        notices=notices,
        **embedder_provenance(embedder, terms.precision, terms.backend, min_score=min_score, fail_on=fatal),
    )


def _ranked(evidence: Evidence) -> list[tuple[str, Suspicion]]:
    """An edge gets one finding, its likeliest, so that no two rows of a sheet change it."""

    from knowgraft.curate.checks import CHECKS

    found = [
        (code, each) for code, check in CHECKS.items() for each in check(evidence) if each.score >= evidence.min_score
    ]
    kept = []
    taken = set[tuple[bool, frozenset[int | None]]]()
    # A reversed edge also looks like a wrong parent, and is the better explanation.
    for code, each in sorted(
        found, key=lambda pair: (pair[0] != "reversed-edge" or pair[1].score < 0.5, -pair[1].score)
    ):
        edges = [(each.concept, each.other)]
        if each.action == "reverse" and each.other is not None:  # the concept takes over its parent's edges
            edges += [(each.other, above) for above in evidence.taxonomy.parents[each.other]]
        keys = {(each.action == "review", frozenset(edge)) for edge in edges}
        if taken.isdisjoint(keys):
            taken |= keys
            kept.append((code, each))
    return sorted(kept, key=lambda pair: -pair[1].score)


def _finding(taxonomy: Taxonomy, code: str, found: Suspicion) -> Finding:
    other = None if found.other is None else taxonomy.ids[found.other]
    return Finding(
        code,
        taxonomy.ids[found.concept],
        taxonomy.names[found.concept],
        found.score,
        found.message,
        other,
        found.better,
    )


def _proposal(taxonomy: Taxonomy, code: str, found: Suspicion) -> Proposal:
    concept, old = (
        label(taxonomy.names[index], taxonomy.ids[index]) if index is not None else ""
        for index in (found.concept, found.other)
    )
    new, evidence = (found.better[0].label, found.better[0].evidence) if found.better else ("", "")
    why = f"{code}: {found.message} {evidence}".strip()

    from knowgraft.curate.suggestions import listed

    return Proposal(
        found.action, concept, "" if found.action == "review" else old, new, found.score, why, listed(found.better[1:])
    )
