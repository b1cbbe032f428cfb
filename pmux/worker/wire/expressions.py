"""Expressions over the lines of a block, to which awk and jq are compiled, and the steps of a split awk program."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Union

from .homes import runs_in

COLUMN = b"\x1f"  # between the columns of an event
Scale = tuple[tuple[str, float], ...]  # `*` or `/` by each number in turn
JsonPath = tuple[Union[str, int], ...]


class Node(NamedTuple):
    """Of an expression or a syntax tree. Each argument is a Node or a constant."""

    op: str
    args: tuple[Any, ...] = ()


def node(op: str, *args: object) -> Node:
    return Node(op, args)


def concatenation(parts: Iterable[Node]) -> Node:
    """Flat, and with no two constants in a row."""
    flat: list[Node] = []
    for part in (inner for each in parts for inner in (each.args if each.op == "concat" else [each])):
        is_joined = flat and part.op == flat[-1].op == "text"
        flat.append(node("text", flat.pop().args[0] + part.args[0]) if is_joined else part)
    return flat[0] if len(flat) == 1 else node("concat", *flat)


@runs_in("stages.scripts", "script_stage", "evaluator", "fields")
class Script(NamedTuple):
    """What a command prints for each line. `fast/evaluator.py` has the statements, and `fast/operators.py` the rest."""

    statements: tuple[Node, ...]
    reads_numbers: bool = False  # or writes them, and so depends on the locale's decimal mark
    reads_letters: bool = False  # their cases, classes or order
    needs_gawk: bool = False
    needs_points: bool = False  # the locale has a decimal comma, which the awk must ignore
    language: Literal["awk", "jq"] = "awk"
    only_picks: bool = False  # it prints the lines that the real program need see


@runs_in("stages.summaries", "refuse_columns")
class RefuseColumns(NamedTuple):
    """Pass on the text, but raise `Inexact` if it has a byte that an event cannot carry."""


class EventKind(NamedTuple):
    """How the events of one kind can be made fewer. Columns are counted from 0, after the kind's number."""

    columns: int
    key: int = -1  # the column by which they are grouped, if any
    # Either all the other columns are added up, and each key has one event that begins with its count:
    adds: bool = False
    # or only some events are kept: each key's first, and
    keeps_last: bool = False  # its last; with `adds`, as an event of zeros
    extreme: Literal[-1, 0, 1] = 0  # those that may have its least or greatest
    value: int = -1  # in this column,
    keeps_ties: bool = False  # even if an earlier one had as much
    zero_resets: bool = False  # the program takes a value of 0 for "none yet"
    scales: tuple[Scale, ...] = ()  # for sums that are made in order, one for each


@runs_in("stages.summaries", "summarise", "summaries", "fields")
class Summarise(NamedTuple):
    """Replace events by fewer, which leave a program in the same state. Raises `Inexact` where it cannot be sure.

    With several kinds, and in what it prints, an event begins with the number of its kind.
    """

    kinds: tuple[EventKind, ...]
    merges: bool = False  # it reads what others have printed, and makes sure that the whole sums are exact
    in_order: bool = False  # it reads every event, in order, and so rounds sums of fractions just as awk would


EventStep = Union[RefuseColumns, Summarise]
