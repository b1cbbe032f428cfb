"""What the planner is given, and what it gives back."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pmux.worker.locales import Numbers
from pmux.worker.steps import Program


class Request(NamedTuple):
    """The commands of a job, and the options that bear on their meaning."""

    mapper: str | None = None
    reducer: str | None = None
    combiner: str | None = None
    pipe: str | None = None
    grep: tuple[str, ...] | None = None  # `pmux grep`: grep's options and patterns, with no files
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


class Facts(NamedTuple):
    """What is known of the hosts and the input."""

    locale: Mapping[str, str] = {}  # the commands' variables, of which only the locale's are read
    look_up: Callable[[str], Numbers | None] = lambda name: Numbers()  # None if the caller lacks that locale
    hosts_have_locale: bool = True  # if not, what depends on it is left to the reducer
    is_standard: Callable[[str], bool] = lambda name: True  # False if something shadows the system's program
    # Of those, the ones that are another build of the tool, such as BusyBox's, and not a script in its place.
    is_namesake: Callable[[str], bool] = lambda name: False
    single_input: bool = False  # one file, which cannot be skipped: the mapper's end may join the reducer
    may_restart: bool = True  # the input can be read twice, so steps that may raise Inexact are allowed
    may_replan: bool = False  # and the job is then planned afresh, which jq on pieces and `gives_up` need
    keys_repeat: bool = True  # if they do not, sorting beats counting


class Plan(NamedTuple):
    program: Program
    pure_mapper: bool = False  # no side effects: its tasks may be skipped, doubled or run on any host
    pure_reducer: bool = False
    shrinks: bool = False  # map outputs are summaries, so fewer and larger tasks mean less to merge
    stops_early: bool = False  # the reducer may need only the first of its input
    between_files: bytes = b""  # printed between the outputs of two files, if neither is empty
    explanation: tuple[str, ...] = ()  # lines for `--explain`
