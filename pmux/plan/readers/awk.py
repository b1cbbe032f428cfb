"""awk: whether a program has side effects, whether it remembers earlier lines, and its simplest forms."""

from collections.abc import Sequence
from typing import Literal

from pmux.plan.options import Arguments, whole_number
from pmux.plan.readers.awk_tokens import (
    Rule,
    UnreadableAwk,
    is_constant,
    is_name,
    split_at,
    split_rules,
    tokenize,
)
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits
from pmux.worker.wire.steps import Awk, FieldTest, SumField


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What reaches beyond standard input and output, or differs from run to run.
_OUTSIDE = _names(
    "| >> system getline close ENVIRON PROCINFO SYMTAB FUNCTAB FILENAME ARGV ARGC ARGIND "
    "rand srand systime strftime mktime dcgettext dcngettext bindtextdomain"
)
_STATELESS = _names(
    "print printf if else for while next break continue in NF "
    "length substr index split sub gsub match sprintf tolower toupper int sqrt exp log sin cos atan2"
)
_SEPARATORS = _names("FS OFS")
_BRANCHING = _names("if else for while ? && || next")
_CHANGING = _names("= += -= *= /= %= ^= ++ -- split sub gsub match in")
_ARITHMETIC = _names("print printf int ( ) , + - * /")
_COMPARISONS: tuple[Literal["==", "!=", "<", "<=", ">", ">="], ...] = ("==", "!=", "<", "<=", ">", ">=")


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "F:v:f:", permute=False)
    if "f" in arguments.keys:
        return FILTER._replace(files=tuple(arguments.operands), why="its program is in a file")
    files = tuple(arguments.operands[1:])
    if not arguments.understood or not arguments.operands:
        return FILTER._replace(files=files)
    try:
        tokens = tokenize(arguments.operands[0])
        rules = split_rules(tokens)
    except UnreadableAwk:
        return FILTER._replace(files=files, why="pmux does not read all of its program")
    stops = any("exit" in (action or ()) for pattern, action in rules if pattern != ["END"])
    printing = [statement for _, action in rules for statement in _print_statements(action or [])]
    if _OUTSIDE.intersection(tokens) or any(len(split_at(statement, ">")) > 1 for statement in printing):
        why = "its program uses more than its standard input and output"
        return FILTER._replace(files=files, stops=stops, why=why)
    given = {assignment.partition("=")[0] for assignment in arguments.values("v")}
    traits = KNOWN_FILTER._replace(files=files, stops=stops, why="its program may remember earlier lines")
    separator = None if given else _separator(arguments.values("F"))
    if not _is_stateless(rules, given) or not all(map(_ends_line, printing)):
        return traits if separator is None else traits._replace(sums=_sum(rules, separator))
    return traits._replace(
        by_line=True,
        selects=all(action is None for _, action in rules) and not _CHANGING.intersection(tokens),
        builtin=None if separator is None else _builtin(rules, separator),
    )


def _print_statements(action: list[str]) -> list[list[str]]:
    starts = [at for at, token in enumerate(action) if token in ("print", "printf")]
    return [split_at(action[at:], ";", "}")[0] for at in starts]


def _ends_line(statement: list[str]) -> bool:
    if statement[0] == "print":
        return True
    arguments = statement[2:-1] if statement[1:2] == ["("] and statement[-1] == ")" else statement[1:]
    text = split_at(arguments, ",")[0]
    # mawk stops at a NUL in the format.
    return len(text) == 1 and text[0].endswith('\\n"') and not any(odd in text[0] for odd in ("\\\\", "\\0", "\\x"))


def _is_stateless(rules: list[Rule], given: set[str]) -> bool:
    if any(name.isupper() for name in given - _SEPARATORS):
        return False  # perhaps RS or ORS
    per_line = [rule for rule in rules if not _sets_separators(rule)]
    changes = any(_CHANGING.intersection(pattern + (action or [])) for pattern, action in per_line)
    constants = set() if changes else given | _SEPARATORS
    return all(
        len(split_at(pattern, ",")) == 1
        and _sets_before_use(pattern, set(constants), unconditional=False)
        and _sets_before_use(action or [], set(constants), unconditional=True)
        for pattern, action in per_line
    )


