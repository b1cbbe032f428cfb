"""The sum of one of awk's fields."""

from __future__ import annotations

from ..wire.steps import SumField
from .fields import awk_fields, whole_numbers
from .lines import Lines


def sum_digits(step: SumField, block: bytes) -> tuple[int, bytes]:
    """The sum of the fields that are plain digits, and the other fields, one to a line."""
    fields = awk_fields(block, step.separator)
    starts, ends = fields.span(fields.lines, step.field)
    values, numeric = whole_numbers(block, starts, ends)
    values *= numeric
    total = (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())  # halves cannot overflow
    return total, bytes(Lines(block, starts, ends).where(~numeric))
