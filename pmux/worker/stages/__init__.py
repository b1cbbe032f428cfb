"""The steps that run inside the worker. Modules are imported as steps need them, to keep start-up short."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any, Callable, NamedTuple

from ..wire import steps
from . import sizes
from .stream import Stream, Surroundings

# It yields Chunks, or Parts if it deals its output out.
Stage = Callable[[Stream], Iterator[Any]]


class _Kind(NamedTuple):
    module: str
    # For a built-in, it takes the built-in, its Command and the surroundings, and gives a Stage or None.
    # For any other step, it takes the step, the surroundings and the stream.
    function: str
    # The module of `fast` that it is sure to use, in a job of at least `numpy_from` bytes.
    fast_module: str = ""
    numpy_from: int = 0


_KINDS: dict[type, _Kind] = {
    steps.Grep: _Kind("stages.grep", "grep_stage"),  # a rare literal needs no numpy, and only the data can tell
    steps.NonEmpty: _Kind("stages.grep", "non_empty_stage", "lines", sizes.NUMPY_FOR_FIELDS),
    steps.Translate: _Kind("stages.translate", "translate_stage"),
    steps.Cut: _Kind("stages.fields", "cut_stage", "cut", sizes.NUMPY_FOR_FIELDS),
    steps.Awk: _Kind("stages.fields", "awk_stage", "awk", sizes.NUMPY_FOR_FIELDS),
    steps.RequireText: _Kind("stages.text_check", "require_text"),
    steps.EndLine: _Kind("stages.blocks", "end_line"),
    steps.KeyPrefix: _Kind("stages.keys", "prefix_keys"),
    steps.Partition: _Kind("stages.keys", "partition", "partition", sizes.NUMPY_FOR_KEYS),
    steps.CountKeys: _Kind("stages.key_counts", "count_keys", "tally", sizes.NUMPY_FOR_FIELDS),
    steps.MergeCounts: _Kind("stages.key_counts", "merge_counts", "tally", sizes.NUMPY_FOR_FIELDS),
    steps.CountLines: _Kind("stages.sums", "count_lines"),
    steps.AddNumbers: _Kind("stages.sums", "add_numbers"),
    steps.SumField: _Kind("stages.sums", "sum_field", "awk", sizes.NUMPY_FOR_FIELDS),
    steps.CheckSum: _Kind("stages.sums", "check_sum"),
    steps.SniffRecords: _Kind("records.layout", "sniff_records"),
    steps.TotalRecords: _Kind("records.totals", "total_records", "record_groups", sizes.NUMPY_FOR_KEYS),
    steps.NamePython: _Kind("stages.python_links", "name_python"),
    steps.RaiseReported: _Kind("stages.python_links", "raise_reported"),
}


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
    """Import what the steps will want, once, before the processes that run them are forked.

    Polars is left to each process, since its threads would not survive the fork.
    """
    if input_bytes >= sizes.MALLOC_TUNING:
        from ..fast.allocator import keep_freed_memory

        keep_freed_memory()
    for kind in filter(None, map(_kind_of, program)):
        _function(kind)
        if kind.module in ("stages.grep", "stages.translate"):
            sizes.string_methods(input_bytes)
        if kind.fast_module and sizes.use_numpy(input_bytes, kind.numpy_from):
            __import__(f"fast.{kind.fast_module}", globals(), level=2)


def _kind_of(step: steps.Step) -> _Kind | None:
    return _KINDS.get(type(step.builtin if isinstance(step, steps.Command) else step))


@cache
def _function(kind: _Kind) -> Any:
    return getattr(__import__(kind.module, globals(), fromlist=[kind.function], level=2), kind.function)
