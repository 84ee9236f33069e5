"""`teach hierarchy`: split, score, train, score again, and save."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Annotated, Unpack

from knowgraft.defaults import DEFAULT_MODEL, DEFAULT_TEMPLATE
from knowgraft.errors import KnowgraftError
from knowgraft.formats import TaxonomyInput, read_taxonomy
from knowgraft.formats.item_tables import ItemsLike, may_be_files
from knowgraft.formats.labelled_items import read_labelled
from knowgraft.formats.texts import Pairs, read_lines, read_texts_or_pairs
from knowgraft.hierarchy.leaf_task import leaf_task
from knowgraft.hierarchy.model_card import model_card
from knowgraft.hierarchy.properties import PROPERTIES, parse_properties
from knowgraft.hierarchy.splits import split
from knowgraft.hierarchy.teach_results import TeachHierarchyResult
from knowgraft.models import ModelLike, ModelOptions, PoolingKeywords, model_files, resolve_model
from knowgraft.models.prefixes import prefix_of
from knowgraft.output import StrPath
from knowgraft.parameters import (
    WITH_REPORT,
    Argument,
    Between,
    Flag,
    OneOf,
    Out,
    Seed,
    command,
    keywords_of,
    parse_list,
)
from knowgraft.progress import Progress, no_progress
from knowgraft.registry.hierarchy_methods import GEOMETRIES, LOSSES
from knowgraft.training.config import Retention, SeedsKeyword, TeachingKeywords, TrainingConfig
from knowgraft.training.run import TrainingRun

Keep = StrPath | Sequence[str] | Sequence[tuple[str, str, float]]


@keywords_of(TrainingConfig, ModelOptions)
class TeachHierarchyKeywords(TeachingKeywords, SeedsKeyword, PoolingKeywords):
    pass


@command("teach", parallel=True)
def teach_hierarchy(
    taxonomy: Annotated[TaxonomyInput, Argument()],
    model: ModelLike = DEFAULT_MODEL,
    out: Out = "taught",
    *,
    items: Annotated[ItemsLike, Flag(many=True, metavar="LABELLED")] = None,
    text: str | Sequence[str] = (),
    dev: TaxonomyInput | None = None,
    test: TaxonomyInput | None = None,
    properties: str | Sequence[str] = ",".join(PROPERTIES),
    template: str = DEFAULT_TEMPLATE,
    keep: Keep | None = None,
    exclude: StrPath | Sequence[str] | None = None,
    loss: Annotated[str, OneOf(LOSSES), Flag(panel="Training")] = "ternary",
    geometry: Annotated[str, OneOf(GEOMETRIES), Flag(panel="Training")] = "cosine",
    merge: Annotated[bool, Flag("--merge/--apart", panel="Training")] = True,
    retention: Retention = 1.0,
    task_weight: Annotated[float, Between(0, 1000), Flag(panel="Training")] = 1.0,
    overwrite: bool = False,
    by_layer: Annotated[bool, WITH_REPORT] = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **options: Unpack[TeachHierarchyKeywords],
) -> TeachHierarchyResult:
    """Teach a model a taxonomy, and score it before and after on texts and concepts that it did not train on.

    The saved model is the best on dev, and never worse than the untouched one at putting the held-out texts under
    their leaves. On Ctrl-C the best so far is saved.

    Args:
        taxonomy: A table, ontology, outline or folder. In Python also a `Taxonomy`, a data frame or a networkx graph.
        model: A Hub name or a folder. In Python also a loaded model.
        out: The folder for the taught model, which sentence-transformers loads.
        items: Labelled items to learn from too, as `classify` takes them. Some are held out for the score.
        text: The columns that hold an item's text, with commas. By default text, or else all the columns of words.
        dev: A taxonomy to stop early on. By default, held-out concepts.
        test: A taxonomy to report on. By default, held-out concepts.
        properties: The properties to teach.
        template: A concept's text, from {name}, {definition} and {synonyms}.
        keep: Texts, or scored pairs, on which the model should stay as good. In Python also a list.
        exclude: Names, one a line, of concepts never to train on. In Python also a list.
        loss: What is minimised.
        geometry: The space that is taught. One with a head gives a directed is-a score.
        merge: Save an adapter merged into the model, or apart. Apart implies `adapter`.
        retention: How firmly the old behaviour is held in place; 0 lets go.
        task_weight: How much it counts that texts find their leaf. With 0, only the properties are taught and scored.
        overwrite: Whether `out` may replace an earlier model.
        by_layer: Also score every layer.
        seed: Seeds the batches, new weights and the intervals.
        progress: Called with a job's name, how much is done, and the total.
        **options: Those of `TrainingConfig`; and of `ModelOptions`, but for `layer`.
    """
    taught_properties = parse_properties(properties)
    if items is not None and not task_weight:
        raise KnowgraftError("With `task_weight=0`, nothing is learned from `items`. Leave out one of them.")
    if not merge:
        options["adapter"] = True
    taught = read_taxonomy(taxonomy)
    given = [None if part is None else read_taxonomy(part) for part in (dev, test)]
    inputs = [taught, given, keep, exclude, items if may_be_files(items) else None, model_files(model)]
    run = TrainingRun(options, out, overwrite, inputs, seed, progress)
    banned = read_lines(exclude) if isinstance(exclude, str | os.PathLike) else exclude or ()
    parts = split(taught, given[0], given[1], template, banned)
    labelled = None if items is None else read_labelled(items, taught, parse_list(text, spaces_separate=False))
    described = labelled and labelled.described(taught)
    # A geometry with a head is taught for its is-a score, and the task is one of cosines.
    has_task = task_weight > 0 and (geometry == "cosine" or labelled is not None)
    task = leaf_task(parts, labelled) if has_task else None
    keep_texts, keep_pairs = _kept(keep)
    source = resolve_model(model, run.options)
    if source.kind != "network":
        raise KnowgraftError(f"{source.name} is a baseline with no network to teach. Give a transformer model.")
    if not merge:
        source.check_can_be_base()
    prefix = prefix_of(source, run.options)
    run.options = prefix.named_in(run.options)

    # Everything above is checked before torch is loaded, so that bad input fails at once.
    from knowgraft.hierarchy.objective import HierarchyConfig
    from knowgraft.hierarchy.trainer import HierarchyTrainer

    method = HierarchyConfig(taught_properties, template, loss, geometry, retention, task_weight)
    trainer = HierarchyTrainer(run, source, parts, method, task, keep_texts, keep_pairs, by_layer)
    identity = {
        "data": [part and part.digest for part in (taught, *given)],
        "keep or exclude": hashlib.sha256(ascii((keep_texts, keep_pairs, sorted(banned))).encode()).hexdigest(),
        "items": described and described["digest"],
        "task": trainer.task is not None,
        "long texts": trainer.is_long,
        **asdict(method),
        **run.options.affecting_vectors(),
    }
    with run.training(source, identity):
        runs, best, objective = run.best_of_seeds(trainer.train_seed, lambda result: result.dev_after)
    before = trainer.before
    after = replace(best._model_scores, model=os.fspath(out))
    notices = [*parts.notices, *parts.test.notices([before]), *prefix.notices(source.name)]
    if trainer.task:
        notices += trainer.task.notices
    elif labelled:
        notices.append("The run that was resumed had no `items`, so they were not used.")
    if trainer.is_long:
        notices.append("The texts are long, so only the top layers were trained.")
    if not best.best_step:
        notices.append("Training did not improve on dev, so the saved weights are the untouched ones.")
    result = TeachHierarchyResult(
        results=[before, after],
        data=parts.test.describe(before),
        options={"taxonomy": taught.origin.source, "items": described, **asdict(method), "merge": merge}
        | run.recorded_options(),
        seed=seed,
        before=before.scores,
        after={name: fmean(own.scores[name] for own in runs) for name in before.scores},
        task=best.task,
        retention=best.retention,
        runs=runs,
        saved_seed=best.seed,
        split=parts.sizes,
        out=os.fspath(out),
        interrupted=run.interrupted,
        notices=notices + run.notices,
        _taxonomy=parts.test.taxonomy,
    )
    metadata = result.options | {"taxonomy": taught.digest, "items": identity["items"]}
    saved = run.save(objective.backbone, objective.head, best.seed, model_card(result), metadata, merge)
    return replace(result, results=[before, replace(after, revision=saved.revision)])


def _kept(keep: Keep | None) -> tuple[list[str], list[tuple[str, str, float]]]:
    found = read_texts_or_pairs(keep) if isinstance(keep, str | os.PathLike) else keep or ()
    if isinstance(found, Pairs):
        return [], list(zip(found.first, found.second, found.values, strict=True))
    return [item for item in found if isinstance(item, str)], [item for item in found if not isinstance(item, str)]
