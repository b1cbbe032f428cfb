"""The operators of a Script that comes from jq. A token is a scalar's JSON text, as it was written."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Callable, NamedTuple

import numpy as np

from ..stages.blocks import is_utf8
from ..wire.expressions import JsonPath, Node
from .bits import Bits, Ints, Mask, positions
from .json_records import QUOTE, Name, Obstacle, byte_set, json_cells
from .lines import Lines, Octets, joined, octets
from .numbers import Declined, Floats, are_whole, decimal_texts, formatted, read_numbers
from .operators import COMPARE, compare_texts, equal_to, op

if TYPE_CHECKING:
    from .evaluator import Frame

_RECORDS = Node("records")
_NULL, _FALSE, _TRUE, _NUMBER, _STRING = range(5)  # in jq's order
_RANKS = np.full(256, _NUMBER, np.uint8)
_RANKS[octets(b'nft"')] = _NULL, _FALSE, _TRUE, _STRING
_PLAIN_SIZES = 1e-4, 1e15  # no jq writes an exponent between these
_HALF_A_PAIR = rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F])"  # of surrogates, which jq refuses to read
_BLANKS = byte_set(b" \t\r")
_IN_NUMBERS = byte_set(b"0123456789.-+eE")
_TSV = str.maketrans({"\t": r"\t", "\r": r"\r", "\n": r"\n", "\\": r"\\"})


class _Records(NamedTuple):
    tokens: dict[JsonPath, Lines]
    rows: Ints | None = None

    def take(self, rows: Ints) -> _Records:
        return _Records(self.tokens, rows if self.rows is None else self.rows.take(rows))


@op("read records")
def _read_records(frame: Frame, paths: tuple[JsonPath, ...]) -> _Records:
    lines: Lines = frame.column(Node("line"))
    if not is_utf8(lines) or (b"\\" in lines.buffer and re.search(_HALF_A_PAIR, lines.buffer)):
        raise Declined
    lines = lines if lines.whole and bytes(lines) is lines.buffer else Lines.of(bytes(lines))
    ends = [path for path in paths if not any(other[: len(path)] == path != other for other in paths)]
    names: tuple[Name, ...] = (*ends, *(Obstacle(path) for path in ends if len(path) > 1))
    buffer, size = lines.buffer + b"null\n", len(lines.buffer)
    columns = [Lines(buffer, np.full(frame.size, size), np.full(frame.size, size + 4)) for _ in names]
    read = 0
    for cells in json_cells(lines, names, thorough=True):
        read += len(cells.indices)
        for column, span in zip(columns, cells.spans):
            if span:
                there = span[1] > 0
                column.starts[cells.indices[there]], column.ends[cells.indices[there]] = span[0][there], span[1][there]
    if read < frame.size or any(_ranks(column).any() for column in columns[len(ends) :]):
        raise Declined
    records = frame.known[_RECORDS] = _Records(dict(zip(ends, columns)))
    return records


@op("member")
def _member(frame: Frame, path: JsonPath) -> Lines:
    tokens, rows = frame.column(_RECORDS)
    if path not in tokens:  # the filter also looks inside it
        raise Declined
    column: Lines = tokens[path] if rows is None else tokens[path].take(rows)
    return column


def _ranks(tokens: Lines) -> Octets:
    return _RANKS.take(octets(tokens.buffer).take(tokens.starts))


def _holding(frame: Frame, texts: Lines, members: bytes) -> Ints:
    """The rows that hold any of these bytes."""

    def find() -> Bits | None:
        present = [member for member in members if member in texts.buffer]
        return Bits(byte_set(bytes(present)).take(octets(texts.buffer))) if present else None

    bits = frame.once(texts.buffer, ("holding", members), find)
    return (bits.first(texts.starts, texts.ends) < texts.ends).nonzero()[0] if bits else np.zeros(0, np.int64)


def _with_rows(texts: Lines, rows: Ints, others: Lines) -> Lines:
    starts, ends = texts.starts.copy(), texts.ends.copy()
    starts[rows], ends[rows] = others.starts + len(texts.buffer), others.ends + len(texts.buffer)
    return Lines(texts.buffer + others.buffer, starts, ends)


def _changed(texts: Lines, rows: Ints, source: Lines, change: Callable[[str], str]) -> Lines:
    """With these rows made from the source's, one by one."""
    if not len(rows):
        return texts
    try:
        made = "".join([f"{change(row)}\n" for row in bytes(source.take(rows)).decode().split("\n")[:-1]]).encode()
    except ValueError:  # half of a surrogate pair
        raise Declined from None
    if b"\0" in made or made.count(b"\n") != len(rows):
        raise Declined
    return _with_rows(texts, rows, Lines.of(made))


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _unquoted(frame: Frame, tokens: Lines, change: Callable[[str], str] = json.loads) -> Lines:
    is_string = _ranks(tokens) == _STRING
    inner = Lines(tokens.buffer, tokens.starts + is_string, tokens.ends - is_string)
    return _changed(inner, _holding(frame, tokens, b"\\"), tokens, change)


