"""KnowBERT (Peters et al. 2019): mid-stack, a linker weighs each name's candidates, and all tokens attend to them."""

from typing import Any

import torch
from torch import Tensor, nn

from knowgraft.engine.grafts.graft import (
    GATE_SCALE,
    WIDTH,
    Attention,
    Graft,
    Supervision,
    choice_loss,
    closed,
    mean_over,
)
from knowgraft.engine.grafts.lexicon import Found
from knowgraft.engine.tokens import TextTokenizer


class KnowBert(Graft):
    kind = "knowbert"

    def build(self, host: Any, text: TextTokenizer) -> None:
        width, pieces = host.config.hidden_size, self.mapping.shape[1]
        self.down, self.up, self.entry = nn.Linear(width, WIDTH), closed(WIDTH, width), nn.Linear(pieces, WIDTH)
        self.among_mentions, self.to_mentions, self.norm = Attention(), Attention(), nn.LayerNorm(WIDTH)
        self.mixer = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.linker = closed(2 * WIDTH, self.vectors.shape[1])  # so it starts by choosing a name's commonest entity
        self.gate = nn.Parameter(torch.zeros(()))
        upper = self.upper_layers(host)
        upper[len(upper) // 3].register_forward_pre_hook(self._recontextualise)

    def _recontextualise(self, _: object, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        (states, *others), found = arguments, self._batch["found"]
        tokens, present = self.down(states), found.present
        mentions = mean_over(found.cover, tokens)
        mentions = self.norm(mentions + self.among_mentions(mentions, mentions, present)[0]).to(tokens.dtype)
        candidates = self.standard(found.candidates).to(tokens.dtype)
        # By the vectors as they were given: entities of one name map to one word piece.
        own = nn.functional.normalize(self.vectors[found.candidates], dim=3).to(tokens.dtype)
        context = mean_over(found.around, tokens)
        scores = found.priors + (own @ self.linker(torch.cat([mentions, context], 2))[..., None])[..., 0]
        if self.supervision:
            self._supervise(self.supervision, found, scores)
        linked = (scores.softmax(2).to(tokens.dtype)[..., None] * candidates).sum(2)
        gathered, weights = self.to_mentions(tokens, mentions + self.entry(linked), present)
        change = self.up(gathered + self.mixer(tokens + gathered))
        if linked.shape[2] == states.shape[2]:
            change = change + GATE_SCALE * self.gate * (weights @ linked)
        # A text with no entity is read as the untouched network reads it.
        return states + change * present.any(1)[:, None, None], *others

    def _supervise(self, supervision: Supervision, found: Found, scores: Tensor) -> None:
        possible = found.priors.isfinite()
        right = (found.candidates == self.known_links(found)[..., None]) & possible
        if (judged := right.any(2) & (possible.sum(2) > 1)).any():
            scores, right = scores[judged], right[judged]
            supervision.losses.append(choice_loss(scores, right))
            chosen = right.gather(1, scores.argmax(1, keepdim=True))[:, 0]
            supervision.verdicts += zip(chosen.tolist(), right[:, 0].tolist(), strict=True)
