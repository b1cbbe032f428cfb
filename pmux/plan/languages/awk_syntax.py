"""Parsing the part of awk on which gawk and mawk agree, and writing a tree back as text.

Expressions: number, string and regex (each with its text as typed), variable, field, item and in (an array's name,
then subscripts), assign (operator, target, value), before and after (`++` or `--`, target), call, concat, choose,
and each operator by its own sign, bar `negate`. Statements: block, do, print, printf, if, while, repeat, for, each,
delete, and the single words.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pmux.worker.wire.expressions import Node, node

_TOKEN = re.compile(
    r"""(?:[ \t]|\\\n|\#[^\n]*)*
    ("(?:[^"\\\n]|\\.)*" | (?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w* | [A-Za-z_]\w*\(?
    | [-+*/%^<>=!]= | !~ | && | \|\| | \+\+ | -- | >> | [-+*/%^<>=!~?:;,$(){}[\]|\n] | \Z)""",
    re.VERBOSE | re.ASCII,
)
_REGEX = re.compile(r"(?:\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\\n])*\]|\\.|[^/[\\\n])*(?=/)")
_NUMBER = re.compile(r"(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")  # gawk reads 010 as octal
ARITIES = {
    **dict.fromkeys(["tolower", "toupper", "int", "sqrt", "exp", "log", "sin", "cos"], (1, 1)),
    "length": (0, 1),
    "substr": (2, 3),
    "index": (2, 2),
    "split": (2, 3),
    "sub": (2, 3),
    "gsub": (2, 3),
    "match": (2, 2),
    "sprintf": (1, 99),
    "atan2": (2, 2),
}
_WORDS = """
    BEGIN END BEGINFILE ENDFILE function func if else while for do break continue next nextfile exit return delete in
    getline print printf switch case default and or xor compl lshift rshift asort asorti gensub patsplit strtonum
    typeof isarray mkbool fflush close system rand srand systime strftime mktime
