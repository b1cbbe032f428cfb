"""`wc` on pieces."""

from __future__ import annotations

from itertools import chain as concatenated

from ..wire.errors import TaskError
from ..wire.steps import AddFigures, Measure
from . import sizes
from .alphabets import is_visible
from .blocks import blocks, split_lines
from .stream import LongLine, Stream, Surroundings, as_bytes, gathered, whole_lines
from .sums import newlines

# A space for a byte that ends a word and `x` for one in a word. Of any other, versions and locales differ.
_KINDS = bytes(32 if byte in b" \t\n\v\f\r" else 120 if 32 < byte != 127 else 0 for byte in range(256))
_ONE_COLUMN = bytes(range(32, 127)) + b"\n"


def measure(step: Measure, surroundings: Surroundings, stream: Stream) -> Stream:
    """From the first block of which it is not sure, the real `wc` reads the text."""
    totals = [0] * len(step.figures)
    text = as_bytes(whole_lines(gathered(stream), bounded=True))
    rest = None
    try:
        for block in text:
            found = [_figure(letter, block, step.in_utf8, surroundings) for letter in step.figures]
            if -1 in found:
                rest = concatenated([block], as_bytes(_with_long_lines(text)))
                break
            totals = _added(step.figures, totals, found)
    except LongLine as long:
        rest = concatenated(long.rest)
    yield _printed(totals)
    if rest:
        yield from surroundings.run_real(step.wc, rest)


def _with_long_lines(text: Stream) -> Stream:
    try:
        yield from text
    except LongLine as long:
        yield from long.rest


def _figure(letter: str, block: bytes, in_utf8: bool, surroundings: Surroundings) -> int:
    """-1 if only the real program can tell."""
    if letter == "l":
        return newlines(block, surroundings)
    if letter == "c" or (letter == "m" and block.isascii()):
        return len(block)
    if not block.isascii():
        try:
            characters = len(block.decode()) if in_utf8 else -1
        except UnicodeDecodeError:
            return -1
        if letter == "m" or characters < 0:
            return characters
        if letter == "L" or not is_visible(block):
            return -1
    if letter == "L":
        return -1 if block.translate(None, _ONE_COLUMN) else max(map(len, block.split(b"\n")))
    if sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast.words import count_words

        return count_words(block)
    kinds = block.translate(_KINDS)
    return -1 if b"\0" in kinds else kinds.count(b" x") + kinds.startswith(b"x")


def add_figures(step: AddFigures, _surroundings: Surroundings, stream: Stream) -> Stream:
    totals = [0] * len(step.figures)
    name = b""
    for line in (line for block in blocks(stream) for line in split_lines(block)):
        name, _, numbers = line.rpartition(b":")
        words = numbers.split()
        if len(words) != len(totals) or not all(map(bytes.isdigit, words)):
            raise TaskError(f"expected wc's figures from a mapper, but got {line[:40]!r}")
        totals = _added(step.figures, totals, list(map(int, words)))
    if not step.shown:
        yield _printed(totals)
        return
    by_letter = dict(zip(step.figures, totals))
    yield _printed([by_letter[letter] for letter in step.shown], len(str(by_letter["c"])), b" %s\n" % name)


def _added(figures: str, totals: list[int], more: list[int]) -> list[int]:
    return [max(a, b) if letter == "L" else a + b for letter, a, b in zip(figures, totals, more)]


def _printed(totals: list[int], width: int = 7, end: bytes = b"\n") -> bytes:
    return b" ".join(b"%*d" % (width if len(totals) > 1 else 1, total) for total in totals) + end
