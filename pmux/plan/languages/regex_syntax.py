"""Parse the part of POSIX regular expressions whose meaning is beyond doubt."""

import os
from collections.abc import Iterator
from typing import NamedTuple, Union

from pmux.plan.languages.classes import CLASSES, NEWLINE
from pmux.plan.options import whole_number
from pmux.plan.traits import Charset

BEYOND_ASCII = 128  # in a set of characters: all the others. One of them by itself is this much above its code.
EVERYTHING = frozenset(range(BEYOND_ASCII + 1)) - {NEWLINE}
WORD = frozenset(CLASSES["alnum"] + b"_")
_SHORTHANDS = {"w": WORD, "s": frozenset(CLASSES["space"])}
_WORD_EDGES = {r"\b": r"\b", r"\<": r"\b(?=\w)", r"\>": r"\b(?<=\w)"}
_MOST_REPEATS = 255


class Unsupported(Exception):
    pass


class LocalSet(frozenset[int]):
    """Characters to which the locale may add some beyond ASCII, or from which it may take some."""


class Repeat(NamedTuple):
    body: "Node"
    least: int
    most: int | None
    manner: str = ""  # Perl's: ? for lazy, + for possessive


class Choice(NamedTuple):
    branches: list[list["Node"]]


# A set matches one character. A string is an assertion, as PCRE2 writes it. A number refers back to a group.
Node = Union[frozenset[int], str, int, Repeat, Choice]  # noqa: UP007


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Repeat):
        yield from walk(node.body)
    elif isinstance(node, Choice):
        for branch in node.branches:
            for item in branch:
                yield from walk(item)


