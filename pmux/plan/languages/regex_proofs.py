"""When PCRE2, which takes the first match that it finds, agrees with POSIX, which takes the longest."""

from collections.abc import Callable, Iterator

from pmux.plan.languages.regex_syntax import BEYOND_ASCII, WORD, Choice, Node, Repeat, walk

_MOST_STEPS = 3000
_EDGE, _LETTER, _OTHER = range(3)  # what is on one side of a place in a line
_HOLDS: dict[str, Callable[[int, int], bool]] = {
    "^": lambda before, after: before == _EDGE,
    "$": lambda before, after: after == _EDGE,
    r"\b": lambda before, after: (before == _LETTER) != (after == _LETTER),
    r"\b(?=\w)": lambda before, after: before != _LETTER and after == _LETTER,
    r"\b(?<=\w)": lambda before, after: before == _LETTER and after != _LETTER,
}


def may_be_empty(node: Node) -> bool:
    if isinstance(node, Choice):
        return any(all(map(may_be_empty, branch)) for branch in node.branches)
    if isinstance(node, Repeat):
        return node.least == 0 or may_be_empty(node.body)
    return not isinstance(node, frozenset)


def edge(node: Node, direction: int = 1) -> frozenset[int]:
    """The characters that a match can begin with or, in direction -1, end with. All beyond ASCII count as one."""
    if isinstance(node, Repeat):
        return edge(node.body, direction)
    if not isinstance(node, Choice):
        return frozenset(min(code, BEYOND_ASCII) for code in node) if isinstance(node, frozenset) else frozenset()
    found: frozenset[int] = frozenset()
    for branch in node.branches:
        for item in branch[::direction]:
            found |= edge(item, direction)
            if not may_be_empty(item):
                break
    return found


def first_is_longest(root: Choice) -> bool:
    nodes = list(walk(root))
    if any(isinstance(node, int) or (isinstance(node, Repeat) and may_be_empty(node.body)) for node in nodes):
        return False
    # In a plain row of characters and their repeats, a longer match would have to overtake the first one within
    # some repeat, which the first would then have followed further.
    return all(map(_is_plain, nodes)) or _Automaton(root).first_is_longest()


def groups_agree(root: Choice) -> bool:
    """Whether a match is also shared out among the groups in the same way."""
    for node in walk(root):
        if isinstance(node, Choice) and not _is_decided(node):
            return False
        if isinstance(node, Repeat) and isinstance(node.body, Choice):
            # The two differ on whether an inner group is forgotten at each turn.
            has_inner = sum(isinstance(inner, Choice) for inner in walk(node.body)) > 1
            if node.most != 1 and (has_inner or not _has_one_path(node.body, edge(node.body))):
                return False
    return True


def _is_plain(node: Node) -> bool:
    if isinstance(node, Choice):
        return len(node.branches) == 1
    return not isinstance(node, Repeat) or isinstance(node.body, frozenset)


def _is_decided(choice: Choice) -> bool:
    """Whether at most one branch can match at any place."""
    branches = choice.branches
    if len(branches) > 1 and may_be_empty(choice):
        return False
    return all(_exclude_each_other(one, other) for index, one in enumerate(branches) for other in branches[:index])


def _exclude_each_other(one: list[Node], other: list[Node]) -> bool:
    for a, b in zip(one, other, strict=False):
        if not isinstance(a, frozenset) or not isinstance(b, frozenset):
            break
        if not edge(a) & edge(b):
            return True
    return not edge(Choice([one])) & edge(Choice([other]))


def _has_one_path(group: Choice, after: frozenset[int]) -> bool:
    """Whether the text always decides where its repeats end, given the characters that can come `after`."""
    for branch in group.branches:
        following = after
        for item in reversed(branch):
            if isinstance(item, Repeat) and item.least != item.most and edge(item) & following:
                return False
            following = edge(item) | following if may_be_empty(item) else edge(item)
    return True


class _Automaton:
    """Every way through a regex at once, in the order that PCRE2 would try them. State 0 is a match."""

    def __init__(self, root: Choice) -> None:
        # A character to take or an assertion to pass, if any, and the states that follow.
        self._states: list[tuple[frozenset[int] | str, list[int]]] = [(frozenset(), [])]
        self._start = self._add(root, 0)

    def _new(self, test: frozenset[int] | str, following: list[int]) -> int:
        self._states.append((test, following))
        return len(self._states) - 1

    def _add(self, node: Node, then: int) -> int:
        if isinstance(node, Choice):
            return self._new("", [self._add_row(branch, then) for branch in node.branches])
        if not isinstance(node, Repeat):
            assert not isinstance(node, int)
            return self._new(node, [then])
        start = then
        if node.most is None:
            start = self._new("", [then])
            self._states[start][1].insert(0, self._add(node.body, start))
        for _ in range((node.most or 0) - node.least):
            start = self._new("", [self._add(node.body, start), then])
        return self._add_row([node.body] * node.least, start)

    def _add_row(self, nodes: list[Node], then: int) -> int:
        for node in reversed(nodes):
            then = self._add(node, then)
        return then

    def _reach(self, states: tuple[int, ...], before: int, after: int, seen: set[int]) -> Iterator[int]:
        waiting = list(reversed(states))
        while waiting:
            if (state := waiting.pop()) not in seen:
                seen.add(state)
                test, following = self._states[state]
                if not isinstance(test, str):
                    yield state
                elif not test or _HOLDS[test](before, after):
                    waiting += reversed(following)

    def _kinds(self) -> set[tuple[int, frozenset[int]]]:
        """For each kind of character: what it is to an assertion, and the states that take it."""
        sets = [(state, test) for state, (test, _) in enumerate(self._states) if not isinstance(test, str)]
        has_words = any(isinstance(test, str) and "b" in test for test, _ in self._states)
        kinds = {(_EDGE, frozenset[int]())}
        for code in frozenset(range(BEYOND_ASCII + 1)).union(*(test for _, test in sets)):
            takers = frozenset(state for state, test in sets if code in test or min(code, BEYOND_ASCII) in test)
            kinds.add((_LETTER if has_words and code in WORD else _OTHER, takers))
        return kinds

    def first_is_longest(self) -> bool:
        """Look for a text on which a way that PCRE2 gives up, for having found a match, matches later and alone."""
        kinds = self._kinds()
        waiting: list[tuple[int, tuple[int, ...], tuple[int, ...]]]
        waiting = [(before, (self._start,), ()) for before in {side for side, _ in kinds}]
        known = set(waiting)
        while waiting and len(known) * len(kinds) < _MOST_STEPS:
            before, tried, dropped = waiting.pop()
            for after, takers in kinds:
                seen: set[int] = set()
                kept = list(self._reach(tried, before, after, seen))
                lost = list(self._reach(dropped, before, after, seen))
                if 0 in lost:
                    return False
                if 0 in kept:
                    kept, lost = kept[: kept.index(0)], lost + kept[kept.index(0) :]
                kept, lost = ([self._states[s][1][0] for s in states if s in takers] for states in (kept, lost))
                if after != _EDGE and (step := (after, tuple(kept), tuple(sorted(lost)))) not in known:
                    known.add(step)
                    waiting.append(step)
        return not waiting
