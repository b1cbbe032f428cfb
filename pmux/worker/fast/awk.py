"""Simple awk programs, a block at a time, where every awk agrees on the result."""

from __future__ import annotations

import operator
from typing import Any, Callable

import numpy as np

from ..stages.stream import Chunk
from ..wire.steps import Awk, FieldTest, SumField
from .bits import Ints, Mask
from .fields import MOST_DIGITS, awk_fields, whole_numbers
from .lines import Lines, octets, windows

_OPERATORS: dict[str, Callable[[Any, int], Mask]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_MAY_BEGIN_A_NUMBER = np.zeros(256, np.bool_)
_MAY_BEGIN_A_NUMBER[list(b"0123456789+-., \t\r\f\viInN")] = True  # some awks read "inf" and "nan"
_MAY_BEGIN_A_NUMBER[0x80:] = True  # and some may take such a byte for a space


def awk(step: Awk, block: Chunk) -> Chunk | None:
    if b"\0" in (block.buffer if isinstance(block, Lines) else bytes(block)):
        return None
    fields = awk_fields(block, step.separator)
    lines = fields.lines
    for test in step.tests:
        passed = _passes(test, lines.buffer, *fields.span(lines, test.field))
        if passed is None:
            return None
        lines = lines.where(passed)
    if step.printed == (0,):
        return lines
    return lines.join([fields.span(lines, number) for number in step.printed], b" ")


def _passes(test: FieldTest, buffer: bytes, starts: Ints, ends: Ints) -> Mask | None:
    compare = _OPERATORS[test.operator]
    if isinstance(test.value, bytes):
        return compare(_equals(test.value, buffer, starts, ends), True)
    if test.value >= 10**MOST_DIGITS:
        return None
    values, numeric = whole_numbers(buffer, starts, ends)
    passed = compare(values, test.value)
    if numeric.all():
        return passed
    # The other fields are compared as strings, where the first byte decides since the constant's is a digit.
    others = (~numeric).nonzero()[0]
    sizes = ends[others] - starts[others]
    initials = np.where(sizes > 0, octets(buffer).take(starts[others]), 0)
    dash = (sizes == 1) & (initials == ord("-"))
    if (_MAY_BEGIN_A_NUMBER.take(initials) & ~dash).any():
        return None
    if test.value == 0 and not sizes.all():  # awks differ on whether a missing field is 0
        return None
    passed[others] = compare(initials, ord("0"))
    return passed


def _equals(text: bytes, buffer: bytes, starts: Ints, ends: Ints) -> Mask:
    equal: Mask = ends - starts == len(text)
    if text:  # neither side holds a NUL, which numpy's strings would ignore at the end
        equal[equal] = windows(buffer, starts[equal], len(text)).view(f"S{len(text)}") == text
    return equal


def sum_digits(step: SumField, block: bytes) -> tuple[int, bytes]:
    """The sum of the fields that are plain digits, and the other fields, one to a line."""
    fields = awk_fields(block, step.separator)
    starts, ends = fields.span(fields.lines, step.field)
    values, numeric = whole_numbers(block, starts, ends)
    values *= numeric
    total = (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())  # halves cannot overflow
    return total, bytes(Lines(block, starts, ends).where(~numeric))
