"""The steps that run inside the worker. Modules are imported as steps need them, to keep start-up short."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any, Callable

from ..wire import steps
from ..wire.homes import HOMES, Home
from . import sizes
from .stream import Stream, Surroundings

# It yields Chunks, or Parts if it deals its output out.
Stage = Callable[[Stream], Iterator[Any]]


_NUMPY_FROM = {"fields": "NUMPY_FOR_FIELDS", "keys": "NUMPY_FOR_KEYS"}


def stage_for(step: steps.Step, surroundings: Surroundings) -> Stage | None:
    """The stage that does a step in this process. None for a Command means: run the real program."""
    kind = _kind_of(step)
    if kind is None:
        return None
    if isinstance(step, steps.Command):
        stage: Stage | None = _function(kind)(step.builtin, step, surroundings)
        return stage
    return partial(_function(kind), step, surroundings)


def warm_up(program: Iterable[steps.Step], input_bytes: int) -> None:
    """Import what the steps will want, once, before the processes that run them are forked."""
    if input_bytes >= sizes.MALLOC_TUNING:
        from ..fast.allocator import keep_freed_memory

        keep_freed_memory()
    for kind in filter(None, map(_kind_of, program)):
        _function(kind)
        if kind.module in ("stages.grep", "stages.translate"):
            sizes.string_methods(input_bytes)
        if kind.module in ("stages.grep", "stages.cut", "stages.sed") and input_bytes >= sizes.PCRE2_FOR_LITERALS:
            from ..fast import pcre2

            pcre2.available()
        if kind.fast_module and sizes.use_numpy(input_bytes, getattr(sizes, _NUMPY_FROM[kind.work])):
            __import__(f"fast.{kind.fast_module}", globals(), level=2)


def _kind_of(step: steps.Step) -> Home | None:
    return HOMES.get(type(step.builtin if isinstance(step, steps.Command) else step))


@cache
def _function(kind: Home) -> Any:
    return getattr(__import__(kind.module, globals(), fromlist=[kind.function], level=2), kind.function)
