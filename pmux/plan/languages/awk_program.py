"""An awk command as a whole: its settings, and what each line's rules read and change."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pmux.plan.languages.awk_syntax import ARITIES, Rule, UnreadableAwk, parse, walk
from pmux.worker.wire.expressions import Node, node

RECORD = node("field", node("number", "0"))
# What reaches beyond standard input and output, or differs from run to run. The parser refuses the rest.
_OUTSIDE = frozenset(["ENVIRON", "PROCINFO", "SYMTAB", "FUNCTAB", "FILENAME", "ARGV", "ARGC", "ARGIND"])
_OUTSIDE_CALLS = frozenset(["dcgettext", "dcngettext", "bindtextdomain"])
_OWN = "RS ORS NR FNR NF SUBSEP CONVFMT OFMT RSTART RLENGTH RT FPAT FIELDWIDTHS IGNORECASE BINMODE LINT PREC ROUNDMODE"
AWKS_OWN = frozenset([*_OWN.split(), "ERRNO", "TEXTDOMAIN"])
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", '"': '"', "\\": "\\", "037": "\x1f"}


def unescaped(text: str) -> str | None:
    """A string's value, unless it has an escape on which awks differ."""
    if any(letter not in _ESCAPES for letter in re.findall(r"(?s)\\(037|.?)", text)):
        return None
    return re.sub(r"\\(037|.)", lambda escape: _ESCAPES[escape[1]], text)


def targets(tree: Node) -> Iterator[Node]:
    """What this node itself changes: a variable, an array (as a variable) or a field."""
    op, args = tree
    changed: list[Node] = []
    if op in ("assign", "before", "after"):
        changed = [args[1]]
    elif op == "call" and args[0] in ("sub", "gsub", "split"):
        changed = [args[2]] if args[0] == "split" else [args[3] if len(args) > 3 else RECORD]
    elif op == "call" and args[0] == "match":
        changed = [node("variable", "RSTART"), node("variable", "RLENGTH")]
    elif op in ("delete", "each"):
        changed = [node("variable", args[0]) if op == "delete" else args[0]]
    return (node("variable", target.args[0]) if target.op == "item" else target for target in changed)


def changed_in(tree: Node) -> set[str]:
    """The names of variables and arrays, and `$` for the record."""
    return {"$" if target.op == "field" else target.args[0] for each in walk(tree) for target in targets(each)}


def names_in(tree: Node) -> set[str]:
    named = {each.args[0] for each in walk(tree) if each.op in ("variable", "item", "in", "delete")}
    return named | {each.args[1] for each in walk(tree) if each.op == "each"}


def free_names(tree: Node) -> set[str]:
    """Without the counter of a loop, unless it is also used outside."""
    op, args = tree
    inner = set().union(*(free_names(arg) for arg in args if isinstance(arg, Node)))
    start = args[0].args[0] if op == "for" and args[0].op == "do" else None
    if op == "each" and args[0].op == "variable":
        return inner - names_in(args[0]) | {args[1]}
    if start and start.op == "assign" and (start.args[0], start.args[1].op) == ("=", "variable"):
        return inner - names_in(start.args[1]) | names_in(start.args[2])
    return inner | ({args[0]} if op in ("variable", "item", "in", "delete") else set())


def reads_record(tree: Node) -> bool:
    op, args = tree
    if op in ("field", "regex") or tree in (node("print"), node("call", "length"), node("variable", "NF")):
        return True
    if op == "call" and args[0] in ("sub", "gsub") and len(args) == 3:
        return True
    return any(reads_record(argument) for argument in operands(tree))


def operands(tree: Node) -> list[Node]:
    """Its subtrees, but for a regex that is a pattern and not a test of the record."""
    takes_pattern = tree.op in ("~", "!~") or (tree.op == "call" and tree.args[0] in ("sub", "gsub", "split", "match"))
    return [arg for arg in tree.args if isinstance(arg, Node) and not (takes_pattern and arg.op == "regex")]


def statements_of(tree: Node) -> list[Node]:
    return [inner for each in tree.args for inner in statements_of(each)] if tree.op == "block" else [tree]


def ops_in(tree: Node) -> set[str]:
    return {each.op for each in walk(tree)}


