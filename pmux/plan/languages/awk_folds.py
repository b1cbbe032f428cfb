"""Finding that an awk program only adds up and looks for firsts, lasts and extremes, which pieces can do alone."""

from typing import Literal, NamedTuple

from pmux.plan.languages.awk_events import (
    NOTHING,
    ONE,
    ZERO,
    Columns,
    Halves,
    LineValues,
    Unsplittable,
    as_event,
    column,
    key_of,
    split_guard,
    variable,
)
from pmux.plan.languages.awk_program import (
    AwkProgram,
    changed_in,
    ends_lines,
    free_names,
    names_in,
    ops_in,
    statements_of,
)
from pmux.plan.languages.awk_syntax import EMPTY, walk
from pmux.worker.wire.expressions import EventKind, Node, Scale, node

LINES_READ = variable("pmux_lines")  # in place of NR
_FIRST_LINE = [node("==", variable(name), ONE) for name in ("NR", "FNR")]
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class _Sum(NamedTuple):
    target: Node
    operator: str
    amount: Node


class _Site(NamedTuple):
    """Where the first program prints one kind of event."""

    key: Node | None
    sums: tuple[_Sum, ...] = ()
    statement: Node = EMPTY  # without sums: it does nothing for an event that is not kept
    kind: EventKind = EventKind(0)
    value: Node | None = None


