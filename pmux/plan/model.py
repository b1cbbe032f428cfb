"""What the planner is given, and what it gives back."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from pmux.worker.process.locales import Numbers
from pmux.worker.wire.steps import Program, Step


class Request(NamedTuple):
    """The commands of a job, and the options that bear on their meaning."""

    mapper: str | None = None
    reducer: str | None = None
    combiner: str | None = None
    pipe: str | None = None
    vouched: frozenset[str] = frozenset()  # programs that take GNU's arguments, whichever build a host has
    num_r: int = 1
    separator: bytes = b"\t"
    sort: bool = False
    stdin: bool = False
    raw: bool = False
    tag: bool = False
    split: bool = False  # the user's word that the mapper treats each line alone
    whole_outputs: bool = False  # each file's output must stay apart from the others' and in one piece
    ok_exit: frozenset[int] = frozenset()
    optimize: bool = True


FoldKind = Literal["lines", "key counts", "line counts", "sums", "ends", "sorted runs", "runs", "figures"]


class Form(NamedTuple):
    """What map outputs hold. States store it, so the meaning of its words must not change."""

    moved: int = 0  # how many of the reducer's stages have been applied, before any fold
    kind: FoldKind = "lines"


class Facts(NamedTuple):
    """What is known of the hosts and the input."""

    locale: Mapping[str, str] = {}  # the commands' variables, of which only the locale's are read
    look_up: Callable[[str], Numbers | None] = lambda name: Numbers()  # None if the caller lacks that locale
    hosts_have_locale: bool = True  # if not, what depends on it is left to the reducer
    is_standard: Callable[[str], bool] = lambda name: True  # False if something shadows the system's program
    # Of those, the ones that are another build of the tool, such as BusyBox's, and not a script in its place.
    is_namesake: Callable[[str], bool] = lambda name: False
    single_input: bool = False  # one file, which cannot be skipped: the mapper's end may join the reducer
    first_is_read: bool = False  # the first file is not empty, and cannot be skipped
    many_small: bool = False  # files, of which a real program does many at once sooner than pmux does each
    may_restart: bool = True  # the input can be read twice, so steps that may raise Inexact are allowed
    may_replan: bool = False  # and the job is then planned afresh, which jq on pieces and `gives_up` need
    values_summarise: bool = True  # awk's sums are of whole numbers, and its extremes of numbers
    keys_repeat: bool = True  # if they do not, sorting beats counting
    form: Form | None = None  # that of outputs which have been kept; the plan goes no further


class Fold(NamedTuple):
    """The job's steps again, as a way to keep map outputs and add to them. With no rewrite, it only finishes."""

    form: Form
    each: tuple[Step, ...]  # from some lines to their output, which is not yet dealt out
    combine: tuple[Step, ...]  # from outputs, end to end, to a shorter one with the same result; none if it cannot
    deal: tuple[Step, ...]  # from outputs to partitions
    finish: tuple[Step, ...]  # from a partition to its result

    @property
    def joins(self) -> bool:
        """Whether outputs can be put end to end, and cut anywhere."""
        return self.form.kind != "sorted runs"


class Plan(NamedTuple):
    program: Program
    pure_mapper: bool = False  # no side effects: its tasks may be skipped, doubled or run on any host
    pure_reducer: bool = False
    shrinks: bool = False  # map outputs are summaries, so fewer and larger tasks mean less to merge
    stops_early: bool = False  # the reducer may need only the first of its input
    fold: Fold | None = None  # for a job with a reducer
    why_whole: str = ""  # the first stage of the mapper that needs whole files, and its reason
    explanation: tuple[str, ...] = ()  # lines for `--explain`
