"""Parsing the everyday part of jq.

The nodes are identity, constant, index and slice (of their first argument), template (texts and filters in turn),
array, object (keys and filters in turn), if, call, negate, and each operator by its own sign.
"""

import json
import re

from pmux.worker.wire.expressions import Node, node

_TOKEN = re.compile(
    r"\s*((?:0|[1-9]\d{0,14})(?:\.\d{0,8}[1-9])?(?![\w.])|[.@]?[A-Za-z_]\w*|[=!<>]=|//|\.(?![.\d])|[-+*/%<>|,:()[\]{}\"?]|\Z)",
    re.ASCII,
)
_TEXT = re.compile(r'(?:[^"\\]|\\[^(])*')
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LEVELS = (("|",), (",",), ("//",), ("or",), ("and",), COMPARISONS, ("+", "-"), ("*", "/", "%"))
_FROM_THE_RIGHT = ("|", "//")
_CONSTANTS = {"true": True, "false": False, "null": None}
_KEYWORDS = "as def if then elif else end and or reduce foreach try catch label import include module __loc__"
IDENTITY = node("identity")


class UnreadableJq(Exception):
    pass


def parse(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.operation()
    parser.need("")
    return tree


def constant(value: object) -> Node:
    """Held as its JSON text, since Python takes 1 and true for equal."""
    return node("constant", json.dumps(value, ensure_ascii=False))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._end = 0
        self._token = ""
        self._next()

    def _next(self) -> str:
        if not (found := _TOKEN.match(self._text, self._end)):
            raise UnreadableJq
        taken, self._token, self._end = self._token, found[1], found.end()
        return taken

    def _eat(self, *tokens: str) -> str:
        return self._next() if self._token in tokens else ""

    def need(self, token: str) -> None:
        if self._token != token:
            raise UnreadableJq
        self._next()

    def _up_to(self, closing: str) -> Node:
        tree = self.operation()
        self.need(closing)
        return tree

    def operation(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self._term()
        tree = self.operation(level + 1)
        while sign := self._eat(*_LEVELS[level]):
            tree = node(sign, tree, self.operation(level + (sign not in _FROM_THE_RIGHT)))
            if sign in COMPARISONS:  # they do not chain
                break
        return tree

    def _term(self) -> Node:
        tree = self._primary()
        while True:
            if self._token[:1] == "." and self._token[1:]:
                tree = node("index", tree, constant(self._next()[1:]))
            elif self._eat("."):
                tree = node("index", tree, self._string())
            elif self._eat("["):
                first = constant(0) if self._token == ":" else self.operation()
                if self._eat(":"):
                    tree = node("slice", tree, first, *[] if self._token == "]" else [self.operation()])
                else:
                    tree = node("index", tree, first)
                self.need("]")
            elif not self._eat("?"):  # which changes nothing unless there is an error, and the real jq deals with those
                return tree

    def _primary(self) -> Node:
        token = self._token
        if token[:1] == "." and token[1:]:
            return IDENTITY
        if token == '"':
            return self._string()
        self._next()
        if token == ".":
            return node("index", IDENTITY, self._string()) if self._token == '"' else IDENTITY
        if token[:1].isdigit():
            return node("constant", token)
        if token in _CONSTANTS:
            return constant(_CONSTANTS[token])
        if token in ("(", "["):
            return self._up_to(")") if token == "(" else node("array", self._up_to("]"))
        if token == "{":
            return self._object()
        if token == "if":
            return self._branches()
        if token == "-":
            return node("negate", self._term())
        if not token.lstrip("@").isidentifier() or token in _KEYWORDS.split():
            raise UnreadableJq
        return node("call", token, *[self._up_to(")")] if self._eat("(") else [])

    def _branches(self) -> Node:
        test, then = self._up_to("then"), self.operation()
        if self._eat("elif"):
            return node("if", test, then, self._branches())
        self.need("else")
        return node("if", test, then, self._up_to("end"))

    def _object(self) -> Node:
        members: list[Node] = []
        while not members or self._eat(","):
            is_name = self._token.isidentifier() and self._token not in _KEYWORDS.split()
            key = constant(self._next()) if is_name else self._string()
            members += [key, self._term() if self._eat(":") else node("index", IDENTITY, key)]
        self.need("}")
        return node("object", *members)

    def _string(self) -> Node:
        if self._token != '"':
            raise UnreadableJq
        parts: list[Node] = []
        while found := _TEXT.match(self._text, self._end):
            try:
                parts.append(constant(json.loads(f'"{found[0]}"').encode().decode()))
            except ValueError:
                raise UnreadableJq from None
            is_last = self._text.startswith('"', found.end())
            if not (is_last or self._text.startswith("\\(", found.end())):
                raise UnreadableJq
            self._end = found.end() + (1 if is_last else 2)
            self._next()
            if is_last:
                break
            parts.append(self.operation())
            if self._token != ")":
                raise UnreadableJq
        return parts[0] if len(parts) == 1 else node("template", *parts)
