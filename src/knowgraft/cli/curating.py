"""The subcommands that put the parent scorer to work."""

from pathlib import Path
from typing import Annotated

import typer

import knowgraft
from knowgraft.cli.groups import app
from knowgraft.cli.options import Engine, Model, Output, Reading, Sentence, TaxonomyFile, option, with_groups
from knowgraft.cli.running import run
from knowgraft.defaults import DEFAULT_CANDIDATES, DEFAULT_IS_A, DEFAULT_MIN_SCORE, DEFAULT_MODEL

TermsFile = Annotated[
    Path, typer.Argument(metavar="TERMS", help="A table of name, definition and id, or a term a line.")
]
Sheet = Annotated[Path | None, option("Also write a review sheet, .csv or .xlsx, for `apply`.", "--sheet", "--out")]


@app.command()
@with_groups
def place(
    terms: TermsFile,
    *,
    into: Annotated[Path, option("The taxonomy.")],
    model: Model = DEFAULT_MODEL,
    top: Annotated[int, option("How many parents to rank for each term.")] = 5,
    sheet: Sheet = None,
    reading: Reading,
    engine: Engine,
    output: Output,
) -> None:
    """Find parents for new terms."""
    run(
        lambda progress: knowgraft.place(
            terms,
            knowgraft.read_taxonomy(into, **vars(reading)),
            model,
            top=top,
            sheet=sheet,
            overwrite=output.overwrite,
            progress=progress,
            **vars(engine),
        ),
        output,
    )


@app.command()
@with_groups
def build(
    terms: TermsFile,
    *,
    out: Annotated[Path | None, option("The taxonomy to write, in any format of `convert`.")] = None,
    root: Annotated[str | None, option("The one root: a term's id or name, or a new name.")] = None,
    tree: Annotated[bool, option("Make one tree, even of terms that seem unrelated.", "--tree")] = False,
    learn_from: Annotated[Path | None, option("A taxonomy whose style to learn.")] = None,
    gold: Annotated[Path | None, option("A taxonomy to score the result against.")] = None,
    method: Annotated[str, option("ranker, or lmscorer: zero-shot, by a language model's is-a sentences.")] = "ranker",
    sentence: Sentence = DEFAULT_IS_A,
    model: Model = DEFAULT_MODEL,
    engine: Engine,
    output: Output,
) -> None:
    """Arrange terms into a tree or a forest."""
    run(
        lambda progress: knowgraft.build(
            terms,
            out,
            model,
            root=root,
            tree=tree,
            learn_from=learn_from,
            method=method,
            sentence=sentence,
            gold=gold,
            overwrite=output.overwrite,
            progress=progress,
            **vars(engine),
        ),
        output,
    )


@app.command()
@with_groups
def audit(
    taxonomy: TaxonomyFile,
    *,
    model: Model = DEFAULT_MODEL,
    min_score: Annotated[float, option("Leave out findings that score below this.")] = DEFAULT_MIN_SCORE,
    fail_on: Annotated[
        str, option("Exit with status 1 on findings with these codes, or on 'any'.", metavar="CODE,...")
    ] = "",
    sheet: Sheet = None,
    reading: Reading,
    engine: Engine,
    output: Output,
) -> None:
    """Find likely faults in a taxonomy."""
    run(
        lambda progress: knowgraft.audit(
            knowgraft.read_taxonomy(taxonomy, **vars(reading)),
            model,
            min_score=min_score,
            fail_on=fail_on,
            sheet=sheet,
            overwrite=output.overwrite,
            progress=progress,
            **vars(engine),
        ),
        output,
    )


@app.command()
@with_groups
def apply(
    sheet: Annotated[Path, typer.Argument(help="A review sheet from `place` or `audit`.")],
    *,
    to: Annotated[Path, option("The taxonomy's file. It is never changed.")],
    out: Annotated[Path, option("The changed copy, in the same format.")],
    reading: Reading,
    output: Output,
) -> None:
    """Write a sheet's accepted rows into a copy of the taxonomy."""
    run(lambda _: knowgraft.apply(sheet, to, out, overwrite=output.overwrite, **vars(reading)), output)


@app.command()
@with_groups
def hypernyms(
    terms: TermsFile,
    *,
    vocabulary: Annotated[Path, option("The terms that may be hypernyms.")],
    train: Annotated[Path | None, option("Pairs of term and hypernym to learn from.")] = None,
    gold: Annotated[Path | None, option("The right hypernyms, to score against.")] = None,
    corpus: Annotated[Path | None, option("Text to find candidates in, a passage a line.")] = None,
    first: Annotated[str, option("The first ranking: dense, or bm25 (with RM3; the default with a corpus).")] = "auto",
    rerank: Annotated[bool, option("Rerank the candidates.")] = True,
    oracle: Annotated[bool, option("Add the gold to the candidates, to judge the reranker alone.", "--oracle")] = False,
    candidates: Annotated[int, option("How many candidates to rerank.")] = DEFAULT_CANDIDATES,
    top: Annotated[int, option("How many hypernyms to give for each term.")] = 15,
    model: Model = DEFAULT_MODEL,
    engine: Engine,
    output: Output,
) -> None:
    """Find more general terms in a vocabulary."""
    run(
        lambda progress: knowgraft.hypernyms(
            terms,
            vocabulary,
            model,
            train=train,
            gold=gold,
            corpus=corpus,
            first=first,
            rerank=rerank,
            oracle=oracle,
            candidates=candidates,
            top=top,
            progress=progress,
            **vars(engine),
        ),
        output,
    )
