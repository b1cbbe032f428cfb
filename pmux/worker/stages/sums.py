"""Steps that reduce a stream to a number."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sized

from ..wire.errors import Inexact, TaskError
from ..wire.steps import AddNumbers, CheckSum, CountLines, SumField
from . import sizes
from .blocks import blocks, split_lines
from .stream import BLOCK_SIZE, Chunk, Stream, Surroundings

EXACT_BELOW = 1 << 53  # awk adds in double precision

# Left for `re` to compile and cache when first used, since `wc -l` needs none of them.
_WHOLE_NUMBER = rb"[ \t]*[-+]?[0-9]{1,18}[ \t\r]*"
_NUMBER_TO_SOME_AWK = rb"(?i)\s*[-+]?(?:[0-9.,]|inf|nan)"
_LAST_WORD = rb"(?m)(?<![^ \t\n])([^ \t\n]+)[ \t]*$"
_WORD_AFTER = rb"(?m)^[ \t]*(?:[^ \t\n]+[ \t]+){%d}([^ \t\n]+)"
_FEW_BYTES = 12 << 20


def count_lines(_step: CountLines, surroundings: Surroundings, stream: Stream) -> Stream:
    total = size = 0
    for chunk in stream:
        text = chunk if isinstance(chunk, Sized) else bytes(chunk)
        size += len(text)
        # After a filter, there may be too little left to repay numpy.
        total += text.count(b"\n") if isinstance(text, bytes) and size < _FEW_BYTES else newlines(text, surroundings)
    yield b"%d\n" % total


def newlines(chunk: Chunk, surroundings: Surroundings) -> int:
    if not isinstance(chunk, bytes) and isinstance(chunk, Sized):
        return len(chunk)
    data = bytes(chunk)
    if len(data) >= BLOCK_SIZE // 4 and sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_SCANS):
        from ..fast.lines import count_newlines

        return count_newlines(data)
    return data.count(b"\n")


def add_numbers(_step: AddNumbers, _surroundings: Surroundings, stream: Stream) -> Stream:
    total = 0
    for block in blocks(stream):
        for line in split_lines(block):
            try:
                total += int(line)
            except ValueError:
                raise TaskError(f"expected a count from a mapper, but got {line[:40]!r}") from None
    yield b"%d\n" % total


def sum_field(step: SumField, surroundings: Surroundings, stream: Stream) -> Stream:
    """Gains and losses stay apart, so that `check_sum` can bound every partial sum that awk would see."""
    if step.separator.isdigit():
        raise Inexact("a sum cannot be written with a digit as the separator")
    gains = losses = 0
    empty = True
    for block in blocks(stream):
        empty = False
        data = bytes(block)
        if b"\0" in data:
            raise Inexact("awks differ on lines that hold a NUL")
        if sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
            from ..fast.sums import sum_digits

            total, others = sum_digits(step, data)
            gains += total
            values = split_lines(others)
        else:
            values = _fields(data, step.field, step.separator)
        for text, times in Counter(values).items():
            value = _value(text) * times
            gains += max(value, 0)
            losses += min(value, 0)
    if not empty:
        padding = (step.separator or b"0 ") * (step.field - 1)
        yield b"".join(b"%s%d\n" % (padding, total) for total in ([gains, losses] if losses else [gains]))


def check_sum(step: CheckSum, _surroundings: Surroundings, stream: Stream) -> Stream:
    magnitude = 0
    for block in map(bytes, blocks(stream)):
        magnitude += sum(abs(_value(text)) for text in _fields(block, step.field, step.separator))
        if magnitude >= EXACT_BELOW:
            raise Inexact("the sum is too large to be exact in awk")
        yield block


def _fields(block: bytes, field: int, separator: bytes) -> list[bytes]:
    """One field of each line that has it."""
    if field == 0:
        return split_lines(block)
    if not separator:
        return re.findall(_LAST_WORD if field < 0 else _WORD_AFTER % (field - 1), block)
    if field < 0:
        return [line.rpartition(separator)[2] for line in split_lines(block)]
    rows = (line.split(separator, field) for line in split_lines(block))
    return [row[field - 1] for row in rows if len(row) >= field]


def _value(text: bytes) -> int:
    if (text.isdigit() and len(text) <= 18) or re.fullmatch(_WHOLE_NUMBER, text):
        return int(text.strip())
    if re.match(_NUMBER_TO_SOME_AWK, text):
        raise Inexact(f"{text[:40]!r} is not a whole number")
    return 0
