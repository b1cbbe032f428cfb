"""The fields of many JSON lines at once.

One line that the standard library has read becomes a template: its text, with gaps for its values. Any line
that has the same text around valid strings, numbers and constants is then known to be read the same way.
Where lines have many shapes, all their values are found first, and the text that is left names each line's template.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, NamedTuple, Optional, Union

import numpy as np

from ..records.fields import MISSING, BadRecord, key_text, lookup
from ..records.reader import AS_WRITTEN
from ..wire.expressions import JsonPath
from .bits import Bits, Ints, Mask, positions
from .lines import Lines, Octets, Spans, copy_spans, octets, words_at

QUOTE = ord('"')
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|[^\s{}\[\],:"]+')
_LONGEST_SAMPLE = 1 << 14
_GAP = b"\xff"  # which no UTF-8 text holds
_SAMPLES = 8
_DEEPEST_FOR_JQ = 120  # it refuses a depth of 256, to which keys count too
_FEWEST_LINES = 32  # fewer are read sooner one by one
_WORTHWHILE_SHARE = 0.4  # of the lines, for a template to be tried on the rest too
_MOST_NEW_SHAPES = 0.25  # for each line; past this, templates cost more than they save


def byte_set(members: bytes) -> Mask:
    table = np.zeros(256, np.bool_)
    table[octets(members)] = True
    return table


_ESCAPES = byte_set(b'"\\/bfnrtu')
_IN_SCALARS = ~byte_set(b' \t\r\n{}[],:"')
_HEXADECIMAL = byte_set(b"0123456789abcdefABCDEF")


class Cells(NamedTuple):
    """Some fields of some of a block's lines."""

    indices: Ints  # of the lines
    spans: Sequence[Optional[Spans]]  # noqa: UP045  (None for a field that these lines lack)
    example: Any  # one of the records


class Obstacle(NamedTuple):
    """Names the scalar, if any, at which a path cannot go on."""

    path: JsonPath


Name = Union[str, JsonPath, Obstacle]  # a str is a field as `pmux count` finds it


class _Template(NamedTuple):
    literals: tuple[bytes, ...]  # before, between and after the values
    gaps: list[Any]  # for each name, the number of its value, or MISSING
    example: Any


def decode_tokens(tokens: list[bytes]) -> list[str]:
    """The keys that some values stand for. An empty token is a missing field."""
    values = AS_WRITTEN.decode((b"[%s]" % b",".join([token or b"null" for token in tokens])).decode())
    return values if set(map(type, values)) == {str} else list(map(key_text, values))


def json_cells(lines: Lines, names: tuple[Name, ...], thorough: bool = False) -> Iterator[Cells]:
    """Unless `thorough`, it leaves out a few odd lines, which are read sooner one by one."""
    scanner = _Scanner(lines.buffer)
    left = np.arange(len(lines))
    while len(left) >= _FEWEST_LINES and (template := _usual_template(lines, left, names)):
        fits, spans = scanner.match(template, lines if len(left) == len(lines) else lines.take(left))
        if fits.all():
            yield Cells(left, spans, template.example)
            return
        if not len(found := fits.nonzero()[0]):
            break
        yield Cells(left.take(found), narrowed(spans, found), template.example)
        left = left[~fits]
    if len(left) * _FEWEST_LINES > len(lines) or (thorough and len(left)):
        yield from _by_shape(scanner, lines, left, names)


