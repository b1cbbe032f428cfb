"""The operators of a Script. Each takes the frame and its arguments, and gives a column: texts, floats or a mask."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Callable, TypeVar

import numpy as np

from ..stages import patterns
from ..stages.alphabets import is_common
from ..stages.blocks import is_ascii, is_utf8
from ..wire.expressions import COLUMN, Node
from .bits import Bits, Ints, Mask, positions
from .lines import Lines, joined, octets, windows
from .literals import occurrences
from .numbers import Declined, Floats, Reading, are_whole, decimal_texts, formatted, read_numbers

if TYPE_CHECKING:
    from ..wire.filters import Regex
    from .evaluator import Frame

OPERATORS: dict[str, Callable[..., Any]] = {}
COMPARE: dict[str, Callable[[Any, Any], Mask]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_Operator = TypeVar("_Operator", bound=Callable[..., Any])
_SMALL = 2.0**31  # beyond this, mawk prints an integer as gawk does a fraction
_EXACT = 2.0**53
_WIDEST_COMPARED = 256


def op(*names: str) -> Callable[[_Operator], _Operator]:
    def register(function: _Operator) -> _Operator:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register


def _on_columns(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda frame, *trees: function(*map(frame.column, trees))


def _finite(function: Callable[..., Floats]) -> Callable[..., Floats]:
    def checked(*columns: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = function(*columns)
        if not np.isfinite(values).all():  # as after a division by zero, which ends awk
            raise Declined
        return values

    return checked


_ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod}
_PLAIN: dict[str, Any] = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not, "int": np.trunc}
_PLAIN |= {"negate": np.negative, "count": lambda mask: mask.astype(np.float64), "reading": read_numbers}
_PLAIN |= {"floor": np.floor, "both": np.logical_and}  # unlike `and`, it always works out its second side
OPERATORS |= {name: _on_columns(_finite(function)) for name, function in _ARITHMETIC.items()}
OPERATORS |= {name: _on_columns(function) for name, function in _PLAIN.items()}


@op("number", "truth")
def _constant(frame: Frame, value: float | bool) -> Any:
    return np.full(frame.size, value)


@op("text")
def _text(frame: Frame, text: bytes) -> Lines:
    if b"\n" in text:
        raise Declined
    return Lines(text + b"\n", np.zeros(frame.size, np.int64), np.full(frame.size, len(text)))


@op("concat")
def _concat(frame: Frame, *parts: Node) -> Lines:
    return joined([frame.text_or_constant(part) for part in parts], frame.size)


@op("choose")
def _choose(frame: Frame, test: Node, *choices: Node) -> Any:
    mask, (one, other) = frame.column(test), map(frame.column, choices)
    if not isinstance(one, Lines):
        return np.where(mask, one, other)
    shift = 0 if one.buffer is other.buffer else len(one.buffer)
    buffer = one.buffer + other.buffer if shift else one.buffer
    return Lines(buffer, np.where(mask, one.starts, other.starts + shift), np.where(mask, one.ends, other.ends + shift))


def _integers(frame: Frame, tree: Node) -> Ints:
    values: Floats = frame.column(tree) + 0.0
    if not are_whole(values, _SMALL):
        raise Declined
    return values.astype(np.int64)


@op("parts")
def _parts(frame: Frame, text: Node, separator: bytes) -> Floats:
    fields, lines = frame.fields(text, separator)
    return fields.count(lines).astype(np.float64)


@op("part")
def _part(frame: Frame, text: Node, separator: bytes, index: Node) -> Lines:
    """From 1. One that the text lacks is empty."""
    fields, lines = frame.fields(text, separator)
    if index.op == "number" and 1 <= index.args[0] < _SMALL and index.args[0] % 1 == 0:
        return Lines(lines.buffer, *fields.span(lines, int(index.args[0])))
    numbers = _integers(frame, index)
    starts, ends = fields.each_nth(lines, np.maximum(numbers, 1))
    return Lines(lines.buffer, np.where(numbers > 0, starts, ends), ends)


@op("field")
def _field(frame: Frame, text: Node, separator: bytes, index: Node, record: Node) -> Lines:
    numbers = _integers(frame, index)
    if (numbers < 0).any():
        raise Declined
    part = Node("part", (text, separator, index))
    is_record = Node("compare numbers", ("==", index, Node("number", (0.0,))))
    column: Lines = frame.column(part if numbers.all() else Node("choose", (is_record, record, part)))
    return column


def _counts_characters(frame: Frame, texts: Lines) -> bool:
    return not texts.buffer.isascii() and frame.dialect.counts_characters and not is_ascii(texts)


def _in_bytes(frame: Frame, text: Node) -> Lines:
    texts: Lines = frame.column(text)
    if _counts_characters(frame, texts):
        raise Declined
    return texts


@op("length")
def _length(frame: Frame, text: Node) -> Floats:
    texts: Lines = frame.column(text)
    sizes = texts.ends - texts.starts
    if _counts_characters(frame, texts):
        if not is_utf8(texts):
            raise Declined
        later_bytes = Bits(octets(texts.buffer) >> 6 == 2)
        sizes -= later_bytes.rank(texts.ends) - later_bytes.rank(texts.starts)
    return sizes.astype(np.float64)


@op("substring")
def _substring(frame: Frame, text: Node, first: Node, *size: Node) -> Lines:
    texts, firsts = _in_bytes(frame, text), _integers(frame, first)
    if size and (firsts < 1).any() and not frame.dialect.is_gawk:  # mawk may count the size from before the start
        raise Declined
    starts = np.minimum(texts.starts + np.maximum(firsts - 1, 0), texts.ends)
    ends = np.minimum(starts + np.maximum(_integers(frame, size[0]), 0), texts.ends) if size else texts.ends
    return Lines(texts.buffer, starts, ends)


def _found_at(texts: Lines, literal: bytes) -> Ints:
    """Where it first begins in each, or -1."""
    places = Bits(occurrences(texts.buffer, literal)).first(texts.starts, texts.ends)
    return np.where(places + len(literal) <= texts.ends, places - texts.starts, -1)


@op("index")
def _index(frame: Frame, text: Node, literal: bytes) -> Floats:
    return (_found_at(_in_bytes(frame, text), literal) + 1).astype(np.float64)


@op("holds")
def _holds(frame: Frame, text: Node, literal: bytes) -> Mask:
    return _found_at(frame.column(text), literal) >= 0


@op("fits")
def _fits(frame: Frame, text: Node, sets: tuple[bytes, ...], at_start: bool, at_end: bool) -> Mask:
    """Whether a byte of each set in turn comes at its start, at its end, or both."""
    texts: Lines = frame.column(text)
    sizes, data = texts.ends - texts.starts, octets(texts.buffer)
    fits: Mask = sizes == len(sets) if at_start and at_end else sizes >= len(sets)
    for offset, members in enumerate(sets):
        table = np.zeros(256, np.bool_)
        table[octets(members)] = True
        fits &= table.take(data.take((texts.starts if at_start else texts.ends - len(sets)) + offset, mode="clip"))
    return fits


@op("replace")
def _replace(frame: Frame, text: Node, regex: Regex, template: bytes, every: bool) -> Lines:
    if (replaced := patterns.replaced(regex, template, every, bytes(frame.column(text)))) is None:
        raise Declined
    return Lines.of(replaced)


@op("matches")
def _matches(frame: Frame, text: Node, regex: Regex) -> Mask:
    marked = _replace(frame, text, regex, b"\0", False)
    mask = np.zeros(frame.size, np.bool_)
    mask[marked.ends.searchsorted(positions(octets(marked.buffer) == 0))] = True
    return mask


@op("divide")
def _divide(frame: Frame, text: Node, separator: bytes | Regex) -> Lines:
    """With `COLUMN` for each of these bytes, or for each match."""
    texts: Lines = frame.column(text)
    if COLUMN in texts.buffer:
        raise Declined
    if not isinstance(separator, bytes):
        return _replace(frame, text, separator, COLUMN, True)
    table = bytes.maketrans(separator, COLUMN * len(separator))
    return Lines(texts.buffer.translate(table), texts.starts, texts.ends, texts.whole)


def _in_case(frame: Frame, text: Node, method: str) -> Lines:
    texts: Lines = frame.column(text)
    if not _counts_characters(frame, texts):
        return Lines(frame.converted(texts.buffer, method), texts.starts, texts.ends, texts.whole)
    if not is_common(data := bytes(texts)):
        raise Declined
    changed: str = getattr(letters := data.decode(), method)()
    if len(changed) != len(letters) or "\u03a3" in letters:  # Unicode has more to say of these than the C library
        raise Declined
    return Lines.of(changed.encode())


OPERATORS["lower"] = lambda frame, text: _in_case(frame, text, "lower")
OPERATORS["upper"] = lambda frame, text: _in_case(frame, text, "upper")


@op("value")
def _value(frame: Frame, text: Node) -> Floats:
    reading: Reading = frame.column(Node("reading", (text,)))
    return reading.values


def _sure_reading(frame: Frame, text: Node) -> Reading:
    reading: Reading = frame.column(Node("reading", (text,)))
    if reading.is_unsure.any():
        raise Declined
    return reading


@op("is true")
def _is_true(frame: Frame, text: Node) -> Mask:
    reading, texts = _sure_reading(frame, text), frame.column(text)
    holds: Mask = np.where(reading.is_number, reading.values != 0, texts.ends > texts.starts)
    return holds


@op("filled")
def _filled(frame: Frame, text: Node) -> Lines:
    texts: Lines = frame.column(text)
    if (texts.starts == texts.ends).any():
        raise Declined
    return texts


@op("digits")
def _digits(frame: Frame, number: Node) -> Lines:
    if are_whole(values := frame.column(number), _SMALL):
        return decimal_texts(values)
    is_whole = values == np.trunc(values)
    if not are_whole(values[is_whole], _SMALL) or (np.abs(values[is_whole]) >= 1e6).any():
        raise Declined
    return formatted(b"%.6g", values)


@op("format")
def _format(frame: Frame, specifier: bytes, operand: Node) -> Lines:
    if specifier.endswith(b"s"):
        rows = bytes(_in_bytes(frame, operand)).split(b"\n")[:-1]
        return Lines.of((specifier + b"\n") * len(rows) % tuple(rows))
    values = frame.column(operand)
    if specifier.endswith((b"d", b"i")):
        if not are_whole(values := np.trunc(values) + 0.0, _SMALL):
            raise Declined
        return decimal_texts(values) if len(specifier) == 2 else formatted(specifier, values)
    return (
        decimal_texts(values) if specifier == b"%.17g" and are_whole(values, _EXACT) else formatted(specifier, values)
    )


@op("compare numbers")
def _compare_numbers(frame: Frame, sign: str, one: Node, other: Node) -> Mask:
    return COMPARE[sign](frame.column(one), frame.column(other))


def padded(texts: Lines, width: int) -> Any:
    """As numpy's strings, which compare by bytes. None holds a NUL."""
    rows = windows(texts.buffer, texts.starts, width).view(np.uint8).reshape(-1, width)
    rows[np.arange(width) >= (texts.ends - texts.starts)[:, None]] = 0
    return rows.view(f"S{width}").ravel()


