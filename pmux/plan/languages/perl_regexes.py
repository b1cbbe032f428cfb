"""The patterns of `grep -P`, rewritten so that they keep within a line when a whole block is searched."""

from pmux.plan.languages.classes import CLASSES
from pmux.plan.languages.regex_proofs import may_be_empty
from pmux.plan.languages.regex_syntax import EVERYTHING, WORD, Choice, Node, Parser, Repeat, Unsupported
from pmux.plan.languages.regexes import regex_of, write
from pmux.plan.traits import Charset
from pmux.worker.wire.steps import Regex

_SHORTHANDS = {"d": frozenset(CLASSES["digit"]), "s": frozenset(CLASSES["space"]), "w": WORD}
_CONTROLS = {"t": "\t", "r": "\r", "f": "\f", "e": "\x1b"}
_LOOKS = ("(?=", "(?!", "(?<=", "(?<!")


def translate(pattern: str, charset: Charset, only_matching: bool, ignore_case: bool) -> Regex | None:
    parser = _PerlParser("E", ignore_case or pattern.startswith("(?i)"), charset)
    try:
        branches = parser.parse(pattern.removeprefix("(?i)"))
    except Unsupported:
        return None
    if not only_matching:
        branches = [[node for node in branch if node != r"\K"] for branch in branches]
    if (regex := regex_of(Choice(branches), parser, captures=False, doubts=True)) is None:
        return None
    kept = [branch[branch.index(r"\K") :] if r"\K" in branch else branch for branch in branches]
    is_utf8 = charset.endswith("utf8")
    return regex._replace(
        perl=True,
        utf8=is_utf8,
        # Versions of grep differ on which characters beyond ASCII are letters, digits or spaces.
        ascii_only=is_utf8 and (parser.uses_locale or parser.ignore_case),
        doubt=b"" if parser.looks_around or parser.ignore_case else regex.doubt,
        may_be_empty=may_be_empty(Choice(kept)),
    )


class _PerlParser(Parser):
    looks_around = False

    def _branch(self, depth: int) -> list[Node]:
        nodes: list[Node] = []
        while not self._at_branch_end():
            nodes.append(self._assertion(depth, r"\K" not in nodes) or self._repeated(self._atom(depth)))
        if not nodes:
            raise Unsupported
        return nodes

    def _assertion(self, depth: int, may_keep: bool) -> str:
        if opening := next(filter(self._eat, _LOOKS), ""):
            self.looks_around = True
            branches = self._group(depth).branches
            if "<" in opening and not all(_has_one_length(node) for branch in branches for node in branch):
                raise Unsupported
            return opening + "|".join("".join(map(write, branch)) for branch in branches) + ")"
        found = next(filter(self._eat, ("^", "$", r"\b", r"\B", *[r"\K"] * (depth == 0 and may_keep))), "")
        self.uses_locale |= found in (r"\b", r"\B")
        return found

    def _repeated(self, atom: Node) -> Node:
        node = super()._repeated(atom)
        if not isinstance(node, Repeat):
            return node
        if may_be_empty(atom):
            raise Unsupported
        return node._replace(manner=next(filter(self._eat, "?+"), ""))

    def _atom(self, depth: int) -> Node:
        if self._eat("(?:"):
            return self._group(depth)
        if not self._eat("\\"):
            return super()._atom(depth)
        found = self._escape()
        return self._literal(found) if isinstance(found, str) else self._local(found)

    def _escape(self) -> str | frozenset[int]:
        char = self._take()
        if members := _SHORTHANDS.get(char.lower()):
            return EVERYTHING & members if char.islower() else EVERYTHING - members
        if not char.isascii() or (char.isalnum() and char not in _CONTROLS):
            raise Unsupported
        return _CONTROLS.get(char, char)

    def _bracket(self) -> frozenset[int]:
        negated, is_local = self._eat("^"), False
        members: set[int] = set()
        if not negated and self.rest.startswith((":", ".", "=")) and self.rest[0] + "]" in self.rest[1:]:
            raise Unsupported  # PCRE2 may take it for a POSIX class
        while not (members and self._eat("]")):
            first = last = self._member()
            if not self.rest.startswith("-]") and self._eat("-"):
                last = self._member()
                if not isinstance(first, str) or not isinstance(last, str) or last < first:
                    raise Unsupported
            if isinstance(first, str) and isinstance(last, str):
                members |= self._fold(set(range(ord(first), ord(last) + 1)))
            elif not isinstance(first, str):
                members, is_local = members | first, True
        chosen = EVERYTHING - members if negated else EVERYTHING & members
        if not chosen:
            raise Unsupported
        return self._local(chosen) if is_local else chosen

    def _member(self) -> str | frozenset[int]:
        if self.rest.startswith(("[:", "[.", "[=")) or not self.rest[:1].isascii():
            raise Unsupported
        return self._escape() if self._eat("\\") else self._take()


def _has_one_length(node: Node) -> bool:
    if isinstance(node, Repeat):
        return node.least == node.most and not node.manner and isinstance(node.body, frozenset)
    return not isinstance(node, Choice)
