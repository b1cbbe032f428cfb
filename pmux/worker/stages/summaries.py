"""Making the events of a split awk program fewer. `fast/summaries.py` does the same with numpy."""

from __future__ import annotations

import contextlib
import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from itertools import repeat
from typing import Any

from ..wire.errors import Inexact
from ..wire.expressions import COLUMN, EventKind, RefuseColumns, Scale, Summarise
from . import sizes
from .blocks import blocks, join_lines, split_lines
from .stream import Chunk, Stream, Surroundings
from .sums import EXACT_BELOW

DASH = b"-"  # which logs write for no number. As text, it is less than any
MEMORY_BUDGET = 160 << 20
_ENTRY_SIZE = 250
_MAGNITUDE = b"m"  # begins the line that has the sum of a task's values, without their signs
_NUMBER = rb"[ \t]*[-+]?(?:\d{1,15}|(?=[\d.]{3,16}$)\d*\.\d*)$"
_WHOLE_START = rb"(?i)[ \t]*([-+]?\d{1,15})(?:\.0*)?(?![\d.x]|e[-+\d])"
_DECIMAL_START = rb"(?i)[ \t]*[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?(?![\dx.e])"
_ANY_START = rb"(?i)\s*[-+]?(?:\.?\d|inf|nan)"


def not_whole() -> Inexact:
    return Inexact("a sum of fractions or of huge numbers depends on their order", "values can be summarised")


def unordered_values() -> Inexact:
    return Inexact("values that are not all numbers have no one order", "values can be summarised")


def refuse_columns(_step: RefuseColumns, _surroundings: Surroundings, stream: Stream) -> Stream:
    for chunk in stream:
        text = getattr(chunk, "buffer", None) or bytes(chunk)
        if COLUMN in text or b"\0" in text:
            raise Inexact("the text holds a control character")
        yield chunk


def summarise(step: Summarise, surroundings: Surroundings, stream: Stream) -> Stream:
    work: Any = _Plain
    if sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast import summaries as work

    def fresh(number: int) -> Any:
        kind = step.kinds[number]
        return work.Sums(number, kind, step.merges) if kind.adds else work.Sieve(number, kind)

    widths = [kind.columns + (kind.adds and step.merges) for kind in step.kinds]
    summaries = list(map(fresh, range(len(widths))))
    magnitude = 0
    for block in blocks(stream):
        if step.merges:
            block, more = _without_magnitudes(bytes(block))
            magnitude += more
        for number, size, columns in work.events_in(block, widths, step.merges or len(widths) > 1) if block else ():
            yield summaries[number].add(size, columns)
            if summaries[number].size > MEMORY_BUDGET:  # a key may well have several events
                if step.kinds[number].scales:
                    raise Inexact("there are too many keys to add up fractions in one go")
                magnitude += summaries[number].magnitude
                yield from summaries[number].flush()
                summaries[number] = fresh(number)
    if (magnitude := magnitude + sum(summary.magnitude for summary in summaries)) >= EXACT_BELOW // 2:
        raise not_whole()
    for summary in summaries:
        yield from summary.flush()
    if magnitude and not (step.merges or step.in_order):
        yield b"%s%d\n" % (_MAGNITUDE, magnitude)


def _without_magnitudes(block: bytes) -> tuple[bytes, int]:
    first, *rest = (b"\n" + block).split(b"\n" + _MAGNITUDE)
    magnitudes = [part.partition(b"\n") for part in rest]
    text = b"".join([first, *(newline + after for _, newline, after in magnitudes)])
    return text[1:], sum(int(number) for number, _, _ in magnitudes)


def _whole(text: bytes) -> int:
    if found := re.match(_WHOLE_START, text):
        return int(found[1])
    if re.match(_ANY_START, text):
        raise not_whole()
    return 0


def decimal(text: bytes) -> float:
    if found := re.match(_DECIMAL_START, text):
        return float(found[0])
    if re.match(_ANY_START, text):
        raise Inexact("awks differ on the value of some number")
    return 0.0


def scaled(value: Any, scale: Scale) -> Any:
    """A float, or an array of them."""
    for operator, number in scale:
        value = value * number if operator == "*" else value / number
    return value


def _sums_of(groups: Collection[list[bytes]], texts: list[bytes]) -> tuple[list[int], int]:
    """The sum of each group of the texts, and of all their values without signs."""
    with contextlib.suppress(ValueError):  # for an empty one
        if b"".join(texts).isdigit():
            sums = [sum(map(int, group)) for group in groups]
            return sums, sum(sums)
    values = [[int(text) if text.isdigit() and len(text) <= 15 else _whole(text) for text in group] for group in groups]
    return list(map(sum, values)), sum(sum(map(abs, group)) for group in values)