def equal_to(texts: Lines, constant: bytes) -> Mask:
    equal: Mask = texts.ends - texts.starts == len(constant)
    if constant:
        equal[equal] = windows(texts.buffer, texts.starts[equal], len(constant)).view(f"S{len(constant)}") == constant
    return equal


def compare_texts(sign: str, one: Lines, other: Lines) -> Mask:
    if (width := int(np.minimum(one.ends - one.starts, other.ends - other.starts).max()) + 1) > _WIDEST_COMPARED:
        raise Declined
    return COMPARE[sign](padded(one, width), padded(other, width))


@op("compare texts")
def _compare_texts(frame: Frame, sign: str, one: Node, other: Node) -> Mask:
    if other.op == "text" and sign in ("==", "!="):
        holds: Mask = equal_to(frame.column(one), other.args[0]) == (sign == "==")
        return holds
    return compare_texts(sign, frame.column(one), frame.column(other))


@op("compare inputs")
def _compare_inputs(frame: Frame, sign: str, *sides: Node) -> Mask:
    """As numbers where both sides are or look like numbers, and otherwise as texts."""
    values, texts, are_numbers = [], [], np.ones(frame.size, np.bool_)
    for side in sides:
        is_text = isinstance(frame.column(side), Lines)
        are_numbers &= _sure_reading(frame, side).is_number if is_text else True
        values.append(_value(frame, side) if is_text else frame.column(side))
        texts.append(side if is_text else Node("digits", (side,)))
    holds = COMPARE[sign](*values)
    if not are_numbers.all():
        others = (~are_numbers).nonzero()[0]
        holds[others] = _compare_texts(frame.narrowed(others), sign, *texts)
    return holds
