"""What a task does to its input: the vocabulary that the planner writes and the worker runs."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import Literal, NamedTuple, Optional, Union

# Stand-ins within the words of `Command.argv`. No real argument can hold a NUL.
INPUT = "\0input"  # the name by which the command opens its input; "$PMUX_INPUT" in a script
LABEL = "\0label"  # the name by which the user knows the input; "$PMUX_FILE" in a script

Alphabet = Literal["ascii", "common"]  # see `alphabets`
Alike = Union[Alphabet, Literal["anything", "nothing"]]


class Grep(NamedTuple):
    """Select lines, or with `only_matching` the matches, by exactly one of `literal` and `regex`."""

    literal: bytes = b""  # no newline in it; lower-case ASCII if `ignore_case`
    regex: str = ""  # Rust syntax; never matches a newline; `^` and `$` are meant in multi-line mode
    required: tuple[bytes, ...] = ()  # every match of `regex` contains one of these (lower-case if `ignore_case`)
    sufficient: bool = False  # and a line with one of them is selected
    ignore_case: bool = False
    invert: bool = False
    only_matching: bool = False  # then the first match is also the longest, and is never empty
    ascii_only: bool = False  # same result as grep on ASCII text only; otherwise on any valid UTF-8 too
    common_only: bool = False  # ... if its characters are in `alphabets.COMMON`


class NonEmpty(NamedTuple):
    """Drop empty lines, as `grep .` does."""

    ascii_only: bool = False  # in a UTF-8 locale, `.` does not match a stray byte


class Cut(NamedTuple):
    ranges: tuple[tuple[int, int], ...]  # from 1, inclusive, sorted, disjoint; an end of 0 is open
    delimiter: bytes = b""  # one ASCII byte, not a newline; empty to cut by bytes
    only_delimited: bool = False


class FieldTest(NamedTuple):
    """An awk comparison of a field with a constant: a whole number (0 or more) or a string."""

    field: int
    operator: Literal["==", "!=", "<", "<=", ">", ">="]  # strings take only the first two
    value: Union[int, bytes]


class Awk(NamedTuple):
    """`TEST && TEST {print $A, $B}`. Field 0 is the line, and field -1 is `$NF`."""

    printed: tuple[int, ...]
    tests: tuple[FieldTest, ...] = ()
    separator: bytes = b""  # one ASCII byte; empty for runs of blanks


class Translate(NamedTuple):
    """`tr`, as `bytes.translate(table, delete)`. A newline always stays a newline."""

    table: bytes
    delete: bytes = b""
    squeeze_newlines: bool = False


Builtin = Union[Grep, NonEmpty, Cut, Awk, Translate]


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
    tentative: bool = False  # it is `by_line` unless it complains, which shows that a value spans a cut
    finds_lines: bool = False  # a grep whose output is the same if a line that it does not print is shorter
    locales: tuple[str, ...] = ()  # those that a known command's output may depend on
    alike_on: Alike = "nothing"  # the text for which C.UTF-8 can stand in for them
    movable: bool = False  # if a host lacks them, a new plan can leave it to the reducer


class RequireText(NamedTuple):
    """Pass on text that is ASCII, or else in `alphabets.COMMON`. Any other needs a locale that the host lacks."""

    ascii_only: bool
    movable: bool


class EndLine(NamedTuple):
    """End an unfinished last line."""


class Tag(NamedTuple):
    """Put the input's name and a colon before each line, and end the last."""

    as_typed: bool = False  # otherwise it is the name that a command would print
    renames: bool = False  # only in place of the "(standard input)" that begins a line


class KeyPrefix(NamedTuple):
    """Put each line's key, in hexadecimal, and a tab before it, so that `sort` can use any separator."""

    separator: bytes


class Partition(NamedTuple):
    """Deal lines out by `crc32(key) % parts`, keeping their order. Always a mapper's last step."""

    parts: int
    separator: bytes


class CountKeys(NamedTuple):
    """Count equal lines, the unfinished last one too, into records for `MergeCounts`.

    With several parts it deals the records out as `Partition` would the lines, and is the last step.
    """

    parts: int = 1
    separator: bytes = b"\t"
    gives_up: bool = False  # it raises Inexact if lines hardly repeat
    # Lines beyond this alphabet may collate as equal to others, so they are passed on uncounted, in order.
    only: Optional[Alphabet] = None


class MergeCounts(NamedTuple):
    """Add up count records; print each distinct line once, in no order, as `uniq -c` or `uniq` would."""

    show_counts: bool = True
    top: int = 0  # if set, it may leave out any line that this many others beat by count; ties stay
    smallest: bool = False  # `top` means the lowest counts
    as_records: Optional[CountKeys] = None  # print count records instead, as this step would, to be merged again
    finish: tuple[Command, ...] = ()  # the real `sort` and `uniq`, for the uncounted lines; their output comes last


