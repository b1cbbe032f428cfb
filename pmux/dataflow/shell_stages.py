"""The commands of a flow's `shell` stage, which see one batch of lines at a time."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from pmux.errors import UsageError
from pmux.plan.lexer import lex
from pmux.plan.locales import Locale
from pmux.plan.model import Facts, Request
from pmux.plan.stages import StageReader, steps_of
from pmux.plan.steps import Step
from pmux.plan.table import describe
from pmux.plan.traits import Traits
from pmux.plan.wrappers import shell_text, unwrapped

# The planner judges from a command's arguments, and is more careful than a flow need be. These go by their names.
_ALWAYS_BY_LINE = frozenset({"rev", "fold", "expand"})
_NEVER_BY_LINE = frozenset({"sort", "shuf", "uniq", "wc", "head", "tail", "tac", "nl"})
_PREPARING = frozenset({"set", "shopt", "export", "unset", "cd", "umask", "ulimit", "trap", "true", ":"})


class _Reader(NamedTuple):
    """A program that gets the lines."""

    stage: str
    name: str
    args: list[str]

    @property
    def traits(self) -> Traits:
        return describe(self.name, self.args, Locale())


def shell_steps(command: str, by_line: bool) -> tuple[Step, ...]:
    readers = [] if by_line else list(_readers(command))
    for reader, following in zip(readers, [*readers[1:], None], strict=False):
        if _joins_lines(reader, following):
            raise UsageError(
                f"shell: `{reader.stage}` would see one batch of lines at a time, and give partial results; use count, "
                "group_by_key or pmux.run, or pass by_line=True if it does treat each line alone"
            )
    return steps_of(StageReader(Request(), Facts(), optimize=False).stages(command))


def _joins_lines(reader: _Reader, following: _Reader | None) -> bool:
    name, traits = reader.name, reader.traits
    if traits.squeezes:  # each batch may begin with an empty line
        return not following or following.traits.role != "drops_empty"
    if name == "jq":
        return any(arg == "--slurp" or (arg[:1] == "-" and arg[1:].isalpha() and "s" in arg) for arg in reader.args)
    return name in _NEVER_BY_LINE or (traits.known and not traits.by_line and name not in _ALWAYS_BY_LINE)


def _readers(text: str) -> Iterator[_Reader]:
    """The first pipeline of each stage, also in `(cd x; cat | sort; true)`, and behind wrappers and inner shells."""
    for part in lex(text):
        commands = [command for command in part.commands if command.words and command.words[0] not in _PREPARING]
        for position, command in enumerate(commands):
            if position and not command.piped:
                break
            words = unwrapped(command.words)
            if (inner := shell_text(words)).strip():
                yield from _readers(inner)
            elif words:
                name = os.path.basename(words[0]) if words[0].startswith(("/bin/", "/usr/bin/")) else words[0]
                yield _Reader(part.text, name, words[1:])
