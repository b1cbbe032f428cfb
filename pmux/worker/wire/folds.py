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


@runs_in("stages.key_counts", "merge_counts", "tally", "fields")
class MergeCounts(NamedTuple):
    """Add up count records; print each distinct line once, in no order, as `uniq -c` or `uniq` would."""

    show_counts: bool = True
    top: int = 0  # if set, it may leave out any line that this many others beat by count; ties stay
    smallest: bool = False  # `top` means the lowest counts
    as_records: Optional[CountKeys] = None  # print count records instead, as this step would, to be merged again
    finish: tuple[Command, ...] = ()  # the real `sort` and `uniq`, for the uncounted lines; their output comes last


@runs_in("stages.sums", "count_lines")
class CountLines(NamedTuple):
    """Print the number of newlines, as `wc -l` does."""


@runs_in("stages.sums", "add_numbers")
class AddNumbers(NamedTuple):
    """Print the sum of lines that each hold one whole number; 0 if there are none."""


@runs_in("stages.sums", "sum_field", "awk", "fields")
class SumField(NamedTuple):
    """Replace lines with at most two that give awk's `s += $field` the same sum; none if there were none.

    Raises `Inexact` at a value that is neither a whole number nor plainly zero to every awk.
    """

    field: int
    separator: bytes = b""  # as in `Awk`


@runs_in("stages.sums", "check_sum")
class CheckSum(NamedTuple):
    """Pass on `SumField`'s lines; raises `Inexact` if their magnitudes add up to 2**53 or more."""

    field: int
    separator: bytes = b""


class MergeRuns(NamedTuple):
    """A reducer's first step, when each map output is sorted: `command` gets their files as arguments."""

    command: Command


FoldStep = Union[CountKeys, MergeCounts, CountLines, AddNumbers, SumField, CheckSum, MergeRuns]
