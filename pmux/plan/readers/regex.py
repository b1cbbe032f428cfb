"""Turn grep's patterns into a Rust regex, where the two are sure to agree."""

from pmux.plan.readers.regex_syntax import (
    BEYOND_ASCII,
    EVERYTHING,
    WORD,
    Choice,
    Node,
    Parser,
    Repeat,
    Unsupported,
)
from pmux.plan.traits import Charset
from pmux.worker.wire.steps import Grep

_LARGEST = 2000  # characters, with repeats written out; far below what Rust refuses to compile
_MOST_LITERALS = 8  # each takes a pass over the text


def translate(grep: Grep, patterns: list[str], syntax: str, whole: str, charset: Charset) -> Grep | None:
    """`grep` with its regex filled in. `whole` is "word" for -w and "line" for -x."""
    parser = Parser(syntax, grep.ignore_case)
    try:
        root = Choice([branch for pattern in patterns for branch in parser.parse(pattern)])
    except Unsupported:
        return None
    if _size(root) > _LARGEST:
        return None
    if grep.only_matching and (whole or _may_be_empty(root) or not _first_is_longest(root)):
        return None
    regex = "|".join(map(_write_all, root.branches))
    if whole == "line":
        regex = f"^(?:{regex})$"
    elif whole == "word":
        # -w wants no word character on either side. That is `\b` only beside a word character.
        if _may_be_empty(root) or not _edge(root, 1) | _edge(root, -1) <= WORD:
            return None
        regex = f"\\b(?:{regex})\\b"
    ascii_only = parser.uses_locale or whole == "word" or (charset == "bytes" and _counts_characters(root))
    required = _required(root, grep.ignore_case)
    all_literal = all(_letter(node, grep.ignore_case) for branch in root.branches for node in branch)
    sufficient = bool(required) and all_literal and not (whole or grep.only_matching)
    return grep._replace(regex=regex, required=required, sufficient=sufficient, ascii_only=ascii_only)


def _write_all(nodes: list[Node]) -> str:
    return "".join(map(_write, nodes))


def _write(node: Node) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, Choice):
        return "(?:" + "|".join(map(_write_all, node.branches)) + ")"
    if isinstance(node, Repeat):
        bounds = f"{{{node.least},{node.most or ''}}}"
        return _write(node.body) + {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(bounds, bounds)
    if node == EVERYTHING:
        return "."
    if BEYOND_ASCII in node:
        return f"[^{_write_members(EVERYTHING - node)}\\n]"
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


def _counts_characters(node: Node) -> bool:
    """Whether it can tell one character of several bytes from as many characters."""
    if isinstance(node, Choice):
        return any(_counts_characters(item) for branch in node.branches for item in branch)
    if isinstance(node, Repeat):
        any_run = isinstance(node.body, frozenset) and (node.least, node.most) == (0, None)
        return not any_run and _counts_characters(node.body)
    return isinstance(node, frozenset) and BEYOND_ASCII in node


def _may_be_empty(node: Node) -> bool:
    if isinstance(node, Choice):
        return any(all(map(_may_be_empty, branch)) for branch in node.branches)
    if isinstance(node, Repeat):
        return node.least == 0 or _may_be_empty(node.body)
    return isinstance(node, str)


def _edge(node: Node, direction: int = 1) -> frozenset[int]:
    """The characters that a match can begin with or, in direction -1, end with."""
    if isinstance(node, Repeat):
        return _edge(node.body, direction)
    if not isinstance(node, Choice):
        return frozenset() if isinstance(node, str) else node
    found: frozenset[int] = frozenset()
    for branch in node.branches:
        for item in branch[::direction]:
            found |= _edge(item, direction)
            if not _may_be_empty(item):
                break
    return found


def _first_is_longest(root: Choice) -> bool:
    """Rust takes the first match that it finds, trying longer repeats first. POSIX takes the longest."""
    if len(root.branches) == 1:
        varying = [node for node in root.branches[0] if isinstance(node, Repeat | Choice)]
        if len(varying) == 1 and isinstance(varying[0], Repeat) and isinstance(varying[0].body, frozenset):
            return True
    return _has_one_path(root, frozenset())


def _has_one_path(node: Node, after: frozenset[int]) -> bool:
    """Whether the text always decides which way to go on, given the characters that can come `after`."""
    if isinstance(node, Repeat):
        first = _edge(node.body)
        if _may_be_empty(node.body) or (node.least != node.most and first & after):
            return False
        return _has_one_path(node.body, after if node.most == 1 else after | first)
    if not isinstance(node, Choice):
        return True
    if len(node.branches) > 1 and _may_be_empty(node):
        return False
    for index, branch in enumerate(node.branches):
        if not all(_exclude_each_other(branch, other) for other in node.branches[:index]):
            return False
        following = after
        for item in reversed(branch):
            if not _has_one_path(item, following):
                return False
            following = _edge(item) | following if _may_be_empty(item) else _edge(item)
    return True


def _exclude_each_other(one: list[Node], other: list[Node]) -> bool:
    for a, b in zip(one, other, strict=False):
        if not isinstance(a, frozenset) or not isinstance(b, frozenset):
            break
        if not a & b:
            return True
    return not _edge(Choice([one])) & _edge(Choice([other]))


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
    members = bytes(node) if isinstance(node, frozenset) and BEYOND_ASCII not in node else b""
    distinct = set(members.lower() if ignore_case else members)
    return bytes(distinct) if len(distinct) == 1 else b""
