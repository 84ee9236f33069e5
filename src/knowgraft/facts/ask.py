"""`ask`: a model's likeliest words for a blank, or its reply to a question."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Unpack

import numpy as np

from knowgraft.defaults import DEFAULT_LANGUAGE_MODEL
from knowgraft.knowledge.blanks import CLOZE, around_blank, is_typed_question
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.models import ModelKeywords, ModelLike, ModelOptions, resolve_model
from knowgraft.models.provenance import provenance
from knowgraft.parameters import Argument, Between, command
from knowgraft.result import ModelResult, Table

if TYPE_CHECKING:
    from knowgraft.models.lm import Encoded, LanguageModel

MAX_WORD_TOKENS = 6
# A causal model proposes this many words before it sees what follows the blank.
PROPOSALS = 200


@dataclass(frozen=True)
class Prediction:
    text: str
    probability: float


@dataclass(frozen=True, kw_only=True, repr=False)
class AskResult(ModelResult):
    command = "ask"
    kind: str
    text: str
    form: str  # of the prompt: cloze, chat, instruction or Q/A
    predictions: list[Prediction]  # best first

    def tables(self) -> list[Table]:
        rows = [(prediction.text, prediction.probability) for prediction in self.predictions]
        return [Table(f"{self.model}: {self.text}", ("prediction", "probability"), rows, decimals=3)]


@command("measure")
def ask(
    text: Annotated[str, Argument()],
    model: ModelLike = DEFAULT_LANGUAGE_MODEL,
    *,
    top: Annotated[int, Between(1, 1000)] = 10,
    **model_options: Unpack[ModelKeywords],
) -> AskResult:
    """Show a model's likeliest words for a blank, or its reply to a question.

    Args:
        text: A question, or a sentence whose blank is [MASK] for every kind of model. Any other text is continued.
        model: A Hub name or a folder. In Python also a loaded model.
        top: How many words to give. A model that writes a reply gives one.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    before, after = around_blank(text)
    source = resolve_model(model, options)

    from knowgraft.models.lm import LanguageModel
    from knowgraft.models.lm.prompts import form_notices

    asked = LanguageModel(source, options)
    form = asked.prompter.question_form if is_typed_question(text) else CLOZE
    if form == CLOZE:
        if not after and asked.kind != "causal":
            after = "."  # or the likeliest word is a full stop
        words, notices = _words_for_blank(asked, before, after, top)
    else:
        words = _answers_to(asked, text.strip(), top)
        notices = form_notices(source.name, [form])
    best = sorted(words, key=words.__getitem__, reverse=True)[:top]
    return AskResult(
        text=f"{before}[MASK]{after}" if form == CLOZE else text.strip(),
        form=form,
        predictions=[Prediction(word, float(np.exp(words[word]))) for word in best],
        kind=asked.kind,
        notices=notices,
        **provenance(source, asked.precision, options, top=top),
    )


def _answers_to(model: LanguageModel, question: str, top: int) -> dict[str, float]:
    (blank,) = model.prompter.answered([(question, "a")])
    return dict(model.complete([blank])) if model.prompter.takes_turns else _proposals(model, blank, top)


def _words_for_blank(model: LanguageModel, before: str, after: str, top: int) -> tuple[dict[str, float], list[str]]:
    """Words with their log-probabilities, and notices."""
    (blank,) = model.text.encode([Statement.around(before, "a", after)])
    if model.kind != "causal" or not after.strip():
        return _proposals(model, blank, top), []
    words = _proposals(model, blank, max(top, PROPOSALS))
    # Having once read the whole text, it thinks of words that its start alone would not suggest.
    (again,) = model.text.encode([Statement.around(f"{before}it{after} {before}", "a", after)])
    if again.length <= model.limit:
        words |= _proposals(model, again, PROPOSALS)
    statements = model.text.encode([Statement.around(before, word, after) for word in words])
    totals = model.totals(statements).astype(np.float64)
    notice = f"The model is causal: these are shares among its {len(words)} likeliest words, in the whole text."
    return dict(zip(words, (totals - np.logaddexp.reduce(totals)).tolist(), strict=True)), [notice]


def _proposals(model: LanguageModel, blank: Encoded, count: int) -> dict[str, float]:
    """Words and their log-probabilities. After a space, only a token that starts a word can start the answer."""
    before = blank.statement.text[: blank.statement.answer[0]]
    ((_, (chances,)),) = model.fill([blank])
    order = np.argsort(-chances[: len(model.text.tokenizer)], kind="stable").tolist()
    spaced = before[-1:].isspace()
    usable = (
        token
        for some in (order[index : index + 4 * count] for index in range(0, len(order), 4 * count))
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
    model: LanguageModel, blank: Encoded, begun: dict[tuple[int, ...], float]
) -> dict[tuple[int, ...], float]:
    """A word goes on for as long as its likeliest next token is more of it."""
    size = len(model.text.tokenizer)
    done = {}
    for _ in range(min(MAX_WORD_TOKENS, model.limit - blank.length)):
        starts = list(begun)
        longer = {}
        for members, rows in model.fill([blank] * len(starts), starts):
            for start, row in zip((starts[index] for index in members), rows, strict=True):
                token = int(row[:size].argmax())
                (piece,) = model.text.spelt([token])
                if piece.isalnum() or piece[:1] == "\ufffd":  # part of a character
                    longer[*start, token] = begun[start] + float(row[token])
                else:
                    done[start] = begun[start]
        begun = longer
    return done | begun
