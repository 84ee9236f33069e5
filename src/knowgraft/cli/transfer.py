"""The commands for downstream tasks."""

from pathlib import Path
from typing import Annotated

import typer

import knowgraft
from knowgraft.cli.groups import app
from knowgraft.cli.options import (
    Engine,
    Epochs,
    LearningRate,
    Models,
    MoreModels,
    Network,
    Output,
    models_of,
    option,
    training_option,
    with_groups,
)
from knowgraft.cli.running import run
from knowgraft.defaults import DEFAULT_MAX_LENGTH


@app.command()
@with_groups
def transfer(
    task: Annotated[str, typer.Argument(help="choice, typing, relations, qa or similarity.")],
    data: Annotated[Path, typer.Argument(help="A folder with train and test files, or one file to split.")],
    more_models: MoreModels = None,
    *,
    model: Models = None,
    dev: Annotated[Path | None, option("Rows to choose the best step on. By default, DATA's own.")] = None,
    test: Annotated[Path | None, option("Rows to report on. By default, DATA's own.")] = None,
    limit: Annotated[int | None, option("At most this many test rows.")] = None,
    out: Annotated[Path | None, option("Save the run that is best on dev in this folder, for `predict`.")] = None,
    sizes: Annotated[str, option("Numbers of training rows: 100,500,all.", panel="Inoculation")] = "all",
    original: Annotated[
        Path | None, option("A task to learn first, and score again after.", panel="Inoculation")
    ] = None,
    original_task: Annotated[str | None, option("Its kind, if that is not TASK.", panel="Inoculation")] = None,
    seeds: Annotated[int, training_option("Train this many times.")] = 1,
    epochs: Epochs = None,
    learning_rate: LearningRate = None,
    max_length: Annotated[int, training_option("Passages are cut to fit this many tokens.")] = DEFAULT_MAX_LENGTH,
    engine: Engine,
    output: Output,
) -> None:
    """Tune models on a task, and compare them. Run it again to go on after a stop."""
    run(
        lambda progress: knowgraft.transfer(
            task,
            data,
            models_of(model, more_models),
            dev=dev,
            test=test,
            limit=limit,
            sizes=sizes,
            original=original,
            original_task=original_task,
            seeds=seeds,
            epochs=epochs,
            learning_rate=learning_rate,
            max_length=max_length,
            out=out,
            overwrite=output.overwrite,
            progress=progress,
            **vars(engine),
        ),
        output,
        shared=engine,
    )


@app.command()
@with_groups
def predict(
    rows: Annotated[Path, typer.Argument(help="Rows in any format of the model's task. They need no answers.")],
    *,
    model: Annotated[str, option("A folder that `transfer --out` wrote.", "--model", "-m")],
    out: Annotated[Path | None, option("Write the predictions as .csv or .xlsx.")] = None,
    engine: Network,
    output: Output,
) -> None:
    """Answer new rows with a tuned model."""
    run(
        lambda progress: knowgraft.predict(
            rows, model, out, overwrite=output.overwrite, progress=progress, **engine.without_seed()
        ),
        output,
        shared=engine,
    )
