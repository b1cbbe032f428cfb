"""Running a Script on a block: each expression is worked out once, as a column with a row for each line.

The statements are `print` (texts, to which a newline is added), `when` (a test, then statements), `each` (the first
and last `turn`, then statements) and `check` (an expression that could end the real program).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Union

import numpy as np

from ..stages.stream import Chunk
from ..wire.expressions import Node, Script
from .bits import Ints
from .fields import BlankSeparated, Delimited, Fields
from .lines import Lines, joined
from .numbers import Declined
from .operators import OPERATORS

_LINE = Node("line")
_TURN = Node("turn")
_MOST_TURNS = 1 << 22
Part = Union[Lines, bytes]


class Dialect(Protocol):
    @property
    def counts_characters(self) -> bool: ...

    @property
    def is_gawk(self) -> bool: ...

    @property
    def rewrites_numbers(self) -> bool: ...


class Frame:
    """Some rows of another frame, whose columns it takes over as they are needed."""

    def __init__(self, size: int, dialect: Dialect, parent: Frame | None = None, rows: Ints | None = None) -> None:
        self.size = size
        self.dialect = dialect
        self.known: dict[Node, Any] = {}
        self._parent = parent
        self._rows = rows
        self._shared: dict[tuple[int, object], tuple[bytes, Any]] = parent._shared if parent else {}

    def narrowed(self, rows: Ints) -> Frame:
        return Frame(len(rows), self.dialect, self, rows)

    def _inherited(self, tree: Node) -> Any:
        if tree not in self.known and self._parent and (whole := self._parent._inherited(tree)) is not None:
            self.known[tree] = whole.take(self._rows)
        return self.known.get(tree)

    def column(self, tree: Node) -> Any:
        if self._inherited(tree) is None:
            self.known[tree] = OPERATORS[tree.op](self, *tree.args)
        return self.known[tree]

    def text_or_constant(self, tree: Node) -> Part:
        part: Part = tree.args[0] if tree.op == "text" and b"\n" not in tree.args[0] else self.column(tree)
        return part

    def once(self, buffer: bytes, key: object, make: Any) -> Any:
        """What is found out about a buffer serves all the columns that lie in it."""
        if (id(buffer), key) not in self._shared:
            self._shared[id(buffer), key] = buffer, make()
        return self._shared[id(buffer), key][1]

    def converted(self, buffer: bytes, method: str) -> bytes:
        converted: bytes = self.once(buffer, method, getattr(buffer, method))
        return converted

    def fields(self, text: Node, separator: bytes) -> tuple[Fields, Lines]:
        lines: Lines = self.column(text)
        if not (separator or lines.whole):  # a span that begins amid a word would hide the start of its first field
            lines = self.known[text] = Lines.of(bytes(lines))
        make = (lambda: Delimited(lines, separator)) if separator else (lambda: BlankSeparated(lines))
        return self.once(lines.buffer, separator, make), lines


class Printing(NamedTuple):
    """What one `print` gave, as the parts of each line."""

    parts: list[Part]
    size: int

    def lines(self) -> Lines:
        return joined(self.parts, self.size)


class _Ordered(NamedTuple):
    printing: Printing
    places: list[Ints | int]  # by which its lines are sorted among the others: a line's row, a turn, a statement


class Printed:
    """A block's output. A step that knows of its parts can take them before they are copied."""

    def __init__(self, ordered: list[_Ordered]) -> None:
        self.printings = [each.printing for each in ordered]
        self._ordered = ordered

    def __len__(self) -> int:
        return sum(printing.size for printing in self.printings)

    @cached_property
    def lines(self) -> Lines:
        if len(self._ordered) == 1:
            return self.printings[0].lines()
        depth = max(len(each.places) for each in self._ordered)
        keys = [
            np.concatenate(
                [np.broadcast_to([*places, *[0] * depth][level], printing.size) for printing, places in self._ordered]
            )
            for level in reversed(range(depth))
        ]
        return Lines.of(b"".join(bytes(printing.lines()) for printing in self.printings)).take(np.lexsort(keys))

    def __bytes__(self) -> bytes:
        return bytes(self.lines)


def evaluate(script: Script, dialect: Dialect, block: Chunk) -> Chunk | None:
    lines = Lines.of(block)
    if b"\0" in lines.buffer:  # awks differ on it
        return None
    frame = Frame(len(lines), dialect)
    frame.known[_LINE] = lines
    try:
        ordered = list(_run(script.statements, frame, [np.arange(len(lines))])) if len(lines) else []
    except Declined:
        return None
    if len(ordered) == 1 and len(parts := ordered[0].printing.parts) == 1 and isinstance(parts[0], Lines):
        return parts[0]
    return Printed(ordered) if ordered else b""


def _run(statements: Sequence[Node], frame: Frame, places: list[Ints | int]) -> Iterator[_Ordered]:
    for position, (op, args) in enumerate(statements):
        here = [*places, position] if len(statements) > 1 else places
        if op == "print":
            yield _Ordered(Printing([frame.text_or_constant(part) for part in args], frame.size), here)
        elif op == "check":
            frame.column(args[0])
        elif op == "when" and args[0].op == "and":  # the second test need see only what passes the first
            yield from _run([Node("when", (args[0].args[0], Node("when", (args[0].args[1], *args[1:]))))], frame, here)
        elif op == "when":
            rows = frame.column(args[0]).nonzero()[0]
            if len(rows) == frame.size:
                yield from _run(args[1:], frame, here)
            elif len(rows):
                yield from _run(args[1:], frame.narrowed(rows), _taken(here, rows))
        else:
            turns, rows = _turns(frame, *args[:2])
            yield from _run(args[2:], turns, [*_taken(here, rows), np.arange(len(rows))]) if len(rows) else ()


def _taken(places: list[Ints | int], rows: Ints) -> list[Ints | int]:
    return [place if isinstance(place, int) else place.take(rows) for place in places]


def _turns(frame: Frame, first: Node, last: Node) -> tuple[Frame, Ints]:
    """A frame with a row for each turn of a loop, and the row that each belongs to."""
    firsts = frame.column(first)
    counts = np.maximum(np.floor(frame.column(last) - firsts) + 1, 0)
    if (firsts % 1).any() or counts.sum() > _MOST_TURNS:
        raise Declined
    counts = counts.astype(np.int64)
    rows = np.arange(frame.size).repeat(counts)
    turns = frame.narrowed(rows)
    turns.known[_TURN] = np.arange(len(rows)) - (counts.cumsum() - counts - firsts).repeat(counts)
    if first == Node("number", (1.0,)) and last.op == "parts" and not last.args[1]:
        fields, lines = frame.fields(*last.args)
        assert isinstance(fields, BlankSeparated)
        if (words := fields.every_word(lines, len(rows))) is not None:  # far sooner than one at a time
            turns.known[Node("part", (*last.args, _TURN))] = words
            turns.known[Node("field", (*last.args, _TURN, last.args[0]))] = words
    return turns, rows
