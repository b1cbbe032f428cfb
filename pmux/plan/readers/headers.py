"""The commands that only drop their first lines: `tail -n +2`, `sed 1d`, `awk 'NR > 1'`."""

from collections.abc import Sequence

from pmux.plan.options import Arguments, whole_number
from pmux.plan.traits import KNOWN_FILTER, Traits

_WHY = "it drops the first lines of its input"


def skipping(count: int, ends_line: bool = False) -> Traits:
    return KNOWN_FILTER._replace(skips=count, skip_ends_line=ends_line, why=_WHY)


def with_skip(name: str, args: Sequence[str], traits: Traits) -> Traits:
    """Only for a command that its own reader has understood."""
    count = _of_tail(args) if name == "tail" else _of_sed(args) if name == "sed" else _of_awk(args)
    return skipping(count, ends_line=name.endswith("awk")) if count > 0 else traits


def _of_tail(args: Sequence[str]) -> int:
    arguments = Arguments(args, "n:q", {"lines=": "n", "quiet": "q"})
    counts = arguments.values("n")
    is_plain = arguments.understood and len(counts) == 1 and counts[0].startswith("+")
    return (whole_number(counts[0][1:]) or 0) - 1 if is_plain else 0


def _of_sed(args: Sequence[str]) -> int:
    arguments = Arguments(args, "nEre:")
    scripts = arguments.values("e") + arguments.operands
    if not arguments.understood or len(scripts) != 1:
        return 0
    script = scripts[0].strip(" ").removesuffix(";")
    lines, command = script[:-1].rstrip(" "), script[-1:]
    if "n" in arguments.keys:
        return (whole_number(lines[:-2]) or 0) - 1 if command == "p" and lines.endswith(",$") else 0
    return whole_number(lines if lines == "1" else lines[2:] * lines.startswith("1,")) or 0 if command == "d" else 0


def _of_awk(args: Sequence[str]) -> int:
    arguments = Arguments(args, "F:", permute=False)
    program = "".join(arguments.operands)
    if not arguments.understood or "NR" not in program or any(len(text) != 1 for text in arguments.values("F")):
        return 0
    import re

    found = re.fullmatch(r" *F?NR *(>|>=|!=) *([1-9][0-9]{0,8}) *(\{ *print( +\$0)? *;? *\} *)?", program)
    if not found or (found[1] == "!=" and found[2] != "1"):
        return 0
    return int(found[2]) - (found[1] == ">=")
