"""KnowBERT (Peters et al. 2019): mid-stack, a linker weighs each name's candidates, and all tokens attend to them.

Unlike the paper, the model's own weights are frozen unless asked otherwise, there is one knowledge base, and the linker
is trained together with the rest, from the text's links. The text is masked by salient spans.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from knowgraft.inject.grafting import GraftObjective
from knowgraft.models.batching import batch_tokens
from knowgraft.models.entity_hooks.graft import (
    GATE_SCALE,
    WIDTH,
    Attention,
    Graft,
    Host,
    Supervision,
    choice_loss,
    closed,
    mean_over,
)
from knowgraft.models.entity_hooks.lexicon import BatchMentions
from knowgraft.models.grouping import by_length
from knowgraft.models.tokens import TextTokenizer


class KnowBertGraft(Graft):
    method = "knowbert"

    def build(self, host: Host, text: TextTokenizer) -> None:
        width = host.width
        pieces = self.mapping.shape[1]
        self.down = nn.Linear(width, WIDTH)
        self.up = closed(WIDTH, width)
        self.entry = nn.Linear(pieces, WIDTH)
        self.among_mentions = Attention()
        self.to_mentions = Attention()
        self.norm = nn.LayerNorm(WIDTH)
        self.mixer = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.linker = closed(2 * WIDTH, self.vectors.shape[1])  # so it starts by choosing a name's commonest entity
        self.gate = nn.Parameter(torch.zeros(()))
        upper = host.upper_layers
        upper[len(upper) // 3].register_forward_pre_hook(self._recontextualise)

    def _recontextualise(self, _: object, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        states, *others = arguments
        found = self._batch["found"]
        tokens = self.down(states)
        present = found.present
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

    def _supervise(self, supervision: Supervision, found: BatchMentions, scores: Tensor) -> None:
        possible = found.priors.isfinite()
        right = (found.candidates == self.known_links(found)[..., None]) & possible
        judged = right.any(2) & (possible.sum(2) > 1)
        if judged.any():
            scores = scores[judged]
            right = right[judged]
            supervision.losses.append(choice_loss(scores, right))
            chosen = right.gather(1, scores.argmax(1, keepdim=True))[:, 0]
            supervision.verdicts += zip(chosen.tolist(), right[:, 0].tolist(), strict=True)


class KnowBert(GraftObjective):
    graft_class = KnowBertGraft

    def figures(self) -> dict[str, float]:
        passages = self.tokenized(self.dataset.held_out)
        verdicts: list[tuple[bool, bool]] = []
        # In every process, since the verdicts come by way of the graft.
        for members in by_length([passage.tokens or (0,) for passage in passages], batch_tokens(self.backbone.device)):
            batch = [passages[index] for index in members]
            self.graft.supervision = Supervision(self.links_in(batch))
            rows = [self.backbone.layout.cloze(passage.tokens, [])._replace(places=(0,)) for passage in batch]
            with torch.no_grad():
                self.backbone.predict(rows)
            verdicts += self.graft.supervision.verdicts
        if not verdicts:
            return {}
        linker, commonest = 100 * np.mean(verdicts, axis=0)
        return {
            "linker accuracy": float(linker),
            "most frequent entity": float(commonest),
            "ambiguous held-out mentions": len(verdicts),
        }
