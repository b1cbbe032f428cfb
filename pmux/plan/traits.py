"""What the planner can know of one command with its arguments."""

from typing import Literal, NamedTuple

from pmux.worker.wire.steps import Alike, Alphabet, Builtin, NumberKey, SumField

# How a locale reads text.
# `ordered utf8` is only for the readers of grep and sed: a range such as a-z goes by code points.
Charset = Literal["bytes", "utf8", "ordered utf8", "other"]


class SortOrder(NamedTuple):
    """A `sort` whose output depends only on which lines it reads, and that keeps equal lines together."""

    options: tuple[str, ...]  # those that decide the order, and `-u`
    unique: bool = False
    after_count: tuple[str, ...] = ()  # options for the same order of lines that `uniq -c` has counted
    by_count: int = 0  # 1 if it first orders `uniq -c` lines by rising count, -1 if by falling
    # In a locale that collates, distinct lines beyond this alphabet may compare as equal, and keep their input order.
    ties: Alphabet | None = None
    number: NumberKey | None = None  # its first key, if that is numeric
    falls: bool = False  # ... and is reversed


class StableOrder(NamedTuple):
    """A `sort` that leaves lines with equal keys in their input order, or keeps only the first of them."""

    options: tuple[str, ...]
    seldom_ties: bool  # it has `-u`, and distinct lines are likely to have distinct keys


class Uniq(NamedTuple):
    """A `uniq` that compares whole lines."""

    counted: bool
    repeated: bool | None = None  # as in `MergeCounts`


class Traits(NamedTuple):
    """The defaults describe a program of which nothing is known."""

    # The file name that it wants: none, any text (so `-` will do), a plain file's, or the stored file's.
    takes: Literal["none", "filter", "copy", "stored"] = "copy"
    files: tuple[str, ...] = ()  # the operands that name its input
    needs_original: bool = False
    may_write: bool = True  # to files, perhaps to its input
    no_match_status: bool = False  # status 1 is success
    hides_binary: bool = False  # a grep that needs `-a`
    finds_lines: bool = False  # as in `Command`
    takes_label: bool = False  # a grep that may print its input's name

    known: bool = False  # all its arguments are understood, and it writes only to its output
    local: bool = False  # it uses other files of the host, so it stays where the user put it
    # How its output depends on the name. With `label`, `--label` makes `-` as good as the name.
    name_use: Literal["none", "after_figures", "label", "other"] = "other"
    many_names: tuple[str, ...] | None = None  # options under which it treats each of many files alone
    ends_lines: bool = True  # ... and what it prints for each ends in a newline

    # Cutting its input after any newline changes nothing, and ended lines give ended lines.
    by_line: bool = False
    selects: bool = False  # ... and it only leaves lines out
    keeps_lines: bool = False  # ... and every line gives at least one
    squeezes: bool = False  # it would be `by_line`, but that it squeezes newlines
    summarises: bool = False  # it prints far less than it reads, and less still for fewer and larger pieces
    why: str = "pmux does not know this program"  # why it is not `by_line`

    # The parts that rewrites look for.
    role: Literal["", "cat", "zcat", "tr", "drops_empty", "uniq", "count", "wc", "head", "tail", "values"] = ""
    decompresses: bool = False
    in_place: bool = False  # ... its standard input, but given a name it replaces that file
    stops: bool = False  # it may end before its input does
    limit: int = 0  # the lines that a head or a tail keeps
    order: SortOrder | None = None
    may_take_room: bool = False  # a sort that has not been told how much memory to use
    stable: StableOrder | None = None
    uniq: Uniq | None = None
    figures: str = ""  # those that a wc is known to print, as in `Measure`
    in_utf8: bool = False  # ... and how it reads characters
    skips: int = 0  # it drops this many first lines, and prints the rest
    skip_ends_line: bool = False  # ... ending the last
    sums: SumField | None = None
    bytewise: bool = False  # LC_ALL=C gives the same bytes, sooner
    builtin: Builtin | None = None
    letters: frozenset[str] = frozenset()  # a sort's options, with those of its keys
    locales: tuple[str, ...] = ()  # as in `Command`
    alike_on: Alike = "nothing"

    def opaque(self, why: str) -> "Traits":
        """Only what holds whatever the arguments turn out to mean."""
        return Traits(
            takes=self.takes,
            files=self.files,
            needs_original=self.needs_original,
            may_write=self.may_write,
            no_match_status=self.no_match_status,
            hides_binary=self.hides_binary,
            takes_label=self.takes_label,
            decompresses=self.decompresses,
            stops=self.stops,
            in_place=self.in_place,
            figures=self.figures,
            in_utf8=self.in_utf8,
            locales=self.locales,
            alike_on=self.alike_on,
            why=why,
        )


UNKNOWN_OPTION = "pmux does not know one of its options"
# What readers start from.
FILTER = Traits(takes="filter", why=UNKNOWN_OPTION)
KNOWN_FILTER = Traits(
    takes="filter", may_write=False, known=True, name_use="none", why="it does not treat each line alone"
)
