"""Every model, seed and size in turn; and the best run's model saved."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from knowgraft.downstream.course import ORIGINAL, Course, Run
from knowgraft.downstream.outcome import Saved
from knowgraft.engine.saving import save_network
from knowgraft.output import StrPath
from knowgraft.progress import Progress

CARD = """---
library_name: transformers
tags: [knowgraft]
---
# {base}, tuned for {task}

Its {metric} on {rows:,} test rows is {score:.1f}. To use it: `knowgraft predict ROWS --model FOLDER`.
transformers loads the network. The task's head is in `knowgraft_head.safetensors`.
"""


class _Finished(NamedTuple):
    course: Course
    seed: int
    run: Run


def run_grid(
    courses: Sequence[Course],
    seeds: range,
    sizes: Sequence[int],
    out: StrPath | None,
    overwrite: bool,
    progress: Progress,
) -> tuple[list[dict[tuple[int, int], Run]], Saved | None]:
    """For each model, its runs by seed and size. The saved one is the best on dev at the largest size."""
    runs: list[dict[tuple[int, int], Run]] = [{} for _ in courses]
    best: _Finished | None = None
    for course, own in zip(courses, runs, strict=True):
        for seed in seeds:
            for size in sizes:
                own[seed, size] = course.run(seed, size)
                if size != sizes[-1]:
                    course.drop_checkpoints(seed, size)
                progress("Runs", sum(map(len, runs)), len(courses) * len(seeds) * len(sizes))
            # The best run's checkpoints stay, since they hold the weights to save.
            spare: _Finished | None = (finished := _Finished(course, seed, own[seed, sizes[-1]]))
            if out is not None and (best is None or finished.run["dev"][0] > best.run["dev"][0]):
                best, spare = finished, best
            if spare:
                spare.course.drop_checkpoints(spare.seed, sizes[-1], ORIGINAL)
        course.unload()  # one model in memory at a time
    if best is None or out is None:
        return runs, None
    _save(*best, sizes[-1], out, overwrite)
    best.course.drop_checkpoints(best.seed, sizes[-1], ORIGINAL)
    return runs, Saved(os.fspath(out), best.course.source.name, best.seed)


def _save(course: Course, seed: int, run: Run, size: int, out: StrPath, overwrite: bool) -> None:
    head, splits = course.tune(seed, size)[0], course.splits
    metadata = {"task": splits.task, "labels": splits.labels, "max_length": course.recipe.max_length}
    metadata |= {"base_revision": course.source.revision, "seed": seed, "rows": size}
    card = CARD.format(
        base=os.path.basename(course.source.portable_name),
        task=splits.task,
        metric=splits.metric.name,
        rows=len(splits.test),
        score=splits.metric.score(run["test"].sum(axis=0)),
    )
    save_network(course.body.network, course.body.text.tokenizer, metadata, card, out, overwrite, head)
