"""The parameters of a function, with those that its `**keywords` stand for."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_DECLARATIONS: dict[type, tuple[Any, ...]] = {}


@dataclass(frozen=True)
class Parameter:
    name: str
    types: tuple[Any, ...]  # the members of its union
    markers: tuple[Any, ...]
    default: Any
    owner: Callable[..., Any]  # the function or class whose docstring describes it

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    def marker[T](self, kind: type[T]) -> T | None:
        """The outermost of that kind."""
        return next((marker for marker in reversed(self.markers) if isinstance(marker, kind)), None)


def keywords_of[T](*declarations: Any) -> Callable[[type[T]], type[T]]:
    """For a TypedDict, which only selects keywords: say where their defaults, limits and descriptions are declared.

    Args:
        *declarations: Dataclasses or functions. A registry stands for all of its methods' options.
    """

    def noted(keywords: type[T]) -> type[T]:
        _DECLARATIONS[keywords] = declarations
        return keywords

    return noted


def parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    found: dict[str, Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = get_args(parameter.annotation)
            found |= {selected.name: selected for selected in _selected_by(keywords)}
        elif name not in ("self", "cls"):
            types, markers = _unwrapped(parameter.annotation)
            found[name] = Parameter(name, types, markers, parameter.default, function)
    return found


def _selected_by(keywords: Any) -> Iterator[Parameter]:
    for declaration in _DECLARATIONS[keywords]:
        if hasattr(declaration, "option_classes"):
            for options in declaration.option_classes():
                yield from parameters_of(options).values()
        else:
            yield from (each for each in parameters_of(declaration).values() if each.name in keywords.__annotations__)


def _unwrapped(annotation: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    origin = get_origin(annotation)
    if origin is Annotated:
        inner, *own = get_args(annotation)
        types, markers = _unwrapped(inner)
        return types, (*markers, *own)
    if origin in (Union, UnionType):
        members = [_unwrapped(member) for member in get_args(annotation)]
        return sum((types for types, _ in members), ()), sum((markers for _, markers in members), ())
    return (origin or annotation,), ()
