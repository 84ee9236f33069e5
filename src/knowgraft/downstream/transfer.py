"""`transfer`: how well models do at a task, after the same training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Unpack

import numpy as np

from knowgraft.cache.runs import open_run_cache
from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.downstream.data import Data, Splits, read_splits
from knowgraft.downstream.embedding_tasks import EMBEDDING_TASKS
from knowgraft.downstream.metrics import Counts
from knowgraft.downstream.results import ModelDifference, Point, TransferResult, TransferScores
from knowgraft.downstream.summary import Summary
from knowgraft.errors import KnowgraftError
from knowgraft.evaluation import holm
from knowgraft.formats.tasks import READERS
from knowgraft.models import (
    Embedder,
    EmbeddingKeywords,
    ModelOptions,
    Models,
    ModelSource,
    listed_models,
    model_files,
    resolve_model,
)
from knowgraft.output import StrPath
from knowgraft.parameters import Argument, Between, Flag, Limit, OneOf, Seed, command, keywords_of, parse_list
from knowgraft.progress import Progress, no_progress
from knowgraft.training.config import SeedsKeyword, TrainingConfig, TrainingKeywords
from knowgraft.training.run import TrainingRun

Runs = Mapping[tuple[int, int], Mapping[str, Counts]]  # by seed and size


_INOCULATION = Flag(panel="Inoculation")


@keywords_of(TrainingConfig, ModelOptions)
class TransferKeywords(TrainingKeywords, SeedsKeyword, EmbeddingKeywords):
    pass


@command("measure", parallel=True)
def transfer(
    task: Annotated[str, Argument(), OneOf((*READERS, "retrieval"))],
    data: Annotated[Data, Argument()],
    model: Models = DEFAULT_MODEL,
    *,
    dev: Data | None = None,
    test: Data | None = None,
    limit: Limit = None,
    sizes: Annotated[str | Sequence[int | str], _INOCULATION] = "all",
    original: Annotated[Data | None, _INOCULATION] = None,
    original_task: Annotated[str | None, OneOf(READERS), _INOCULATION] = None,
    max_length: Annotated[int, Between(16, 32_768), Flag(panel="Training")] = 384,
    out: StrPath | None = None,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **options: Unpack[TransferKeywords],
) -> TransferResult:
    """Tune models on a task, and compare them.

    Finished runs are cached, so to go on after a stop, run it again.

    Args:
        task: The kind of task.
        data: A folder with train and test files, or one file to split. In Python also a data frame or a list of dicts.
        model: Hub names or folders. In Python also loaded models.
        dev: Rows to choose the best step on. By default, those of `data`.
        test: Rows to report on, or for retrieval the judgements. By default, those of `data`.
        limit: At most this many test rows.
        sizes: Numbers of training rows: 100,500,all.
        original: A task to learn first, and score again after.
        original_task: Its kind, if that is not `task`.
        max_length: Passages are cut to fit this many tokens.
        out: Save the run that is best on dev in this folder, for `predict`.
        overwrite: Whether `out` may replace an earlier model.
        seed: The first seed, for the rows' order, the new head and the intervals.
        progress: Called with a job's name, how much is done, and the total.
        **options: Those of `TrainingConfig`, but for `max_minutes` and `resume`; and those of `ModelOptions`, of which
            `pooling`, `layer` and `prompt` are for similarity and retrieval alone. An adapter is merged before it is
            saved.
    """
    if task in EMBEDDING_TASKS and (out is not None or original is not None or sizes != "all"):
        raise KnowgraftError(f"{task} trains nothing. Leave out `out`, `sizes` and `original`.")
    if original_task and original is None:
        raise KnowgraftError("`original_task` needs its data. Give it with `original`.")
    models = listed_models(model)
    run = TrainingRun(options, out, overwrite, [data, dev, test, original, model_files(*models)], seed, progress)
    if task not in EMBEDDING_TASKS and (
        run.options.layer is not None or run.options.pooling != "auto" or run.options.prompt
    ):
        raise KnowgraftError("`layer`, `pooling` and `prompt` shape embeddings, and this uses none. Leave them out.")
    splits = read_splits(task, data, dev, test, limit)
    watched = None if original is None else read_splits(original_task or task, original, None, None, limit)
    counts = _sizes(sizes, len(splits.train))
    sources = [resolve_model(given, run.options) for given in models]
    notices = [*splits.notices, *(watched.notices if watched else ())]
    saved = None
    runs: Sequence[Runs]
    if task in EMBEDDING_TASKS:
        runs = [_embedded(splits, Embedder(source, run.options, seed), notices, progress) for source in sources]
    else:
        from knowgraft.downstream.grid import run_grid
        from knowgraft.downstream.trainer import TransferTrainer, general_similarity

        if watched is None and len(counts) > 1:
            watched = general_similarity()
        with open_run_cache(run.options.cache) as store, run.training():
            trainers = [TransferTrainer(run, source, splits, watched, max_length, store) for source in sources]
            for trainer in trainers:
                trainer.check_sizes(counts)
            runs, saved = run_grid(run, trainers, counts, out)
        notices += dict.fromkeys(run.notices)
        if resumed := sum(trainer.resumed for trainer in trainers):
            notices.append(f"Took {resumed:,} finished runs from the cache. `cache=False` runs them again.")
        if cut := max(int(finished["cut"][0]) for grid in runs for finished in grid.values()):
            notices.append(f"Cut the text of {cut:,} test rows to fit `max_length` or the model.")
        if len(run.seeds) == 1 and len(sources) > 1:
            notices.append("With one seed, the intervals leave out the luck of training. Use `seeds=3` or more.")
    if saved:
        notices.append(f"Wrote {saved.out}: {saved.model} with seed {saved.seed}.")
    return TransferResult(
        results=_results(sources, runs, splits, watched, seed),
        saved=saved,
        data=splits.describe(),
        original=watched.describe() | {"metric": watched.metric.name} if watched else None,
        options={"sizes": counts, "limit": limit, "max_length": max_length, **run.recorded_options()},
        seed=seed,
        notices=notices,
    )


def _sizes(given: str | Sequence[int | str], rows: int) -> list[int]:
    """A size above the number of training rows is that number."""
    listed = [size.lower() for size in parse_list(given)]
    if not 0 < len(listed) <= 100 or not all(each == "all" or each.isdecimal() for each in listed):
        raise KnowgraftError(f"`sizes` cannot be {given!r}. Give numbers of rows, such as 100,500,all.")
    return sorted({rows if each == "all" else min(rows, int(each)) for each in listed})


def _embedded(splits: Splits, embedder: Embedder, notices: list[str], progress: Progress) -> Runs:
    test, precision = EMBEDDING_TASKS[splits.task](splits, embedder, progress)
    notices += embedder.notices
    return {(0, 0): {"test": test, "bfloat16": np.array([float(precision == "bfloat16")])}}


def _results(
    sources: Sequence[ModelSource], runs: Sequence[Runs], splits: Splits, watched: Splits | None, seed: int
) -> list[TransferScores]:
    summary = Summary(splits, seed)
    sizes = sorted({size for _, size in runs[0]})

    def stacked(own: Runs, size: int, name: str = "test") -> Counts:
        return np.array([run[name] for (_, each), run in own.items() if each == size and name in run])

    def original(own: Runs, size: int, name: str = "original") -> float | None:
        return float(watched.metric.score(stacked(own, size, name).sum(axis=1)).mean()) if watched else None

    finals = [stacked(own, sizes[-1]) for own in runs]
    results = []
    for source, own, final in zip(sources, runs, finals, strict=True):
        levels = [summary.level(stacked(own, size)) for size in sizes]
        results.append(
            TransferScores(
                model=source.name,
                revision=source.revision,
                precision="bfloat16" if stacked(own, sizes[-1], "bfloat16").any() else "float32",
                metric=splits.metric.name,
                score=levels[-1].mean,
                interval=levels[-1].interval,
                by_seed=summary.by_seed(final).tolist(),
                jackknife=summary.jackknife(final),
                scores=summary.scores(final),
                dev=float(stacked(own, sizes[-1], "dev").mean()) if sizes[-1] else None,
                by_part=list(summary.parts(final)),
                against_first=None,
                curve=[Point(size, *level[:2], original(own, size)) for size, level in zip(sizes, levels, strict=True)],
                original_before=original(own, sizes[0], "before"),
                seconds=float(sum(stacked(own, size, "seconds").sum() for size in sizes)),
            )
        )
    differences = [
        summary.difference(final, finals[0], same_model=source.revision == sources[0].revision)
        for source, final in zip(sources[1:], finals[1:], strict=True)
    ]
    one_seed = splits.task not in EMBEDDING_TASKS and len(finals[0]) == 1
    for index, (each, p) in enumerate(
        zip(differences, holm([difference.p for difference in differences]), strict=True), start=1
    ):
        results[index] = replace(results[index], against_first=ModelDifference(each.mean, each.interval, p, one_seed))
    return results
