"""Finding that an awk program counts lines only to pass over a header."""

from pmux.plan.languages.awk_program import AwkProgram, names_in, statements_of
from pmux.plan.languages.awk_syntax import EMPTY, text_of
from pmux.worker.wire.expressions import Node, node

_COUNTERS = {"NR", "FNR"}
_ONE = node("number", "1")


def without_header(program: AwkProgram) -> tuple[int, str] | None:
    """How many lines it ignores, and a program for the rest."""
    rules = list(program.main.args)
    if not rules or any(rule.op != "if" for rule in rules[:1]):
        return None
    test, action, _ = rules[0].args
    if statements_of(action) == [node("next")] and test.op in ("==", "<=", "<"):
        counts = {_lines_before(Node({"==": "!=", "<=": ">", "<": ">="}[test.op], test.args))}
        rules = rules[1:]
    elif all(rule.op == "if" for rule in rules):
        firsts = [_first_test(rule.args[0]) for rule in rules]
        counts = {_lines_before(first) for first, _ in firsts}
        bodies = [rule.args[1] for rule in rules]
        rules = [
            node("if", rest, body, EMPTY) if rest else body for (_, rest), body in zip(firsts, bodies, strict=True)
        ]
    else:
        return None
    main = node("block", *rules)
    if len(counts) > 1 or min(counts) < 1 or names_in(node("block", main, program.end)) & _COUNTERS:
        return None
    others = [rule.text for rule in program.rules if rule.kind != "line"]
    return min(counts), "\n".join([*others, f"{{{text_of(main)}}}"])


def _first_test(test: Node) -> tuple[Node, Node | None]:
    if test.op != "&&":
        return test, None
    first, rest = _first_test(test.args[0])
    return first, node("&&", rest, test.args[1]) if rest else test.args[1]


def _lines_before(test: Node) -> int:
    """Those that fail it, if it is like `NR > 1`; otherwise 0."""
    if test.op not in (">", ">=", "!="):
        return 0
    counter, bound = test.args
    if counter.op != "variable" or counter.args[0] not in _COUNTERS or bound.op != "number":
        return 0
    if not (bound.args[0].isdigit() and len(bound.args[0]) < 9) or (test.op == "!=" and bound != _ONE):
        return 0
    return int(bound.args[0]) - (test.op == ">=")
