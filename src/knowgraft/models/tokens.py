"""Statements as tokens. A statement is tokenised whole, and its answer is then found by offsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from knowgraft.errors import KnowgraftError
from knowgraft.knowledge import Indices
from knowgraft.knowledge.verbaliser import Span, Statement
from knowgraft.models.batching import Tokens
from knowgraft.runtime.garbage import collector_paused

_TEXTS_A_CALL = 4096


@dataclass(frozen=True, slots=True)
class Encoded:
    """Without special tokens."""

    statement: Statement
    tokens: Tokens
    offsets: list[Span]
    words: list[int]  # each token's word, as the tokenizer counts them
    prompt: Tokens = ()  # for a reply: the question as the model reads it, with special tokens

    @property
    def length(self) -> int:
        """Of all that the model reads."""
        return len(self.prompt) + len(self.tokens)

    def within(self, span: Span) -> range:
        """The tokens that hold any of these characters, with a token that is only the space before them."""
        inside = [index for index, (start, end) in enumerate(self.offsets) if end > span[0] and start < span[1]]
        if not inside:
            return range(0)
        spaced = inside[0] > 0 and not self.piece(inside[0] - 1).strip() and self.offsets[inside[0]][0] >= span[0]
        return range(inside[0] - spaced, inside[-1] + 1)

    @property
    def answer(self) -> range:
        return self.within(self.statement.answer)

    def piece(self, first: int, last: int | None = None) -> str:
        return self.statement.text[self.offsets[first][0] : self.offsets[first if last is None else last][1]]

    @property
    def only_answer_token(self) -> int | None:
        """The token that is the whole answer, and holds nothing of the words beside it."""
        answer = self.answer
        start, end = self.statement.answer
        whole = len(answer) == 1 and self.piece(answer[0]).strip() == self.statement.text[start:end]
        return self.tokens[answer[0]] if whole else None

    def word_ranges(self) -> list[range]:
        """Some tokenizers see one word in a whole text, so a space starts a word too."""
        text = self.statement.text
        starts = []
        for index, (start, _) in enumerate(self.offsets):
            spaced = any(map(str.isspace, text[max(start - 1, 0) : start + 1])) and start != self.offsets[index - 1][0]
            if not index or (self.piece(index - 1).strip() and (spaced or self.words[index] != self.words[index - 1])):
                starts.append(index)
        return list(map(range, starts, [*starts[1:], len(self.tokens)], strict=False))


def encodable(text: str) -> str:
    """Half of a surrogate pair, which JSON can hold, becomes "?"."""
    return text.encode(errors="replace").decode()


class TextTokenizer:
    def __init__(self, tokenizer: Any, name: str) -> None:
        if not tokenizer.is_fast:
            raise KnowgraftError(f"{name} has a tokenizer that gives no offsets. Use a model with a tokenizer.json.")
        self.tokenizer = tokenizer
        self.unknown = tokenizer.unk_token_id
        self._single: dict[str, dict[str, int]] = {}
        added = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
        self.specials = added.union(tokenizer.all_special_ids)
        # Byte-level tokenizers name their end-of-text token as the unknown one, and know every text.
        if self.unknown in (tokenizer.eos_token_id, tokenizer.bos_token_id):
            self.unknown = None

    @collector_paused()
    def encode(self, statements: Sequence[Statement]) -> list[Encoded]:
        return list(self._encoded(statements))

    def _encoded(self, statements: Sequence[Statement]) -> Iterator[Encoded]:
        reserved = self.specials - {self.unknown}
        for index in range(0, len(statements), _TEXTS_A_CALL):
            some = statements[index : index + _TEXTS_A_CALL]
            texts = [encodable(each.text) for each in some]
            found = self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)
            for statement, each in zip(some, found.encodings, strict=True):
                encoded = Encoded(statement, tuple(each.ids), each.offsets, each.word_ids)
                yield encoded if reserved.isdisjoint(encoded.tokens) else self._spelt_out(encoded, reserved)

    def _spelt_out(self, encoded: Encoded, reserved: set[int]) -> Encoded:
        """A Unigram model finds "<mask>" among its pieces even when told to read it as text."""
        model = self.tokenizer.backend_tokenizer.model
        rows = []
        for token, span, word in zip(encoded.tokens, encoded.offsets, encoded.words, strict=True):
            letters = self.tokenizer.convert_ids_to_tokens(token) if token in reserved else ""
            pieces = [piece.id for letter in letters for piece in model.tokenize(letter)] or [token]
            rows += [(piece, span, word) for piece in pieces]
        tokens, offsets, words = zip(*rows, strict=True)
        return Encoded(encoded.statement, tokens, list(offsets), list(words))

    def has_unknown(self, encoded: Encoded, part: range) -> bool:
        """Also where the tokenizer dropped the text altogether."""
        return not part or self.unknown in encoded.tokens[part.start : part.stop]

    @cached_property
    def frame(self) -> tuple[Tokens, Tokens]:
        """The special tokens that the tokenizer puts before and after a text."""
        found = self.tokenizer("a", return_special_tokens_mask=True)
        tokens = found["input_ids"]
        own = np.flatnonzero(np.logical_not(found["special_tokens_mask"]))
        return tuple(tokens[: own[0]]), tuple(tokens[own[-1] + 1 :])

    @collector_paused()
    def single_tokens(self, words: Sequence[str], after: str = " ") -> Indices:
        """Each word's token where it follows the character `after` ("" at the start); -1 if it has none."""
        lead = after and "a" + after
        known = self._single.setdefault(after, {})
        new = [word for word in words if word not in known]
        for word, each in zip(new, self._encoded([Statement.around(lead, word, "") for word in new]), strict=True):
            token = each.only_answer_token
            known[word] = -1 if token is None or token in self.specials else token
        return np.array([known[word] for word in words], np.int64)

    @cached_property
    def spellings(self) -> list[str]:
        """Each token as it reads after a word: with its space, if it starts a new one."""
        return self.spelt(range(len(self.tokenizer)))

    def spelt(self, tokens: Sequence[int]) -> list[str]:
        """The same for only some."""
        first = self.encode([Statement("a")])[0].tokens[-1]
        backend = self.tokenizer.backend_tokenizer
        lead, *texts = backend.decode_batch([[first], *([first, token] for token in tokens)], skip_special_tokens=False)
        return ["" if token in self.specials else text[len(lead) :] for token, text in zip(tokens, texts, strict=True)]

    def continuation(self, tokens: Sequence[int]) -> str:
        """The text of generated tokens."""
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def words(self) -> list[str]:
        """All that might be a whole word of one token."""
        return list(dict.fromkeys(word for text in self.spellings if (word := text.strip()) and "\ufffd" not in word))
