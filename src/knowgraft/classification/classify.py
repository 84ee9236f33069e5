"""`classify`: put items into a taxonomy."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Unpack

from knowgraft.classification.classifier import MAX_TOP, Classifier, Confidence, Level, MethodName
from knowgraft.classification.gold import gold_scores
from knowgraft.classification.reading import MOST_CACHED
from knowgraft.classification.results import ClassifiedItem, ClassifyResult
from knowgraft.classification.review import Candidate, ReviewSheet, listed
from knowgraft.classification.storing import CLASSIFIER_FOLDER
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats import TaxonomyInput, read_taxonomy
from knowgraft.formats.grids import join_list
from knowgraft.formats.item_tables import ItemsLike, ItemTable, may_be_files
from knowgraft.formats.labelled_items import read_labelled, text_key
from knowgraft.formats.review import check_sheet
from knowgraft.formats.spreadsheets import TABLE_SUFFIXES, XLSX_MAX_ROWS, write_rows
from knowgraft.models import EmbeddingKeywords, Models, listed_models, model_files
from knowgraft.models.provenance import embedder_provenance
from knowgraft.output import StrPath, atomic_output, check_apart, check_output, resolved
from knowgraft.parameters import Argument, Between, Flag, Seed, command, parse_list
from knowgraft.progress import Progress, no_progress

ITEMS_KEPT = 100_000  # in a result whose items went to `out`
NEW_COLUMNS = ("predicted id", "predicted name", "predicted path", "predicted score", "other concepts")


@command("use")
def classify(
    items: Annotated[ItemsLike, Argument()],
    into: TaxonomyInput | None = None,
    model: Annotated[Models | None, Flag(many=True)] = None,
    *,
    train: Annotated[ItemsLike, Flag(many=True, metavar="LABELLED")] = None,
    gold: Annotated[ItemsLike, Flag(metavar="LABELLED")] = None,
    text: str | Sequence[str] = (),
    level: Level | None = None,
    confidence: Confidence = None,
    several: bool = False,
    top: Annotated[int, Between(1, MAX_TOP)] = 5,
    method: MethodName | None = None,
    out: StrPath | None = None,
    sheet: StrPath | None = None,
    save: StrPath | None = None,
    classifier: StrPath | None = None,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> ClassifyResult:
    """Put products, job titles, tickets or documents into a taxonomy.

    The taxonomy alone is enough, and labelled items make it better.

    Args:
        items: A table, or an item a line. In Python also a data frame, or a list of texts or of dicts.
        into: The taxonomy.
        model: A Hub name or a folder; all-MiniLM-L6-v2 by default. With `gold`, several, of which the first
            classifies. In Python also loaded models.
        train: Items to learn from, with the column concept: an id, a name or a path. Or a review sheet. In Python
            also a data frame, or a list of files, of dicts or of (text, concept) pairs.
        gold: Such items to score on.
        text: The columns that hold an item's text, with commas. By default text, or else all the columns of words.
        level: leaf (the default), any, or a level's number, counted from 1 at the top.
        confidence: An item stops at the deepest concept that is this sure, or at none.
        several: An item can have several concepts. It is implied by labelled items that do.
        top: How many concepts to rank for each item.
        method: How it learns and decides; flat by default.
        out: Write the items' table with new columns, as .csv, .tsv, .xlsx or .jsonl.
        sheet: Write a review sheet, .csv or .xlsx, with the most useful items first.
        save: Keep the classifier in this folder.
        classifier: Use one that was saved.
        overwrite: Whether the outputs may replace those that exist.
        seed: Seeds the training and the intervals.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    models = [] if model is None else listed_models(model)
    if len(models) > 1 and (gold is None or classifier is not None):
        raise KnowgraftError("Several models are compared on `gold`, with no `classifier`. Give that, or one model.")
    taxonomy = None if into is None else read_taxonomy(into)
    inputs = [items, taxonomy, train, gold, classifier, model_files(*models)]
    _check_outputs(out, sheet, save, overwrite, [given for given in inputs if may_be_files(given)])
    columns = parse_list(text, spaces_separate=False)
    table = ItemTable(items, columns)
    size = sum(len(rows.fields) for rows in table)  # which finds any bad row before the work is done
    if out is not None and Path(out).suffix.lower() == ".xlsx" and size >= XLSX_MAX_ROWS:
        raise KnowgraftError(f"{table.name} has more rows than a workbook holds. Write .csv instead.")
    if classifier is not None:
        if train is not None or method is not None or several or save is not None:
            raise KnowgraftError(
                "A saved `classifier` is used as it is. Leave out `train`, `method`, `several` and `save`."
            )
        first = Classifier.load(classifier, taxonomy, next(iter(models), None), level=level, **model_options)
        taxonomy = first.taxonomy
    elif taxonomy is None:
        raise KnowgraftError("Give the taxonomy with `into`, or a saved `classifier`.")
    taxonomy = taxonomy.require_acyclic().in_text_order()
    labelled = None if train is None else read_labelled(train, taxonomy, columns)
    tested = None if gold is None else read_labelled(gold, taxonomy, columns, "the gold items", table)

    def fitted(own_model: Any) -> Classifier:
        settings: dict[str, Any] = {
            "items": table,
            "level": level or "leaf",
            "method": method or "flat",
            "several": several,
        }
        return Classifier.fit(taxonomy, labelled, own_model, **settings, seed=seed, progress=progress, **model_options)

    if classifier is None:
        first = fitted(next(iter(models), DEFAULT_MODEL))
    notices = list(first.notices)
    results = gold_scores(first, map(fitted, models[1:]), tested, seed, notices, progress) if tested else []
    if save is not None:
        first.save(save, overwrite=overwrite)
    run = _Run(first, table, size, top, confidence, progress, keeps_all=out is None, has_sheet=sheet is not None)
    if out is None:
        deque(run.rows(), maxlen=0)
    else:
        with atomic_output(out, overwrite) as staged:
            write_rows(staged, run.rows(), "Items")
    if run.sheet is not None and sheet is not None:
        run.sheet.write(sheet, overwrite)
    if len(table.header) > 1:
        notices.append(f"The text is that of: {', '.join(table.header[index] for index in table.text_columns)}.")
    if len(run.items) < size:
        notices.append(f"The result lists the first {len(run.items):,} items, and {out} all {size:,}.")
    if first.held_out is None and not results:
        notices.append("No accuracy is claimed, and the scores are only rough. Label some items for `train` or `gold`.")
    paths = [None if path is None else os.fspath(path) for path in (out, sheet, save)]
    return ClassifyResult(
        items=run.items,
        classified=size,
        results=results,
        held_out=first.held_out,
        out=paths[0],
        sheet=paths[1],
        saved=paths[2],
        data=taxonomy.described()
        | {"items": table.name, "train": first.trained_on, "gold": tested and tested.described(taxonomy)},
        notices=[*notices, *first.embedder.notices, *(f"Wrote {path}." for path in paths if path)],
        **embedder_provenance(first.embedder, *first.engine, **first.settings, top=top, confidence=confidence),
    )