class Parser:
    def __init__(self, syntax: str, ignore_case: bool, charset: Charset) -> None:
        self.syntax = syntax  # grep's option: F, G or E
        self.ignore_case = ignore_case
        self.charset = charset
        self.uses_locale = False  # beyond ASCII, the locale decides what it matches
        self.groups = 0
        self.rest = ""
        self._settled: set[int] = set()  # groups that have matched exactly once by this point

    def parse(self, pattern: str) -> list[list[Node]]:
        if "\n" in pattern or self.charset == "other" or (self.ignore_case and not pattern.isascii()):
            raise Unsupported
        try:
            self.rest = os.fsencode(pattern).decode("utf-8" if self.charset.endswith("utf8") else "latin-1")
        except UnicodeError:
            raise Unsupported from None
        if self.syntax == "F":
            return [list(map(self._literal, self.rest))]
        branches = self._branches(depth=0)
        if self.rest:
            raise Unsupported
        return branches

    def _spelt(self, operator: str) -> str:
        return "\\" + operator if self.syntax == "G" and operator != "*" else operator

    def _eat(self, text: str) -> bool:
        found = self.rest.startswith(text)
        self.rest = self.rest.removeprefix(text)
        return found

    def _take(self) -> str:
        if not self.rest:
            raise Unsupported
        char, self.rest = self.rest[0], self.rest[1:]
        return char

    def _at_branch_end(self) -> bool:
        return not self.rest or self.rest.startswith((self._spelt("|"), self._spelt(")")))

    def _branches(self, depth: int) -> list[list[Node]]:
        branches = [self._branch(depth)]
        while self._eat(self._spelt("|")):
            branches.append(self._branch(depth))
        return branches

    def _branch(self, depth: int) -> list[Node]:
        nodes: list[Node] = ["^"] if depth == 0 and self._eat("^") else []
        if depth == 0:
            self._settled = set()
        while not self._at_branch_end():
            # The C library gets assertions inside groups wrong at times, so those are left to grep.
            if depth == 0 and self._eat("$"):
                if not self._at_branch_end():
                    raise Unsupported
                nodes.append("$")
            elif depth == 0 and (assertion := _WORD_EDGES.get(self.rest[:2])):
                self.uses_locale, self.rest = True, self.rest[2:]
                nodes.append(assertion)
            elif depth == 0 and (number := self._back_reference()):
                nodes.append(number)
            else:
                number = self.groups + 1
                nodes.append(node := self._repeated(self._atom(depth)))
                if depth == 0 and isinstance(node, Choice) and sum(isinstance(n, Choice) for n in walk(node)) == 1:
                    self._settled.add(number)
        if not nodes:
            raise Unsupported
        return nodes

    def _back_reference(self) -> int:
        return next((n for n in self._settled if n < 10 and not self.ignore_case and self._eat(f"\\{n}")), 0)

    def _repeated(self, atom: Node) -> Node:
        for operator, least, most in (("*", 0, None), ("+", 1, None), ("?", 0, 1)):
            if self._eat(self._spelt(operator)):
                return Repeat(atom, least, most)
        if not self._eat(self._spelt("{")):
            return atom
        bounds, closed, self.rest = self.rest.partition(self._spelt("}"))
        low, comma, high = bounds.partition(",")
        first, last = whole_number(low), whole_number(high or low)
        if not closed or first is None or not last or not first <= last <= _MOST_REPEATS:
            raise Unsupported
        return Repeat(atom, first, None if comma and not high else last)

    def _group(self, depth: int) -> Choice:
        if depth > 8:
            raise Unsupported
        self.groups += 1
        group = Choice(self._branches(depth + 1))
        if not self._eat(self._spelt(")")):
            raise Unsupported
        return group

    def _local(self, members: frozenset[int]) -> LocalSet:
        self.uses_locale = True
        return LocalSet(members)

    def _atom(self, depth: int) -> Node:
        if self._eat(self._spelt("(")):
            return self._group(depth)
        if self.rest.startswith(("^", "$", *map(self._spelt, "*+?{}"))):
            raise Unsupported
        char = self._take()
        if char == ".":
            return EVERYTHING
        if char == "[":
            return self._bracket()
        if char == "\\":
            char = self._take()
            if char.lower() in _SHORTHANDS:
                members = _SHORTHANDS[char.lower()]
                return self._local(EVERYTHING & members if char.islower() else EVERYTHING - members)
            if char.isalnum() or char in "<>`'" or not char.isascii():
                raise Unsupported
        return self._literal(char)

    def _literal(self, char: str) -> frozenset[int]:
        return self._fold({ord(char)}) if char.isascii() else frozenset({BEYOND_ASCII + ord(char)})

    def _bracket(self) -> frozenset[int]:
        negated, is_local = self._eat("^"), False
        if self.rest.startswith(":") and self.rest[1:].partition("]")[0].endswith(":"):
            raise Unsupported  # grep refuses [:alpha:], as a slip for [[:alpha:]]
        members: set[int] = set()
        while not (members and self._eat("]")):
            if self._eat("[:"):
                name, _, self.rest = self.rest.partition(":]")
                if name not in CLASSES:
                    raise Unsupported
                is_local |= name != "digit"
                members.update(CLASSES[name])
                continue
            first = last = self._take()
            if first == "[" and self.rest.startswith((".", "=")):
                raise Unsupported
            if first == "-" and members and not self.rest.startswith("]"):
                raise Unsupported
            if not self.rest.startswith("-]") and self._eat("-"):
                last = self._take()
                ends = first + last
                same_kind = ends.isdigit() or (ends.isalpha() and (ends.islower() or ends.isupper()))
                if not same_kind or last < first:
                    raise Unsupported
                is_local |= not ends.isdigit() and (self.charset != "ordered utf8" or self.ignore_case)
            if not (first + last).isascii():
                raise Unsupported
            members.update(range(ord(first), ord(last) + 1))
        chosen = EVERYTHING - self._fold(members) if negated else EVERYTHING & self._fold(members)
        if not chosen - {BEYOND_ASCII}:
            raise Unsupported
        return self._local(chosen) if is_local else chosen

    def _fold(self, members: set[int]) -> frozenset[int]:
        return frozenset(members).union(bytes(members).swapcase() if self.ignore_case else b"")
