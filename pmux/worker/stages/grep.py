"""`grep`: by jumping from match to match where they are rare, and over the whole block where they are not."""

from __future__ import annotations

from functools import partial

from ..fast import libraries, pcre2
from ..wire.steps import Command, Grep, NonEmpty, Regex
from . import Stage, sizes
from .blocks import filter_blocks, is_ascii, is_utf8, join_lines, split_lines
from .deferred import NonEmptyLines, PassingLines
from .literals import Finder
from .patterns import assertion, matches, matching_lines, selected_share, without_empty_lines
from .stream import Chunk, Surroundings

_RARE = 800  # bytes between matching lines, at which a Python loop over them costs what numpy does


def grep_stage(step: Grep, command: Command, surroundings: Surroundings) -> Stage | None:
    if step.invert and step.only_matching:
        return None
    if step.regex:
        select = partial(_grep_regex, step, step.regex)
        return partial(filter_blocks, select, command, surroundings) if pcre2.available() else None
    if not step.literal or not is_utf8(step.literal):  # part of a character matches in some locales only
        return None
    finder = Finder(step.literal, step.ignore_case, surroundings.input_bytes)
    return partial(filter_blocks, partial(_grep_literal, step, finder, surroundings.input_bytes), command, surroundings)


def non_empty_stage(step: NonEmpty, command: Command, surroundings: Surroundings) -> Stage:
    return partial(filter_blocks, partial(_non_empty, step, surroundings.input_bytes), command, surroundings)


def _non_empty(step: NonEmpty, input_bytes: int, block: Chunk) -> Chunk | None:
    if step.ascii_only and not is_utf8(block):
        return None
    return drop_empty_lines(block, input_bytes)


def drop_empty_lines(block: Chunk, input_bytes: int) -> Chunk:
    if sizes.use_numpy(input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast.lines import Lines

        return Lines.of(block).non_empty()
    text = block.buffer if isinstance(block, NonEmptyLines) else bytes(block)
    return NonEmptyLines(text, without_empty_lines) if text.lstrip(b"\n") else b""


def _grep_literal(step: Grep, finder: Finder, input_bytes: int, block: Chunk) -> Chunk | None:
    if step.ignore_case and not is_ascii(block) and finder.may_misfold(bytes(block)):
        return None
    if step.only_matching and not step.ignore_case:
        return (step.literal + b"\n") * bytes(block).count(step.literal)
    regex = Regex(pcre2.escaped(step.literal, step.ignore_case))
    if step.only_matching:
        return matches(regex, bytes(block))
    # Where StringZilla is missing, PCRE2 is the one with vector instructions.
    uses_pcre2 = input_bytes >= sizes.PCRE2_FOR_LITERALS and pcre2.available()
    is_bare = uses_pcre2 and not libraries.is_loaded("stringzilla")
    if isinstance(block, bytes) and not is_bare and (rare := finder.lines(block, step.invert, _RARE)) is not None:
        return rare
    is_cheap = libraries.is_loaded("numpy") or not uses_pcre2  # it gains too little on PCRE2 to repay its import
    if is_cheap and sizes.use_numpy(input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast.literals import select_lines

        return select_lines(block, step.literal, finder.searched, step.invert)
    if not uses_pcre2:
        return _line_by_line(step, finder, bytes(block))
    text, pick = bytes(block), partial(_literal_lines, step, regex, finder)
    if text and selected_share(regex, text, step.invert) > 0.7:
        return PassingLines(text, pick, assertion(regex, step.invert))
    return pick(text)


def _literal_lines(step: Grep, regex: Regex, finder: Finder, text: bytes) -> bytes:
    found = matching_lines(regex, text, step.invert)
    return _line_by_line(step, finder, text) if found is None else found


def _line_by_line(step: Grep, finder: Finder, text: bytes) -> bytes:
    lines = split_lines(text)
    searched = split_lines(finder.searched(text)) if step.ignore_case else lines
    return join_lines([line for line, seen in zip(lines, searched) if (seen.find(step.literal) < 0) == step.invert])


def _grep_regex(step: Grep, regex: Regex, block: Chunk) -> bytes | None:
    text = bytes(block)
    return matches(regex, text) if step.only_matching else matching_lines(regex, text, step.invert)
