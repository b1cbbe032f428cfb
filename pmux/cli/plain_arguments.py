"""The usual command lines, read without click, whose import takes a quarter of a small job's time."""

from collections.abc import Sequence

from pmux.cli.command import Subcommand, Values
from pmux.cli.flags import Flag
from pmux.cli.values import Quantity


def plain_values(command: Subcommand, arguments: Sequence[str]) -> Values | None:
    """What click would find. None unless there are only operands, and long options with good values."""
    if not all(isinstance(flag, Flag) for flag in command.params):
        return None
    flags: dict[str, Flag] = {spelling: flag for flag in command.params for spelling in flag.spellings}
    values: Values = {}
    if command.sort_out:
        arguments, values["passed_on"] = command.sort_out(arguments)
    files = []
    remaining = iter(arguments)
    for word in remaining:
        if word[:1] != "-" or word == "-":
            files.append(word)
            continue
        spelling, equals, text = word.partition("=")
        if not spelling.startswith("--") or not (flag := flags.get(spelling)) or (flag.is_flag and equals):
            return None
        if flag.is_flag:
            values[flag.name] = f"/{spelling}" not in flag.declarations
            continue
        if not equals and (text := next(remaining, "-")).startswith("-"):
            return None
        if (value := _converted(flag, text)) is None:
            return None
        values[flag.name] = (*values.get(flag.name, ()), value) if flag.multiple else value
    if files and all(flag.spellings for flag in command.params):
        return None
    return values | {"files": tuple(files)} if files else values


def _converted(flag: Flag, text: str) -> object:
    if flag.type is None or (isinstance(flag.type, tuple) and text in flag.type):
        return text
    try:
        return flag.type(text) if flag.type is int or isinstance(flag.type, Quantity) else None
    except ValueError:
        return None
