"""The commands of a flow's `shell` stage, which see one batch of lines at a time."""

import os

from pmux.errors import UsageError
from pmux.plan.lexer import Part, lex
from pmux.plan.locales import Locale
from pmux.plan.model import Facts, Request
from pmux.plan.stages import StageReader, steps_of
from pmux.plan.steps import Step
from pmux.plan.table import describe
from pmux.plan.traits import Traits

# The planner judges from a command's arguments, and is more careful than a flow need be. These go by their names.
_ALWAYS_BY_LINE = frozenset({"rev", "fold", "expand"})
_NEVER_BY_LINE = frozenset({"sort", "shuf", "uniq", "wc", "head", "tail", "tac", "nl"})


def shell_steps(command: str, by_line: bool) -> tuple[Step, ...]:
    parts = [] if by_line else lex(command)
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        if _joins_lines(part, following):
            raise UsageError(
                f"shell: `{part.text}` would see one batch of lines at a time, and give partial results; use count, "
                "group_by_key or pmux.run, or pass by_line=True if it does treat each line alone"
            )
    return steps_of(StageReader(Request(), Facts(), optimize=False).stages(command))


def _joins_lines(part: Part, following: Part | None) -> bool:
    name, args, traits = _reader_of(part)
    if traits.squeezes:  # each batch may begin with an empty line
        return not following or _reader_of(following)[2].role != "drops_empty"
    if name == "jq":
        return any(arg == "--slurp" or (arg[:1] == "-" and arg[1:].isalpha() and "s" in arg) for arg in args)
    return name in _NEVER_BY_LINE or (traits.known and not traits.by_line and name not in _ALWAYS_BY_LINE)


def _reader_of(part: Part) -> tuple[str, list[str], Traits]:
    """The first command, which gets the lines, also in `(sort; true)`."""
    if not part.commands or not part.commands[0].words:
        return "", [], Traits()
    path, *args = part.commands[0].words
    name = os.path.basename(path) if path.startswith(("/bin/", "/usr/bin/")) else path
    return name, args, describe(name, args, Locale())
