"""Steps that summarise each piece of the input, and steps that merge the summaries."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import NamedTuple, Optional, Union

from .commands import Alphabet, Command
from .homes import runs_in


@runs_in("stages.key_counts", "count_keys", "tally", "fields")
class CountKeys(NamedTuple):
    """Count equal lines, the unfinished last one too, into records for `MergeCounts`.

    With several parts it deals the records out as `Partition` would the lines, and is the last step.
    """

    parts: int = 1
    separator: bytes = b"\t"
    gives_up: bool = False  # it raises Inexact if lines hardly repeat
    # Lines beyond this alphabet may collate as equal to others, so they are passed on uncounted, in order.
    only: Optional[Alphabet] = None
    gives_up_sooner: bool = False  # the reducer must go on to sort every distinct line


@runs_in("stages.key_counts", "merge_counts", "tally", "fields")
class MergeCounts(NamedTuple):
    """Add up count records; print each distinct line once, in no order, as `uniq -c` or `uniq` would."""

    show_counts: bool = True
    top: int = 0  # if set, it may leave out any line that this many others beat by count; ties stay
    smallest: bool = False  # `top` means the lowest counts
    as_records: Optional[CountKeys] = None  # print count records instead, as this step would, to be merged again
    finish: tuple[Command, ...] = ()  # the real `sort` and `uniq`, for the uncounted lines; their output comes last
    repeated: Optional[bool] = None  # if set, print only the lines that occur more than once, or only the others


class NumberKey(NamedTuple):
    """Where a numeric sort finds its first key."""

    field: int
    separator: bytes = b""  # empty for runs of blanks
    marks: bytes = b""  # those that may stand between the digits of a whole number


@runs_in("stages.shortlist", "shortlist")
class Shortlist(NamedTuple):
    """Pass on at least the `wanted` lines with the best keys, ended. Those whose numbers tie stay, in order."""

    key: Optional[NumberKey]  # None for the bytes of the whole line
    wanted: int
    largest: bool


@runs_in("stages.sorted_counts", "sort_counts")
class SortCounts(NamedTuple):
    """Print what `sort` would for the lines of count records, in which no line is counted twice."""

    sort: Command
    uniq: Optional[Command] = None  # a `uniq -c` that follows
    most: int = 0  # if set, it may print a line no more often than this
    shortlist: Optional[Shortlist] = None


@runs_in("stages.sorted_counts", "sort_unique")
class SortUnique(NamedTuple):
    """Run a `sort -u` on distinct lines. Raises `Inexact` if it drops one, since their order then matters."""

    sort: Command


@runs_in("stages.sorted_counts", "require_untied")
class RequireUntied(NamedTuple):
    """Pass lines on, and end the last. Raises `Inexact` at one that `CountKeys.only` would leave uncounted."""

    only: Alphabet


@runs_in("stages.runs", "find_runs", "runs", "fields")
class FindRuns(NamedTuple):
    """Do as `uniq` does, into records for `MendRuns`."""

    uniq: Command
    counted: bool


@runs_in("stages.runs", "mend_runs")
class MendRuns(NamedTuple):
    """Print the runs of `FindRuns`, joining those that a cut has parted."""

    counted: bool


@runs_in("stages.figures", "measure")
class Measure(NamedTuple):
    """Print lines of figures that add up to those of `wc`."""

    wc: Command
    figures: str  # their letters, in the order of "lwmcL"
    in_utf8: bool


@runs_in("stages.figures", "add_figures")
class AddFigures(NamedTuple):
    """Print the totals of `Measure`'s lines, as `wc` does for a pipe."""

    figures: str
    shown: str = ""  # if set, the lines are tagged, and it prints these figures as `wc` does for that file


@runs_in("stages.headers", "skip_lines")
class SkipLines(NamedTuple):
    """Drop the first lines."""

    lines: int
    # Only from the piece that opens the stream, which has a line. Raises `Inexact` if it needs more and lacks them.
    on_pieces: bool = False


@runs_in("stages.sums", "count_lines")
class CountLines(NamedTuple):
    """Print the number of newlines, as `wc -l` does."""


@runs_in("stages.sums", "add_numbers")
class AddNumbers(NamedTuple):
    """Print the sum of lines that each hold one whole number; 0 if there are none."""


@runs_in("stages.sums", "sum_field", "sums", "fields")
class SumField(NamedTuple):
    """Replace lines with at most two that give awk's `s += $field` the same sum; none if there were none.

    Raises `Inexact` at a value that is neither a whole number nor plainly zero to every awk.
    """

    field: int
    separator: bytes = b""  # one ASCII byte; empty for runs of blanks


@runs_in("stages.sums", "check_sum")
class CheckSum(NamedTuple):
    """Pass on `SumField`'s lines; raises `Inexact` if their magnitudes add up to 2**53 or more."""

    field: int
    separator: bytes = b""


class MergeRuns(NamedTuple):
    """A reducer's first step, when each map output is sorted: `command` gets their files as arguments."""

    command: Command


FoldStep = Union[
    CountKeys,
    MergeCounts,
    Shortlist,
    SortCounts,
    SortUnique,
    RequireUntied,
    FindRuns,
    MendRuns,
    Measure,
    AddFigures,
    SkipLines,
    CountLines,
    AddNumbers,
    SumField,
    CheckSum,
    MergeRuns,
]
