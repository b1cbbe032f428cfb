"""Commands that have been compiled to a Script."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

from ..wire.steps import Command, Script
from . import Stage, sizes
from .blocks import BlockFilter, blocks, filter_blocks
from .stream import Stream, Surroundings

_PROBES = {"awk": """BEGIN {print length("\\303\\251"), PROCINFO["version"] != "", 1 / 2}""", "jq": "--version"}


class _Dialect:
    """What this host's awk or jq is like, asked only when it matters."""

    def __init__(self, language: str, command: Command, surroundings: Surroundings) -> None:
        self._language = language
        self._command = command
        self._surroundings = surroundings

    @cached_property
    def _answer(self) -> list[bytes]:
        name, question = self._command.argv[0], _PROBES[self._language]
        probe = self._command._replace(argv=(name, question), script=f"{name} '{question}'")
        return b"".join(self._surroundings.run_real(probe, ())).split()

    @property
    def counts_characters(self) -> bool:
        return self._language == "jq" or self._answer[0] == b"1"

    @property
    def is_gawk(self) -> bool:
        return self._answer[1] == b"1"

    @property
    def writes_points(self) -> bool:
        """gawk ignores a locale's decimal comma, and mawk does not."""
        return self._answer[2] == b"0.5"

    @property
    def is_known_jq(self) -> bool:
        return b"".join(self._answer).startswith((b"jq-1.6", b"jq-1.7", b"jq-1.8"))

    @property
    def rewrites_numbers(self) -> bool:
        """It prints 1.0 as 1."""
        return self._answer == [b"jq-1.6"]


def script_stage(script: Script, command: Command, surroundings: Surroundings) -> Stage | None:
    if not command.argv:
        return None
    if not sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
        from .picked_fields import field_picker

        picker = field_picker(script)
        return partial(filter_blocks, picker, command, surroundings) if picker else None
    dialect = _Dialect(script.language, command, surroundings)
    if (script.needs_gawk and not dialect.is_gawk) or (script.needs_points and not dialect.writes_points):
        return None
    if script.language == "jq":
        # A value that spans lines is cut with the blocks, so the job must be able to start again.
        if not (command.tentative and dialect.is_known_jq):
            return None
        from ..fast import json_operators  # noqa: F401  (it adds its operators)
    from ..fast.evaluator import evaluate

    builtin = partial(evaluate, script, dialect)
    if script.only_picks:
        return lambda stream: surroundings.run_real(command, _picked(builtin, stream))
    return partial(filter_blocks, builtin, command, surroundings)


def _picked(pick: BlockFilter, stream: Stream) -> Iterator[bytes]:
    """After a block that is declined, a line may be part of a longer value, so none is left out."""
    is_sure = True
    for block in blocks(stream):
        picked = pick(block) if is_sure else None
        is_sure = picked is not None
        yield bytes(block if picked is None else picked)
