"""`grep`: by jumping from match to match where they are rare, and over the whole block where they are not."""

from __future__ import annotations

from functools import partial

from ..fast import libraries
from ..wire.steps import Command, Grep, NonEmpty
from . import Stage, sizes
from .alphabets import is_common
from .blocks import blocks, filter_blocks, is_ascii, is_utf8, join_lines, split_lines
from .literals import Finder
from .stream import BLOCK_SIZE, Chunk, LongLine, Stream, Surroundings

_RARE = 800  # bytes between matching lines, at which a Python loop over them costs what numpy does
_RARE_FOR_REGEX = 500
_REPAYS_POLARS = BLOCK_SIZE // 4  # a smaller block suggests that few lines got past the required literal


def grep_stage(step: Grep, command: Command, surroundings: Surroundings) -> Stage | None:
    if step.invert and step.only_matching:
        return None
    if step.regex:
        if surroundings.input_bytes < sizes.POLARS or not libraries.installed("polars"):
            return None
        return _RegexSearch(step, command, surroundings)
    if not step.literal or not is_utf8(step.literal):  # part of a character matches in some locales only
        return None
    finder = Finder([step.literal], step.ignore_case, surroundings.input_bytes)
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
    text = bytes(block).lstrip(b"\n")
    while len(shorter := text.replace(b"\n\n", b"\n")) < len(text):
        text = shorter
    return text


def _grep_literal(step: Grep, finder: Finder, input_bytes: int, block: Chunk) -> Chunk | None:
    if step.ignore_case and not is_ascii(block) and finder.may_misfold(bytes(block)):
        return None
    literal, invert = step.literal, step.invert
    if step.only_matching:
        text = bytes(block)
        return join_lines(list(finder.matches(text))) if step.ignore_case else (literal + b"\n") * text.count(literal)
    if isinstance(block, bytes) and (rare := finder.lines(block, invert, _RARE)) is not None:
        return rare
    if sizes.use_numpy(input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast.literals import select_lines

        return select_lines(block, literal, finder.searched, invert)
    text = bytes(block)
    lines = split_lines(text)
    searched = split_lines(finder.searched(text)) if step.ignore_case else lines
    return join_lines([line for line, seen in zip(lines, searched) if (seen.find(literal) < 0) == invert])


class _RegexSearch:
    """Literals settle or rule out what lines they cheaply can; Polars or the real grep takes the rest."""

    def __init__(self, step: Grep, command: Command, surroundings: Surroundings) -> None:
        self._step = step
        self._filter = partial(filter_blocks, self._select, command, surroundings)
        self._finder = Finder(step.required, step.ignore_case, surroundings.input_bytes)
        self._is_sifted = False

    def __call__(self, stream: Stream) -> Stream:
        step = self._step
        return self._filter(self._sift(stream) if step.required and not (step.invert or step.sufficient) else stream)

    def _by_literals(self, text: bytes) -> bytes | None:
        return None if self._finder.may_misfold(text) else self._finder.lines(text, self._step.invert, _RARE_FOR_REGEX)

    def _sift(self, stream: Stream) -> Stream:
        try:
            for text in map(bytes, blocks(stream, bounded=True)):
                candidates = self._by_literals(text)
                self._is_sifted = candidates is not None
                yield text if candidates is None else candidates
        except LongLine as long:
            yield from long.rest

    def _select(self, block: Chunk) -> bytes | None:
        step, text = self._step, bytes(block)
        if step.sufficient and (lines := self._by_literals(text)) is not None:
            return lines
        is_little = len(text) < _REPAYS_POLARS or (self._is_sifted and not step.only_matching)
        if is_little and not libraries.is_loaded("polars"):
            return None
        # Rust folds case by Unicode's rules, whatever the locale.
        if (step.ascii_only and not text.isascii()) or self._finder.may_misfold(text, b"isk"):
            return None
        if (step.common_only and not is_common(text)) or not libraries.load("polars"):
            return None
        from ..fast.regex import grep

        return grep(step, text)
