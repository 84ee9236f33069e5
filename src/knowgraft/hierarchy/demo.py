"""`demo`: what teaching gains, on a small bundled taxonomy with labelled items."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Unpack

from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.formats import read_taxonomy
from knowgraft.hierarchy.teach import teach_hierarchy
from knowgraft.hierarchy.teach_results import TeachHierarchyResult
from knowgraft.models import ModelLike, PoolingKeywords
from knowgraft.output import StrPath
from knowgraft.parameters import WITH_REPORT, Seed, command
from knowgraft.progress import Progress, no_progress

DEMO_TAXONOMY = Path(__file__).with_name("demo_taxonomy.csv")
DEMO_ITEMS = Path(__file__).with_name("demo_data") / "items.csv"


@command("teach", parallel=True)
def demo(
    model: ModelLike = DEFAULT_MODEL,
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
    by_layer: Annotated[bool, WITH_REPORT] = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[PoolingKeywords],
) -> TeachHierarchyResult:
    """Show what teaching gains, on a small bundled taxonomy with labelled items.

    Args:
        model: A Hub name or a folder. In Python also a loaded model.
        out: Keep the taught model in this folder.
        overwrite: Whether `out` may replace an earlier model.
        by_layer: Also score every layer.
        seed: Seeds the batches and the intervals.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    taxonomy = read_taxonomy(DEMO_TAXONOMY)
    taxonomy = replace(taxonomy, origin=replace(taxonomy.origin, source="Everyday things (model-written)"))
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "model") if out is None else out
        result = teach_hierarchy(
            taxonomy,
            model,
            target,
            items=DEMO_ITEMS,
            overwrite=overwrite,
            by_layer=by_layer,
            seed=seed,
            progress=progress,
            **model_options,
        )
    hint = "Now try your own: knowgraft teach hierarchy YOUR_TAXONOMY --items YOUR_LABELLED_ITEMS"
    return replace(result, out=None if out is None else result.out, notices=[*result.notices, hint])
