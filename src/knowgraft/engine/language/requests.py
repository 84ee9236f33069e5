"""What each kind of model must read to give the probability of some tokens of a text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from knowgraft.engine.batching import Tokens
from knowgraft.engine.tokens import Encoded, TextTokenizer
from knowgraft.errors import KnowgraftError


class Request(NamedTuple):
    tokens: Tokens  # what the network, or its decoder, reads
    place: int  # the first position whose output is wanted
    targets: Tokens  # the tokens to be predicted there and at the next positions
    source: Tokens = ()  # what an encoder reads


class Cloze(NamedTuple):
    """A row to train on."""

    tokens: Tokens
    places: Tokens
    targets: Tokens  # one for each of the first places; of any later ones, only the state is wanted
    source: Tokens = ()


def _places(spans: Sequence[range], shift: int = 0) -> Tokens:
    return tuple(at + shift for span in spans for at in span)


class Causal:
    """Each token, given those before it. Exactly one start token lets the first be scored too."""

    def __init__(self, text: TextTokenizer, config: Any, name: str) -> None:
        known = (*text.frame[0], text.tokenizer.bos_token_id, getattr(config, "bos_token_id", None))
        start = next((token for token in (*known, text.tokenizer.eos_token_id) if token is not None), None)
        if start is None:
            raise KnowgraftError(f"{name} has no token to start a text with. Set bos_token in its tokenizer.")
        self.start, self.extra = start, 0

    def scored(self, encoded: Encoded, tokens: Tokens, part: range, whole_words: bool) -> list[Request]:
        return [Request((self.start, *tokens[: part.stop - 1]), part.start, encoded.tokens[part.start : part.stop])]

    def blank(self, tokens: Tokens, part: range, begun: Tokens = ()) -> Request:
        return Request((self.start, *tokens[: part.start], *begun), part.start + len(begun), (0,))

    def cloze(self, tokens: Tokens, spans: Sequence[range]) -> Cloze:
        """The spans, which are in order and apart, are to be predicted."""
        places = _places(spans)
        return Cloze((self.start, *tokens[: places[-1]]), places, tuple(tokens[at] for at in places))


class Masked:
    """Each token, given all the others; with `whole_words`, but for the rest of its word (Kauf and Ivanova 2023)."""

    def __init__(self, text: TextTokenizer, config: Any, name: str) -> None:
        if text.tokenizer.mask_token_id is None:
            raise KnowgraftError(f"{name} has no mask token. Set mask_token in its tokenizer, or give another model.")
        self.mask, (self.before, self.after) = text.tokenizer.mask_token_id, text.frame
        self.extra = len(self.before + self.after)

    def scored(self, encoded: Encoded, tokens: Tokens, part: range, whole_words: bool) -> list[Request]:
        framed, shift, requests = self.before + tokens + self.after, len(self.before), []
        for at in part:
            end = at + 1
            while whole_words and end < part.stop and encoded.words[end] == encoded.words[at]:
                end += 1
            masked = framed[: shift + at] + (self.mask,) * (end - at) + framed[shift + end :]
            requests.append(Request(masked, shift + at, (encoded.tokens[at],)))
        return requests

    def blank(self, tokens: Tokens, part: range, begun: Tokens = ()) -> Request:
        left = (*self.before, *tokens[: part.start], *begun)
        return Request((*left, self.mask, *tokens[part.stop :], *self.after), len(left), (0,))

    def cloze(self, tokens: Tokens, spans: Sequence[range]) -> Cloze:
        framed, places = self.before + tokens + self.after, _places(spans, len(self.before))
        hidden = tuple(self.mask if at in places else token for at, token in enumerate(framed))
        return Cloze(hidden, places, tuple(framed[at] for at in places))


class Spans:
    """The answer, or each word in turn, is cut out, and the decoder writes it and then ends it.

    T5 writes the span between two sentinels. BART writes the whole text again, so the next token ends the span.
    """

    def __init__(self, text: TextTokenizer, config: Any, name: str) -> None:
        vocabulary = text.tokenizer.get_vocab()
        self.mask = vocabulary.get("<extra_id_0>", text.tokenizer.mask_token_id)
        self.closing = vocabulary.get("<extra_id_1>")
        self.sentinels = [vocabulary[name] for at in range(100) if (name := f"<extra_id_{at}>") in vocabulary]
        if self.mask is None:
            raise KnowgraftError(f"{name} has no sentinel or mask token to fill in. Give a model like T5 or BART.")
        start = getattr(config, "decoder_start_token_id", None)
        self.start, (self.before, self.after) = config.pad_token_id if start is None else start, text.frame
        self.extra = len(self.before + self.after) + 2

    def scored(self, encoded: Encoded, tokens: Tokens, part: range, whole_words: bool) -> list[Request]:
        """Each request has one target more than its span has tokens."""
        requests = []
        for span in [part] if part == encoded.answer else encoded.word_ranges():
            written = encoded.tokens[span.start : span.stop]
            end = (*encoded.tokens, *self.after)[span.stop] if self.closing is None else self.closing
            opened = self.blank(tokens, span, written)
            requests.append(opened._replace(place=opened.place - len(span), targets=(*written, end)))
        return requests

    def blank(self, tokens: Tokens, part: range, begun: Tokens = ()) -> Request:
        left = (*self.before, *tokens[: part.start])
        written = (self.start, *(left if self.closing is None else (self.mask,)), *begun)
        return Request(written, len(written) - 1, (0,), (*left, self.mask, *tokens[part.stop :], *self.after))

    def cloze(self, tokens: Tokens, spans: Sequence[range]) -> Cloze:
        marks = self.sentinels if self.closing is not None else [self.mask] * (len(spans) + 1)
        spans, source, written, end = spans[: len(marks) - 1], list(self.before), list[int](), 0
        for mark, span in zip(marks, spans, strict=False):
            source += [*tokens[end : span.start], mark]
            written += [mark, *tokens[span.start : span.stop]]
            end = span.stop
        if self.closing is None:
            written = [*self.before, *tokens, *self.after]
            places = _places([range(span.start, span.stop + bool(self.after)) for span in spans], len(self.before))
        else:
            written.append(marks[len(spans)])
            places = tuple(range(1, len(written)))
        targets = tuple(written[at] for at in places)
        return Cloze((self.start, *written[:-1]), places, targets, (*source, *tokens[end:], *self.after))
