"""Compiling an awk program that treats each line alone to a Script. Variables give way to their values."""

import os
import re
from typing import Literal, NamedTuple

from pmux.plan.languages.awk_patterns import Patterns, Uncompilable
from pmux.plan.languages.awk_program import RECORD, AwkProgram, changed_in, ops_in, statements_of, unescaped
from pmux.plan.languages.awk_syntax import COMPARISONS, walk
from pmux.worker.wire.expressions import Node, Script, concatenation, node

_LARGEST = 600  # nodes in one value, with every variable written out
_SPECIFIER = r"(%%|%[-0 +]*\d{0,3}(?:\.\d{1,2})?[sdifeg])"
_TRUE, _FALSE = node("truth", True), node("truth", False)


class Value(NamedTuple):
    # input    text that counts as a number if it looks like one
    # item     the same, but an empty one may be unset, and so 0
    # either   text or input, which only a comparison would tell apart
    kind: Literal["number", "truth", "text", "input", "item", "either"]
    tree: Node


class _Split(NamedTuple):
    text: Node
    separator: bytes


Scope = dict[str, Value | _Split]  # by name; fields that have been given values are under `$1` and so on


def compiled(program: AwkProgram) -> Script | None:
    try:
        compiler = _Compiler(program)
        statements, _ = compiler.run(statements_of(program.main))
    except (Uncompilable, RecursionError):
        return None
    ops = ops_in(node("block", *statements))
    reads_letters = bool(ops & {"lower", "upper"}) or compiler.patterns.reads_letters
    reads_numbers = bool(ops & {"value", "compare inputs", "is true", "digits", "format"})
    return Script(tuple(statements), reads_numbers, reads_letters, compiler.patterns.needs_gawk)


def _text(text: str) -> Node:
    return node("text", os.fsencode(text))


def _number(number: float) -> Node:
    return node("number", float(number))


