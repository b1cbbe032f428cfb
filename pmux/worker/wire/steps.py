"""What a task does to its input: the vocabulary that the planner writes and the worker runs."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import Any, Literal, NamedTuple, Optional, Union

from .commands import *
from .distinct import *
from .expressions import *
from .filters import *
from .folds import *
from .homes import runs_in
from .searches import *


@runs_in("stages.text_check", "require_text")
class RequireText(NamedTuple):
    """Pass on text that is ASCII, or else in `alphabets.COMMON`. Any other needs a locale that the host lacks."""

    ascii_only: bool
    movable: bool


@runs_in("stages.blocks", "end_line")
class EndLine(NamedTuple):
    """End an unfinished last line."""


class Tag(NamedTuple):
    """Put the input's name and a colon before each line, and end the last."""

    as_typed: bool = False  # otherwise it is the name that a command would print
    renames: bool = False  # only in place of the "(standard input)" that begins a line


@runs_in("stages.keys", "prefix_keys")
class KeyPrefix(NamedTuple):
    """Put each line's key, in hexadecimal, and a tab before it, so that `sort` can use any separator."""

    separator: bytes


@runs_in("stages.keys", "partition", "partition", "keys")
class Partition(NamedTuple):
    """Deal lines out by `crc32(key) % parts`, keeping their order. Always a mapper's last step."""

    parts: int
    separator: bytes


class ReadInputs(NamedTuple):
    """A reducer's first step, if the mapper would only end each file's last line: it reads the files itself."""

    inputs: tuple[tuple[Any, ...], ...]  # the fields of each
    size: int  # about how much text they hold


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


@runs_in("records.layout", "sniff_records")
class SniffRecords(NamedTuple):
    """Print the `Layout` of a record file, as JSON, for the note of its later pieces."""

    reading: Reading
    groupings: tuple[Grouping, ...] = ()


@runs_in("records.totals", "total_records", "record_groups", "keys")
class TotalRecords(NamedTuple):
    """Count and sum the records of framed files by key, into the lines that `stages.record_totals` describes."""

    reading: Reading
    groupings: tuple[Grouping, ...]
    keep_going: bool = False
    vectorised: bool = True


@runs_in("stages.python_links", "name_python")
class NamePython(NamedTuple):
    """Put two lines before the text: the path of the worker's interpreter, and its module path in JSON."""


@runs_in("stages.python_links", "raise_reported")
class RaiseReported(NamedTuple):
    """Fail the task at a line that holds `!` and a TaskError's arguments in JSON, and pass the others on."""


Step = Union[
    Command,
    CountOrPass,
    EventStep,
    FoldStep,
    PrintFindings,
    RequireText,
    EndLine,
    Tag,
    KeyPrefix,
    Partition,
    ReadInputs,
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
    if_distinct: tuple[Step, ...] = ()  # reduces the lines themselves, if `CountOrPass` has passed most of them on
