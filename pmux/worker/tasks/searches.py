"""Fitting a grep with line numbers or context to one input."""

from __future__ import annotations

import os

from ..files.inputs import OpenInput
from ..stages.stream import BLOCK_SIZE
from ..wire.errors import Inexact
from ..wire.steps import Command, Search, Step

_SAMPLE = 1 << 17


def fitted(step: Step, opened: OpenInput, label: str, is_uncut: bool, opens_job: bool) -> Step:
    if not (isinstance(step, Command) and isinstance(search := step.builtin, Search)):
        return step
    if search.defers == "if cut" and is_uncut:
        search = search._replace(defers="never")
    if search.defers == "never" and (is_small(opened) or _is_dense(search, opened)):
        return step._replace(builtin=None)
    if search.defers != "never" and opens_job and _is_dense(search, opened):
        raise Inexact("too many lines match to be numbered in pieces")
    search = search._replace(name=search.name if search.name is None else os.fsencode(label))
    # That it has findings does not mean that any line matched.
    return step._replace(builtin=search, no_match=step.no_match if search.defers == "never" else 0)


def is_small(opened: OpenInput) -> bool:
    """One real grep searches many such files sooner."""
    return 0 <= opened.input.size < BLOCK_SIZE and not opened.codec


def _is_dense(search: Search, opened: OpenInput) -> bool:
    from ..stages.search import is_dense

    return not (opened.codec or opened.is_stream) and is_dense(search, os.pread(opened.fd, _SAMPLE, 0))