class _Compiler:
    def __init__(self, program: AwkProgram) -> None:
        self.patterns = Patterns()
        self._scope: Scope = {"$0": Value("input", node("line"))}
        self._scope |= {
            name: Value("text", _text(text)) for name, text in (("FS", " "), ("OFS", " "), ("SUBSEP", "\x1c"))
        }
        for name, typed in program.options:
            if (text := unescaped(typed)) is None or (name, text) == ("FS", "t"):  # some awks take -Ft for a tab
                raise Uncompilable
            is_plain_number = re.fullmatch(r"0|[1-9]\d{0,8}", text, re.ASCII) and name not in ("FS", "OFS")
            self._scope[name] = Value("number", _number(int(text))) if is_plain_number else Value("input", _text(text))
        self.run(program.settings)

    def run(self, statements: list[Node]) -> tuple[list[Node], Node]:
        """What they print, and on which lines the statements after them are reached."""
        made: list[Node] = []
        for position, (op, args) in enumerate(statements):
            if op == "next":
                return made, _FALSE
            if op == "if":
                branches, going = self._branch(*args)
                made += branches
                if going != _TRUE:
                    rest, later = self.run(statements[position + 1 :])
                    return made + [node("when", going, *rest)] * bool(rest), node("and", going, later)
            elif op == "print":
                between = self.text(node("variable", "OFS"))
                made.append(self._print([part for each in args or [RECORD] for part in (between, self.text(each))][1:]))
            elif op == "printf":
                *parts, last = self._formatted(*args)
                made.append(self._print([*parts, node("text", last.args[0][:-1])]))
            elif op == "for":
                made.append(self._loop(*args))
            elif op == "do":
                value = self._do(args[0])  # it may end the real awk, though nothing prints it
                made += [node("check", value.tree)] if value and ops_in(value.tree) & {"/", "%", "field"} else []
            else:
                raise Uncompilable
        return made, _TRUE

    def _print(self, parts: list[Node]) -> Node:
        text = concatenation(parts)
        return node("print", *(text.args if text.op == "concat" else [text]))

    def _branch(self, condition: Node, then: Node, otherwise: Node) -> tuple[list[Node], Node]:
        test, before = self.truth(condition), self._scope
        made, goings, scopes = [], [], []
        for when, body in ((test, then), (node("not", test), otherwise)):
            self._scope = dict(before)
            statements, going = self.run(statements_of(body))
            made += [node("when", when, *statements)] * bool(statements)
            goings.append(going)
            scopes += [self._scope] * (going != _FALSE)
        self._scope = dict(scopes[0] if scopes else before)
        for name in scopes[0].keys() | scopes[1].keys() if len(scopes) == 2 else ():
            one, other = scopes[0].get(name), scopes[1].get(name)
            if one == other:
                continue
            if name.startswith("$") and not (one and other):
                raise Uncompilable
            self._scope.pop(name, None)
            if isinstance(one, Value) and isinstance(other, Value):
                self._set(name, self._chosen(test, one, other))
        if _FALSE in goings and _TRUE in goings:
            return made, test if goings[0] == _TRUE else node("not", test)
        return made, _TRUE if goings == [_TRUE, _TRUE] else node("choose", test, *goings)

    def _chosen(self, test: Node, one: Value, other: Value) -> Value:
        kinds = {one.kind, other.kind}
        if kinds <= {"number", "truth"}:
            return Value("number", node("choose", test, self._as_number(one), self._as_number(other)))
        if kinds & {"number", "truth"}:
            raise Uncompilable
        return Value(one.kind if len(kinds) == 1 else "either", node("choose", test, one.tree, other.tree))

    def _loop(self, start: Node, condition: Node, step: Node, body: Node) -> Node:
        """`for (i = A; i <= B; i++)`, if no turn depends on an earlier one."""
        if condition.op not in ("<", "<=") or (counter := condition.args[0]).op != "variable":
            raise Uncompilable
        steps = [node("do", node(when, "++", counter)) for when in ("before", "after")]
        changed = changed_in(body)
        if step not in steps or changed & {"$", "NF", counter.args[0]} or "turn" in self._scope:
            raise Uncompilable
        self.run([start])
        first = self.value(counter)
        self._scope = {name: value for name, value in self._scope.items() if name not in changed}
        before, last = dict(self._scope), self.value(condition.args[1])
        if {first.kind, last.kind} != {"number"} or counter in walk(condition.args[1]):
            raise Uncompilable
        self._scope |= dict.fromkeys([counter.args[0], "turn"], Value("number", node("turn")))
        statements, going = self.run(statements_of(body))
        if going != _TRUE:
            raise Uncompilable
        self._scope = {name: value for name, value in before.items() if name != counter.args[0]}
        return node(
            "each", first.tree, node("-", last.tree, _number(1)) if condition.op == "<" else last.tree, *statements
        )

    def _do(self, tree: Node) -> Value | None:
        """An expression that may change something, as a statement or as the value that one assigns."""
        op, args = tree
        if op == "assign":
            value = self._do(args[2]) if args[0] == "=" else self.value(node(args[0][0], args[1], args[2]))
            if value is None:
                raise Uncompilable
            self._assign(args[1], value)
            return value
        if op == "call" and args[0] == "split":
            separator = args[3] if len(args) > 3 else node("variable", "FS")
            self._scope[args[2].args[0]] = split = self._split(self.text(args[1]), separator)
            return Value("number", node("parts", *split))
        if op == "call" and args[0] in ("sub", "gsub"):
            target = args[3] if len(args) > 3 else RECORD
            if (old := self.value(target)).kind in ("number", "truth"):
                raise Uncompilable
            new = self.patterns.replaced(old.tree, self._pattern(args[1]), self._constant(args[2]), args[0] == "gsub")
            self._assign(target, Value("text" if old.kind == "text" else "either", new))
            return None
        return self.value(tree)

    def _assign(self, target: Node, value: Value) -> None:
        if target == RECORD:
            self._scope = {name: each for name, each in self._scope.items() if not name.startswith("$")}
            self._set("$0", Value("either", self._as_text(value)))
        elif target.op == "field" and target.args[0].op == "number" and target.args[0].args[0].isdigit():
            self._set(f"${target.args[0].args[0]}", value if value.kind != "input" else value._replace(kind="either"))
        elif target.op == "variable" and target.args[0] != "NF":
            self._set(target.args[0], value)
        else:
            raise Uncompilable

    def _set(self, name: str, value: Value) -> None:
        if any(number > _LARGEST for number, _ in enumerate(walk(value.tree))):
            raise Uncompilable
        self._scope[name] = value

    def _constant(self, tree: Node) -> str:
        if (value := self.value(tree)).tree.op != "text":
            raise Uncompilable
        return os.fsdecode(value.tree.args[0])

    def _pattern(self, tree: Node) -> str:
        return tree.args[0] if tree.op == "regex" else self._constant(tree)

    def _split(self, text: Node, separator: Node) -> _Split:
        return _Split(*self.patterns.split(text, self._pattern(separator), is_regex=separator.op == "regex"))

    def _record(self) -> Value:
        """As it was read or assigned: to put changed fields together again is left to the real awk."""
        record = self._scope["$0"]
        if sum(name.startswith("$") for name in self._scope) > 1 or not isinstance(record, Value):
            raise Uncompilable
        return record

    def _field(self, index: Node) -> Value:
        record, fields = self._scope["$0"], node("variable", "FS")
        assert isinstance(record, Value)
        if index.op != "number" or not index.args[0].isdigit():
            return Value(
                "input", node("field", *self._split(self._record().tree, fields), self.number(index), record.tree)
            )
        if index.args[0] == "0":
            return self._record()
        if isinstance(changed := self._scope.get(f"${index.args[0]}"), Value):
            return changed
        return Value("input", node("part", *self._split(record.tree, fields), _number(int(index.args[0]))))

    def value(self, tree: Node) -> Value:
        op, args = tree
        if op == "number":
            return Value("number", _number(float(args[0])))
        if op == "string" and (text := unescaped(args[0])) is not None:
            return Value("text", _text(text))
        if op == "field":
            return self._field(args[0])
        if tree == node("variable", "NF"):
            return Value("number", node("parts", *self._split(self._record().tree, node("variable", "FS"))))
        if op == "variable" and isinstance(known := self._scope.get(args[0]), Value):
            return known
        if op == "item" and len(args) == 2 and isinstance(split := self._scope.get(args[0]), _Split):
            if (index := self.value(args[1])).kind == "number":
                return Value("item", node("part", *split, index.tree))
        elif op in ("+", "-", "*", "/", "%", "negate"):
            return Value("number", node(op, *map(self.number, args)))
        elif op in ("&&", "||", "!"):
            return Value("truth", node({"&&": "and", "||": "or", "!": "not"}[op], *map(self.truth, args)))
        elif op in ("~", "!~", "regex"):
            subject, pattern = (RECORD, tree) if op == "regex" else args
            found = self.patterns.found(self.text(subject), self._pattern(pattern))
            return Value("truth", node("not", found) if op == "!~" else found)
        elif op in COMPARISONS:
            return Value("truth", self._compared(op, self.value(args[0]), self.value(args[1])))
        elif op == "choose":
            return self._chosen(self.truth(args[0]), self.value(args[1]), self.value(args[2]))
        elif op == "concat":
            return Value("text", concatenation(list(map(self.text, args))))
        elif op == "call":
            return self._call(*args)
        raise Uncompilable

    def _compared(self, operator: str, *values: Value) -> Node:
        kinds = {value.kind for value in values}
        if "text" in kinds:
            return node("compare texts", operator, *map(self._as_text, values))
        if kinds <= {"number", "truth"}:
            return node("compare numbers", operator, *map(self._as_number, values))
        if "either" in kinds:
            raise Uncompilable
        trees = [self._as_number(value) if value.kind == "truth" else value.tree for value in values]
        trees = [
            node("filled", tree) if value.kind == "item" else tree for value, tree in zip(values, trees, strict=True)
        ]
        return node("compare inputs", operator, *trees)

    def _call(self, name: str, *args: Node) -> Value:
        if name == "length":
            return Value("number", node("length", self.text(args[0] if args else RECORD)))
        if name == "substr":
            return Value("text", node("substring", self.text(args[0]), *map(self.number, args[1:])))
        if name == "index" and (sought := self._constant(args[1])) and "\n" not in sought:
            return Value("number", node("index", self.text(args[0]), os.fsencode(sought)))
        if name in ("tolower", "toupper"):
            return Value("text", node(name.removeprefix("to"), self.text(args[0])))
        if name == "int":
            return Value("number", node("int", self.number(args[0])))
        if name == "sprintf":
            return Value("text", concatenation(self._formatted(*args)))
        raise Uncompilable

    def _formatted(self, template: Node, *args: Node) -> list[Node]:
        """Its last part is a constant."""
        pieces = re.split(_SPECIFIER, self._constant(template), flags=re.ASCII)
        specifiers = [piece for piece in pieces[1::2] if piece != "%%"]
        if len(specifiers) != len(args) or any("%" in piece for piece in pieces[::2]):
            raise Uncompilable
        parts, waiting = [], list(reversed(args))
        for position, piece in enumerate(pieces):
            if position % 2 == 0 or piece == "%%":
                parts.append(_text(piece.replace("%%", "%")))
            elif piece == "%s":
                parts.append(self.text(waiting.pop()))
            elif (piece[-1] == "s" and set(piece[1:2]) & set("0 +")) or (piece[-1] in "di" and "." in piece):
                raise Uncompilable
            else:
                operand = self.text(waiting.pop()) if piece[-1] == "s" else self.number(waiting.pop())
                parts.append(node("format", piece.encode(), operand))
        return parts

    def _as_number(self, value: Value) -> Node:
        return value.tree if value.kind == "number" else node("count" if value.kind == "truth" else "value", value.tree)

    def _as_text(self, value: Value) -> Node:
        return node("digits", self._as_number(value)) if value.kind in ("number", "truth") else value.tree

    def number(self, tree: Node) -> Node:
        return self._as_number(self.value(tree))

    def text(self, tree: Node) -> Node:
        return self._as_text(self.value(tree))

    def truth(self, tree: Node) -> Node:
        kind, value = self.value(tree)
        if kind == "either":
            raise Uncompilable
        if kind == "number":
            return node("compare numbers", "!=", value, _number(0))
        if kind == "text":
            return node("compare texts", "!=", value, _text(""))
        return value if kind == "truth" else node("is true", value)