class _Sums:
    def __init__(self, number: int, kind: EventKind, has_counts: bool) -> None:
        self.magnitude = 0
        self._number = number
        self._kind = kind
        self._has_counts = has_counts
        self._totals: list[Any] = [Counter() for _ in range(kind.columns + (kind.key < 0))]
        self._latest: dict[bytes, None] = {}

    @property
    def size(self) -> int:
        return len(self._totals[0]) * _ENTRY_SIZE

    def add(self, size: int, columns: list[list[bytes]]) -> bytes:
        keys = columns.pop() if self._kind.key >= 0 else None
        for totals, texts, scale in zip(self._totals[1:], columns, self._kind.scales):
            values_of = {text: scaled(decimal(text), scale) for text in set(texts)}
            for key, text in zip(keys or repeat(b""), texts):
                totals[key] += values_of[text]
        counts: dict[bytes, int] = {}
        for totals, texts in zip(self._totals[not self._has_counts :], () if self._kind.scales else columns):
            groups: dict[bytes, list[bytes]] = defaultdict(list) if keys else {b"": texts}
            deque(map(list.append, map(groups.__getitem__, keys or ()), texts), 0)  # a loop, but in C
            sums, magnitude = _sums_of(groups.values(), texts)
            totals.update(dict(zip(groups, sums)))
            counts = dict(zip(groups, map(len, groups.values())))
            self.magnitude += 0 if self._has_counts else magnitude
        if not self._has_counts:
            self._totals[0].update(counts or keys or {b"": size})
        for key in reversed(dict.fromkeys(reversed(keys))) if keys and self._kind.keeps_last else ():
            self._latest[key] = self._latest.pop(key, None)
        return b""

    def flush(self) -> Iterator[bytes]:
        form = COLUMN.join([b"%d" % self._number, *[b"%.17g"] * len(self._totals)])
        form += COLUMN + b"%s" if self._kind.key >= 0 else b"%s"
        keys = list(self._totals[0])
        yield join_lines([form % row for row in zip(*(totals.values() for totals in self._totals), keys)])
        zeros = (0,) * len(self._totals)
        yield join_lines([form % (*zeros, key) for key in self._latest])


class _Sieve:
    magnitude = 0

    def __init__(self, number: int, kind: EventKind) -> None:
        self._number = b"%d" % number
        self._kind = kind
        self._best: dict[bytes, float] = {}

    @property
    def size(self) -> int:
        return len(self._best) * _ENTRY_SIZE

    def add(self, size: int, columns: list[list[bytes]]) -> bytes:
        kind, best = self._kind, self._best
        keys = columns[kind.key] if kind.key >= 0 else [b""] * size
        firsts = dict(zip(reversed(keys), range(size - 1, -1, -1)))
        rows = {firsts[key] for key in firsts.keys() - best.keys()}
        best.update((keys[row], float("-inf")) for row in rows)
        rows.update(dict(zip(keys, range(size))).values() if kind.keeps_last else ())
        rows.update(self._extremes(keys, columns[kind.value]) if kind.extreme else ())
        return join_lines([COLUMN.join([self._number, *(column[row] for column in columns)]) for row in sorted(rows)])

    def _extremes(self, keys: list[bytes], texts: list[bytes]) -> Iterator[int]:
        kind, best, sign = self._kind, self._best, self._kind.extreme
        lows = (DASH, b"") if sign > 0 and not kind.zero_resets else (DASH,)
        for row, (key, text) in enumerate(zip(keys, texts)):
            is_low = text in lows
            if not (is_low or (text.isdigit() and len(text) <= 15) or re.match(_NUMBER, text)):
                raise unordered_values()
            if (value := float("-inf") if is_low else float(text) * sign) == 0 and kind.zero_resets:
                raise unordered_values()
            if value > best[key] or (kind.keeps_ties and value == best[key]):
                best[key] = value
                yield row
            elif best[key] <= 0 if sign > 0 else is_low:  # an unset variable is 0 beside a number, but not a dash
                yield row

    def flush(self) -> Iterator[bytes]:
        return iter(())


class _Plain:
    Sums, Sieve = _Sums, _Sieve

    @staticmethod
    def events_in(block: Chunk, kinds: list[int], is_numbered: bool) -> Iterator[tuple[int, int, list[list[bytes]]]]:
        groups = [bytes(block)]
        if len(kinds) > 1:
            groups = [b"".join(re.findall(b"(?m)^%d(?:%s.*)?\n" % (n, COLUMN), groups[0])) for n in range(len(kinds))]
        for number, (text, count) in enumerate(zip(groups, kinds)):
            cells, width = split_lines(text.replace(COLUMN, b"\n")), max(count + is_numbered, 1)
            if cells:
                yield number, len(cells) // width, [cells[is_numbered + n :: width] for n in range(count)]
