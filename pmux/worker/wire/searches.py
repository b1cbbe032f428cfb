"""grep with line numbers or context, as the plain grep and then a way to print what that finds."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import Literal, NamedTuple, Optional

from .filters import Filter, Grep
from .homes import runs_in

# When a search leaves the printing to a later step. "if cut" is for each input that is in several pieces.
Deferral = Literal["never", "if cut", "always"]


@runs_in("stages.findings", "print_findings")
class PrintFindings(NamedTuple):
    """Print, as grep would, the findings that a `Search` has made in each piece of a text."""

    numbered: bool = False
    before: int = 0  # lines of context
    after: int = 0
    separator: bytes = b""  # between groups of lines, with its newline


@runs_in("stages.search", "search_stage")
class Search(NamedTuple):
    # In place of the Command's own, these make the grep that only selects lines.
    script: str
    argv: tuple[str, ...]
    builtin: Optional[Filter]
    printing: PrintFindings
    name: Optional[bytes] = None  # printed before each line; if it is empty, the task puts in the input's
    defers: Deferral = "never"


@runs_in("stages.marks", "marks_stage")
class Marks(NamedTuple):
    """A grep whose lines are only counted, so that it may print them empty."""

    grep: Grep
