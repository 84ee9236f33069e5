"""`build`: a tree or a forest from a list of terms."""

import os
from collections import Counter
from dataclasses import astuple, dataclass, replace
from typing import Annotated, Unpack

import numpy as np

from knowgraft.curate.inputs import check_size
from knowgraft.curate.metrics import Overlap, scored_concepts, shares_ids, taxonomy_agreement
from knowgraft.defaults import DEFAULT_IS_A, DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats import TaxonomyLike, read_taxonomy, write_taxonomy, writer_for
from knowgraft.formats.options import name_key
from knowgraft.formats.terms import TermList, TermsLike, read_terms
from knowgraft.knowledge import Concept, Origin, Taxonomy
from knowgraft.knowledge.verbaliser import check_template
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions, model_files
from knowgraft.models.provenance import EmbedderResult, embedder_provenance
from knowgraft.output import StrPath, check_apart, check_output
from knowgraft.parameters import Argument, OneOf, Seed, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, Table

MAX_TERMS = 200_000


@dataclass(frozen=True)
class Edge:
    id: str
    name: str
    parent: str | None  # its id; None for a root
    confidence: float
    depth: int


@dataclass(frozen=True, kw_only=True, repr=False)
class BuildResult(EmbedderResult):
    command = "build"
    edges: list[Edge]  # in the order of an outline
    roots: int
    scores: dict[str, Overlap] | None  # "edge" and "ancestor", against the gold
    out: str | None
    _taxonomy: Taxonomy

    @property
    def taxonomy(self) -> Taxonomy:
        return self._taxonomy

    def main_table(self) -> Table:
        rows = [(edge.id, edge.name, edge.parent, edge.confidence) for edge in self.edges]
        return Table("Edges", ("id", "name", "parent", "confidence"), rows, decimals=2)

    def outline(self) -> Table:
        rows = [("· " * min(edge.depth, 30) + edge.name, edge.confidence) for edge in self.edges]
        return Table("The hierarchy", ("concept", "confidence"), rows, decimals=2)

    def tables(self) -> list[Table]:
        scores = [(name, *astuple(overlap)) for name, overlap in (self.scores or {}).items()]
        return [self.outline().first(ROWS_SHOWN), Table("Against the gold", ("pairs", "P", "R", "F1"), scores)]