def _check_outputs(
    out: StrPath | None, sheet: StrPath | None, save: StrPath | None, overwrite: bool, inputs: list[Any]
) -> None:
    check_sheet(sheet, overwrite, *inputs)
    if out is not None:
        if Path(out).suffix.lower() not in TABLE_SUFFIXES:
            raise KnowgraftError(f"`out` is a table, so {out} should end in one of {', '.join(TABLE_SUFFIXES)}.")
        check_apart(out, *inputs)
        check_output(out, overwrite)
    if save is not None:
        CLASSIFIER_FOLDER.check(save, overwrite, *inputs)
    paths = [resolved(path) for path in (out, sheet, save) if path is not None]
    if any(one.is_relative_to(other) for index, one in enumerate(paths) for other in paths[index + 1 :]):
        raise KnowgraftError("`out`, `sheet` and `save` each need a place of their own. Choose other paths.")


class _Run:
    """One pass over the items, which gives the rows of the output and keeps what the result and the sheet need."""

    def __init__(
        self,
        classifier: Classifier,
        table: ItemTable,
        size: int,
        top: int,
        confidence: float | None,
        progress: Progress,
        keeps_all: bool,
        has_sheet: bool,
    ) -> None:
        self._classifier = classifier
        self._table = table
        self._size = size
        self._top = top
        self._confidence = confidence
        self._progress = progress
        self._room = size if keeps_all else ITEMS_KEPT
        self.items: list[ClassifiedItem] = []
        self.sheet = ReviewSheet([table.header[index] for index in table.text_columns]) if has_sheet else None

    def rows(self) -> Iterator[Sequence[str | float]]:
        table = self._table
        yield [*table.header, *_new_titles(table.header)]
        done = 0
        for rows in table:
            answers = self._classifier.answers(
                rows.fields, self._top, self._confidence, is_few=self._size <= MOST_CACHED
            )
            for cells, fields, answer in zip(zip(*rows.grid.columns, strict=True), rows.fields, answers, strict=True):
                if len(self.items) < self._room:
                    self.items.append(answer.item)
                if self.sheet is not None and not self._classifier.has_seen(key := text_key(fields)):
                    text_cells = [cells[index] for index in table.text_columns]
                    self.sheet.offer(key, Candidate(text_cells, answer.vector.copy(), answer.ranked))
                given = answer.item.concepts[: answer.item.assigned]
                others = [each for each in answer.ranked if all(each.id != own.id for own in given)]
                yield [*cells, *_predicted(answer.item), listed(others)]
            done += len(rows.fields)
            self._progress("Classifying", done, self._size)


def _new_titles(header: Sequence[str]) -> list[str]:
    """Those of an earlier run stay."""
    taken = {title.casefold() for title in header}
    endings = ("", *(f" {number}" for number in range(2, len(header) + 3)))
    ending = next(ending for ending in endings if taken.isdisjoint(title + ending for title in NEW_COLUMNS))
    return [title + ending for title in NEW_COLUMNS]


def _predicted(item: ClassifiedItem) -> Sequence[str | float]:
    given = [
        (each.id, each.name, " > ".join(each.path), round(each.score, 3)) for each in item.concepts[: item.assigned]
    ]
    if len(given) == 1:
        return given[0]
    return [join_list(str(own[column]) for own in given) for column in range(4)]
