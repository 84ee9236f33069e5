"""The tasks that train nothing: a model's vectors are scored as they are."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from knowgraft.downstream.data import Splits
from knowgraft.downstream.metrics import RETRIEVED, Counts
from knowgraft.models import Embedder
from knowgraft.progress import Progress
from knowgraft.retrieval.neighbours import exact_nearest
from knowgraft.retrieval.search import unit


def similarity(splits: Splits, embedder: Embedder, progress: Progress) -> tuple[Counts, str]:
    embedded = embedder.embed([text for item in splits.test for text in (item.text, item.question)], progress)
    units = unit(embedded.vectors)
    return splits.metric.count(splits.test, (units[::2] * units[1::2]).sum(axis=1).tolist()), embedded.precision


def retrieval(splits: Splits, embedder: Embedder, progress: Progress) -> tuple[Counts, str]:
    """By cosine. A model with prompts for queries and for documents gets each its own, unless one was asked for."""
    prompts = {} if embedder.is_prompt_chosen else embedder.prefix.prompts
    before_query = prompts.get("query", "")
    before_document = prompts.get("document") or prompts.get("passage", "")
    ids = sorted(splits.documents)
    texts = [before_query + item.text for item in splits.test] + [
        before_document + splits.documents[each] for each in ids
    ]
    embedded = embedder.embed(texts, progress)
    queries, documents = np.split(unit(embedded.vectors), [len(splits.test)])
    nothing_hidden = csr_array((len(queries), len(documents)))
    found = exact_nearest(queries, documents, min(RETRIEVED, len(documents)), nothing_hidden)[1]
    rankings = [[ids[each] for each in row] for row in found.tolist()]
    return np.array(splits.metric.count(splits.test, rankings)), embedded.precision


# Each gives the test rows' counts, and the precision of the vectors.
EMBEDDING_TASKS: dict[str, Callable[[Splits, Embedder, Progress], tuple[Counts, str]]] = {
    "similarity": similarity,
    "retrieval": retrieval,
}