def _has_plain_size(values: Floats) -> Mask:
    sizes = np.abs(values)
    return np.where(sizes == 0, ~np.signbit(values), (sizes >= _PLAIN_SIZES[0]) & (sizes < _PLAIN_SIZES[1]))


def _unusual(numbers: Lines) -> tuple[Ints, Floats]:
    """The rows whose fractions end in 0, and their values. All other numbers are written as they were read."""
    values = read_numbers(numbers).values
    if not _has_plain_size(values).all():
        raise Declined
    rows = (octets(numbers.buffer).take(numbers.ends - 1) == ord("0")).nonzero()[0]
    points = Bits(octets(numbers.buffer) == ord("."))
    rows = rows[points.first(numbers.starts[rows], numbers.ends[rows]) < numbers.ends[rows]]
    return rows, values[rows]


def _with_usual_numbers(frame: Frame, tree: Node) -> Lines:
    tokens: Lines = frame.column(tree)
    if tree.op == "json digits" or not len(rows := (_ranks(tokens) == _NUMBER).nonzero()[0]):
        return tokens
    odd, values = _unusual(tokens.take(rows))
    if len(odd) and not frame.dialect.rewrites_numbers:
        raise Declined
    return _with_rows(tokens, rows[odd], formatted(b"%.15g", values)) if len(odd) else tokens


@op("json raw")
def _raw(frame: Frame, tree: Node) -> Lines:
    return _unquoted(frame, _with_usual_numbers(frame, tree))


@op("json written")
def _written(frame: Frame, tree: Node) -> Lines:
    tokens = _with_usual_numbers(frame, tree)
    return _changed(tokens, _holding(frame, tokens, b"\\\x7f"), tokens, lambda token: _quote(json.loads(token)))


@op("json cell")
def _cell(frame: Frame, style: str, tree: Node) -> Lines:
    tokens = _with_usual_numbers(frame, tree)
    ranks = _ranks(tokens)
    if style == "@csv":
        rows = _holding(frame, tokens, b"\\")
        cells = _changed(tokens, rows, tokens, lambda token: '"{}"'.format(json.loads(token).replace('"', '""')))
    elif style == "@tsv":
        cells = _unquoted(frame, tokens, lambda token: json.loads(token).translate(_TSV))
    else:
        cells = _unquoted(frame, tokens)
    return Lines(cells.buffer, cells.starts, np.where(ranks == _NULL, cells.starts, cells.ends))


@op("quoted")
def _quoted(frame: Frame, tree: Node) -> Lines:
    texts: Lines = frame.column(tree)
    special = _holding(frame, texts, bytes([*range(1, 10), *range(11, 32), *b'"\\']))
    return _changed(joined([b'"', texts, b'"'], frame.size), special, texts, _quote)


def _of_rank(frame: Frame, tree: Node, rank: int) -> Lines:
    tokens: Lines = frame.column(tree)
    if (_ranks(tokens) != rank).any():
        raise Declined
    return tokens


