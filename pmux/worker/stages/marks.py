"""`grep -c`: an empty line for each line that matches, with none of them copied."""

from __future__ import annotations

from functools import partial

from ..fast import pcre2
from ..wire.steps import Command, Marks, Regex
from . import Stage, sizes, stage_for
from .blocks import filter_blocks
from .patterns import pattern_for
from .stream import Chunk, Surroundings


def marks_stage(step: Marks, command: Command, surroundings: Surroundings) -> Stage | None:
    grep = step.grep
    plain = stage_for(command._replace(builtin=grep), surroundings)
    is_small = surroundings.input_bytes < sizes.STRINGZILLA
    if not plain or is_small or grep.invert or (grep.ignore_case and not grep.regex) or not pcre2.available():
        return plain
    regex = grep.regex or Regex(pcre2.escaped(grep.literal))
    return partial(filter_blocks, partial(_marks, regex), command, surroundings)


def _marks(regex: Regex, block: Chunk) -> bytes | None:
    text = bytes(block)
    pattern = pattern_for(regex, text, after=rb".*+\n")
    return pattern.extract(text, b"\n") if pattern else None