class Folder:
    """Raises Unsplittable if the program does anything else. `shows_order` is of the keys of arrays.

    With `in_order`, one task will add up all the events, so they may hold fractions.
    """

    def __init__(self, program: AwkProgram, counts_lines: bool, shows_order: bool, in_order: bool) -> None:
        self._program = program
        self._in_order = in_order
        self._values = LineValues(program, program.state | (changed_in(program.main) & free_names(program.end)))
        self._sites: list[_Site] = []
        self._touches = shows_order  # in gawk, even to read an item can move it
        self._has_left = False  # a `next` may have come
        counting = [node("do", node("after", "++", LINES_READ))] * counts_lines
        self._values.state |= {LINES_READ.args[0]}
        events = self._statements([*counting, *statements_of(program.main)], is_top=True)
        self._check_independent(shows_order)
        if in_order:
            self._check_sums_stand_alone()
        described = [self._described(site) for site in self._sites]
        self.kinds = tuple(kind for kind, _, _ in described)
        prints = [as_event(n if len(described) > 1 else None, sent) for n, (_, sent, _) in enumerate(described)]
        self.halves = Halves(_with_events(events, prints), [action for _, _, action in described])

    def _statements(self, statements: list[Node], is_top: bool = False) -> Node:
        made: list[Node] = []
        open_sums: dict[Node | None, int] = {}  # the sites that later sums may still join
        for statement in (split_guard(each, self._values) for each in statements):
            op, args = statement
            if (added := self._as_sum(statement)) and (key := key_of(added.target)) in open_sums:
                site = self._sites[open_sums[key]]
                self._sites[open_sums[key]] = site._replace(sums=(*site.sums, added))
                continue
            if added:
                open_sums[key_of(added.target)] = len(self._sites)
                made.append(self._site(_Site(key_of(added.target), (added,))))
                continue
            open_sums = {}
            if self._values.is_pure(statement):
                made.append(statement)
            elif op == "if" and self._values.is_pure(args[0]):
                made.append(node("if", args[0], *(self._statements(statements_of(body)) for body in args[1:])))
            elif op in ("for", "while") and all(map(self._values.is_pure, args[:-1])):
                made.append(node(op, *args[:-1], self._statements(statements_of(args[-1]))))
            else:
                made.append(self._site(self._as_sieve(statement, is_top and not self._has_left)))
            self._has_left |= "next" in ops_in(statement)
        return node("block", *made)

    def _site(self, site: _Site) -> Node:
        self._sites.append(site)
        return node("event", len(self._sites) - 1)

    def _is_target(self, tree: Node) -> bool:
        is_named = tree.op in ("variable", "item") and tree.args[0] in self._values.state - {"NR", "FNR"}
        return is_named and all(map(self._values.is_pure, tree.args[1:]))

    def _as_sum(self, statement: Node) -> _Sum | None:
        op, args = statement.args[0] if statement.op == "do" else EMPTY
        found = None
        if op in ("before", "after"):
            found = _Sum(args[1], args[0][0] + "=", ONE)
        elif op == "assign" and args[0] in ("+=", "-="):
            found = _Sum(args[1], args[0], args[2])
        elif op == "assign" and args[0] == "=" and args[2].op == "+" and args[2].args[0] == args[1]:
            found = _Sum(args[1], "+=", args[2].args[1])
        if found and found.amount.op == "/" and not self._in_order:  # hardly a whole number
            return None
        return found if found and self._is_target(found.target) and self._values.is_pure(found.amount) else None

    def _as_sieve(self, statement: Node, sees_all: bool) -> _Site:
        op, args = statement
        if ops_in(statement) & {"next", "break", "continue"}:
            raise Unsplittable
        if op == "do" and (target := self._set_target(statement)):
            is_constant = args[0] == target or not self._values.varies(args[0].args[2])
            return _Site(key_of(target), (), statement, EventKind(0, keeps_last=not is_constant))
        if op != "if" or statements_of(args[2]):
            raise Unsplittable
        if (target := self._first_time(args[0], statements_of(args[1]))) is not None:
            return _Site(key_of(target), (), statement)
        return self._as_extreme(args[0], statements_of(args[1]), sees_all)

    def _set_target(self, statement: Node) -> Node | None:
        """Of `x = VALUE`, `a[k] = VALUE` or a bare `a[k]`."""
        tree = statement.args[0] if statement.op == "do" else EMPTY
        if tree.op == "assign" and tree.args[0] == "=" and self._values.is_pure(tree.args[2]):
            tree = tree.args[1]
        return tree if self._is_target(tree) else None

    def _first_time(self, test: Node, body: list[Node]) -> Node | None:
        """The item by which the test holds only for a key's first line."""
        inner = test.args[0] if test.op == "!" or (test.op == "==" and test.args[1] == ZERO) else EMPTY
        if inner.op == "after" and inner.args[0] == "++" and self._is_target(target := inner.args[1]):
            # Lines that are left out are not counted, so nothing else may read the count.
            whole = node("block", self._program.main, self._program.end)
            reads = [each for each in walk(whole) if each.op == target.op and each.args[0] == target.args[0]]
            return target if len(reads) == 1 and target.args[0] not in names_in(node("block", *body)) else None
        target = node("item", *inner.args) if inner.op == "in" else inner
        uses = [each for each in body if target.args and target.args[0] in names_in(each)]
        if not (self._is_target(target) and len(uses) == 1 and self._set_target(uses[0]) == target):
            return None
        return target if inner.op == "in" or uses[0].args[0] == node("assign", "=", target, ONE) else None

    def _as_extreme(self, test: Node, body: list[Node], sees_all: bool) -> _Site:
        """`if (UNSET || VALUE > TARGET) {TARGET = VALUE; ...}`, where the rest only notes values of the line."""
        clauses = list(test.args) if test.op == "||" else [test]
        clauses.sort(key=lambda clause: clause.op not in _MIRRORED)
        comparison, *unset = clauses
        if comparison.op not in _MIRRORED:
            raise Unsplittable
        sign, (value, target) = comparison.op, comparison.args
        if not self._is_target(target):
            sign, value, target = _MIRRORED[sign], target, value
        key, noted = key_of(target), list(map(self._set_target, body))
        is_noting = all(each and key_of(each) == key for each in noted) and noted.count(target) == 1
        if not (self._is_target(target) and is_noting and self._values.is_pure(value)):
            raise Unsplittable
        if body[noted.index(target)] != node("do", node("assign", "=", target, value)):
            raise Unsplittable
        absent = [
            node("==", target, NOTHING),
            *([node("!", node("in", *target.args))] if key else _FIRST_LINE * sees_all),
        ]
        zero = [node("!", target), node("==", target, ZERO)]
        if not set(unset) <= {*absent, *zero} or self._values.type_of(value) in ("text", "unsure"):
            raise Unsplittable
        if unset and unset[0] in _FIRST_LINE:
            test = node("||", node("!", node("after", "++", variable(f"pmux_seen{len(self._sites)}"))), comparison)
        extreme: Literal[-1, 1] = 1 if sign[0] == ">" else -1
        kind = EventKind(0, extreme=extreme, keeps_ties="=" in sign, zero_resets=bool(set(unset) & set(zero)))
        return _Site(key, (), node("if", test, node("block", *body), EMPTY), kind, value)

    def _check_independent(self, shows_order: bool) -> None:
        """Kinds of events lose their order among each other, so none may see what another changes."""
        owners: dict[str, list[_Site]] = {}
        for site in self._sites:
            names = {each.target.args[0] for each in site.sums} | (names_in(site.statement) & self._values.state)
            for name in names | (ops_in(site.statement) & {"print", "printf"} and {"the output"}):
                owners.setdefault(name, []).append(site)
        for name, sites in owners.items():
            are_alike = all(site.sums and not (shows_order and site.key) for site in sites)
            if name in ("NR", "FNR", "RT") or (len(sites) > 1 and not are_alike):
                raise Unsplittable
        begin = statements_of(self._program.begin)
        others = node("block", *(each for each in begin if each not in self._program.settings))
        if (changed_in(others) | {name for name, _ in self._program.options}) & owners.keys():
            raise Unsplittable
        for setting in self._program.settings:
            constants = [each for each in walk(setting) if each.op in ("number", "string")]
            is_whole = all(each == NOTHING or (each.op == "number" and each.args[0].isdigit()) for each in constants)
            if changed_in(setting) & owners.keys() and not (is_whole and not ops_in(setting) & {"^", "*"}):
                raise Unsplittable

    def _check_sums_stand_alone(self) -> None:
        """Each must be made in one place, from 0, or adding its total would round differently."""
        names = [each.target.args[0] for site in self._sites for each in site.sums]
        settings = (each for each in self._program.settings if changed_in(each) & set(names))
        starts = {inner for each in settings for inner in walk(each) if inner.op in ("number", "string")}
        if len(set(names)) < len(names) or starts - {ZERO} or any(site.kind.extreme for site in self._sites):
            raise Unsplittable

    def _described(self, site: _Site) -> tuple[EventKind, list[Node], Node]:
        """Its kind, the columns that the first program prints, and what the second does with them."""
        values = self._values
        if site.sums:
            amounts = list(dict.fromkeys(each.amount for each in site.sums if each.amount != ONE))
            sent, actions = amounts + [site.key] * bool(site.key), []
            for target, operator, amount in site.sums:
                if site.key:
                    target = node("item", target.args[0], values.received(site.key, column(len(sent) + 2), True))
                actions.append(
                    node(
                        "do",
                        node("assign", operator, target, column(3 + amounts.index(amount) if amount != ONE else 2)),
                    )
                )
            kind = EventKind(len(sent), len(amounts) if site.key else -1, adds=True, keeps_last=self._touches)
            if self._in_order and amounts:
                bases, scales = zip(*map(_unscaled, amounts), strict=True)
                if any(values.type_of(base) == "number" for base in bases):  # to send it costs more than awk's adding
                    raise Unsplittable
                kind, sent = kind._replace(scales=scales), [*bases, *sent[len(amounts) :]]
            return kind, [values.sent(each) for each in sent if each], node("block", *actions)
        if any(not name.startswith("pmux_") for name in changed_in(site.statement) - values.state):  # a local
            raise Unsplittable
        columns = Columns(values, 2)
        key, value = (-1 if tree is None else columns.place_of(tree) for tree in (site.key, site.value))
        action = columns.lifted(site.statement)
        keeps_last = site.kind.keeps_last or (self._touches and key >= 0)
        kind = site.kind._replace(columns=len(columns.trees), key=key, value=value, keeps_last=keeps_last)
        return kind, list(map(values.sent, columns.trees)), action


