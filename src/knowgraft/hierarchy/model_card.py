"""The model card of a taught model."""

from collections.abc import Sequence
from pathlib import Path

from knowgraft.hierarchy.properties import PROPERTIES
from knowgraft.hierarchy.teach_results import TeachHierarchyResult
from knowgraft.models.prefixes import NO_PROMPT
from knowgraft.result import Cell, format_cell
from knowgraft.training.model_card import ModelCard, as_code

_HEADS = {
    "poincare": "The scores below use the hyperbolic head in this folder, which only knowgraft applies. "
    "sentence-transformers gives the vectors beneath it. `knowgraft.score_isa` gives a directed is-a score.\n\n",
    "order": "With the order head in this folder, `knowgraft.score_isa` gives a directed is-a score.\n\n",
}


def _table_rows(rows: Sequence[Sequence[Cell]]) -> str:
    return "\n".join(f"| {' | '.join(map(format_cell, row))} |" for row in rows)


def model_card(result: TeachHierarchyResult) -> ModelCard:
    options = result.options
    before, after = result.results
    prompt = f", prompt_name={options['prompt']!r}" if options["prompt"] not in (None, NO_PROMPT) else ""
    scores = [(name, before.scores[name], after.scores[name]) for name in (*PROPERTIES, "All") if name in before.scores]
    task = " ".join(result.task.in_words()) + "\n\n" if result.task else ""
    body = f"""It was taught the hierarchy of {as_code(Path(options["taxonomy"]).name)}.

## Use

```python
from sentence_transformers import SentenceTransformer

model = SentenceTransformer("path/to/this/folder")
vectors = model.encode(["a text", "another text"]{prompt})
```

Concepts were written as {as_code(options["template"])}, without any field that they lack.

{_HEADS.get(options["geometry"], "")}## Scores

{task}On {result.data.anchors:,} held-out concepts: how often the first relative is nearer than the second
(P parent, A ancestor, S sibling, F far relative).

| property | before | after |
|---|---|---|
{_table_rows(scores)}

| retention | before | after |
|---|---|---|
{_table_rows(result.retention.rows())}

## Training

Properties {", ".join(options["properties"])}; {options["loss"]} loss; {options["geometry"]} geometry; \
seed {result.saved_seed}; {result.split["train"]:,} training concepts.
"""
    return ModelCard("A model taught a hierarchy", body, "sentence-transformers", "sentence-similarity")
