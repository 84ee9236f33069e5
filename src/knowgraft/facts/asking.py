"""`ask`: a model's likeliest words for a blank."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Unpack

import numpy as np

from knowgraft.defaults import DEFAULT_LANGUAGE_MODEL
from knowgraft.engine import EngineKeywords, EngineOptions, locate
from knowgraft.errors import check_range
from knowgraft.facts.scoring import ModelResult
from knowgraft.knowledge.blanks import around_blank
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.output import StrPath
from knowgraft.result import Table

if TYPE_CHECKING:
    from knowgraft.engine.language import Encoded, LanguageModel

MAX_WORD_TOKENS = 6
# A causal model proposes this many words before it sees what follows the blank.
PROPOSALS = 200


@dataclass(frozen=True)
class Prediction:
    text: str
    probability: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Predictions(ModelResult):
    command = "ask"
    text: str
    predictions: list[Prediction]  # best first

    def tables(self) -> list[Table]:
        rows = [(each.text, each.probability) for each in self.predictions]
        return [Table(f"{self.model}: {self.text}", ("prediction", "probability"), rows, decimals=3)]


def ask(
    text: str, model: StrPath = DEFAULT_LANGUAGE_MODEL, *, top: int = 10, **engine: Unpack[EngineKeywords]
) -> Predictions:
    """The blank is [MASK] for every kind of model. Without one, it comes at the end."""
    options = EngineOptions(**engine)
    check_range("--top", top, 1, 1000)
    before, after = around_blank(text)
    source = locate(model, options)

    from knowgraft.engine.language import LanguageModel

    asked, notices = LanguageModel(source, options), []
    if not after and asked.kind != "causal":
        after = "."  # or the likeliest word is a full stop
    reranks = asked.kind == "causal" and bool(after.strip())
    words = _proposals(asked, before, after, max(top, PROPOSALS) if reranks else top)
    if reranks:
        # Having once read the whole text, it thinks of words that its start alone would not suggest.
        again = f"{before}it{after} {before}"
        if len(asked.text.encode([Statement(again + after)])[0].tokens) < asked.limit:
            words |= _proposals(asked, again, after, PROPOSALS)
        statements = asked.text.encode([Statement.around(before, word, after) for word in words])
        totals = asked.totals(statements).astype(np.float64)
        words = dict(zip(words, (totals - np.logaddexp.reduce(totals)).tolist(), strict=True))
        notices = [f"The model is causal: these are shares among its {len(words)} likeliest words, in the whole text."]
    best = sorted(words, key=words.__getitem__, reverse=True)[:top]
    return Predictions(
        text=f"{before}[MASK]{after}",
        predictions=[Prediction(word, float(np.exp(words[word]))) for word in best],
        model=source.name,
        revision=source.revision,
        kind=asked.kind,
        precision=asked.precision,
        options={"top": top, **asdict(options)},
        notices=notices,
    )


def _proposals(model: "LanguageModel", before: str, after: str, count: int) -> dict[str, float]:
    """Words and their log-probabilities. After a space, only a token that starts a word can start the answer."""
    (blank,) = model.text.encode([Statement.around(before, "a", after)])
    ((_, (chances,)),) = model.fill([blank])
    order, spaced = np.argsort(-chances[: len(model.text.tokenizer)], kind="stable").tolist(), before[-1:].isspace()
    usable = (
        token
        for some in (order[at : at + 4 * count] for at in range(0, len(order), 4 * count))
        for token, piece in zip(some, model.text.spelt(some), strict=True)
        if any(map(str.isalnum, piece)) and (piece[0].isspace() or not spaced)
    )
    begun: dict[tuple[int, ...], float] = {
        (token,): float(chances[token]) for token, _ in zip(usable, range(2 * count), strict=False)
    }
    words: dict[str, float] = {}
    for tokens, chance in (begun if model.kind == "masked" else _finished(model, blank, begun)).items():
        word = model.text.tokenizer.decode(tokens).strip()
        words[word] = float(np.logaddexp(words.get(word, -np.inf), chance))
    return dict(sorted(words.items(), key=lambda each: -each[1])[:count])


def _finished(
    model: "LanguageModel", blank: "Encoded", begun: dict[tuple[int, ...], float]
) -> dict[tuple[int, ...], float]:
    """A word goes on for as long as its likeliest next token is more of it."""
    size, done = len(model.text.tokenizer), {}
    for _ in range(min(MAX_WORD_TOKENS, model.limit - len(blank.tokens))):
        starts, longer = list(begun), {}
        for members, rows in model.fill([blank] * len(starts), starts):
            for start, row in zip((starts[at] for at in members), rows, strict=True):
                (piece,) = model.text.spelt([token := int(row[:size].argmax())])
                if piece.isalnum() or piece[:1] == "\ufffd":  # part of a character
                    longer[*start, token] = begun[start] + float(row[token])
                else:
                    done[start] = begun[start]
        begun = longer
    return done | begun
