"""Turn POSIX patterns into PCRE2's, where the two are sure to agree.

Patterns are read as grep reads them under C or C.UTF-8: a backslash in brackets is itself, and `\\b` is a word's edge.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from pmux.plan.languages.regex_proofs import edge, first_is_longest, groups_agree, may_be_empty
from pmux.plan.languages.regex_syntax import (
    BEYOND_ASCII,
    EVERYTHING,
    WORD,
    Choice,
    LocalSet,
    Node,
    Parser,
    Repeat,
    Unsupported,
    walk,
)
from pmux.plan.traits import Charset
from pmux.worker.wire.steps import Regex

_LARGEST = 2000  # characters, with repeats written out
_MOST_PASSES = 6  # over the text, one for each clue or branch
_BEYOND = r"[^\x00-\x7f]"
_ANY_RUN = Repeat(EVERYTHING, 0, None)

# What must be as POSIX has it: whether a line matches, where the match is too, or its groups as well.
Need = Literal["lines", "match", "groups"]


def translate(
    patterns: Sequence[str],
    syntax: str,
    charset: Charset,
    need: Need,
    ignore_case: bool = False,
    whole: str = "",
    doubts: bool = False,
) -> Regex | None:
    """`syntax` is grep's option for it. `whole` is "word" for -w and "line" for -x.

    With `doubts`, it takes UTF-8 text wherever the locale turns out not to matter.
    """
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
        parser.uses_locale = True
        root = Choice([[r"\b", *branch, r"\b"] for branch in root.branches])
    elif whole == "line":
        root = Choice([["^", *branch, "$"] for branch in root.branches])
    if (need != "lines" and not first_is_longest(root)) or (need == "groups" and not groups_agree(root)):
        return None
    return regex_of(root, parser, captures=need == "groups" or refers_back, doubts=doubts)


def regex_of(root: Choice, parser: Parser, captures: bool, doubts: bool) -> Regex | None:
    if _size(root) > _LARGEST:
        return None
    is_utf8, (first, *others) = parser.charset.endswith("utf8"), root.branches
    encoding = "utf-8" if is_utf8 else "latin-1"
    branches = tuple(_write_all(branch, captures).encode(encoding) for branch in root.branches)
    sets = [node for node in walk(root) if isinstance(node, frozenset)]
    ascii_only = is_utf8 and parser.uses_locale
    refers_back = any(isinstance(node, int) for node in walk(root))
    clues = tuple(_write_all(list(clue), False).encode(encoding) for clue in _clues(root))
    return Regex(
        b"|".join(branches),
        ascii_only=ascii_only,
        doubt=f"{write(_doubt(root))}(*FAIL)".encode() if doubts and ascii_only and not refers_back else b"",
        utf8=is_utf8 and (may_be_empty(root) or any(max(members) >= BEYOND_ASCII for members in sets)),
        folded=bytes(code for code in b"iks" if is_utf8 and parser.ignore_case and _tells_apart(sets, code)),
        groups=parser.groups * captures,
        may_be_empty=may_be_empty(root),
        once=not others and (first[0] == "^" or first[-1] in ("$", _ANY_RUN)) if first else False,
        from_start=_is_from_start(root) and not refers_back,
        clues=() if set(clues) == set(branches) else clues,
        branches=branches if 1 < len(branches) <= _MOST_PASSES and not refers_back else (),
    )


def _is_from_start(node: Node) -> bool:
    if isinstance(node, Choice):
        return all(branch and _is_from_start(branch[0]) for branch in node.branches)
    return node in ("^", _ANY_RUN)


def _doubt(node: Node) -> Node:
    """The same, but that it succeeds at once where it would ask the locale about a character."""
    if isinstance(node, Choice):
        return Choice([list(map(_doubt, branch)) for branch in node.branches])
    if isinstance(node, Repeat):
        return Repeat(_doubt(node.body), node.least, node.most)
    if isinstance(node, LocalSet):
        return Choice([[f"{_BEYOND}(*ACCEPT)"], [node]])
    if isinstance(node, str) and node.lower().startswith(r"\b"):
        return Choice([[f"(?:(?={_BEYOND})|(?<={_BEYOND}))(*ACCEPT)"], [node]])
    return node


def _tells_apart(sets: list[frozenset[int]], code: int) -> bool:
    return any((code in members) != (BEYOND_ASCII in members) for members in sets)


def _write_all(nodes: list[Node], captures: bool) -> str:
    return "".join(write(node, captures) for node in nodes)


def write(node: Node, captures: bool = False) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, int):
        return f"\\g{{{node}}}"
    if isinstance(node, Choice):
        return ("(" if captures else "(?:") + "|".join(_write_all(branch, captures) for branch in node.branches) + ")"
    if isinstance(node, Repeat):
        bounds = f"{{{node.least},{node.most or ''}}}"
        return write(node.body, captures) + {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(bounds, bounds) + node.manner
    if node == EVERYTHING:
        return "."
    if BEYOND_ASCII in node:
        return f"[^{_write_members(EVERYTHING - node)}\\n]"
    if max(node) > BEYOND_ASCII:
        return f"(?:{chr(max(node) - BEYOND_ASCII)})"  # a repeat must take all its bytes
    return _write_members(node) if len(node) == 1 else f"[{_write_members(node)}]"


def _write_members(codes: frozenset[int]) -> str:
    def spelt(code: int) -> str:
        return chr(code) if code in WORD else f"\\x{code:02x}"

    starts = sorted(code for code in codes if code - 1 not in codes)
    ends = sorted(code for code in codes if code + 1 not in codes)
    return "".join(spelt(a) if a == b else f"{spelt(a)}-{spelt(b)}" for a, b in zip(starts, ends, strict=True))


def _size(node: Node) -> int:
    if isinstance(node, Choice):
        return sum(_size(item) for branch in node.branches for item in branch)
    return _size(node.body) * (node.most or node.least + 1) if isinstance(node, Repeat) else 1


def _clues(choice: Choice) -> list[tuple[Node, ...]]:
    """A few rows of plain characters, one of which is in every match; none if there are no such."""
    each = list(map(_clues_of_branch, choice.branches))
    clues = list(dict.fromkeys(clue for clues in each for clue in clues))
    return clues if all(each) and len(clues) <= _MOST_PASSES else []


def _clues_of_branch(branch: list[Node]) -> list[tuple[Node, ...]]:
    options = [[tuple(run)] for is_plain, run in groupby(branch, _is_letter) if is_plain]
    options += (_clues(node) for node in branch if isinstance(node, Choice))
    return max(options, key=lambda clues: min(map(len, clues), default=0), default=[])


def _is_letter(node: Node) -> bool:
    """Whether it is one character, in any case."""
    if not isinstance(node, frozenset) or isinstance(node, LocalSet) or BEYOND_ASCII in node:
        return False
    return len(node) == 1 or len(set(bytes(node).lower())) == 1