class AwkProgram:
    """Raises UnreadableAwk if it cannot be parsed, or uses more than its standard input and output."""

    def __init__(self, text: str, options: Sequence[tuple[str, str]]) -> None:
        """`options` has the -F and -v in order, each as a name and a value."""
        self.options = options
        self.rules = parse(text)
        self.begin = self._joined("BEGIN")
        self.end = self._joined("END")
        self.main = node("block", *(_guarded(rule) for rule in self.rules if rule.kind in ("line", "range")))
        whole = node("block", self.begin, self.main, self.end, self._joined("function"))
        calls = {each.args[0] for each in walk(whole) if each.op == "call"}
        if names_in(whole) & _OUTSIDE or calls & _OUTSIDE_CALLS or "list" in ops_in(whole):
            raise UnreadableAwk
        self.settings = [each for each in statements_of(self.begin) if _is_setting(each)]
        preset = changed_in(self.begin) | {name for name, _ in options}
        # Whether nothing but its variables can carry anything from one line to the next, and lines are lines.
        self.is_plain = (
            all(rule.kind not in ("range", "function") for rule in self.rules)
            and calls <= {*ARITIES, "gensub", "strtonum"}
            and not preset & (AWKS_OWN | {"$"})
            and not changed_in(self.main) & (AWKS_OWN - {"NF", "RSTART", "RLENGTH"} | {"FS", "OFS"})
            and not _confuses_arrays(whole, {name for name, _ in options})
            and not ops_in(node("block", self.begin, self.end)) & {"next", "return"}
        )
        self.state = _carried(self.main) | {"NR", "FNR", "RT"}

    def _joined(self, kind: str) -> Node:
        return node("block", *(rule.action for rule in self.rules if rule.kind == kind))

    @property
    def stops(self) -> bool:
        return "exit" in ops_in(self.main) | ops_in(self.begin)

    @property
    def is_by_line(self) -> bool:
        only_sets = len(self.settings) == len(statements_of(self.begin)) and all(r.kind != "END" for r in self.rules)
        has_lines = any(rule.kind == "line" for rule in self.rules)
        remembers = names_in(self.main) & self.state or ops_in(self.main) & {"exit", "each", "return"}
        return self.is_plain and only_sets and has_lines and not remembers and ends_lines(self.main)

    @property
    def only_selects(self) -> bool:
        return not changed_in(self.main) and all(
            statements_of(rule.action) == [node("print")] for rule in self.rules if rule.kind == "line"
        )


def _guarded(rule: Rule) -> Node:
    return node("if", rule.pattern, rule.action, node("block")) if rule.pattern else rule.action


def _is_setting(statement: Node) -> bool:
    """It gives variables constants, as `FS = OFS = ","` does."""
    kinds = {"do", "assign", "variable", "number", "string", "negate", "*", "+", "-", "^"}
    inner = list(walk(statement))
    assigned = [each.args[1] for each in inner if each.op == "assign" and each.args[0] == "="]
    return bool(assigned) and ops_in(statement) <= kinds and sum(e.op == "variable" for e in inner) == len(assigned)


def _confuses_arrays(tree: Node, scalars: set[str]) -> bool:
    """The real awk would refuse it, and must get the chance to."""
    arrays = {each.args[0] for each in walk(tree) if each.op in ("item", "in", "delete")}
    arrays |= {each.args[1] for each in walk(tree) if each.op == "each"}
    for each in walk(tree):
        is_call = each.op == "call"
        inner = [argument for argument in each.args if isinstance(argument, Node)]
        if is_call and each.args[0] == "split":
            if (array := inner.pop(1)).op != "variable":
                return True
            arrays.add(array.args[0])
        if not (is_call and each.args[0] == "length"):
            scalars = scalars | {argument.args[0] for argument in inner if argument.op == "variable"}
    return bool(arrays & (scalars | AWKS_OWN))


def ends_lines(tree: Node) -> bool:
    """Whether each thing that it prints ends in a newline."""
    formats = (each.args[0] for each in walk(tree) if each.op == "printf")
    return all(text.op == "string" and (unescaped(text.args[0]) or "").endswith("\n") for text in formats)


def _carried(main: Node) -> set[str]:
    """The variables that the rules change, and may read before they have given them a value for this line."""
    changed = changed_in(main) - {"$", "NF"}
    early: set[str] = set()

    def in_turn(trees: Iterable[Node], ready: set[str]) -> set[str]:
        for tree in trees:
            ready = visit(tree, ready)
        return ready

    def visit(tree: Node, ready: set[str]) -> set[str]:
        op, args = tree
        if op in ("if", "choose"):
            ready = visit(args[0], ready)
            return visit(args[1], ready) & visit(args[2], ready)
        if op in ("&&", "||", "while", "for"):
            sure = 2 if op == "for" else 1
            ready = in_turn(args[:sure], ready)
            for later in args[sure:]:
                visit(later, ready)
            return ready
        if op in ("repeat", "each"):
            in_turn(operands(tree), ready)
            early.update(changed_in(tree) - ready if op == "each" else ())
            return ready
        if op == "next":
            return set(changed)
        if op == "assign" and args[0] == "=" and args[1].op == "variable":
            return visit(args[2], ready) | {args[1].args[0]}
        if op == "call" and args[0] in ("split", "match"):
            made = {target.args[0] for target in targets(tree)}
            return in_turn([args[1], *args[2 + (args[0] == "split") :]], ready) | made
        if op in ("variable", "item", "in", "delete") and args[0] not in ready:
            early.add(args[0])
        return in_turn(operands(tree), ready)

    visit(main, set())
    # To name an item makes it, so an array that `split` does not fill is changed by being read.
    return early & (changed | {each.args[0] for each in walk(main) if each.op == "item"})