@op("json string")
def _string(frame: Frame, tree: Node) -> Lines:
    return _unquoted(frame, _of_rank(frame, tree, _STRING))


@op("json number")
def _number(frame: Frame, tree: Node) -> Floats:
    if tree.op == "text" and _RANKS[tree.args[0][0]] == _NUMBER:
        return np.full(frame.size, float(tree.args[0]))
    values: Floats = (
        frame.column(tree.args[0]) if tree.op == "json digits" else read_numbers(_of_rank(frame, tree, _NUMBER)).values
    )
    return values


@op("json integer")
def _integer(frame: Frame, tree: Node) -> Floats:
    texts: Lines = frame.column(tree)
    values = read_numbers(texts).values
    if not are_whole(values, _PLAIN_SIZES[1]) or bytes(decimal_texts(values)) != bytes(texts):
        raise Declined
    return values


@op("json digits")
def _digits(frame: Frame, tree: Node) -> Lines:
    values = frame.column(tree)
    if not _has_plain_size(values).all():
        raise Declined
    fractions = (values != np.trunc(values)).nonzero()[0]
    whole = decimal_texts(values)
    return _with_rows(whole, fractions, formatted(b"%a", values[fractions])) if len(fractions) else whole


@op("json remainder")
def _remainder(frame: Frame, *trees: Node) -> Floats:
    one, other = (np.trunc(frame.column(tree)) for tree in trees)
    if not (other.all() and are_whole(np.abs(one) + np.abs(other), _PLAIN_SIZES[1])):
        raise Declined
    remainders: Floats = np.fmod(one, other) + 0.0
    return remainders


@op("json truth")
def _truth(frame: Frame, tree: Node) -> Mask:
    return _ranks(frame.column(tree)) > _FALSE


def _ranks_of(frame: Frame, tree: Node) -> Octets:
    if tree.op == "json digits":  # it need not be written out, but to work it out may fail
        return np.full(len(frame.column(tree.args[0])), _NUMBER, np.uint8)
    return _ranks(frame.column(tree))


@op("json compare")
def _compare(frame: Frame, sign: str, *sides: Node) -> Mask:
    one, other = (_ranks_of(frame, side) for side in sides)
    holds = COMPARE[sign](one, other)
    for rank, op_name in ((_NUMBER, "json number"), (_STRING, "json string")):
        if len(rows := ((one == rank) & (other == rank)).nonzero()[0]):
            these = frame if len(rows) == frame.size else frame.narrowed(rows)
            left, right = (these.column(Node(op_name, (side,))) for side in sides)
            if rank == _NUMBER:
                holds[rows] = COMPARE[sign](left, right)
            elif sides[1].op == "text" and sign in ("==", "!="):
                holds[rows] = equal_to(left, json.loads(sides[1].args[0]).encode()) == (sign == "==")
            else:
                holds[rows] = compare_texts(sign, left, right)
    return holds


@op("ascii case")
def _ascii_case(frame: Frame, method: str, tree: Node) -> Lines:
    texts: Lines = frame.column(tree)
    return Lines(frame.converted(texts.buffer, method), texts.starts, texts.ends, texts.whole)


@op("compacted")
def _compacted(frame: Frame) -> Lines:
    """The records without blanks, if their strings and numbers are already as jq writes them."""
    text = masked = bytes(frame.column(Node("line")))
    for escape in (rb"\\", rb"\"", rb"\n", rb"\t", rb"\r") if b"\\" in text else ():
        masked = masked.replace(escape, b"__")
    if b"\\" in masked or b"\x7f" in masked:
        raise Declined
    data = octets(masked)
    outside = ~np.logical_xor.accumulate(data == QUOTE)
    edges = positions(np.diff(_IN_NUMBERS.take(data) & outside, prepend=False))
    numbers = Lines(masked, edges[::2], edges[1::2])
    numbers = numbers.where(data.take(numbers.starts) != ord("e"))  # of true and false
    if len(numbers) and len(_unusual(numbers)[0]):
        raise Declined
    return Lines.of(octets(text)[~(_BLANKS.take(data) & outside)].tobytes())