class CountLines(NamedTuple):
    """Print the number of newlines, as `wc -l` does."""


class AddNumbers(NamedTuple):
    """Print the sum of lines that each hold one whole number; 0 if there are none."""


class SumField(NamedTuple):
    """Replace lines with at most two that give awk's `s += $field` the same sum; none if there were none.

    Raises `Inexact` at a value that is neither a whole number nor plainly zero to every awk.
    """

    field: int
    separator: bytes = b""  # as in `Awk`


class CheckSum(NamedTuple):
    """Pass on `SumField`'s lines; raises `Inexact` if their magnitudes add up to 2**53 or more."""

    field: int
    separator: bytes = b""


class MergeRuns(NamedTuple):
    """A reducer's first step, when each map output is sorted: `command` gets their files as arguments."""

    command: Command


class Reading(NamedTuple):
    """What the user has said of some record files. Whatever is empty is found from each file's content."""

    format: str = ""  # json, csv or tsv
    delimiter: str = ""
    fields: tuple[str, ...] = ()  # the columns of files that have no header
    encoding: str = "utf-8"
    decimal: str = ""  # the decimal mark, for numbers such as 1,234 that can be read in two ways
    quoting: bool = True
    keep_total: bool = False  # rows that begin with "Total" are records


class FileLayout(NamedTuple):
    """How one record file is written."""

    delimiter: str = ""  # empty for JSON Lines
    columns: tuple[str, ...] = ()
    header: str = ""  # as it is written
    skip: int = 0  # lines before the first record
    decimal: str = ""  # as in `Reading`; "?" if not even a point can be taken for granted
    cuttable: bool = True  # a line end is likely to be a record's end


class Grouping(NamedTuple):
    keys: tuple[str, ...]
    sums: tuple[str, ...] = ()


class SniffRecords(NamedTuple):
    """Print the `Layout` of a record file, as JSON, for the note of its later pieces."""

    reading: Reading
    groupings: tuple[Grouping, ...] = ()


class TotalRecords(NamedTuple):
    """Count and sum the records of framed files by key, into the lines that `stages.record_totals` describes."""

    reading: Reading
    groupings: tuple[Grouping, ...]
    keep_going: bool = False
    vectorised: bool = True


class NamePython(NamedTuple):
    """Put two lines before the text: the path of the worker's interpreter, and its module path in JSON."""


class RaiseReported(NamedTuple):
    """Fail the task at a line that holds `!` and a TaskError's arguments in JSON, and pass the others on."""


Step = Union[
    Command,
    RequireText,
    EndLine,
    Tag,
    KeyPrefix,
    Partition,
    CountKeys,
    MergeCounts,
    CountLines,
    AddNumbers,
    SumField,
    CheckSum,
    MergeRuns,
    SniffRecords,
    TotalRecords,
    NamePython,
    RaiseReported,
]


class Intake(NamedTuple):
    """How a file reaches the mapper."""

    # What INPUT stands for:
    #   none    it is not used
    #   filter  the file's name, or `-` whenever the text comes on standard input
    #   copy    the file's name, or that of a decompressed copy
    #   stored  the stored file's name, compressed or not
    naming: Literal["none", "filter", "copy", "stored"] = "none"
    # What standard input holds:
    #   text    the file, decompressed if it is compressed
    #   raw     the stored bytes
    #   gzip    as text, but a file that is not gzip fails, as it would under the `zcat` that this replaces
    content: Literal["text", "raw", "gzip"] = "text"
    direct: bool = True  # the first step may get the file itself as standard input, not a pipe
    read_only: bool = False  # the first step may open a brick, and its output does not depend on which name
    prints_name: bool = False  # ... except that it prints INPUT once, after its figures: wc, md5sum
    needs_original: bool = False  # a copy will not do: ls, stat
    may_shrink: bool = False  # the commands may themselves shorten the file
    assigns: bool = False  # the first command would take a name like `a=b` for an assignment, as awk does
    many_names: bool = False  # several files' names at once, for a whole INPUT word, give the same output
    framed: bool = False  # the text comes as `frames` describes


class Program(NamedTuple):
    """Everything that a worker needs to know of a plan."""

    intake: Intake
    mapper: tuple[Step, ...]
    reducer: Optional[tuple[Step, ...]] = None
    partitions: int = 1
    splittable: bool = False  # a file may be cut at line ends, and each piece mapped alone
    joinable: bool = False  # files that end in a newline may be mapped as one stream with the next
    any_order: bool = False  # the reducer's result does not depend on the order of its input
    one_stream: bool = False  # `squeezes_newlines` carries over from file to file, not only within one
    trusted: frozenset[str] = frozenset()  # programs whose standard behaviour the plan relies on
