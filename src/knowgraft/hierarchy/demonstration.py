"""`demo`: probe, teach and probe again, on a small bundled taxonomy."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.engine import EngineKeywords
from knowgraft.formats import read_taxonomy
from knowgraft.hierarchy.outcome import HierarchyTeaching
from knowgraft.hierarchy.teaching import teach_hierarchy
from knowgraft.output import StrPath
from knowgraft.progress import Progress, no_progress

DEMO_TAXONOMY = Path(__file__).with_name("demo_taxonomy.csv")


def demo(
    model: StrPath = DEFAULT_MODEL,
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
    by_layer: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    **engine: Unpack[EngineKeywords],
) -> HierarchyTeaching:
    """Score a model on held-out everyday things, before and after teaching it the rest. `out` keeps the model."""
    taxonomy = read_taxonomy(DEMO_TAXONOMY)
    taxonomy = replace(taxonomy, origin=replace(taxonomy.origin, source="Everyday things (model-written)"))
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "model") if out is None else out
        result = teach_hierarchy(
            taxonomy, model, target, overwrite=overwrite, by_layer=by_layer, seed=seed, progress=progress, **engine
        )
    hint = "Now try your own: knowgraft probe hierarchy YOUR_FILE"
    return replace(result, out=None if out is None else result.out, notices=[*result.notices, hint])
