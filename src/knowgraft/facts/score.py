"""`score`: the log-probability of texts, of their words or tokens, or of answers within them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Unpack

from knowgraft.defaults import DEFAULT_LANGUAGE_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.formats.texts import read_lines
from knowgraft.knowledge.blanks import CLOZE, around_blank, is_typed_question
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.models import ModelKeywords, ModelLike, ModelOptions, resolve_model
from knowgraft.models.provenance import provenance
from knowgraft.output import StrPath
from knowgraft.parameters import Argument, Flag, OneOf, command
from knowgraft.progress import Progress, no_progress
from knowgraft.result import Cell, ModelResult, Table

if TYPE_CHECKING:
    from knowgraft.models.lm import Encoded, Floats, LMInfo


@dataclass(frozen=True)
class Piece:
    text: str
    start: int  # in characters
    score: float


@dataclass(frozen=True)
class TextScore:
    text: str
    answer: str | None
    score: float | None  # None for an answer that the model cannot write
    tokens: int  # that were scored
    pieces: list[Piece]  # its words or tokens, if they were asked for
    form: str  # of the prompt: text, cloze, chat, instruction or Q/A


@dataclass(frozen=True, kw_only=True, repr=False)
class ScoreResult(ModelResult):
    command = "score"
    kind: str
    texts: list[TextScore]

    @property
    def scores(self) -> list[float | None]:
        return [text.score for text in self.texts]

    def tables(self) -> list[Table]:
        title = f"Log-probabilities under {self.model}"
        by = self.options["by"]
        rows: list[list[Cell]] = [[text.text, text.tokens, text.score] for text in self.texts]
        pieces = [(index, piece.text, piece.score) for index, text in enumerate(self.texts, 1) for piece in text.pieces]
        return [Table(title, ("text", "tokens", "score"), rows, 3), Table(f"By {by}", ("text", by, "score"), pieces, 3)]


@command("measure", parallel=True)
def score(
    texts: Annotated[str | Sequence[str], Argument(many=True)] = (),
    model: ModelLike = DEFAULT_LANGUAGE_MODEL,
    *,
    file: StrPath | None = None,
    answers: Annotated[str | Sequence[str] | None, Flag("--answer", many=True)] = None,
    by: Annotated[str, OneOf(("text", "word", "token"))] = "text",
    masking: Annotated[str, OneOf(("word", "token"))] = "word",
    progress: Progress = no_progress,
    **model_options: Unpack[ModelKeywords],
) -> ScoreResult:
    """Give the log-probability of texts, or of answers within them.

    These are natural logarithms: a causal model's own, a masked model's pseudo-likelihood, or an encoder-decoder's
    spans.

    Args:
        texts: The texts to score; or with `answers`, questions and sentences with a blank.
        model: A Hub name or a folder. In Python also a loaded model.
        file: More texts, one a line.
        answers: Each is scored alone: in each text's blank, as the reply to a question, or else after the text.
        by: What each score is broken down by.
        masking: For masked models: hide the rest of the word too, or only the token.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    if file is not None:
        texts = [*([texts] if isinstance(texts, str) else texts), *read_lines(file)]
    listed = _listed(texts, "text")
    candidates = [] if answers is None else [answer.strip() for answer in _listed(answers, "answer")]
    blanks = [around_blank(text) for text in listed] if candidates else []
    source = resolve_model(model, options)

    from knowgraft.models.lm import LanguageModel, Part
    from knowgraft.models.lm.prompts import form_notices

    scorer = LanguageModel(source, options)
    found = []
    unknown = 0
    part: Part = "text" if answers is None else "answer"
    if candidates:
        encoded = _with_answers(scorer, listed, blanks, candidates)
    else:
        encoded = scorer.text.encode(list(map(Statement, listed)))
    plain_form = CLOZE if candidates else "text"
    for each, values in zip(encoded, scorer.score(encoded, part, masking == "word", progress), strict=True):
        scored = scorer.part_of(each, part)
        text, (start, end), _ = each.statement
        unwritable = scorer.text.has_unknown(each, scored)
        unknown += unwritable
        total = None if not scored or (unwritable and part == "answer") else float(values.sum())
        pieces = _pieces(each, scored, values, by)
        form = scorer.prompter.question_form if each.prompt else plain_form
        found.append(TextScore(text, text[start:end] or None, total, len(values), pieces, form))
    meaning = "which is scored in its place" if answers is None else "and so have no score"
    notices = form_notices(source.name, (each.form for each in found))
    if unknown:
        notices.append(f"{unknown:,} {part}s hold the model's unknown token, {meaning}.")
    return ScoreResult(
        texts=found,
        kind=scorer.kind,
        notices=notices,
        **provenance(source, scorer.precision, options, by=by, masking=masking),
    )


def _listed(given: str | Sequence[str], kind: str) -> list[str]:
    texts = [given] if isinstance(given, str) else list(given)
    if not texts:
        raise KnowgraftError(f"Give at least one {kind}.")
    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str) or not text.strip():
            raise KnowgraftError(f"{kind.capitalize()} {number} is {text!r}. Give some words.")
    return texts


def _with_answers(reader: LMInfo, texts: list[str], blanks: list[tuple[str, str]], answers: list[str]) -> list[Encoded]:
    encoded = []
    for text, (before, after) in zip(texts, blanks, strict=True):
        if is_typed_question(text):
            encoded += reader.prompter.answered([(text.strip(), answer) for answer in answers])
        else:
            encoded += reader.text.encode([Statement.around(before, answer, after) for answer in answers])
    return encoded


def _pieces(encoded: Encoded, scored: range, values: Floats, by: str) -> list[Piece]:
    if by == "text":
        return []
    pieces = []
    for span in encoded.word_ranges() if by == "word" else [range(index, index + 1) for index in scored]:
        if (first := max(span.start, scored.start)) < (stop := min(span.stop, scored.stop)):
            written = encoded.piece(first, stop - 1)
            total = values[first - scored.start : stop - scored.start].sum()
            pieces.append(Piece(written.strip(), encoded.offsets[stop - 1][1] - len(written.lstrip()), float(total)))
    return pieces