def _unscaled(amount: Node) -> tuple[Node, Scale]:
    op, args = amount
    if op not in ("*", "/") or args[1].op != "number" or not float(args[1].args[0]):
        return amount, ()
    base, scale = _unscaled(args[0])
    return base, (*scale, (op, float(args[1].args[0])))


def _with_events(tree: Node, prints: list[Node]) -> Node:
    if tree.op == "event":
        return prints[tree.args[0]]  # type: ignore[no-any-return]
    return Node(tree.op, tuple(_with_events(arg, prints) if isinstance(arg, Node) else arg for arg in tree.args))


def prints_in_any_order(program: AwkProgram) -> bool:
    """Whether the order of arrays' keys decides at most the order of the lines that are printed."""
    for loop in (each for each in walk(node("block", program.main, program.end)) if each.op == "each"):
        counts = [each for each in walk(loop.args[2]) if each.op == "after" and each.args[1].op == "variable"]
        counted = [each.args[1] for each in counts]
        is_unread = all(sum(each == name for each in walk(loop.args[2])) == counted.count(name) for name in counted)
        if changed_in(loop.args[2]) - {name.args[0] for name in counted} or not is_unread:
            return False
        if ops_in(loop.args[2]) & {"break", "exit", "next"} or any(
            node("do", each) not in walk(loop) for each in counts
        ):
            return False
        if sum(each == loop.args[0] for each in walk(program.end)) > _uses_in_loops(program.end, loop.args[0]):
            return False  # its last key is used afterwards
    return ends_lines(program.end)


def _uses_in_loops(tree: Node, counter: Node) -> int:
    if tree.op == "each" and tree.args[0] == counter:
        return sum(each == counter for each in walk(tree))
    return sum(_uses_in_loops(arg, counter) for arg in tree.args if isinstance(arg, Node))
