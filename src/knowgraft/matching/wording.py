"""Names as words, and how far the words of one name are found in another."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from knowgraft.knowledge import Indices
from knowgraft.knowledge.words import Words, apart, name_words
from knowgraft.retrieval.search import Floats

MOST_WORDS = 8
SUBSTITUTE = 0.9  # how alike two words are that stand for each other in synonyms
_FILLERS = frozenset("of the a an and or in for to on".split())
_NUMBERS = {
    word: str(number)
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
        "1st 2nd 3rd 4th 5th 6th 7th 8th 9th 10th 11th 12th",
        "i ii iii iv v vi vii viii ix x xi xii",
    )
    for number, word in enumerate(words.split(), 1)
}


def spaced(name: str) -> str:
    """Ontologies write Spinal_Cord and SpinalCord."""
    return name if " " in name else apart(name).replace("_", " ")


def content_words(name: str) -> Words:
    """Sorted, in the singular and without fillers, so that "Cords of the Spine" has those of "spine cord"."""
    words = name_words(name.replace("'s ", " "))
    kept = [word for word in words[:-1] if word not in _FILLERS] + [*words[-1:]]  # as in "vitamin A"
    return tuple(sorted({_NUMBERS.get(word, word) for word in kept})) or (name,)


def substitutions(synonyms: Iterable[Sequence[Words]]) -> Counter[tuple[str, str]]:
    """The pairs of words by which two names of one concept differ, as "gastric" and "stomach" may."""
    found = Counter[tuple[str, str]]()
    for names in synonyms:
        sets = [set(name) for name in names if len(name) > 1]
        differences = ((one - other, other - one) for one in sets for other in sets)
        found.update({(*one, *other) for one, other in differences if len(one) == len(other) == 1})  # type: ignore[misc]
    return found


class SharedWords:
    """The words of both taxonomies. Number 0 pads a name."""

    def __init__(self, names: Sequence[Words]) -> None:
        counts = Counter(word for name in names for word in name)
        self.words = ["", *sorted(counts)]
        self.keys = {name: key for key, name in enumerate(dict.fromkeys(names))}
        self._numbers = {word: number for number, word in enumerate(self.words)}
        self.rarity = np.array([0, *(np.log1p(len(names) / counts[word]) for word in self.words[1:])], np.float32)
        # Digits and single letters tell siblings apart, however near their vectors are.
        self.is_mark = np.array(
            [(len(word) == 1 and word.isascii()) or any(map(str.isdigit, word)) for word in self.words]
        )
        self.vectors = np.zeros((len(self.words), 1), np.float32)
        self._substitutes = csr_array((len(self.words),) * 2, dtype=np.float32)

    def numbered(self, names: Sequence[Words]) -> Indices:
        """(names, places). Of a long name, the rarest words."""
        found = np.zeros((len(names), min(MOST_WORDS, max(map(len, names)))), np.int64)
        for row, name in zip(found, names, strict=True):
            numbers = [self._numbers[word] for word in name]
            if len(numbers) > MOST_WORDS:
                numbers = sorted(numbers, key=lambda number: -self.rarity[number])[:MOST_WORDS]
            row[: len(numbers)] = numbers
        return found

    def learn(self, vectors: Floats, pairs: Counter[tuple[str, str]]) -> None:
        """Take the words' unit vectors, and the counts of `substitutions`."""
        self.vectors = vectors
        if pairs:
            rows, columns = np.array([[self._numbers[word] for word in pair] for pair in pairs]).T
            strengths = SUBSTITUTE * (1 - 0.3 / np.array(list(pairs.values()), np.float32))
            self._substitutes = csr_array((strengths, (rows, columns)), shape=self._substitutes.shape)

    def likeness(self, first: Indices, second: Indices) -> Floats:
        """(pairs of names, words of the first, words of the second), from 0 to 1."""
        found = np.zeros((len(first), first.shape[1], second.shape[1]), np.float32)
        places = np.nonzero((first[:, :, None] > 0) & (second[:, None] > 0))
        keys = first[places[:2]] * len(self.words) + second[places[::2]]
        distinct, inverse = np.unique(keys, return_inverse=True)
        one, other = np.divmod(distinct, len(self.words))
        alike = np.maximum(np.vecdot(self.vectors[one], self.vectors[other]), 0)
        alike = np.maximum(alike, self._substitutes[one, other])
        alike[self.is_mark[one] | self.is_mark[other]] = 0
        alike[one == other] = 1
        found[places] = alike[inverse]
        return found
