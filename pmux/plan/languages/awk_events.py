"""Splitting an awk program that remembers earlier lines in two: one that prints events, and one that acts on them.

The first treats each line alone, and so can run on the hosts. An event holds just the values of a line that the
second uses. Where the program only adds up, or looks for firsts, lasts and extremes, most events can be left out.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pmux.plan.languages.awk_program import (
    RECORD,
    AwkProgram,
    changed_in,
    names_in,
    operands,
    ops_in,
    reads_record,
    statements_of,
    targets,
    unescaped,
)
from pmux.plan.languages.awk_syntax import COMPARISONS, EMPTY, walk
from pmux.worker.wire.expressions import Node, node

Type = Literal["whole", "number", "text", "input", "unsure"]  # `whole` is a number that prints exactly
ONE, ZERO, NOTHING = node("number", "1"), node("number", "0"), node("string", "")
_BETWEEN = node("string", r"\037")
_WHOLE = {*COMPARISONS, "~", "!~", "!", "&&", "||", "regex", "length", "index"}
_TEXT = {"string", "concat", "substr", "tolower", "toupper", "sprintf"}


class Unsplittable(Exception):
    pass


def column(number: int) -> Node:
    return node("field", node("number", str(number)))


def variable(name: str) -> Node:
    return node("variable", name)


def as_event(number: int | None, values: list[Node]) -> Node:
    parts = [node("string", str(number))] * (number is not None) + values or [NOTHING]
    return node("print", node("concat", *[each for part in parts for each in (_BETWEEN, part)][1:], NOTHING))


class LineValues:
    """Which expressions depend on the line alone, and of what type they are. `state` names all that do not."""

    def __init__(self, program: AwkProgram, state: set[str]) -> None:
        self.state = state
        self._locals = changed_in(program.main) - state
        self._sources: dict[str, list[Node | None]] = {}
        for each in walk(node("block", *program.settings, program.main)):
            for target in targets(each):
                name = "$" if target.op == "field" else target.args[0]
                is_edit = each.op == "call" and each.args[0] in ("sub", "gsub", "split")
                source = each.args[2] if each.op == "assign" and each.args[0] == "=" else each
                self._sources.setdefault(name, []).append(None if is_edit else source)
        self._given = {name for name, _ in program.options}
        texts = (unescaped(each.args[0]) for each in walk(program.main) if each.op == "string")
        if any(text is None for text in texts) or "NF" in self._sources:
            raise Unsplittable

    def is_pure(self, tree: Node) -> bool:
        return not (names_in(tree) & self.state or ops_in(tree) & {"print", "printf", "exit"})

    def varies(self, tree: Node) -> bool:
        return reads_record(tree) or bool(names_in(tree) & self._locals)

    def type_of(self, tree: Node, seen: frozenset[str] = frozenset()) -> Type:
        op = tree.args[0] if tree.op == "call" else tree.op
        if (
            op in _WHOLE
            or tree == variable("NF")
            or (op == "number" and tree.args[0].isdigit() and len(tree.args[0]) < 9)
        ):
            return "whole"
        if op in _TEXT:
            return "text"
        if op not in ("field", "variable", "item", "choose", "gensub"):
            return "number"
        name = "$" if op == "field" else tree.args[0]
        sources = list(tree.args[1:]) if op == "choose" else self._sources.get(name, []) * (name not in seen)
        types = {self.type_of(source, seen | {name}) if source else "unsure" for source in sources}
        if op == "field" or (op == "variable" and name in self._given):
            types.add("unsure" if types else "input")
        if types and types <= {"whole", "number"}:
            return "number" if "number" in types else "whole"
        if types & {"whole", "number"}:
            raise Unsplittable  # as text, a number may lose digits
        return types.pop() if len(types) == 1 else "unsure"

    def sent(self, tree: Node) -> Node:
        """The value as an event's column."""
        if changed_in(tree) or any(each.op == "string" and "\\n" in each.args[0] for each in walk(tree)):
            raise Unsplittable
        return node("call", "sprintf", node("string", "%.17g"), tree) if self.type_of(tree) == "number" else tree

    def received(self, tree: Node, at: Node, as_text: bool) -> Node:
        """The same value again, from that column. With `as_text`, it will not be compared or kept."""
        kind = self.type_of(tree)
        if kind in ("whole", "number"):
            return node("+", at, ZERO)
        if kind == "unsure" and not as_text:
            raise Unsplittable
        return at if kind == "input" or as_text else node("concat", at, NOTHING)