"""
_RESERVED = frozenset([*_WORDS.split(), *ARITIES])
COMPARISONS = ("<", "<=", "==", "!=", ">=", ">")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "^=")
_TARGETS = ("variable", "field", "item")
_DEEPEST = 40
EMPTY = node("block")


class UnreadableAwk(Exception):
    pass


class Rule(NamedTuple):
    kind: str  # BEGIN, END, function, line or range
    pattern: Node | None
    action: Node
    text: str  # as typed


def parse(text: str) -> list[Rule]:
    return list(_Parser(text).rules())


def walk(tree: Node) -> Iterator[Node]:
    yield tree
    for argument in tree.args:
        if isinstance(argument, Node):
            yield from walk(argument)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._end = self._start = 0
        self._token = ""
        self._depth = 0
        self._in_print = False  # where a bare > would redirect
        self._next()

    def _next(self) -> str:
        taken, found = self._token, _TOKEN.match(self._text, self._end)
        if not found:
            raise UnreadableAwk
        self._token, self._start, self._end = found[1], found.start(1), found.end()
        if self._token.endswith("(") and self._token[:-1] in _RESERVED:
            self._token, self._end = self._token[:-1], self._end - 1
        if taken in ("{", "&&", "||", ",", "do", "else"):
            self._skip("\n")
        return taken

    def _eat(self, *tokens: str) -> str:
        return self._next() if self._token in tokens else ""

    def _need(self, token: str) -> None:
        if not self._eat(token):
            raise UnreadableAwk

    def _skip(self, *tokens: str) -> None:
        while self._eat(*tokens):
            pass

    def _name(self) -> str:
        if not self._token.isidentifier() or self._token in _RESERVED:
            raise UnreadableAwk
        return self._next()

    def rules(self) -> Iterator[Rule]:
        self._skip("\n")
        while self._token:
            start, pattern = self._start, None
            kind = self._eat("BEGIN", "END", "function") or "line"
            if kind == "function":
                while self._token not in ("{", ""):
                    self._next()
            elif kind == "line" and self._token != "{":
                pattern = self._expression()
                if self._eat(","):
                    kind, pattern = "range", node("||", pattern, self._expression())
            is_bare = pattern is not None and self._token in ("", ";", "\n")
            action = node("block", node("print")) if is_bare else self._block()
            yield Rule(kind, pattern, action, self._text[start : self._start])
            self._eat(";")
            self._skip("\n")

    def _block(self) -> Node:
        self._need("{")
        statements = []
        while not self._eat("}"):
            if not self._eat(";", "\n"):
                statements.append(self._statement())
        return node("block", *statements)

    def _body(self) -> Node:
        self._skip("\n")
        return EMPTY if self._eat(";") else self._statement()

    def _condition(self) -> Node:
        self._need("(")
        condition = self._expression()
        self._need(")")
        return condition

    def _statement(self) -> Node:
        self._descend(1)
        if self._token == "{":
            statement = self._block()
        elif self._eat("if"):
            condition, then = self._condition(), self._body()
            self._skip("\n")
            statement = node("if", condition, then, self._body() if self._eat("else") else EMPTY)
        elif self._eat("while"):
            statement = node("while", self._condition(), self._body())
        elif self._eat("for"):
            statement = self._for()
        else:
            statement = self._simple()
            if self._token != "}" and not self._eat(";", "\n"):
                raise UnreadableAwk
        self._descend(-1)
        return statement

    def _descend(self, levels: int) -> None:
        self._depth += levels
        if self._depth > _DEEPEST:
            raise UnreadableAwk

    def _for(self) -> Node:
        self._need("(")
        start = EMPTY if self._token == ";" else node("do", self._expression())
        if self._eat(")") and (test := start.args[0]).op == "in" and test.args[1].op == "variable":
            return node("each", test.args[1], test.args[0], self._body())
        self._need(";")
        condition = node("number", "1") if self._token == ";" else self._expression()
        self._need(";")
        step = EMPTY if self._token == ")" else node("do", self._expression())
        self._need(")")
        return node("for", start, condition, step, self._body())

    def _simple(self) -> Node:
        if word := self._eat("print", "printf"):
            self._in_print = True
            arguments = [] if self._token in (";", "\n", "}") else self._list()
            self._in_print = False
            arguments = list(arguments[0].args) if len(arguments) == 1 and arguments[0].op == "list" else arguments
            if (word == "printf" and not arguments) or any(argument.op == "list" for argument in arguments):
                raise UnreadableAwk
            return node(word, *arguments)
        if word := self._eat("exit", "return"):
            return node(word) if self._token in (";", "\n", "}") else node(word, self._expression())
        if word := self._eat("next", "break", "continue"):
            return node(word)
        if self._eat("do"):
            body = self._body()
            self._skip("\n")
            self._need("while")
            return node("repeat", body, self._condition())
        if self._eat("delete"):
            return node("delete", self._name(), *(self._enclosed("]") if self._eat("[") else ()))
        return node("do", self._expression())

    def _list(self) -> list[Node]:
        items = [self._expression()]
        while self._eat(","):
            items.append(self._expression())
        return items

    def _enclosed(self, closer: str) -> list[Node]:
        in_print, self._in_print = self._in_print, False
        items = [] if self._token == ")" == closer else self._list()
        self._in_print = in_print
        self._need(closer)
        return items

    def _expression(self) -> Node:
        self._descend(1)
        tree = self._either("||")
        if self._eat("?"):
            then = self._expression()
            self._need(":")
            tree = node("choose", tree, then, self._expression())
        elif tree.op in _TARGETS and (operator := self._eat(*_ASSIGNMENTS)):
            tree = node("assign", operator, tree, self._expression())
        self._descend(-1)
        return tree

    def _either(self, operator: str) -> Node:
        tree = self._either("&&") if operator == "||" else self._test()
        return node(operator, tree, self._either(operator)) if self._eat(operator) else tree

    def _test(self) -> Node:
        """Awks differ on a chain of these, so there may be just one."""
        tree = self._concatenation()
        if self._eat("in"):
            return node("in", self._name(), *(tree.args if tree.op == "list" else [tree]))
        if not (self._in_print and self._token == ">") and (operator := self._eat("~", "!~", *COMPARISONS)):
            return node(operator, tree, self._concatenation())
        return tree

    def _concatenation(self) -> Node:
        parts = [self._arithmetic(0)]
        while self._token[:1] in ('"', "$", "(", ".", "_") or (self._token[:1].isalnum() and self._token != "in"):
            parts.append(self._arithmetic(0))
        return parts[0] if len(parts) == 1 else node("concat", *parts)

    def _arithmetic(self, level: int) -> Node:
        tree = self._unary() if level else self._arithmetic(1)
        while operator := self._eat(*(("*", "/", "%") if level else ("+", "-"))):
            tree = node(operator, tree, self._unary() if level else self._arithmetic(1))
        return tree

    def _unary(self) -> Node:
        if operator := self._eat("!", "-", "+"):
            operand = self._unary()
            if operator == "+":
                return node("*", operand, node("number", "1"))
            return node("!" if operator == "!" else "negate", operand)
        if operator := self._eat("++", "--"):
            return node("before", operator, self._target(self._primary()))
        tree = self._primary()
        if operator := self._eat("++", "--"):
            tree = node("after", operator, self._target(tree))
        return node("^", tree, self._unary()) if self._eat("^") else tree

    def _target(self, tree: Node) -> Node:
        if tree.op not in _TARGETS:
            raise UnreadableAwk
        return tree

    def _primary(self) -> Node:
        token = self._token
        if token in ("/", "/="):
            if not (found := _REGEX.match(self._text, self._start + 1)):
                raise UnreadableAwk
            self._end = found.end() + 1
            self._next()
            return node("regex", found[0])
        if token.startswith('"') or _NUMBER.fullmatch(token):
            return node("string", self._next()[1:-1]) if token[0] == '"' else node("number", self._next())
        if self._eat("$"):
            return node("field", self._primary())
        if self._eat("("):
            if not (items := self._enclosed(")")):
                raise UnreadableAwk
            return items[0] if len(items) == 1 else node("list", *items)
        if token in ARITIES or token in ("gensub", "strtonum", "asort", "asorti") or token[1:].endswith("("):
            name = self._next().rstrip("(")
            arguments = self._enclosed(")") if name != token or self._eat("(") else []
            least, most = ARITIES.get(name, (0, 99))
            if not least <= len(arguments) <= most:
                raise UnreadableAwk
            return node("call", name, *arguments)
        name = self._name()
        return node("item", name, *self._enclosed("]")) if self._eat("[") else node("variable", name)


_FORMS = {
    "number": "{0}",
    "string": '"{0}"',
    "regex": "/{0}/",
    "variable": "{0}",
    "field": "$({0})",
    "do": "{0}",
    "item": "{0}[{rest}]",
    "in": "(({rest}) in {0})",
    "call": "{0}({rest})",
    "!": "(!{0})",
    "negate": "(-{0})",
    "assign": "({1} {0} {2})",
    "before": "({0}{1})",
    "after": "({1}{0})",
    "choose": "({0} ? {1} : {2})",
    "print": "print {all}",
    "printf": "printf {all}",
    "exit": "exit {all}",
    "while": "while ({0}) {{{1}}}",
    "if": "if ({0}) {{{1}}} else {{{2}}}",
    "repeat": "do {{{0}}} while ({1})",
    "each": "for ({0} in {1}) {{{2}}}",
    "for": "for ({0}; {1}; {2}) {{{3}}}",
    "next": "next",
    "break": "break",
    "continue": "continue",
}


def text_of(tree: Node) -> str:
    parts = [text_of(argument) if isinstance(argument, Node) else argument for argument in tree.args]
    for place, argument in enumerate(tree.args):
        if isinstance(argument, Node) and argument.op == "regex" and (tree.op == "concat" or not place):
            parts[place] = f"({parts[place]})"  # or its slash could be read as a division
    if tree.op in ("block", "concat"):
        return "\n".join(parts) if tree.op == "block" else f"({' '.join(parts)})"
    if tree.op == "delete":
        return f"delete {parts[0]}" + f"[{', '.join(parts[1:])}]" * (len(parts) > 1)
    if tree.op == "field" and tree.args[0].op == "number":
        return f"${parts[0]}"
    form = _FORMS.get(tree.op, f"({{0}} {tree.op} {{1}})")
    return form.format(*parts, all=", ".join(parts), rest=", ".join(parts[1:]))
