"""A store together with its model, which is loaded only when it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from knowgraft.defaults import DEFAULT_CAUSAL_MODEL
from knowgraft.errors import KnowgraftError
from knowgraft.memory import store as stores
from knowgraft.memory.knn.datastore import Keys
from knowgraft.memory.store import Store
from knowgraft.memory.triples import Triples
from knowgraft.models import ModelLike, ModelOptions, ModelSource, resolve_model
from knowgraft.output import StrPath
from knowgraft.progress import Progress

if TYPE_CHECKING:
    from knowgraft.memory.augmented_lm import MemoryAugmentedLM
    from knowgraft.memory.knn.lm import KnnLM, Lookup
    from knowgraft.models.lm.hidden_states import TappedNetwork
    from knowgraft.models.tokens import TextTokenizer

# The blend is tuned again once the store has grown or shrunk by this factor.
RETUNING = 1.25


class MemorySession:
    def __init__(self, path: StrPath, model: ModelLike | ModelSource | None, options: ModelOptions) -> None:
        self.path = path
        self.options = options
        self._given = model
        self._keys: tuple[object, Keys] | None = None

    @cached_property
    def store(self) -> Store:
        return Store(self.path)

    @cached_property
    def triples(self) -> Triples:
        return Triples(self.store)

    @property
    def about(self) -> dict[str, Any]:
        """What every result says."""
        return {"store": self.store.name, "model": self.store.model["name"], "revision": self.store.model["revision"]}

    @property
    def keys(self) -> Keys:
        version = self.store.version
        if not self._keys or self._keys[0] != version:
            self._keys = version, Keys(self.store, self._keys and self._keys[1])
        return self._keys[1]

    @cached_property
    def _source(self) -> ModelSource:
        if self._given is not None:
            return resolve_model(self._given, self.options)
        name = self.store.model["name"] if stores.exists(self.path) else DEFAULT_CAUSAL_MODEL
        return resolve_model(name, self.options)

    @cached_property
    def model(self) -> MemoryAugmentedLM:
        """For a path that holds no store yet, this starts one."""
        source = self._source

        from knowgraft.memory.augmented_lm import MemoryAugmentedLM

        model = MemoryAugmentedLM(source, self.options)
        if not stores.exists(self.path):
            about = {"name": source.pinned_name, "revision": source.revision, "weights": model.taps.fingerprint()}
            width = model.keys([(model.start,)])[0].shape[1]
            stores.create(self.path, about | {"width": width, "start": model.start})
        self.check(model.taps, source.name)
        # Queries must be read as the keys were. A store that records no start token used the tokenizer's.
        model.layout.start = self.store.model.get("start", model.layout.named_start)
        return model

    def check(self, network: TappedNetwork, name: str) -> None:
        if network.fingerprint() != self.store.model["weights"]:
            own = self.store.model
            raise KnowgraftError(
                f"{self.store.name} was made with {own['name']} (revision {own['revision']}), and {name} is another "
                "model or has other weights. Use the model that it was made with, or start a new memory."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The model is loaded first only to start the store, or to check one that may not be the store's."""
        if not stores.exists(self.path) or (
            self._given is not None and self._source.revision != self.store.model["revision"]
        ):
            self.model  # noqa: B018
        with self.store.writing():
            yield

    def check_filled(self) -> None:
        if not len(self.keys) and not self.triples:
            raise KnowgraftError(f"{self.store.name} is empty. Add documents or facts with `knowgraft memory add`.")

    def recall(self, lookup: Lookup, network: TappedNetwork | None = None, text: TextTokenizer | None = None) -> KnnLM:
        from knowgraft.memory.kglm.model import KglmHead
        from knowgraft.memory.knn.lm import KnnLM

        self.check_filled()
        network = self.model.taps if network is None else network
        text = text or self.model.text
        return KnnLM(self.keys, self.triples, KglmHead.load(self.store), network, text, lookup)

    def remembering(self) -> MemoryAugmentedLM:
        from knowgraft.memory.knn.lm import Lookup

        self.model.recall = self.recall(Lookup())
        return self.model

    def after_keys_changed(self, removed: bool, may_tune: bool, progress: Progress) -> None:
        """Within a write."""
        if self.keys.index or may_tune:
            from knowgraft.memory.knn.index import update_index

            update_index(self.store, self.keys, removed, progress)
        keys = self.keys
        if may_tune and len(keys) and not (keys.blend and 1 / RETUNING < len(keys) / keys.blend["tuned_at"] < RETUNING):
            from knowgraft.memory.knn.index import Search
            from knowgraft.memory.knn.interpolation import tune
            from knowgraft.memory.texts import window_of

            self.store.put("blend", asdict(tune(self.model, Search(keys), window_of(self.model))))

    def after_erasing(self) -> None:
        """After the write: leave no copy of what it erased."""
        self.keys  # noqa: B018  # lets go of the deleted files
        self.store.compact()

    def train_if_needed(self, seed: int, progress: Progress) -> list[str]:
        """Within a write: if there is a relation or a template that the chooser has not met. Gives notices."""
        known = self.store.setting("chooser") or {"wordings": {}, "passages": 0}
        if known["wordings"] == self.triples.wordings():
            return []

        from knowgraft.memory.kglm.train import train_kglm

        train_kglm(self.model, self.triples, [], seed, progress)
        again = "New wordings made the graph train again, without your text. Run `memory train` to use that again."
        return [again] if known["passages"] else []
