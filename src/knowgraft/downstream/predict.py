"""`predict`: a tuned model's answers for new rows."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Unpack

from knowgraft.downstream.data import Data, read_items
from knowgraft.errors import KnowgraftError
from knowgraft.formats.grids import join_list
from knowgraft.formats.spreadsheets import csv_bytes, xlsx_bytes
from knowgraft.formats.tasks import READERS
from knowgraft.knowledge.items import Item
from knowgraft.models import ModelKeywords, ModelLike, ModelOptions, model_files, resolve_model
from knowgraft.models.provenance import provenance
from knowgraft.output import StrPath, atomic_output, check_apart, check_output
from knowgraft.parameters import Argument, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, ModelResult, Table


@dataclass(frozen=True)
class RowPrediction:
    row: str  # where it was read
    about: str  # the question, the entities or the text
    labels: list[str]  # the option, types, relation or answer; empty for none
    probability: float


@dataclass(frozen=True, kw_only=True, repr=False)
class PredictResult(ModelResult):
    command = "predict"
    predictions: list[RowPrediction]  # in input order
    task: str

    def main_table(self) -> Table:
        written = join_list if self.task == "typing" else "".join
        rows = [
            (prediction.row, prediction.about, written(prediction.labels), prediction.probability)
            for prediction in self.predictions
        ]
        return Table("Predictions", ("row", "about", "prediction", "probability"), rows, decimals=2)

    def tables(self) -> list[Table]:
        return [self.main_table().first(ROWS_SHOWN)]


@command("use", parallel=True)
def predict(
    rows: Annotated[Data, Argument()],
    model: ModelLike,
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **model_options: Unpack[ModelKeywords],
) -> PredictResult:
    """Answer new rows with a tuned model.

    Args:
        rows: Rows in any format of the model's task. They need no answers. In Python also a data frame or a list of
            dicts.
        model: A folder that `transfer --out` wrote.
        out: Write the predictions as .csv or .xlsx.
        overwrite: Whether `out` may replace a file that exists.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    if out is not None:
        if Path(out).suffix.lower() not in (".csv", ".xlsx"):
            raise KnowgraftError(f"The predictions are a table, so {out} should end in .csv or .xlsx.")
        check_apart(out, rows, model_files(model))
        check_output(out, overwrite)
    source = resolve_model(model, options)
    metadata = source.metadata
    if metadata.get("task") not in READERS:
        raise KnowgraftError(f"{source.name} is not tuned for a task. Give the folder that `transfer --out` wrote.")
    items = read_items(metadata["task"], rows, labelled=False)

    from knowgraft.downstream.objective import TASKS, predictions
    from knowgraft.models.span_encoder import SpanEncoder
    from knowgraft.training.saving import load_head

    body = SpanEncoder(source, options)
    task = TASKS[metadata["task"]](body, metadata["labels"], metadata["max_length"])
    head = task.new_head()
    load_head(head, source)
    examples = task.encode(items)
    found = zip(items, predictions(task, body, head, examples, progress), strict=True)
    cut = sum(example.cut for example in examples)
    lead = f"{rows}, " if isinstance(rows, str | os.PathLike) else ""
    result = PredictResult(
        predictions=[
            RowPrediction(item.place.removeprefix(lead), _about(item), list(own), chance)
            for item, (own, chance) in found
        ],
        task=metadata["task"],
        notices=[f"Cut the text of {cut:,} rows to {task.max_length:,} tokens."] if cut else [],
        **provenance(source, body.precision, options),
    )
    if out is not None:
        table: Any = [result.main_table().columns, *result.main_table().rows]
        with atomic_output(out, overwrite) as staged:
            staged.write_bytes(
                csv_bytes(table, ",") if staged.suffix.lower() == ".csv" else xlsx_bytes(table, "Predictions")
            )
        result.notices.append(f"Wrote {out}.")
    return result


def _about(item: Item) -> str:
    return item.question or " / ".join(item.text[start:end] for start, end in item.spans) or item.text
