"""Put documents into a store as keys, and take them out again."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowgraft.errors import KnowgraftError
from knowgraft.formats.documents import Document
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.memory import catalogue
from knowgraft.memory.knn.datastore import Appender, Keys, owners, write_segment
from knowgraft.memory.store import Store
from knowgraft.progress import Progress
from knowgraft.runtime import distributed

if TYPE_CHECKING:
    from knowgraft.models.lm.hidden_states import HiddenStateExtractor

WINDOW = 512
CONTEXT_SHARE = 1 / 16
TOKENS_AT_A_TIME = 16_384
MAX_KEYS = 2**31 - 1


KeysOf = Callable[[list[tuple[int, ...]]], list[NDArray[np.float16]]]


class _Window(NamedTuple):
    document: int
    tokens: tuple[int, ...]  # the last is only a value
    known: int  # how many keys at its start are only context


def window_of(model: HiddenStateExtractor) -> int:
    return min(WINDOW, model.limit)


def _windows(model: HiddenStateExtractor, document: Document, number: int) -> Iterator[_Window]:
    """Each token is the value of exactly one key. The end of the text is a value too."""
    size = window_of(model)
    end = model.text.tokenizer.eos_token_id
    held = [model.start]
    known = 0
    context = int(CONTEXT_SHARE * window_of(model))
    blocks = (model.text.encode([Statement(block)])[0].tokens for block in document.blocks())
    for tokens in chain(blocks, [(end,)] if end is not None else []):
        held += tokens
        while len(held) > size:
            yield _Window(number, tuple(held[: size + 1]), known)
            held = held[size - context :]
            known = context
    if len(held) > known + 1:
        yield _Window(number, tuple(held), known)


def first_windows(
    model: HiddenStateExtractor, documents: Iterator[Document], most: int
) -> tuple[list[tuple[int, ...]], bool]:
    """So many tokens, in windows that do not overlap; and whether any text was left."""
    windows: list[tuple[int, ...]] = []
    for document in documents:
        stream = chain.from_iterable(model.text.encode([Statement(block)])[0].tokens for block in document.blocks())
        while window := tuple(islice(stream, min(most, window_of(model)))):
            if len(window) > 1:
                windows.append(window)
            most -= len(window)
        if not most:
            return windows, next(stream, None) is not None or next(documents, None) is not None
    return windows, False


def append(
    store: Store,
    keys: Keys,
    model: HiddenStateExtractor,
    documents: Iterable[tuple[Document, int]],
    keys_of: KeysOf,
    size: int,
    progress: Progress,
) -> int:
    """Within a write. Gives the number of keys; `size` is a guess at it, for the progress bar."""
    from knowgraft.memory.knn.search import squared_lengths

    appender = Appender(store, keys)
    held = list[_Window]()
    waiting = 0
    added = 0
    windows = (window for document, number in documents for window in _windows(model, document, number))
    for window in chain(windows, [None]):
        if window:
            held.append(window)
            waiting += len(window.tokens)
        if waiting >= TOKENS_AT_A_TIME * distributed.launched()[1] or not window:
            for own, found in zip(held, keys_of([each.tokens[:-1] for each in held]), strict=True):
                rounded = found[own.known :]
                norms = squared_lengths(rounded)
                if not np.isfinite(norms).all():
                    raise KnowgraftError(
                        f"{model.name} gives keys that are not numbers. Check its weights and `precision`."
                    )
                appender.add(rounded, norms, own.tokens[own.known + 1 :], own.document)
                added += len(rounded)
            if len(keys) + added > MAX_KEYS:
                raise KnowgraftError(f"A memory holds at most {MAX_KEYS:,} keys. Start another one.")
            held = []
            waiting = 0
            progress("Reading", added, max(size, added + 1) if window else added)
    if added:
        appender.flush()
    return added


def erase(store: Store, keys: Keys, documents: list[int]) -> int:
    """Within a write. Gives the number of keys."""
    erased = 0
    touched = {
        row[0] for document in documents for row in store.run("SELECT segment FROM pieces WHERE document = ?", document)
    }
    for segment in (segment for segment in keys.segments if segment.number in touched):
        own = owners(store, segment)
        kept = ~np.isin(own, documents)
        rows = segment.raw[kept].view(segment.rows.dtype)[:, 0] if kept.any() else np.zeros(0)
        write_segment(store, rows, own[kept], segment.number, None if segment.cells is None else segment.cells[kept])
        erased += int((~kept).sum())
        segment.release()
    catalogue.forget(store, documents)
    return erased


def source_of(store: Store, keys: Keys, number: int) -> tuple[str, range]:
    """A key's document, and the keys around it that are of that document too. No name if it has just been removed."""
    index = int(np.searchsorted(keys.starts, number, side="right")) - 1
    first = int(keys.starts[index])
    found = store.run(
        "SELECT name, start, pieces.count FROM pieces JOIN documents ON document = documents.id "
        "JOIN segments ON segment = segments.id WHERE file = ? AND start <= ? ORDER BY start DESC LIMIT 1",
        keys.segments[index].file,
        number - first,
    )
    name, start, count = found[0] if found else ("", 0, 0)
    return name, range(first + start, first + start + count)
