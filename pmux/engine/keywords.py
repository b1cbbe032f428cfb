"""Options and file names as Python callers give them."""

import os
import typing
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from pmux.engine.options import USER_OPTIONS, Options
from pmux.errors import UsageError

FileName = str | bytes | os.PathLike[str]
FileNames = FileName | Iterable[FileName]


def names_of(files: FileNames) -> list[str]:
    try:
        return [os.fsdecode(name) for name in ([files] if isinstance(files, str | bytes | os.PathLike) else files)]
    except TypeError:
        raise UsageError("files must be a path or an iterable of paths") from None


def options_of(keywords: Mapping[str, object]) -> Options:
    hints = _hints()
    for name in keywords.keys() - hints.keys():
        raise UsageError(f"{name!r} is not an option of pmux")
    values: dict[str, typing.Any] = {name: _fitted(name, value, hints[name]) for name, value in keywords.items()}
    options = Options(**values)
    options.check()
    return options


@cache
def _hints() -> dict[str, typing.Any]:
    return {name: hint for name, hint in typing.get_type_hints(Options).items() if name in USER_OPTIONS}


def _fitted(name: str, value: object, hint: typing.Any) -> object:
    if typing.get_origin(hint) is Sequence:
        if isinstance(value, Mapping):
            value = [f"{key}={text}" for key, text in value.items()]
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(_fitted(name, item, typing.get_args(hint)[0]) for item in items)
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if not _is_a(value, hint):
        shown = type(value).__name__ if name == "env" else repr(value)
        raise UsageError(
            f"{name} cannot be {shown}: it takes {getattr(hint, '__name__', '') if isinstance(hint, type) else hint}"
        )
    return value


def _is_a(value: object, hint: typing.Any) -> bool:
    if typing.get_origin(hint) is typing.Literal:
        return value in typing.get_args(hint)
    if alternatives := typing.get_args(hint):
        return any(_is_a(value, alternative) for alternative in alternatives)
    return isinstance(value, (int, float) if hint is float else hint)