class Columns:
    """Rewrites a statement to take what it needs of the line from an event, whose first value is in `first`."""

    def __init__(self, values: LineValues, first: int) -> None:
        self.trees: list[Node] = []
        self._values = values
        self._first = first

    def place_of(self, tree: Node) -> int:
        if tree not in self.trees:
            self.trees.append(tree)
        return self.trees.index(tree)

    def lifted(self, tree: Node, as_text: bool = False) -> Node:
        values, (op, args) = self._values, tree
        if op == "print" and not args:
            return node("print", self.lifted(RECORD, True))
        if op == "item" and len(args) > 2:
            return node("item", args[0], self.lifted(key_of(tree) or NOTHING, True))
        if op == "in" and len(args) > 2:
            return node("in", args[0], self.lifted(key_of(tree) or NOTHING, True))
        is_value = op not in ("block", "do", "if", "while", "repeat", "for", "each", "next", "delete")
        is_whole = is_value and values.is_pure(tree) and values.varies(tree) and not changed_in(tree)
        # The parts of a sum are shorter to send than its seventeen digits.
        if is_whole and (tree in self.trees or op in ("field", "variable", "item") or values.type_of(tree) != "number"):
            return values.received(tree, column(self._first + self.place_of(tree)), as_text)
        splits = op == "call" and args[0] == "split" and len(args) == 3
        if op == "field" or splits or any(target.op == "field" for target in targets(tree)):
            raise Unsplittable
        inner = {id(operand) for operand in operands(tree)}
        only_reads = op in ("print", "concat", "item", "in", "+", "-", "*", "/") or (op == "assign" and args[0] != "=")
        return Node(op, tuple(self.lifted(arg, only_reads) if id(arg) in inner else arg for arg in args))


def key_of(target: Node) -> Node | None:
    """The subscripts of an item or an `in`, as one."""
    if target.op not in ("item", "in"):
        return None
    first, *others = target.args[1:]
    return (
        node("concat", first, *(each for other in others for each in (variable("SUBSEP"), other))) if others else first
    )


class Halves(NamedTuple):
    events: Node  # the rules of the first program
    actions: list[Node]  # for each kind of event


def narrowed(program: AwkProgram, counts_lines: bool) -> Halves:
    """One event for each line that a rule may act on."""
    main = program.main
    values = LineValues(program, program.state | changed_in(main) - {"$"})
    rules = list(main.args)
    guards = [rule.args[0] for rule in rules if rule.op == "if" and values.is_pure(rule.args[0])]
    filters = len(guards) == len(rules) and not (counts_lines or changed_in(node("block", *guards)))
    if filters and len(rules) == 1:
        rules = [rules[0].args[1]]
    columns = Columns(values, 1)
    action = columns.lifted(node("block", *rules))
    if RECORD in columns.trees and not filters:
        raise Unsplittable  # nothing would be gained
    event = as_event(None, list(map(values.sent, columns.trees)))
    for guard in _either(guards) if filters else ():
        event = node("if", guard, event, EMPTY)
    return Halves(event, [action])


def _either(tests: list[Node]) -> Iterator[Node]:
    if tests:
        yield tests[0] if len(tests) == 1 else node("||", tests[0], next(_either(tests[1:])))


def split_guard(statement: Node, values: LineValues) -> Node:
    """`if (PURE && REST) BODY` as two, so that the first test can be made beside the data."""
    if statement.op != "if" or statements_of(statement.args[2]) or statement.args[0].op != "&&":
        return statement
    (first, rest), body = statement.args[0].args, statement.args[1]
    return node("if", first, node("if", rest, body, EMPTY), EMPTY) if values.is_pure(first) else statement
