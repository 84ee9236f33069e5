"""Side tasks that teach a network to follow a chain by pointer doubling. They are for training alone.

The subject of each sentence is a node, and so is the first token, which stands for the hypothesis. In one layer a node
looks at the entity that it points to: its sentence's object, or the hypothesis's subject. In each of the next layers it
looks along its chain, 1, 2, 4 and 8 sentences on. The label alone does not lead a small network to this.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize

from knowgraft.knowledge import IS_A, Indices
from knowgraft.models.pair_classifier import EncodedPair
from knowgraft.reasoning.examples import CHAIN_ROLES, Example, Proposition

JUMPS = 4
HEADS_GUIDED = 4
FIRST_TOKEN_WEIGHT = 3.0
SHARPNESS = 12.0
# For knowing the entity that a node points to after no jump, after one, and after two.
_ENTITY_WEIGHTS = (0.5, 0.25, 0.25)


@dataclass(frozen=True)
class Nodes:
    """An example's nodes. The hypothesis is the first."""

    tokens: list[Indices]
    pointed_at: list[Indices]  # the tokens of the entity that each points to
    following: Indices  # the next node on each one's chain, or itself at an end
    affirms: NDArray[np.bool_]  # whether it is the sentence that affirms the hypothesis's object


def nodes_of(example: Example, pair: EncodedPair) -> Nodes:
    places = np.array(pair.starts)

    def tokens_of(statement: Proposition, side: int, start: int) -> Indices:
        entity = statement.triple[side]
        name = example.names.get(entity, entity).lower()
        text = statement.text.lower()
        # Past any article, which a name such as "a" would match.
        found = text.rfind(name) if side else text.find(name, len(text.partition(" ")[0]) if text[:2] == "a " else 0)
        index = start + max(found, 0)
        return np.flatnonzero((places >= index) & (places < index + len(name)))

    subject, *asked = example.hypothesis.triple
    tokens = [np.zeros(1, np.int64)]
    pointed_at = [tokens_of(example.hypothesis, 0, len(example.context_text) + 1)]
    targets: list[str | None] = [subject]
    affirms = [False]
    node_of = {}
    start = 0
    for statement in example.context:
        head, relation, tail = statement.triple
        is_about_object = [relation, tail] == asked
        if statement.role in CHAIN_ROLES and (is_about_object or not statement.negated):
            node_of[head] = len(tokens)
            tokens.append(tokens_of(statement, 0, start))
            pointed_at.append(tokens_of(statement, 2, start))
            targets.append(tail if relation == IS_A and not is_about_object else None)
            affirms.append(is_about_object and not statement.negated)
        start += len(statement.text) + 1
    following = [node_of.get(target or "", index) for index, target in enumerate(targets)]
    return Nodes(tokens, pointed_at, np.array(following), np.array(affirms))


def _after(following: Indices, sentences: int) -> Indices:
    reached = np.arange(len(following))
    for _ in range(sentences):
        reached = following[reached]
    return reached


class PointerHints(nn.Module):
    def __init__(self, width: int, embeddings: Tensor) -> None:
        """`embeddings` are the network's vectors of tokens, by which entities are told apart."""
        super().__init__()
        self.truths = nn.Linear(width, 2)
        self.entities = nn.Linear(width, embeddings.shape[1])
        self._embeddings = (embeddings - embeddings.mean(0)).detach()

    def loss(self, output: Any, examples: Sequence[Example], pairs: Sequence[EncodedPair]) -> Tensor:
        """`output` has the network's hidden states and attention weights."""
        found = list(map(nodes_of, examples, pairs, strict=True))
        # One entry for each token of each node.
        places = [
            (row, node, token)
            for row, each in enumerate(found)
            for node, own in enumerate(each.tokens)
            for token in own
        ]
        rows, nodes, tokens = np.array(places).T
        firsts = np.cumsum([0, *(len(each.tokens) for each in found)])[:-1]
        following = np.concatenate([first + each.following for first, each in zip(firsts, found, strict=True)])
        nodes = firsts[rows] + nodes
        device = output.logits.device
        length = output.hidden_states[-1].shape[1]
        own = _marked([own for each in found for own in each.tokens], length).to(device)
        pointed = _marked([own for each in found for own in each.pointed_at], length).to(device)

        # The last layers are guided, or all of a network that has fewer.
        guided = output.attentions[-JUMPS - 1 :]
        looked_at = [pointed[nodes], *(own[_after(following, 2**jump)[nodes]] for jump in range(JUMPS))]
        weights = torch.where(torch.from_numpy(tokens == 0), FIRST_TOKEN_WEIGHT, 1.0).to(device)
        loss = sum(
            attention_loss(attention[rows, :HEADS_GUIDED, tokens], wanted, weights)
            for attention, wanted in zip(guided, looked_at, strict=False)
        ) / torch.tensor(2.0)

        # Against all entities of the batch: the few of one context give too faint a signal to learn to carry a name.
        vectors = torch.stack(
            [
                self._embeddings[np.array(pair.tokens)[own]].sum(0)
                for pair, each in zip(pairs, found, strict=True)
                for own in each.pointed_at
            ]
        )
        for jump, (weight, states) in enumerate(
            zip(_ENTITY_WEIGHTS, output.hidden_states[-len(guided) :], strict=False)
        ):
            likeness = normalize(self.entities(states[rows, tokens].float())) @ normalize(vectors).T
            wanted = torch.from_numpy(_after(following, 2**jump - 1)[nodes]).to(device)
            loss = loss + weight * cross_entropy(SHARPNESS * likeness, wanted)

        # The label is "the chain ends by affirming the object" XOR "the hypothesis is negated".
        ends = _after(following, max(len(each.tokens) for each in found))
        holds = np.concatenate([each.affirms for each in found])[ends[nodes]]
        negated = np.array([example.hypothesis.negated for example in examples])[rows]
        truths = torch.from_numpy(np.column_stack([holds, negated])).float().to(device)
        logits = self.truths(output.hidden_states[-1][rows, tokens].float())
        return loss + 2 * binary_cross_entropy_with_logits(logits, truths)


def _marked(spans: list[Indices], length: int) -> Tensor:
    marks = np.zeros((len(spans), length), bool)
    for row, span in enumerate(spans):
        marks[row, span] = True
    return torch.from_numpy(marks)


def attention_loss(attention: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """Low where each head's `attention` (queries, heads, tokens) lies on the `wanted` tokens (queries, tokens)."""
    mass = (attention.float() * wanted[:, None]).sum(-1)
    return (-(mass + 1e-6).log().mean(1) * weights).sum() / weights.sum()
