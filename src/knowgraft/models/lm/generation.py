"""The one `generate`: the likeliest token each time, whatever the model's own settings for sampling are."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from knowgraft.models.batching import Tokens
from knowgraft.models.lm.requests import Request

# What transformers calls the states of earlier tokens differs between its releases.
_CACHE_NAMES = {"cache", "past_key_values"}


class Generation(NamedTuple):
    tokens: Tokens  # without the token that ended them
    log_probability: float


@dataclass(frozen=True)
class Decoding:
    most: int  # tokens
    # Given what is written and the next token, whether to stop before that one.
    has_ended: Callable[[Sequence[int]], bool] = lambda _: False
    processor: Callable[[Tensor, Tensor], Tensor] = lambda _, scores: scores  # as transformers' logits processors
    after_step: Callable[[], None] = lambda: None


@torch.no_grad()
def greedy(network: Any, batch: Sequence[Request], end_tokens: set[int], decoding: Decoding) -> list[Generation]:
    tokens = torch.tensor([request.tokens for request in batch], device=network.device)
    inputs: dict[str, Any] = {"use_cache": True}
    if "logits_to_keep" in inspect.signature(network.forward).parameters:
        inputs["logits_to_keep"] = 1
    if batch[0].source:
        sources = torch.tensor([request.source for request in batch], device=network.device)
        inputs["encoder_outputs"] = network.get_encoder()(input_ids=sources)
    input_name = "decoder_input_ids" if batch[0].source else "input_ids"
    written = [Generation((), 0.0)] * len(batch)
    unfinished = set(range(len(batch)))
    for _ in range(decoding.most):
        inputs[input_name] = tokens[:, -1:] if inputs.keys() & _CACHE_NAMES else tokens
        output = network(**inputs)
        inputs |= {name: output[name] for name in output.keys() & _CACHE_NAMES}
        scores, best = decoding.processor(tokens, output.logits[:, -1]).float().log_softmax(1).max(1)
        decoding.after_step()
        for row in sorted(unfinished):
            longer = (*written[row].tokens, int(best[row]))
            if longer[-1] in end_tokens or decoding.has_ended(longer):
                unfinished.remove(row)
            else:
                written[row] = Generation(longer, written[row].log_probability + float(scores[row]))
        if not unfinished:
            break
        tokens = torch.cat([tokens, best[:, None]], 1)
    return written
