"""`filter`: AFLite on any labelled texts, with the shortcut baselines before and after."""

import hashlib
import os
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Unpack

import numpy as np

from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.evaluation.splits import fold_of
from knowgraft.knowledge import Indices
from knowgraft.models import Embedder, EmbeddingKeywords, ModelLike, ModelOptions, model_files
from knowgraft.output import StrPath, atomic_output, check_apart, check_output
from knowgraft.parameters import Argument, Between, Seed, command
from knowgraft.progress import Progress, no_progress
from knowgraft.reasoning.labelled import read_labelled
from knowgraft.result import Result, Table

MAX_CLASSES = 100
MAX_ROWS = 1_000_000


@dataclass(frozen=True, kw_only=True, repr=False)
class FilterResult(Result):
    command = "filter"
    out: str
    rows: int
    kept: int
    before: dict[str, float]  # each shortcut baseline's accuracy
    after: dict[str, float]
    labels: dict[str, tuple[int, int]]  # each label's rows, before and after
    model: str
    revision: str
    precision: str
    backend: str
    data: dict[str, Any]
    options: dict[str, Any]
    seed: int

    def tables(self) -> list[Table]:
        baselines = [(name, score, self.after.get(name)) for name, score in self.before.items()]
        return [
            Table("Accuracy of shortcuts", ("baseline", "before", "after"), baselines),
            Table(
                f"Kept {self.kept:,} of {self.rows:,} rows in {self.out}",
                ("label", "before", "after"),
                [(name, *counts) for name, counts in self.labels.items()],
            ),
        ]


@command("measure")
def filter(
    data: Annotated[StrPath, Argument()],
    out: StrPath,
    model: ModelLike = DEFAULT_MODEL,
    *,
    text: str | None = None,
    context: str | None = None,
    label: str | None = None,
    classifiers: Annotated[int, Between(1, 1024)] = 64,
    samples: Annotated[int, Between(2, MAX_ROWS)] = 1000,
    remove: Annotated[int, Between(1, MAX_ROWS)] = 200,
    threshold: Annotated[float, Between(0, 1)] = 0.75,
    overwrite: bool = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> FilterResult:
    """Remove the examples that a shortcut solves (AFLite).

    A row stays if linear classifiers on the model's vectors do not find it easy.

    Args:
        data: A table or JSON Lines with texts and labels.
        out: The file for the rows that stay.
        model: A Hub name or a folder. In Python also a loaded model.
        text: The column of texts or hypotheses.
        context: The column of contexts, if there is one.
        label: The column of labels.
        classifiers: Linear classifiers a round.
        samples: Rows that each trains on.
        remove: The most rows removed a round.
        threshold: A row is easy if more than this share get it right.
        overwrite: Whether `out` may replace a file that exists.
        seed: Seeds which rows each classifier trains on.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)

    from knowgraft.reasoning.aflite import AFLiteConfig, aflite
    from knowgraft.reasoning.shortcuts import Labelled, shortcut_scores

    settings = AFLiteConfig(classifiers, samples, remove, threshold)
    check_apart(out, data, model_files(model))
    check_output(out, overwrite)
    file = read_labelled(data, out, {"hypothesis": text, "context": context, "label": label})
    names, labels = np.unique([label.casefold() for label in file.labels], return_inverse=True)
    if not 2 <= len(names) <= MAX_CLASSES:
        raise KnowgraftError(
            f"{data} has {len(names):,} different labels; filtering takes 2 to {MAX_CLASSES}. Check `label`."
        )
    if not samples < len(labels) <= MAX_ROWS:
        raise KnowgraftError(
            f"{data} has {len(labels):,} rows. "
            f"Filtering needs more than the {samples:,} that each classifier trains on (see `samples`), "
            f"and at most {MAX_ROWS:,}."
        )
    embedder = Embedder(model, options, seed)
    embedded = [embedder.embed(texts, progress) for texts in (file.hypotheses, file.contexts) if any(texts)]
    parts = [each.vectors for each in embedded]
    # A pair is also described by how its two texts agree.
    features = np.hstack([_scaled(part) for part in (parts if len(parts) == 1 else [*parts, parts[0] * parts[1]])])
    kept = aflite(features, labels, settings, seed, progress)
    with atomic_output(out, overwrite) as staged:
        staged.write_bytes(file.with_rows(kept.tolist()))
    whole = Labelled(file.contexts, file.hypotheses, labels)
    tested = np.array([fold_of(group, 3) == 0 for group in file.groups])

    def shortcuts(rows: Indices) -> dict[str, float]:
        train = rows[~tested[rows]]
        test = rows[tested[rows]]
        return shortcut_scores(whole[train], whole[test], seed) if len(train) and len(test) else {}

    counts = [Counter(each.tolist()) for each in (labels, labels[kept])]
    cut = sum(each.truncated for each in embedded)
    return FilterResult(
        out=os.fspath(out),
        rows=len(labels),
        kept=len(kept),
        before=shortcuts(np.arange(len(labels))),
        after=shortcuts(kept),
        labels={str(name): (counts[0][index], counts[1][index]) for index, name in enumerate(names)},
        model=embedder.source.name,
        revision=embedder.source.revision,
        precision=embedded[0].precision,
        backend=embedded[0].backend,
        data={
            "source": os.fspath(data),
            "digest": hashlib.sha256(ascii((file.contexts, file.hypotheses, file.labels)).encode()).hexdigest(),
        },
        options=asdict(settings) | asdict(options),
        seed=seed,
        notices=([f"{cut:,} texts were longer than the model reads, so their ends had no say."] if cut else [])
        + embedder.notices,
    )


def _scaled(vectors: np.ndarray) -> np.ndarray:
    """To a spread of 2, whatever the model, so that the classifiers' penalty means the same."""
    centred = vectors - vectors.mean(axis=0)
    return centred * (2 / max(float(np.sqrt(np.square(centred).sum(axis=1).mean())), 1e-9))  # type: ignore[no-any-return]