def _usual_template(lines: Lines, left: Ints, names: tuple[Name, ...]) -> _Template | None:
    chosen = left[:: len(left) // _SAMPLES][:_SAMPLES]
    bounds = zip(lines.starts.take(chosen).tolist(), lines.ends.take(chosen).tolist())
    shapes = [_literals_of(lines.buffer[start : end + 1]) for start, end in bounds]
    usual = max(shapes, key=shapes.count)
    return _template(usual, names) if usual and shapes.count(usual) >= _SAMPLES * _WORTHWHILE_SHARE else None


def _by_shape(scanner: _Scanner, lines: Lines, left: Ints, names: tuple[Name, ...]) -> Iterator[Cells]:
    starts, ends, flaws = scanner.values(lines)
    between = np.append(0, ends)  # each stretch is copied with the first byte of the value after it
    text, text_ends = copy_spans(lines.buffer, between, np.append(starts + 1, len(lines.buffer)) - between)
    text[text_ends[:-1] - 1] = ord(_GAP)
    numbers: dict[bytes, int] = defaultdict(count().__next__)
    shapes = np.fromiter(map(numbers.__getitem__, text.tobytes().split(b"\n")), np.int64, len(lines))
    if len(numbers) > max(len(lines) * _MOST_NEW_SHAPES, _FEWEST_LINES):
        return
    templates = [
        _template(tuple(shape.split(_GAP)), names) if len(shape) < _LONGEST_SAMPLE else None for shape in numbers
    ]
    usable = np.array([template is not None for template in templates]).take(shapes)
    usable[lines.ends.searchsorted(flaws)] = False
    indices = left[usable.take(left)]
    if not len(indices):
        return
    shapes, firsts = shapes.take(indices), starts.searchsorted(lines.starts.take(indices))
    starts, ends = np.append(starts, 0), np.append(ends, 0)  # an empty span, for a field that a line lacks
    spans: list[Spans | None] = []
    for place in range(len(names)):
        gaps = np.array([t.gaps[place] if t and t.gaps[place] is not MISSING else -1 for t in templates]).take(shapes)
        at = np.where(gaps < 0, -1, firsts + gaps)
        spans.append((starts.take(at), ends.take(at)) if (gaps >= 0).any() else None)
    first = templates[int(shapes[0])]
    yield Cells(indices, spans, first and first.example)


def narrowed(spans: Sequence[Spans | None], indices: Ints) -> list[Spans | None]:
    return [span and (span[0].take(indices), span[1].take(indices)) for span in spans]


def _literals_of(line: bytes) -> tuple[bytes, ...]:
    try:
        AS_WRITTEN.decode(line[:_LONGEST_SAMPLE].decode())
    except (ValueError, RecursionError):
        return ()
    values = [token.span() for token in _TOKEN.finditer(line) if token[1] is None]
    bounds = [0, *(bound for span in values for bound in span), len(line)]
    return tuple(line[start:end] for start, end in zip(bounds[::2], bounds[1::2]))


@lru_cache(maxsize=4096)
def _template(literals: tuple[bytes, ...], names: tuple[Name, ...]) -> _Template | None:
    # With its own number for each value, the reference tells which one a name means.
    numbered = b"".join(b"%s %d " % (literal, number) for number, literal in enumerate(literals[:-1]))
    try:
        is_for_jq = not (names and isinstance(names[0], str))
        example = json.loads((numbered + literals[-1]).decode(), object_pairs_hook=_distinct if is_for_jq else None)
        gaps = [lookup(example, name) if isinstance(name, str) else _reached(example, name) for name in names]
        if is_for_jq and b"".join(literals).count(b"[") + b"".join(literals).count(b"{") > _DEEPEST_FOR_JQ:
            return None
    except (ValueError, RecursionError, BadRecord):
        return None
    if isinstance(example, dict) and all(gap is MISSING or isinstance(gap, int) for gap in gaps):
        return _Template(literals, gaps, example)
    return None


def _distinct(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(members)) < len(members):
        raise ValueError
    "".join(found).encode()  # raises for half of a surrogate pair
    return found


def _reached(value: Any, name: JsonPath | Obstacle) -> Any:
    for step in name.path if isinstance(name, Obstacle) else name:
        if isinstance(value, int):
            return value if isinstance(name, Obstacle) else MISSING
        if isinstance(value, dict) != isinstance(step, str):
            raise ValueError
        if step not in (value if isinstance(value, dict) else range(len(value))):
            return MISSING
        value = value[step]
    return MISSING if isinstance(name, Obstacle) else value


class _Scanner:
    """Places never pass their line's end, so a line that has stopped fitting can be carried along."""

    def __init__(self, buffer: bytes) -> None:
        self._buffer = buffer
        self._data: Octets = octets(buffer)

    def match(self, template: _Template, lines: Lines) -> tuple[Mask, list[Spans | None]]:
        limits = lines.ends
        fits = self._holds(lines.starts, template.literals[0])
        places = np.minimum(lines.starts + len(template.literals[0]), limits)
        values: dict[int, Spans] = {}
        for number, literal in enumerate(template.literals[1:]):
            ends, valid = self._value(places, limits)
            fits &= valid
            fits &= self._holds(ends, literal)
            if number in template.gaps:
                values[number] = places, ends
            places = np.minimum(ends + len(literal), limits)
        return fits, [values.get(gap) for gap in template.gaps]

    def values(self, lines: Lines) -> tuple[Ints, Ints, Ints]:
        """The starts and ends of all the values, and a place in each line where they cannot be believed."""
        data = self._data
        stops = positions(self._stop_bytes)
        is_quote = data.take(stops) == QUOTE
        quotes, others = stops[is_quote], stops[~is_quote]
        counts = np.diff(quotes.searchsorted(lines.ends), prepend=0)
        quotes = quotes[np.repeat(counts & 1 == 0, counts)]
        inside = np.repeat(np.arange(len(quotes) + 1) & 1 == 1, np.diff(quotes, prepend=0, append=len(data)))
        edges = positions(np.diff(_IN_SCALARS.take(data) & ~inside, prepend=False))
        firsts, lasts = edges[::2], edges[1::2]
        ends, valid = self._scalar(firsts, lasts, data.take(firsts))
        flaws = [lines.ends[counts & 1 == 1], others[inside.take(others)], firsts[~valid | (ends != lasts)]]
        strings = data.take(quotes[1::2] + 1) != ord(":")
        starts, ends = np.append(firsts, quotes[::2][strings]), np.append(lasts, quotes[1::2][strings] + 1)
        return np.sort(starts, kind="stable"), np.sort(ends, kind="stable"), np.concatenate(flaws)

    def _holds(self, places: Ints, literal: bytes) -> Mask:
        count = -(-len(literal) // 8)
        words = words_at(self._buffer, places, count).reshape(-1, count)
        wanted = np.frombuffer(literal.ljust(8 * count, b"\0"), np.uint64)
        differences = (words[:, -1] ^ wanted[-1]) << np.uint64(8 * (-len(literal) % 8))
        for column in range(count - 1):
            differences |= words[:, column] ^ wanted[column]
        holds: Mask = differences == 0
        return holds

    def _value(self, starts: Ints, limits: Ints) -> tuple[Ints, Mask]:
        leads = self._data.take(starts)
        quoted = leads == QUOTE
        if not quoted.any():
            return self._scalar(starts, limits, leads)
        closings = self._string_stops.first(starts + 1, limits)
        closed = self._data.take(closings) == QUOTE
        ends = closings + closed
        if not quoted.all():
            bare = (~quoted).nonzero()[0]
            ends[bare], closed[bare] = self._scalar(starts.take(bare), limits.take(bare), leads.take(bare))
        return ends, closed

    def _scalar(self, starts: Ints, limits: Ints, leads: Octets) -> tuple[Ints, Mask]:
        data = self._data
        firsts = starts + (leads == ord("-"))
        ends = self._non_digits.first(firsts, limits)
        sizes = ends - firsts
        valid = (sizes == 1) | ((sizes > 1) & (data.take(firsts) != ord("0")))
        following = data.take(ends)
        if len(at := (following == ord(".")).nonzero()[0]):
            self._more_digits(at, ends.take(at) + 1, ends, valid, limits)
            following = data.take(ends)
        if len(at := ((following | 0x20) == ord("e")).nonzero()[0]):
            signs = data.take(ends.take(at) + 1)
            self._more_digits(at, ends.take(at) + 1 + ((signs == ord("+")) | (signs == ord("-"))), ends, valid, limits)
        if len(at := (~valid).nonzero()[0]):
            for constant in (b"null", b"true", b"false"):
                these = at[self._holds(starts.take(at), constant)]
                ends[these], valid[these] = starts.take(these) + len(constant), True
        return ends, valid

    def _more_digits(self, at: Ints, firsts: Ints, ends: Ints, valid: Mask, limits: Ints) -> None:
        ends[at] = self._non_digits.first(firsts, limits.take(at))
        valid[at] &= ends.take(at) > firsts

    @cached_property
    def _non_digits(self) -> Bits:
        return Bits(self._data - ord("0") > 9)

    @cached_property
    def _string_stops(self) -> Bits:
        return Bits(self._stop_bytes)

    @cached_property
    def _stop_bytes(self) -> Mask:
        """A closing quote, or anything that no string may hold."""
        data = self._data
        stops: Mask = data ^ 2 <= QUOTE ^ 2  # just the quote and the control characters
        if b"\\" in self._buffer:
            slashes = (data == ord("\\")).nonzero()[0]
            run_starts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
            escapes = slashes[(slashes - run_starts) & 1 == 0]
            kinds = data.take(escapes + 1)
            valid = _ESCAPES.take(kinds)
            for offset in range(2, 6):
                valid &= (kinds != ord("u")) | _HEXADECIMAL.take(data.take(escapes + offset, mode="clip"))
            stops[escapes[kinds == QUOTE] + 1] = False
            stops[escapes[~valid]] = True
        return stops
