"""grep's command line: its options, and the arguments of `pmux grep`."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from pmux.errors import UsageError
from pmux.plan.options import NUMBER, UNRECOGNISED, Arguments
from pmux.worker.wire.steps import PrintFindings

_SHORT = "#A:B:C:D:EFGHILPRTUVZabcd:e:f:hilm:noqrsvwxyz"
_LONG = {
    "after-context=": "A",
    "basic-regexp": "G",
    "before-context=": "B",
    "binary": "U",
    "binary-files=": "binary-files",
    "byte-offset": "b",
    "color?": "color",
    "colour?": "color",
    "context=": "C",
    "count": "c",
    "dereference-recursive": "R",
    "devices=": "D",
    "directories=": "d",
    "exclude=": "exclude",
    "exclude-dir=": "exclude-dir",
    "exclude-from=": "exclude-from",
    "extended-regexp": "E",
    "file=": "f",
    "files-with-matches": "l",
    "files-without-match": "L",
    "fixed-regexp": "F",
    "fixed-strings": "F",
    "group-separator=": "group-separator",
    "help": "help",
    "ignore-case": "i",
    "include=": "include",
    "initial-tab": "T",
    "invert-match": "v",
    "label=": "label",
    "line-buffered": "line-buffered",
    "line-number": "n",
    "line-regexp": "x",
    "max-count=": "m",
    "no-filename": "h",
    "no-group-separator": "no-group-separator",
    "no-ignore-case": "no-ignore-case",
    "no-messages": "s",
    "null": "Z",
    "null-data": "z",
    "only-matching": "o",
    "perl-regexp": "P",
    "quiet": "q",
    "recursive": "r",
    "regexp=": "e",
    "silent": "q",
    "text": "a",
    "version": "V",
    "with-filename": "H",
    "word-regexp": "w",
}

VALUE_OPTIONS = frozenset(
    [f"-{letter}" for letter in _SHORT if letter + ":" in _SHORT]
    + [f"--{name[:-1]}" for name in _LONG if name.endswith("=")]
)
_FILTERS = frozenset({"include", "exclude", "exclude-dir", "exclude-from"})
CONTEXT = frozenset({"A", "B", "C", NUMBER})
PRINTING = CONTEXT | {"n", "H", "group-separator", "no-group-separator"}
_MOST_CONTEXT = 1000  # lines; so many are kept at each end of each block


class GrepCall(NamedTuple):
    options: tuple[str, ...]  # each pattern follows `-e`, each pattern file `-f`
    files: tuple[str, ...]
    quiet: bool
    no_messages: bool
    follow_links: bool
    names: bool | None  # -H, -h or neither
    pattern_files: tuple[str, ...]
    filters: tuple[tuple[str, str], ...] = ()  # pmux applies them, since grep sees no name for a compressed file


def read_grep_arguments(args: Sequence[str]) -> Arguments:
    """The arguments, with a pattern that was an operand turned into `-e`, so that operands are files."""
    arguments = Arguments(args, _SHORT, _LONG, abbreviate=True)
    if arguments.operands and not arguments.keys & {"e", "f"}:
        arguments.options.append(("e", arguments.operands.pop(0)))
        arguments.keys |= {"e"}
    return arguments


def spell_options(arguments: Arguments, without: frozenset[str]) -> tuple[str, ...]:
    words: list[str] = []
    for key, value in arguments.options:
        if key in without:
            continue
        if len(key) > 1:
            words.append(f"--{key}" if value is None else f"--{key}={value}")
        else:
            words.append("-C" if key == NUMBER else f"-{key}")
            words += [] if value is None else [value]
    return tuple(words)


def _is_coloured(arguments: Arguments) -> bool:
    """Whether grep colours what it writes to a pipe."""
    return any(when.lower() in ("always", "yes", "force") for when in arguments.values("color")[-1:])


def group_separator(args: Sequence[str]) -> str:
    """What grep prints between the lines of two files."""
    arguments = read_grep_arguments(args)
    if not arguments.keys & CONTEXT or arguments.keys & set("clLq"):
        return ""
    if arguments.last("group-separator", "no-group-separator") == "no-group-separator":
        return ""
    text = ["--", *arguments.values("group-separator")][-1]
    return f"\x1b[36m\x1b[K{text}\x1b[m\x1b[K\n" if _is_coloured(arguments) else f"{text}\n"


def read_printing(args: Sequence[str]) -> PrintFindings | None:
    """None if it has neither line numbers nor context, or only grep can tell what they mean."""
    arguments = read_grep_arguments(args)
    lengths = [(key, value or "") for key, value in arguments.options if key in CONTEXT]
    if not (lengths or "n" in arguments.keys):
        return None
    if not all(value.isascii() and value.isdigit() and len(value) < 9 for _, value in lengths):
        return None
    last = {"C" if key == NUMBER else key: int(value) for key, value in lengths}
    before, after = (last.get(key, last.get("C", 0)) for key in "BA")
    printing = PrintFindings("n" in arguments.keys, before, after, os.fsencode(group_separator(args)))
    shows = printing.numbered or before or after or printing.separator
    return printing if shows and max(before, after) <= _MOST_CONTEXT else None


def split_grep_call(args: Sequence[str]) -> GrepCall:
    arguments = read_grep_arguments(args)
    for option in arguments.values(UNRECOGNISED):
        problem = "needs a value" if option in VALUE_OPTIONS else "is not an option of grep"
        name, equals, _ = option.partition("=")  # a mistyped --env must not show its value
        raise UsageError(f"{name}{equals and '=...'} {problem}")
    if arguments.values("d")[-1:] not in ([], ["recurse"]):
        raise UsageError("pmux grep always searches folders, so -d takes only `recurse`")
    if not arguments.keys & {"e", "f"}:
        raise UsageError("pmux grep needs a pattern")
    # A label is for standard input, which is also how grep gets a compressed file.
    idle = set() if "-" in arguments.operands else {"label"}
    return GrepCall(
        options=spell_options(arguments, without=frozenset("rRdqsHh") | _FILTERS | idle),
        files=tuple(arguments.operands),
        quiet="q" in arguments.keys,
        no_messages="s" in arguments.keys,
        follow_links="R" in arguments.keys,
        names={"H": True, "h": False}.get(arguments.last("H", "h")),
        pattern_files=tuple(arguments.values("f")),
        filters=tuple((key, value or "") for key, value in arguments.options if key in _FILTERS),
    )
