"""awk's regular expressions and field separators, as operators of a Script."""

import os
import re
from functools import reduce
from itertools import product

from pmux.plan.languages import regex_syntax as syntax
from pmux.plan.languages.regexes import Need, translate
from pmux.worker.wire.expressions import COLUMN, Node, node
from pmux.worker.wire.filters import Regex

_PIECE = r"(?s)\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]|\\.|."
_ESCAPED = {"t": "\t", "r": "\r", "/": "/"}
_MOST_CHOICES = 6


class Uncompilable(Exception):
    """Only the real program is sure to do this right."""


class Patterns:
    def __init__(self) -> None:
        self.needs_gawk = False
        self.reads_letters = False

    def _extended(self, pattern: str) -> str:
        """As `grep -E` spells it."""
        pieces = []
        for piece in re.findall(_PIECE, pattern):
            if piece[0] == "[" and "\\" in piece:
                piece = _bracket(piece)
            elif piece[0] == "\\" and piece[1:] in _ESCAPED:
                piece = _ESCAPED[piece[1]]
            elif piece[0] == "\\" and piece[1:] not in [*"\\.[]()*+?{}|^$sSwW"]:
                raise Uncompilable
            self.needs_gawk |= piece in ("{", "}", r"\s", r"\S", r"\w", r"\W")
            pieces.append(piece)
        self.reads_letters |= bool(re.search(r"\[.*([^\d]-|\[:)|\\[sSwW]", pattern))
        return "".join(pieces)

    def _regex(self, pattern: str, need: Need) -> Regex:
        if not (regex := translate([self._extended(pattern)], "E", "utf8", need)):
            raise Uncompilable
        # gawk reads characters, and mawk bytes.
        return regex._replace(ascii_only=regex.ascii_only or regex.utf8, doubt=b"")

    def found(self, text: Node, pattern: str) -> Node:
        try:
            parser = syntax.Parser("E", False, "utf8")
            choices = [sets for branch in parser.parse(self._extended(pattern)) for sets in _spelt_out(branch)]
            tests = [_simple_test(text, sets) for sets in choices]
            if len(tests) <= _MOST_CHOICES and not parser.uses_locale:
                return reduce(lambda one, other: node("or", one, other), tests)
        except syntax.Unsupported:
            pass
        return node("matches", text, self._regex(pattern, "lines"))

    def replaced(self, text: Node, pattern: str, replacement: str, every: bool) -> Node:
        regex = self._regex(pattern, "match")
        if "\\" in replacement or "\n" in replacement or (every and regex.may_be_empty and replacement):
            raise Uncompilable
        return node("replace", text, regex, os.fsencode(replacement.replace("$", "$$").replace("&", "${0}")), every)

    def split(self, text: Node, separator: str, is_regex: bool) -> tuple[Node, bytes]:
        """A text and the byte that parts it in the same way; none for runs of blanks."""
        if not separator.isascii() or separator in ("", "\n", "\\") or (is_regex and separator in " .^$*+?|([{"):
            raise Uncompilable
        if len(separator) == 1:
            return text, separator.encode().strip(b" ")
        regex = self._regex(separator, "match")
        root = syntax.Parser("E", False, "utf8").parse(self._extended(separator))
        if regex.may_be_empty or any(isinstance(each, str) for each in syntax.walk(syntax.Choice(root))):
            raise Uncompilable
        sets = [branch[0] for branch in root if len(branch) == 1 and isinstance(branch[0], frozenset)]
        if len(sets) < len(root) or regex.ascii_only:
            return node("divide", text, regex), COLUMN
        members = bytes(sorted(frozenset().union(*sets)))
        return (text, members) if len(members) == 1 else (node("divide", text, members), COLUMN)


def _bracket(typed: str) -> str:
    """In awk, unlike grep, a backslash escapes there too."""
    opening = "[^" if typed.startswith("[^") else "["
    members = re.findall(r"(?s)\\.|\[:\w+:\]|\w-\w|.", typed[len(opening) : -1])
    if "-" in members[1:-1] or any(each[0] == "\\" and each[1] not in [*_ESCAPED, *"\\.[]-"] for each in members):
        raise Uncompilable
    plain = {_ESCAPED.get(each[1], each[1]) if each[0] == "\\" else each for each in members}
    ordered = sorted(plain, key=lambda each: (each != "]", each == "-", each == "[", each in "^:.=", each))
    if ordered[0] == "^":
        raise Uncompilable
    return f"{opening}{''.join(ordered)}]"


def _spelt_out(branch: list[syntax.Node]) -> list[list[syntax.Node]]:
    """With its groups and fixed repeats written out."""
    options: list[list[list[syntax.Node]]] = []
    for item in branch:
        if isinstance(item, syntax.Choice):
            options.append([sets for inner in item.branches for sets in _spelt_out(inner)])
        elif isinstance(item, syntax.Repeat) and item.least == item.most:
            options.append([[item.body] * item.least])
        else:
            options.append([[item]])
    if reduce(lambda count, option: count * len(option), options, 1) > _MOST_CHOICES:
        raise syntax.Unsupported
    return [[item for items in choice for item in items] for choice in product(*options)]


def _simple_test(text: Node, items: list[syntax.Node]) -> Node:
    """For a literal, or sets of ASCII characters at one end of the text."""
    at_start, at_end = items[:1] == ["^"], items[-1:] == ["$"]
    inner = items[at_start : len(items) - at_end]
    sets = [bytes(item) for item in inner if isinstance(item, frozenset) and max(item) < syntax.BEYOND_ASCII]
    if len(sets) == len(inner) and (at_start or at_end):
        return node("fits", text, tuple(sets), at_start, at_end)
    if len(sets) == len(inner) == len(literal := b"".join(sets)) > 0:
        return node("holds", text, literal)
    raise syntax.Unsupported
