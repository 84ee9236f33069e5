"""The few target concepts that are worth a close look, for each source concept."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array, vstack

from knowgraft.knowledge import Indices
from knowgraft.matching.sides import Side
from knowgraft.retrieval.neighbours import nearest
from knowgraft.retrieval.search import Floats, largest, slices, spread
from knowgraft.retrieval.tfidf import row_sizes

PLACES = 20
NEIGHBOURS = 10
MAX_NAMESAKES = 50  # a label that more concepts share, as "Other" may be, picks none of them
MAX_POSTINGS = 2000  # and likewise a run of letters


def by_wording(source: Side, target: Side) -> list[csr_array]:
    """Each is (source concepts, target concepts), and higher for likelier pairs."""

    def dense(queries: Floats, pool: Floats) -> csr_array:
        cosines, places = nearest(queries, pool, NEIGHBOURS, csr_array((len(queries), len(pool))))
        return spread(cosines + 1, places, len(pool))

    def of_concepts(by_label: csr_array) -> csr_array:
        pairs = by_label.tocoo()
        keys = source.labels.owners[pairs.coords[0]] * len(target) + target.labels.owners[pairs.coords[1]]
        order = np.argsort(-pairs.data, kind="stable")
        distinct, best = np.unique(keys[order], return_index=True)
        return csr_array((pairs.data[order[best]], np.divmod(distinct, len(target))), (len(source), len(target)))

    postings = _without_long_rows(csr_array(target.letters.T), MAX_POSTINGS)
    parts = (source.letters[rows] @ postings for rows in slices(source.letters.shape[0], 1024))
    by_letters = vstack([spread(*largest(part, NEIGHBOURS), postings.shape[1]) for part in parts], format="csr")
    return [
        of_concepts(dense(source.label_vectors, target.label_vectors)),
        of_concepts(by_letters),
        dense(source.path_vectors, target.path_vectors),
        source.keys @ _without_long_rows(csr_array(target.keys.T), MAX_NAMESAKES),
    ]


def _without_long_rows(matrix: csr_array, most: int) -> csr_array:
    kept = csr_array(matrix.multiply((row_sizes(matrix) <= most)[:, None]))
    kept.eliminate_zeros()
    return kept


def shortlisted(rankings: Iterable[csr_array]) -> tuple[Indices, Floats]:
    """By reciprocal rank fusion (Cormack et al. 2009): each row's candidates, and 0 for the places that are empty."""
    total = None
    for ranking in rankings:
        scores, columns = largest(ranking, PLACES)
        votes = spread((scores > 0) / np.arange(2, PLACES + 2, dtype=np.float32), columns, ranking.shape[1])
        total = votes if total is None else total + votes
    scores, columns = largest(total, PLACES)
    return columns, scores
