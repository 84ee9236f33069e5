"""Which texts score above a given one, without the whole scores of those that do not.

No token adds to a log-probability, so a text is out as soon as any part of it is less likely than all of its rival.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knowgraft.knowledge import Indices
from knowgraft.models.lm.batches import LMBatch
from knowgraft.models.lm.head import LMHead
from knowgraft.models.lm.requests import Request

Floats = NDArray[np.float32]
# A text stays in while it is this close, since sums in another order round otherwise.
MARGIN = 1e-3
# After these shares of the vocabulary, texts are dropped. Most tokenizers number their commonest tokens first.
VOCABULARY_SHARES = (0.06, 0.2, 0.45, 1.0)


def totals_by_rounds(
    requests: Sequence[Sequence[Request]],
    answers: Sequence[range],
    rivals: Indices,
    score: Callable[[list[Request]], list[Floats]],
    report: Callable[[float], None],
) -> Floats:
    """For models that read a text once for each token. Each round reads one more of every text that is still in.

    Args:
        requests: Each text's.
        answers: Which of each text's requests are those of its answer.
        rivals: The text that each is compared with.
        score: Gives the log-probabilities of requests' targets.
        report: Told the share of the texts that are settled.
    """
    whole = np.unique(rivals).tolist()
    scores = iter(score([request for text in whole for request in requests[text]]))
    of_rival = {text: np.array([next(scores).sum() for _ in requests[text]], np.float32) for text in whole}
    totals = np.zeros(len(requests))
    totals[whole] = [own.sum(dtype=np.float64) for own in of_rival.values()]
    waiting = {}
    for text, rival in enumerate(rivals.tolist()):
        if text != rival:
            order = _costliest_first(len(requests[text]), answers[text], np.delete(of_rival[rival], answers[rival]))
            waiting[text] = [requests[text][index] for index in reversed(order)]
    while waiting := {
        text: own for text, own in waiting.items() if own and totals[text] >= totals[rivals[text]] - MARGIN
    }:
        report(1 - len(waiting) / len(requests))
        totals[list(waiting)] += [own.sum() for own in score([own.pop() for own in waiting.values()])]
    return totals.astype(np.float32)


def _costliest_first(count: int, answer: range, context_of_rival: Floats) -> list[int]:
    """The answer, and then the other tokens, which cost about what they do in the rival."""
    context = [index for index in range(count) if index not in answer]
    if len(context) == len(context_of_rival):
        context = [context[index] for index in np.argsort(context_of_rival, kind="stable")]
    return [*answer, *context]


def totals_by_vocabulary(
    head: LMHead, requests: Sequence[Request], batches: Iterable[LMBatch], rivals: Indices
) -> Tensor:
    """For causal models, which read a text once, and spend up to half of that on the softmax's denominator.

    A part of the denominator makes a token look likelier than it is. Only texts that are still in get the rest.
    """
    parts = list[Tensor]()
    places = []
    owners = []
    logits = []
    for batch in batches:
        states, rows = head.output_states(batch)
        targets = torch.tensor([token for member in batch.members for token in requests[member].targets])
        logits.append(head.logits_of(states[rows], targets))
        places.append(rows + sum(map(len, parts)))
        owners += [member for member in batch.members for _ in requests[member].targets]
        parts.append(states)
    states = torch.cat(parts)
    place = torch.cat(places)
    logit = torch.cat(logits)
    owner = torch.tensor(owners)
    del parts
    denominators = torch.full((len(states),), -torch.inf)

    def add(texts: Tensor, low: float, high: float, but: Tensor | None = None) -> Tensor:
        """Sum that part of the vocabulary into these texts' places, and give all the totals so far."""
        wanted = torch.zeros(len(states), dtype=torch.bool).index_fill_(0, place[texts[owner]], True)
        if but is not None:
            wanted[place[but[owner]]] = False
        for rows in wanted.nonzero()[:, 0].split(1024):
            denominators[rows] = denominators[rows].logaddexp(head.log_denominators(states[rows], low, high))
        tokens = (logit - denominators[place]).clamp(max=0).double()
        return torch.zeros(len(requests), dtype=torch.float64).index_add_(0, owner, tokens)

    rival = torch.from_numpy(rivals)
    is_rival = rival == torch.arange(len(rival))
    totals = add(is_rival, 0, 1)
    for low, high in zip((0, *VOCABULARY_SHARES), VOCABULARY_SHARES, strict=False):
        totals = add(totals >= totals[rival] - MARGIN, low, high, but=is_rival)
    return totals.float()
