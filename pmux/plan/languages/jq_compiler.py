"""Compiling a jq filter to a Script, for input that has one object on each line.

Wherever the real jq might meet an error, the Script declines the block.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from pmux.plan.languages.awk_patterns import Patterns, Uncompilable
from pmux.plan.languages.awk_syntax import walk
from pmux.plan.languages.jq_syntax import COMPARISONS, IDENTITY, UnreadableJq, parse
from pmux.worker.wire.expressions import JsonPath, Node, Script, concatenation, node

_MOST_VALUES = 500
_EMPTY = node("call", "empty")
# What Oniguruma and POSIX read alike, as far as whether there is a match.
_SHARED_REGEX = r"""(?:(?:[\w /:=,@"'.-]|\\[.[\]()*+?|^$]|\[\^?(?:\w-\w|[\w /:.])+\]|\))[*+?]?|[|^$(])+"""


class Value(NamedTuple):
    # path     of the record: the steps
    # json     a scalar of any type, as it was written
    # pieces   of a string: its text and the separator
    # array, object   its values, by name in an object
    kind: Literal["path", "json", "string", "number", "truth", "pieces", "array", "object"]
    held: Any


_RECORD = Value("path", ())
Then = Callable[[Value], list[Node]]


def compiled(text: str, raw: bool, compact: bool) -> Script | None:
    """If only its first `select`s can be compiled, the Script picks out lines for the real jq."""
    try:
        tree = parse(text)
        try:
            return _Compiler(raw, compact).script(tree, only_picks=False)
        except Uncompilable:
            while tree.op == "|":
                tree = tree.args[0]
            if tree.op == "call" and tree.args[0] == "select":
                return _Compiler(raw, compact).script(tree, only_picks=True)
    except (UnreadableJq, Uncompilable, RecursionError):
        pass
    return None


def _text(text: str) -> Node:
    return node("text", text.encode())


def _between(glue: str, parts: list[Node]) -> list[Node]:
    return [each for part in parts for each in (_text(glue), part)][1:]


def _constant(tree: Node, kind: type) -> Any:
    if tree.op != "constant" or type(value := json.loads(tree.args[0])) is not kind or "\n" in str(value):
        raise Uncompilable
    return value


def _listed(tree: Node) -> list[Node]:
    return [*_listed(tree.args[0]), tree.args[1]] if tree.op == "," else [tree]


def _columns(value: Value) -> Iterator[Node]:
    if value.kind in ("array", "object"):
        for inner in value.held if value.kind == "array" else value.held.values():
            yield from _columns(inner)
    elif value.kind != "path":
        yield value.held[0] if value.kind == "pieces" else value.held


class _Compiler:
    def __init__(self, raw: bool, compact: bool) -> None:
        self._raw = raw
        self._compact = compact
        self._paths: dict[JsonPath, None] = {}
        self._count = 0

    def script(self, tree: Node, only_picks: bool) -> Script:
        statements = self._run(tree, _RECORD, (lambda _: [node("print", node("line"))]) if only_picks else self._print)
        reading = node("check", node("read records", tuple(self._paths)))
        return Script((reading, *statements), language="jq", only_picks=only_picks)

    def _print(self, value: Value) -> list[Node]:
        is_scalar = value.kind not in ("array", "object") and value != _RECORD
        if not (is_scalar or self._compact):
            raise Uncompilable
        text = self._as_text(value) if self._raw and is_scalar else self._written(value)
        return [node("print", *(text.args if text.op == "concat" else [text]))]

    def _run(self, tree: Node, given: Value, then: Then) -> list[Node]:
        """For a filter that may give any number of values."""
        op, args = tree
        if op == "|":
            return self._run(args[0], given, lambda value: self._run(args[1], value, then))
        if op == ",":
            return [*self._run(args[0], given, then), *self._run(args[1], given, then)]
        if tree == _EMPTY:
            return []
        if op == "call" and args[0] == "select" and len(args) == 2:
            return self._run(node("if", args[1], IDENTITY, _EMPTY), given, then)
        if op == "if" and args[0].op == "and" and args[2] == _EMPTY:  # the second test may need the first to hold
            first, second = args[0].args
            return self._run(node("if", first, node("if", second, *args[1:]), _EMPTY), given, then)
        if op == "//" and args[1] == _EMPTY:
            return self._run(node("|", args[0], node("call", "select", IDENTITY)), given, then)
        if op == "if":
            test = self._truth(self._value(args[0], given))
            made = [(test, self._run(args[1], given, then)), (node("not", test), self._run(args[2], given, then))]
            return [node("when", when, *body) for when, body in made if body] or [node("check", test)]
        value = self._value(tree, given)
        checks = [node("check", column) for column in _columns(value) if value != given and column.op != "concat"]
        joined = [part for column in _columns(value) if column.op == "concat" for part in column.args]
        return [*checks, *(node("check", part) for part in joined if part.op != "text"), *then(value)]

    def _value(self, tree: Node, given: Value) -> Value:
        """For a filter that gives one."""
        op, args = tree
        self._count += 1
        if self._count > _MOST_VALUES:
            raise Uncompilable
        if op == "identity":
            return given
        if op == "constant":
            is_string = args[0].startswith('"')
            return Value("string", _text(_constant(tree, str))) if is_string else Value("json", _text(args[0]))
        if op == "call":
            return self._call(given, *args)
        if op == "array":
            return Value("array", [self._value(each, given) for each in _listed(args[0])])
        if op == "object":
            members = {
                _constant(key, str): self._value(each, given) for key, each in zip(args[::2], args[1::2], strict=True)
            }
            if 2 * len(members) < len(args):
                raise Uncompilable
            return Value("object", members)
        first = self._value(args[0], given)
        if op == "|":
            result = self._value(args[1], first)
            used = {inner for column in _columns(result) for inner in walk(column)}
            if first != given and not used.issuperset(_columns(first)):  # the real jq could fail on what is dropped
                raise Uncompilable
            return result
        if op in ("index", "slice"):
            return self._index(first, args[1]) if op == "index" else self._slice(first, *args[1:])
        return self._combined(op, first, *(self._value(each, given) for each in args[1:]))

    def _index(self, value: Value, key: Node) -> Value:
        if value.kind == "path":
            is_name = key.op == "constant" and key.args[0].startswith('"')
            path = (*value.held, _constant(key, str if is_name else int))
            self._paths.setdefault(path)
            return Value("path", path)
        if value.kind != "pieces":
            raise Uncompilable
        count = node("parts", *value.held)
        if key.op == "negate" and (back := _constant(key.args[0], int)):
            place = node("-", count, node("number", back - 1.0))
        else:
            place = node("number", _constant(key, int) + 1.0)
        is_there = node(
            "both",
            node("compare numbers", ">=", count, place),
            node("compare numbers", ">", place, node("number", 0.0)),
        )
        return Value("json", node("choose", is_there, node("quoted", node("part", *value.held, place)), _text("null")))

    def _slice(self, value: Value, first: Node, *end: Node) -> Value:
        start = _constant(first, int)
        size = [node("number", float(_constant(each, int) - start)) for each in end]
        return Value("string", node("substring", self._string(value), node("number", start + 1.0), *size))

    def _combined(self, op: str, *values: Value) -> Value:
        kinds = {value.kind for value in values}
        if op == "template" or (op == "+" and "string" in kinds):
            return Value("string", concatenation(map(self._as_text if op == "template" else self._string, values)))
        if op in ("+", "-", "*", "/", "negate"):
            return Value("number", node(op, *map(self._number, values)))
        if op == "%":
            return Value("number", node("json remainder", *map(self._number, values)))
        if op in ("and", "or"):
            return Value("truth", node("both" if op == "and" else "or", *map(self._truth, values)))
        if op in COMPARISONS:
            return Value("truth", node("json compare", op, *map(self._token, values)))
        if op in ("//", "if"):
            return Value("json", node("choose", self._truth(values[0]), *map(self._token, values[-2:])))
        raise Uncompilable

    def _call(self, given: Value, name: str, *args: Node) -> Value:
        if args:
            return self._with_text(given, name, _constant(args[0], str))
        if name in ("@tsv", "@csv") and given.kind == "array":
            cells = [node("json cell", name, self._token(each)) for each in given.held]
            return Value("string", concatenation(_between("\t" if name == "@tsv" else ",", cells)))
        if name in ("tostring", "@text"):
            return Value("string", self._as_text(given))
        if name in ("ascii_downcase", "ascii_upcase"):
            return Value("string", node("ascii case", "lower" if "down" in name else "upper", self._string(given)))
        if name == "not":
            return Value("truth", node("not", self._truth(given)))
        if name == "length":
            return Value("number", node("length", self._string(given)))
        if name == "floor":
            return Value("number", node("floor", self._number(given)))
        if name == "tonumber":
            return Value("number", node("json integer", self._as_text(given)))
        raise Uncompilable

    def _with_text(self, given: Value, name: str, text: str) -> Value:
        data = text.encode()
        if name == "join" and given.kind == "array":
            cells = [node("json cell", name, self._token(each)) for each in given.held]
            return Value("string", concatenation(_between(text, cells)))
        if name in ("startswith", "endswith"):
            sets = tuple(bytes([byte]) for byte in data)
            return Value("truth", node("fits", self._string(given), sets, name == "startswith", name == "endswith"))
        if name == "contains" and data and 0 not in data:
            return Value("truth", node("holds", self._string(given), data))
        if name == "test" and re.fullmatch(_SHARED_REGEX, text, re.ASCII):
            return Value("truth", Patterns().found(self._string(given), text))
        if name == "split" and len(data) == 1:
            return Value("pieces", (self._string(given), data))
        raise Uncompilable

    def _token(self, value: Value) -> Node:
        kind, held = value
        if kind == "path" and held:
            return node("member", held)
        if kind == "string":
            is_constant = held.op == "text"
            return _text(json.dumps(held.args[0].decode(), ensure_ascii=False)) if is_constant else node("quoted", held)
        if kind == "number":
            return node("json digits", held)
        if kind == "truth":
            return node("choose", held, _text("true"), _text("false"))
        if kind != "json":
            raise Uncompilable
        token: Node = held
        return token

    def _written(self, value: Value) -> Node:
        if value == _RECORD:
            return node("compacted")
        if value.kind == "array":
            return concatenation([_text("["), *_between(",", list(map(self._written, value.held))), _text("]")])
        if value.kind == "object":
            names = [self._written(Value("string", _text(name))) for name in value.held]
            values = map(self._written, value.held.values())
            members = [concatenation([name, _text(":"), each]) for name, each in zip(names, values, strict=True)]
            return concatenation([_text("{"), *_between(",", members), _text("}")])
        return self._token(value) if value.kind == "number" else node("json written", self._token(value))

    def _as_text(self, value: Value) -> Node:
        if value.kind in ("string", "number"):
            return self._string(value) if value.kind == "string" else self._token(value)
        return node("json raw", self._token(value))

    def _string(self, value: Value) -> Node:
        return value.held if value.kind == "string" else node("json string", self._token(value))

    def _number(self, value: Value) -> Node:
        return value.held if value.kind == "number" else node("json number", self._token(value))

    def _truth(self, value: Value) -> Node:
        return value.held if value.kind == "truth" else node("json truth", self._token(value))