@command("curate")
def build(
    terms: Annotated[TermsLike, Argument()],
    out: StrPath | None = None,
    model: ModelLike = DEFAULT_MODEL,
    *,
    root: str | None = None,
    tree: bool = False,
    learn_from: TaxonomyLike | None = None,
    gold: TaxonomyLike | None = None,
    method: Annotated[str, OneOf(("ranker", "lmscorer"))] = "ranker",
    sentence: str = DEFAULT_IS_A,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> BuildResult:
    """Arrange terms into a tree or a forest.

    Each term gets its likeliest parent among the others, without a cycle. The terms' order has no effect.

    Args:
        terms: A table of name, definition and id, or a term a line. In Python also a data frame, or a list of names, of
            (name, definition) pairs or of concepts.
        out: The taxonomy to write, in any format of `convert`.
        model: A Hub name or a folder. In Python also a loaded model.
        root: The one root: a term's id or name, or a new name.
        tree: Make one tree, even of terms that seem unrelated.
        learn_from: A taxonomy whose style to learn.
        gold: A taxonomy to score the result against. The terms are then left out of `learn_from`.
        method: lmscorer is zero-shot, by a language model's is-a sentences.
        sentence: For lmscorer: how to say that [X] is a kind of [Y].
        overwrite: Whether `out` may replace a file that exists.
        seed: Seeds the rankers' training.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    check_template(sentence, "`sentence`")
    if method == "lmscorer" and learn_from is not None:
        raise KnowgraftError("`method='lmscorer'` learns nothing. Leave out either it or `learn_from`.")
    if out is not None:
        writer_for(out, None)
        check_apart(out, terms, learn_from, gold, model_files(model))
        check_output(out, overwrite)
    given = read_terms(terms)
    check_size(given.source, len(given.terms), MAX_TERMS)
    listed, notices = _listed(given, root)
    if len(listed) < 2:
        raise KnowgraftError(f"{given.source} has only one term. A hierarchy needs at least two.")
    answers = None if gold is None else read_taxonomy(gold)
    if answers is not None:
        shares_ids(listed, answers)
    examples = None if learn_from is None else _examples(read_taxonomy(learn_from), listed)
    if examples is not None and answers is not None:
        examples, left_out = _unscored(examples, listed, answers)
        notices += left_out
    embedder = Embedder(model, options, seed, only_ranks=True)
    top = None if root is None else listed.find(root if root in listed else " ".join(root.split()))

    from knowgraft.curate.decode import arrange
    from knowgraft.curate.scorer.terms import Terms

    if method == "lmscorer":
        from knowgraft.curate.lmscorer import arrange_by_sentences

        parents, confidences, precision = arrange_by_sentences(
            listed, top, embedder.source, options, sentence, progress
        )
        backend = "torch"
    else:
        embedded = Terms.embedded(listed, embedder, progress)
        parents, confidences = arrange(embedded, top, tree, examples, embedder, progress)
        precision = embedded.precision
        backend = embedded.backend
    built = replace(listed, edges=np.column_stack([np.arange(len(listed)), parents])[parents >= 0])
    edges = _outline(built, confidences.tolist())
    built = Taxonomy.from_concepts(built[edge.id] for edge in edges)
    if out is not None:
        notices += [f"Not written: {lost}" for lost in write_taxonomy(built, out, overwrite=overwrite)] + [
            f"Wrote {out}."
        ]
    return BuildResult(
        edges=edges,
        roots=len(built.roots),
        scores=None if answers is None else taxonomy_agreement(built, answers),
        out=None if out is None else os.fspath(out),
        data=listed.described() | {"learned_from": examples and examples.described()},
        notices=notices + embedder.notices,
        _taxonomy=built,
        **embedder_provenance(embedder, precision, backend, root=root, tree=tree, method=method, sentence=sentence),
    )


def _listed(given: TermList, root: str | None) -> tuple[Taxonomy, list[str]]:
    """Each term once, with an id: its own, or else its name."""
    distinct: dict[tuple[str, ...], Concept] = {}
    for term in sorted(given.terms, key=lambda term: (term.name, not term.definition, term.definition, term.synonyms)):
        distinct.setdefault((term.id,) if term.id else (name_key(term.name), term.definition), term)
    terms = list(distinct.values())
    repeats = len(given.terms) - len(distinct)
    notices = [f"Repeated terms, each taken once: {repeats:,}."] if repeats else []
    if root is not None and not any(root == term.id or name_key(root) == name_key(term.name) for term in terms):
        if not root.strip():
            raise KnowgraftError("`root` is empty. Give a name, or leave it out.")
        terms.append(Concept("", " ".join(root.split())))
        notices.append(f"Added the root {root!r}, which is not among the terms.")
    taken = {term.id for term in terms}
    uses = Counter[str]()
    for index, term in enumerate(terms):
        while not terms[index].id:
            uses[term.name] += 1
            new = f"{term.name} ({uses[term.name]})" if uses[term.name] > 1 else term.name
            if new not in taken:
                terms[index] = replace(term, id=new)
                taken.add(new)
    return replace(Taxonomy.from_concepts(terms), origin=Origin(given.source)).in_text_order(), notices


def _examples(taxonomy: Taxonomy, terms: Taxonomy) -> Taxonomy:
    """With only what the terms have too, so that nothing is learned that cannot be used."""
    if not len(taxonomy.edges):
        raise KnowgraftError(f"{taxonomy.origin.source} has no edges to learn from. Leave out `learn_from`.")
    if not any(terms.definitions):
        taxonomy = replace(taxonomy, definitions=("",) * len(taxonomy))
    if not any(terms.synonyms):
        taxonomy = replace(taxonomy, synonyms=((),) * len(taxonomy))
    return taxonomy.in_text_order().break_cycles()


def _unscored(examples: Taxonomy, terms: Taxonomy, gold: Taxonomy) -> tuple[Taxonomy | None, list[str]]:
    """The examples without what is scored, and a notice of what that leaves out."""
    scored = scored_concepts(examples, terms, gold)
    if not scored.any():
        return examples, []
    rest = examples.subset(~scored)
    notice = (
        f"Concepts of {examples.origin.source} that are scored against the gold, left out of learning: "
        f"{scored.sum():,} of {len(examples):,}."
    )
    if not len(rest.edges):
        return None, [f"{notice} No edge is left, so nothing was learned."]
    return rest, [notice]


def _outline(built: Taxonomy, confidences: list[float]) -> list[Edge]:
    edges = []
    waiting = built.roots.tolist()[::-1]
    while waiting:
        index = waiting.pop()
        parent = next((built.ids[above] for above in built.parents[index]), None)
        edges.append(Edge(built.ids[index], built.names[index], parent, confidences[index], int(built.depths[index])))
        waiting += built.children[index][::-1]
    return edges
