"""awk: whether a program has side effects, whether it remembers earlier lines, and its built-in form."""

import re
from collections.abc import Sequence

from pmux.plan.languages.awk_compiler import compiled
from pmux.plan.languages.awk_program import AwkProgram, changed_in, names_in, reads_record, statements_of
from pmux.plan.languages.awk_syntax import UnreadableAwk
from pmux.plan.options import Arguments, whole_number
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits
from pmux.worker.wire.steps import SumField


def program_of(args: Sequence[str]) -> AwkProgram:
    arguments = Arguments(args, "F:v:", permute=False)
    options = [
        ("FS", value or "") if key == "F" else (value or "").partition("=")[::2] for key, value in arguments.options
    ]
    are_settings = all(re.match(r"[A-Za-z_]\w*=", value, re.ASCII) for value in arguments.values("v"))
    if not (arguments.understood and arguments.operands and are_settings):
        raise UnreadableAwk
    try:
        return AwkProgram(arguments.operands[0], options)
    except RecursionError:
        raise UnreadableAwk from None


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "F:v:f:", permute=False)
    if "f" in arguments.keys:
        return FILTER._replace(files=tuple(arguments.operands), why="its program is in a file")
    files = tuple(arguments.operands[1:])
    if not arguments.understood or not arguments.operands:
        return FILTER._replace(files=files)
    try:
        program = program_of(args)
    except UnreadableAwk:
        why = "its program uses more than its standard input and output, or pmux does not read all of it"
        return FILTER._replace(files=files, stops="exit" in arguments.operands[0].partition("END")[0], why=why)
    traits = KNOWN_FILTER._replace(files=files, stops=program.stops, why="its program may remember earlier lines")
    if not program.is_by_line:
        return traits._replace(sums=_sum(program))
    return traits._replace(by_line=True, selects=program.only_selects, builtin=compiled(program))


def _sum(program: AwkProgram) -> SumField | None:
    """`{s += $N} END {print s}`. This fold can be added to, so it serves a follower, where the others cannot."""
    separators: dict[tuple[tuple[str, str], ...], bytes] = {(): b"", (("FS", " "),): b"", (("FS", "\\t"),): b"\t"}
    if (
        len(program.options) == 1
        and program.options[0][0] == "FS"
        and re.fullmatch(r"[!-[\]-su-~\t]", program.options[0][1])
    ):
        separators[tuple(program.options)] = program.options[0][1].encode()
    statements = statements_of(program.main)
    if [rule.kind for rule in program.rules] != ["line", "END"] or len(statements) != 1 or statements[0].op != "do":
        return None
    op, args = statements[0].args[0]
    if op != "assign" or (args[0], args[1].op, args[2].op) != ("+=", "variable", "field") or not program.is_plain:
        return None
    number = args[2].args[0]
    field = whole_number(number.args[0]) if number.op == "number" else None
    is_simple = names_in(program.end) <= changed_in(program.main) and not reads_record(program.end)
    separator = separators.get(tuple(program.options))
    return SumField(field, separator) if field and is_simple and separator is not None else None
