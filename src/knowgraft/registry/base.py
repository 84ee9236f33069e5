"""What a row of any registry declares, and the checks that follow from it."""

import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from knowgraft.errors import KnowgraftError
from knowgraft.parameters import pick


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str  # what results and model folders record
    paper: str = ""  # the name that its paper gave it, which is taken too
    summary: str
    implementation: str  # "module:name"
    inputs: tuple[str, ...] = ()  # the command's optional parameters that it uses, of those that some methods do not
    needs: tuple[str, ...] = ()  # those of them that must be given
    options: type = NoOptions  # a dataclass of its own, whose docstring describes them

    @property
    def description(self) -> str:
        known_as = f" ({self.paper})" if self.paper and self.paper.lower() != self.name else ""
        return f"{self.name}{known_as}: {self.summary}"

    def load(self) -> Any:
        return pkgutil.resolve_name(self.implementation)


class Registry[M: Method](Mapping[str, M]):
    def __init__(self, *methods: M) -> None:
        self._methods = {method.name: method for method in methods}

    def __getitem__(self, name: str) -> M:
        return self._methods[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._methods)

    def __len__(self) -> int:
        return len(self._methods)

    def __hash__(self) -> int:
        return id(self)

    @property
    def aliases(self) -> dict[str, str]:
        return {method.paper: name for name, method in self.items() if method.paper}

    def option_classes(self) -> list[type]:
        return list(dict.fromkeys(method.options for method in self.values()))

    def check_inputs(self, name: str, **inputs: object) -> None:
        """Refuse an input that the method would ignore, or the lack of one that it needs. None and False are none."""
        method = self[name]
        for keyword, value in inputs.items():
            is_given = value is not None and value is not False
            if is_given and keyword not in method.inputs:
                raise _unused(name, f"`{keyword}`")
            if not is_given and keyword in method.needs:
                raise KnowgraftError(f"`method={name!r}` needs `{keyword}`. Give it, or choose another method.")

    def options_for(self, name: str, keywords: Mapping[str, Any]) -> Any:
        """The method's own options. Those of the other methods must be at their defaults."""
        own: Any = pick(self[name].options, keywords)
        for other in self.option_classes():
            for keyword, default in asdict(other()).items():
                value = keywords.get(keyword, default)
                if value != default and not hasattr(own, keyword):
                    raise _unused(name, f"`{keyword}={value!r}`")
        return own


def _unused(method: str, option: str) -> KnowgraftError:
    return KnowgraftError(f"`method={method!r}` has no use for {option}. Leave it out, or choose another method.")
