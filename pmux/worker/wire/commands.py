"""A real program, as a step."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import Literal, NamedTuple, Optional, Union

from .expressions import Script
from .filters import Filter
from .searches import Marks, Search

# Stand-ins within the words of `Command.argv`. No real argument can hold a NUL.
INPUT = "\0input"  # the name by which the command opens its input; "$PMUX_INPUT" in a script
LABEL = "\0label"  # the name by which the user knows the input; "$PMUX_FILE" in a script

Alphabet = Literal["ascii", "common"]  # see `alphabets`
Alike = Union[Alphabet, Literal["anything", "nothing"]]
Builtin = Union[Filter, Script, Marks, Search]


class Command(NamedTuple):
    """One stage of a pipeline, as a real program."""

    text: str  # as the user typed it, for messages
    script: str  # for bash
    argv: tuple[str, ...] = ()  # the same without a shell; empty if it needs one
    ok: frozenset[int] = frozenset({0})
    no_match: int = 0  # the status among `ok` that only says that nothing was found
    known: bool = False  # fully understood: it writes only to its standard output and error
    variables: tuple[tuple[str, str], ...] = ()  # the assignments that `script` has and `argv` lacks
    bytewise: bool = False  # run the system's own program under LC_ALL=C, whatever PATH says
    builtin: Optional[Builtin] = None  # an optional, faster way to the same bytes
    squeezes_newlines: bool = False  # amid a stream, it must act as if it had just printed a newline
    by_line: bool = False  # its output for a text is that for each of its lines in turn
    counts: bool = False  # it prints one line, which ends in the number of lines that it selects
    tentative: bool = False  # it is `by_line` unless it complains, which shows that a value spans a cut
    finds_lines: bool = False  # a grep whose output is the same if a line that it does not print is shorter
    locales: tuple[str, ...] = ()  # those that a known command's output may depend on
    alike_on: Alike = "nothing"  # the text for which C.UTF-8 can stand in for them
    movable: bool = False  # if a host lacks them, a new plan can leave it to the reducer