def _sets_separators(rule: Rule) -> bool:
    pattern, action = rule
    allowed = _SEPARATORS | {"=", ";"}
    return pattern == ["BEGIN"] and all(token in allowed or is_constant(token) for token in action or ["?"])


def _sets_before_use(tokens: list[str], ready: set[str], unconditional: bool) -> bool:
    """Whether each variable is surely given a value, for this very line, before it is read."""
    pending: set[str] = set()
    loop_start = False
    for at, token in enumerate(tokens):
        before = tokens[at - 1] if at else ";"
        following = tokens[at + 1 : at + 2]
        if token == ";":
            ready |= pending
            unconditional &= not loop_start
        elif token == "for" and tokens[at + 3 : at + 4] == ["="]:
            loop_start = True
        elif token in _BRANCHING:
            unconditional = False
        elif is_name(token) and token not in _STATELESS and token not in ready:
            assigned = following == ["="] and (before == ";" or (loop_start and tokens[at - 2] == "for"))
            # Names in capitals may be awk's own, whose effect lasts.
            if not unconditional or token.isupper() or not (assigned or _is_split_target(tokens, at)):
                return False
            pending.add(token)
    return True


def _is_split_target(tokens: list[str], at: int) -> bool:
    call = tokens[max(at - 5, 0) : at]
    is_second = call[:3] == ["split", "(", "$"] and call[4:] == [","]
    return is_second and tokens[at + 1 : at + 2] in ([","], [")"])


def _separator(given: list[str]) -> bytes | None:
    """-F as the built-in steps take it, if they can."""
    text = given[0] if given else " "
    if len(given) > 1:
        return None
    if text in (" ", "\\t"):
        return b"" if text == " " else b"\t"
    return text.encode() if len(text) == 1 and text.isascii() and text not in "t\\\n" else None


def _field(tokens: list[str]) -> int | None:
    if len(tokens) != 2 or tokens[0] != "$":
        return None
    return -1 if tokens[1] == "NF" else _decimal(tokens[1])


def _decimal(token: str) -> int | None:
    """gawk reads a leading zero as octal, and mawk does not."""
    return None if token.startswith("0") and token != "0" else whole_number(token)


def _test(tokens: list[str]) -> FieldTest | None:
    field = _field(tokens[:2])
    if len(tokens) != 4 or field is None:
        return None
    constant = tokens[3]
    for operator in _COMPARISONS:
        if operator == tokens[2] and (number := _decimal(constant)) is not None:
            return FieldTest(field, operator, number)
        is_plain_string = constant[0] == '"' and constant.isascii() and "\\" not in constant
        if operator == tokens[2] and operator in ("==", "!=") and is_plain_string:
            return FieldTest(field, operator, constant[1:-1].encode())
    return None


def _builtin(rules: list[Rule], separator: bytes) -> Awk | None:
    if len(rules) != 1:
        return None
    pattern, action = rules[0]
    if action is None or action == ["print"]:
        action = ["print", "$", "0"]
    maybe_tests = [_test(tokens) for tokens in split_at(pattern, "&&")] if pattern else []
    maybe_fields = [_field(tokens) for tokens in split_at(action[1:], ",")]
    if action[:1] != ["print"] or None in maybe_tests or None in maybe_fields:
        return None
    fields = tuple(field for field in maybe_fields if field is not None)
    return Awk(fields, tuple(test for test in maybe_tests if test is not None), separator)


def _sum(rules: list[Rule], separator: bytes) -> SumField | None:
    """`{s += $N} END {print s}`, where the END may print anything made of `s` and constants."""
    if [pattern for pattern, _ in rules] != [[], ["END"]]:
        return None
    each, end = (action or [] for _, action in rules)
    field = _field(each[2:])
    if not field or field < 0 or each[1] != "+=" or not is_name(each[0]) or each[0].isupper():
        return None
    if all(token == each[0] or token in _ARITHMETIC or is_constant(token) for token in end):
        return SumField(field, separator)
    return None
