"""A copy of the model, tuned to map a term to the vectors of its hypernyms.

It is projection learning (Fu et al. 2014; Bernier-Colborne and Barrière 2018) with the encoder trained too. Alone it
ranks worse than the ranker, but it errs elsewhere. A projection of frozen vectors adds nothing to the ranker.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import logsumexp
from torch import Tensor, nn
from torch.nn.functional import normalize

from knowgraft.cache.arrays import Arrays
from knowgraft.curate.scorer.tuned import TUNING, list_loss
from knowgraft.knowledge import Indices
from knowgraft.models import Embedder
from knowgraft.models.sentence_encoder import SentenceEncoder
from knowgraft.progress import Progress
from knowgraft.retrieval.search import Floats
from knowgraft.retrieval.shortlists import Correction, Shortlists
from knowgraft.runtime.ordering import drawn_order
from knowgraft.training.loop import train
from knowgraft.training.schedule import Schedule

NAME = "projection"
EPOCHS = 6
MAX_STEPS = 400
BATCH = 32
SHARPNESS = 20.0
WEIGHT = 0.35  # beside the ranker's logits


class Projection(nn.Module):
    def __init__(self, encoder: SentenceEncoder, pool: Tensor, hypernyms: csr_array) -> None:
        """`hypernyms` marks, for each training term, its hypernyms among the `pool` of unit vectors."""
        super().__init__()
        self._encoder = encoder
        self._pool = pool
        self._hypernyms = hypernyms
        encoder.set_frozen("embeddings")
        self.body = nn.ParameterList(encoder.trainable_parameters())
        known = torch.from_numpy(np.unique(hypernyms.indices)).long()
        # Each known hypernym has an offset and a bias of its own. Any other candidate has the last row, of zeros.
        self._rows = torch.full((len(pool),), len(known))
        self._rows[known] = torch.arange(len(known))
        self.offsets = nn.Parameter(torch.zeros(len(known), pool.shape[1]))
        self.biases = nn.Parameter(torch.zeros(len(known)))
        self.matrix = nn.Parameter(torch.eye(pool.shape[1]))

    @classmethod
    def of(cls, embedder: Embedder, pool: Floats, hypernyms: csr_array) -> Projection | None:
        """None for a model that has no layers to tune."""
        if embedder.layered_encoder is None:
            return None
        return cls(
            SentenceEncoder(embedder.source, embedder.torch_options, trainable=True), torch.tensor(pool), hypernyms
        )

    def _projected(self, vectors: Tensor) -> Tensor:
        return SHARPNESS * normalize(normalize(vectors.float().cpu()) @ self.matrix)

    def _candidates(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Their vectors and their biases."""
        rows = self._rows[places]
        offsets = nn.functional.pad(self.offsets, (0, 0, 0, 1))
        biases = nn.functional.pad(self.biases, (0, 1))
        return self._pool[places] + nn.functional.embedding(rows, offsets), biases[rows]

    def learn(self, names: Sequence[str], negatives: Indices, seed: int, progress: Progress) -> Arrays:
        """Each term's hypernyms are to beat all other known ones, and the `negatives`."""
        tokens, _ = self._encoder.tokenize(names)
        classes = np.union1d(self._hypernyms.indices, negatives)
        right = self._hypernyms[:, classes]
        steps = min(MAX_STEPS, EPOCHS * len(names) // BATCH)
        order = drawn_order(len(names), steps * BATCH, np.random.default_rng(seed))

        def loss_at(step: int) -> Tensor:
            batch = order[step * BATCH : (step + 1) * BATCH]
            terms = self._projected(self._encoder.forward([tokens[row] for row in batch]))
            vectors, biases = self._candidates(torch.from_numpy(classes).long())
            return list_loss(terms @ vectors.T + biases, torch.from_numpy(right[batch].toarray()))

        groups = [
            (list(self.body), TUNING.rate_at(self._pool.shape[1])),
            ([self.offsets, self.matrix], 1e-3),
            ([self.biases], 2e-2),
        ]
        train(groups, loss_at, None, Schedule(steps), progress=progress)
        return {name: weight.detach().cpu().half().numpy() for name, weight in self._trained().items()}

    def _trained(self) -> dict[str, nn.Parameter]:
        return {f"{NAME}/{name}": weight for name, weight in self.named_parameters() if weight.requires_grad}

    def correction(self, learned: Arrays, names: Sequence[str]) -> Correction:
        """For the shortlists of the terms with these `names`. The model can be trained no more."""
        for name, weight in self._trained().items():
            weight.requires_grad_(False).copy_(torch.from_numpy(learned[name]))
        terms = self._projected(torch.from_numpy(self._encoder.freeze().embed(names)[0]))

        def corrected(lists: Shortlists, logits: Floats) -> Floats:
            vectors, biases = self._candidates(torch.from_numpy(lists.candidates))
            own = torch.einsum("qd,qkd->qk", terms[torch.from_numpy(lists.queries)], vectors) + biases
            mixed = logits[:, :-1] + WEIGHT * own.numpy()
            # It only reorders the candidates: "none of these" keeps its share.
            mixed += logsumexp(logits[:, :-1], axis=1, keepdims=True) - logsumexp(mixed, axis=1, keepdims=True)
            return np.column_stack([mixed, logits[:, -1]])

        return corrected
