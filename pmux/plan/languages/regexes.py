"""Turn POSIX patterns into PCRE2's, where the two are sure to agree.

Patterns are read as grep reads them under C or C.UTF-8: a backslash in brackets is itself, and `\\b` is a word's edge.
"""

from collections.abc import Sequence
from typing import Literal

from pmux.plan.languages.regex_proofs import edge, first_is_longest, groups_agree, may_be_empty
from pmux.plan.languages.regex_syntax import (
    BEYOND_ASCII,
    EVERYTHING,
    WORD,
    Choice,
    Node,
    Parser,
    Repeat,
    Unsupported,
    walk,
)
from pmux.plan.traits import Charset
from pmux.worker.wire.steps import Regex

_LARGEST = 2000  # characters, with repeats written out
_MOST_LITERALS = 8  # each takes a pass over the text

# What must be as POSIX has it: whether a line matches, where the match is too, or its groups as well.
Need = Literal["lines", "match", "groups"]


def for_matching(pattern: str, extended: bool, charset: Charset) -> Regex | None:
    return translate([pattern], "E" if extended else "G", charset, "lines")


def for_replacing(pattern: str, extended: bool, charset: Charset) -> Regex | None:
    return translate([pattern], "E" if extended else "G", charset, "groups")


def translate(
    patterns: Sequence[str], syntax: str, charset: Charset, need: Need, ignore_case: bool = False, whole: str = ""
) -> Regex | None:
    """`syntax` is grep's option for it. `whole` is "word" for -w and "line" for -x."""
    parser = Parser(syntax, ignore_case, charset)
    try:
        root = Choice([branch for pattern in patterns for branch in parser.parse(pattern)])
    except Unsupported:
        return None
    refers_back = any(isinstance(node, int) for node in walk(root))
    if _size(root) > _LARGEST or (refers_back and (len(patterns) > 1 or whole or not groups_agree(root))):
        return None
    if whole == "word":
        # -w wants no word character on either side. That is `\b` only beside a word character.
        if may_be_empty(root) or not edge(root, 1) | edge(root, -1) <= WORD:
            return None
        root = Choice([[r"\b", *branch, r"\b"] for branch in root.branches])
    elif whole == "line":
        root = Choice([["^", *branch, "$"] for branch in root.branches])
    if (need != "lines" and not first_is_longest(root)) or (need == "groups" and not groups_agree(root)):
        return None
    captures = need == "groups" or refers_back
    text = "|".join(_write_all(branch, captures) for branch in root.branches)
    sets = [node for node in walk(root) if isinstance(node, frozenset)]
    is_utf8, (first, *others) = charset == "utf8", root.branches
    required = _required(root, ignore_case)
    return Regex(
        text.encode("utf-8" if is_utf8 else "latin-1"),
        ascii_only=is_utf8 and (parser.uses_locale or whole == "word"),
        utf8=is_utf8 and (may_be_empty(root) or any(max(members) >= BEYOND_ASCII for members in sets)),
        folded=bytes(code for code in b"iks" if is_utf8 and ignore_case and _tells_apart(sets, code)),
        groups=parser.groups * captures,
        may_be_empty=may_be_empty(root),
        once=not others and (first[0] == "^" or first[-1] in ("$", Repeat(EVERYTHING, 0, None))),
        required=required,
        sufficient=bool(required) and all(_letter(node, ignore_case) for branch in root.branches for node in branch),
    )


def _tells_apart(sets: list[frozenset[int]], code: int) -> bool:
    return any((code in members) != (BEYOND_ASCII in members) for members in sets)


def _write_all(nodes: list[Node], captures: bool) -> str:
    return "".join(_write(node, captures) for node in nodes)


def _write(node: Node, captures: bool) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, int):
        return f"\\g{{{node}}}"
    if isinstance(node, Choice):
        return ("(" if captures else "(?:") + "|".join(_write_all(branch, captures) for branch in node.branches) + ")"
    if isinstance(node, Repeat):
        bounds = f"{{{node.least},{node.most or ''}}}"
        return _write(node.body, captures) + {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(bounds, bounds)
    if node == EVERYTHING:
        return "."
    if BEYOND_ASCII in node:
        return f"[^{_write_members(EVERYTHING - node)}\\n]"
    if max(node) > BEYOND_ASCII:
        return f"(?:{chr(max(node) - BEYOND_ASCII)})"  # a repeat must take all its bytes
    return _write_members(node) if len(node) == 1 else f"[{_write_members(node)}]"


def _write_members(codes: frozenset[int]) -> str:
    def write(code: int) -> str:
        return chr(code) if code in WORD else f"\\x{code:02x}"

    starts = sorted(code for code in codes if code - 1 not in codes)
    ends = sorted(code for code in codes if code + 1 not in codes)
    return "".join(write(a) if a == b else f"{write(a)}-{write(b)}" for a, b in zip(starts, ends, strict=True))


def _size(node: Node) -> int:
    if isinstance(node, Choice):
        return sum(_size(item) for branch in node.branches for item in branch)
    return _size(node.body) * (node.most or node.least + 1) if isinstance(node, Repeat) else 1


def _required(choice: Choice, ignore_case: bool) -> tuple[bytes, ...]:
    """A few literals, one of which is in every match; none if there are no such."""
    each = [_required_by_branch(branch, ignore_case) for branch in choice.branches]
    literals = tuple(dict.fromkeys(literal for literals in each for literal in literals))
    return literals if all(each) and len(literals) <= _MOST_LITERALS else ()


def _required_by_branch(branch: list[Node], ignore_case: bool) -> tuple[bytes, ...]:
    runs = [b""]
    for node in branch:
        if letter := _letter(node, ignore_case):
            runs[-1] += letter
        else:
            runs.append(b"")
    options: list[tuple[bytes, ...]] = [(run,) for run in runs if run]
    options += (_required(node, ignore_case) for node in branch if isinstance(node, Choice))
    return max(options, key=lambda literals: min(map(len, literals), default=0), default=())


def _letter(node: Node, ignore_case: bool) -> bytes:
    """The one character that it matches, if it is of that kind."""
    members = bytes(node) if isinstance(node, frozenset) and max(node) < BEYOND_ASCII else b""
    distinct = set(members.lower() if ignore_case else members)
    return bytes(distinct) if len(distinct) == 1 else b""
