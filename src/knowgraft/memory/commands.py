"""A function for each `memory` command. It takes the options of `Memory`, and those of the method of its name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from knowgraft.engine import EngineKeywords
from knowgraft.memory.api import Memory
from knowgraft.memory.outcome import Added, Edited, MemoryAnswer, MemoryInfo, MemoryPerplexity, Removed, Trained
from knowgraft.output import StrPath


@contextmanager
def _opened(store: StrPath, model: StrPath | None, options: dict[str, Any]) -> Iterator[Memory]:
    """It takes the engine's options out of `options`."""
    with Memory(
        store, model, **{name: options.pop(name) for name in options.keys() & EngineKeywords.__optional_keys__}
    ) as memory:
        yield memory


def memory_add(store: StrPath, source: Any, model: StrPath | None = None, **options: Any) -> Added:
    with _opened(store, model, options) as memory:
        return memory.add(source, **options)


def memory_set(
    store: StrPath, subject: str, relation: str, object: str, model: StrPath | None = None, **options: Any
) -> Edited:
    with _opened(store, model, options) as memory:
        return memory.set(subject, relation, object, **options)


def memory_remove(
    store: StrPath, name: StrPath, relation: str | None = None, object: str | None = None, **options: Any
) -> Removed:
    with _opened(store, None, options) as memory:
        return memory.remove(name, relation, object, **options)


def memory_train(store: StrPath, text: Any = None, model: StrPath | None = None, **options: Any) -> Trained:
    with _opened(store, model, options) as memory:
        return memory.train(text, **options)


def memory_ask(store: StrPath, prompt: str, model: StrPath | None = None, **options: Any) -> MemoryAnswer:
    with _opened(store, model, options) as memory:
        return memory.ask(prompt, **options)


def memory_perplexity(store: StrPath, text: Any, model: StrPath | None = None, **options: Any) -> MemoryPerplexity:
    with _opened(store, model, options) as memory:
        return memory.perplexity(text, **options)


def memory_info(store: StrPath) -> MemoryInfo:
    with Memory(store) as memory:
        return memory.info()
