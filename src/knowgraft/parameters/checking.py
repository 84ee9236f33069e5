"""Hold a call's arguments to what the function declares."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from knowgraft.parameters.markers import Between, OneOf
from knowgraft.parameters.signatures import Parameter, parameters_of

Job = Literal["files", "curate", "measure", "teach", "use"]


@dataclass(frozen=True)
class CommandInfo:
    job: Job
    parallel: bool


def checked[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Refuse unknown keywords and values that the markers rule out, and give each choice its usual spelling."""
    signature = inspect.signature(function)
    declared = functools.cache(lambda: parameters_of(function))

    @functools.wraps(function)
    def checking(*arguments: P.args, **keywords: P.kwargs) -> R:
        parameters = declared()
        if unknown := [name for name in keywords if name not in parameters]:
            raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {unknown[0]!r}")
        by_position = [parameters.get(name) for name in signature.parameters]  # None for `self`
        positional = [_checked(parameter, value) for parameter, value in zip(by_position, arguments, strict=False)]
        positional += arguments[len(positional) :]
        named = {name: _checked(parameters[name], value) for name, value in keywords.items()}
        return function(*positional, **named)

    return checking


def _checked(parameter: Parameter | None, value: Any) -> Any:
    if parameter is None or (value is None and type(None) in parameter.types):
        return value
    for marker in parameter.markers:
        if isinstance(marker, Between | OneOf):
            value = marker.check(parameter.name, value)
    return value


def command[**P, R](job: Job, *, parallel: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a public function a command too: `probe_facts` is `knowgraft probe facts`.

    Args:
        job: The heading under which `--help` lists it.
        parallel: Whether the processes of `accelerate launch` share its work. Otherwise the first runs it alone.
    """

    def declared(function: Callable[P, R]) -> Callable[P, R]:
        wrapped = checked(function)
        vars(wrapped)["command"] = CommandInfo(job, parallel)
        return wrapped

    return declared


def pick[R](options_class: type[R], keywords: Mapping[str, Any]) -> R:
    """A dataclass of options, from those of the keywords that are its fields."""
    names = {field.name for field in fields(options_class)}  # type: ignore[arg-type]
    return options_class(**{name: value for name, value in keywords.items() if name in names})


def parse_list(given: object, *, spaces_separate: bool = True) -> list[str]:
    """The items of an option that takes a list, or one text with commas."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        items = list(map(str, given))
    elif spaces_separate:
        items = str(given).replace(",", " ").split()
    else:
        items = str(given).split(",")
    return [item.strip() for item in items if item.strip()]
