"""Find entities' names among a batch's tokens. A masked name is not found, and so gives nothing away."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from ahocorasick_rs import AhoCorasick
from torch import Tensor

from knowgraft.engine.tokens import TextTokenizer
from knowgraft.knowledge.names import continues_word, is_telling
from knowgraft.knowledge.passages import leftmost_longest
from knowgraft.knowledge.verbaliser import Statement

MAX_CANDIDATES = 30
# A token is matched as the character with its number, counted from past the surrogates.
_FIRST_CHARACTER = 0xE000
Names = Mapping[str, Sequence[tuple[int, float]]]  # a name: the entities that it may mean, and how often it does


class Found(NamedTuple):
    """Each is (rows, mentions, ...), with the same room for mentions in every row."""

    cover: Tensor  # (..., tokens): whether a token is part of the mention
    candidates: Tensor  # (..., candidates): entities, the likeliest first
    priors: Tensor  # their log-probabilities; minus infinity past the last
    spans: list[list[tuple[int, int]]]

    @property
    def present(self) -> Tensor:
        return self.cover.any(2)

    @property
    def around(self) -> Tensor:
        """Like `cover`, with the token on each side."""
        return self.cover | self.cover.roll(1, 2) | self.cover.roll(-1, 2)


def _as_text(tokens: Sequence[int]) -> str:
    return "".join([chr(token + _FIRST_CHARACTER) for token in tokens])


class Lexicon:
    def __init__(self, names: Names, text: TextTokenizer) -> None:
        self.names, meanings = names, dict[str, Counter[int]]()
        forms = [
            (name, Statement.around(lead, form, ""))
            for name in names
            if is_telling(name)
            for form in {name, name[:1].upper() + name[1:]}
            for lead in ("", "a ", "(")
        ]
        seen = set()
        for (name, _), encoded in zip(forms, text.encode([form for _, form in forms]), strict=True):
            part = encoded.answer
            if not text.has_unknown(encoded, part):
                pattern = _as_text(encoded.tokens[part.start : part.stop])
                if (name, pattern) not in seen:
                    seen.add((name, pattern))
                    meanings.setdefault(pattern, Counter()).update(dict(names[name]))
        self._meanings = [own.most_common(MAX_CANDIDATES) for own in meanings.values()]
        self._automaton = AhoCorasick(meanings)
        self._pieces = [*text.spellings, ""]

    def __deepcopy__(self, _: object) -> Self:
        return self

    def _in_row(self, tokens: np.ndarray) -> list[tuple[int, int, int]]:
        # A soft prompt numbers its tokens past the vocabulary.
        listed, pieces = np.minimum(tokens, len(self._pieces) - 1).tolist(), self._pieces

        def within_a_word(at: int) -> bool:
            return 0 < at < len(listed) and continues_word(pieces[listed[at - 1]], pieces[listed[at]])

        matches = self._automaton.find_matches_as_indexes(_as_text(listed), overlapping=True)
        return leftmost_longest(
            (start, end, pattern) for pattern, start, end in matches if not (within_a_word(start) or within_a_word(end))
        )

    def find(self, tokens: Tensor) -> Found:
        rows = [self._in_row(row) for row in tokens.cpu().numpy()]
        slots = max(1, *map(len, rows))
        most = max((len(self._meanings[pattern]) for row in rows for _, _, pattern in row), default=1)
        cover = np.zeros((len(rows), slots, tokens.shape[1]), bool)
        candidates, counts = (
            np.zeros((len(rows), slots, most), np.int64),
            np.zeros((len(rows), slots, most), np.float32),
        )
        counts[:, :, 0] = 1
        for number, row in enumerate(rows):
            for slot, (start, end, pattern) in enumerate(row):
                own = self._meanings[pattern]
                cover[number, slot, start:end] = True
                candidates[number, slot, : len(own)], counts[number, slot, : len(own)] = zip(*own, strict=True)
        priors = torch.from_numpy(counts / counts.sum(2, keepdims=True)).log()
        tensors = (each.to(tokens.device) for each in (torch.from_numpy(cover), torch.from_numpy(candidates), priors))
        return Found(*tensors, [[(start, end) for start, end, _ in row] for row in rows])  # type: ignore[call-arg, arg-type]
