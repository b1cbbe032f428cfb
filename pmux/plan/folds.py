"""Stages that can work on each piece of their input alone, and then on the results."""

from collections.abc import Sequence

from pmux.plan.model import Facts
from pmux.plan.rewrite import Rewrite, command_of
from pmux.plan.sorts import count_lines_alike, count_to_sort, shortlisted, sort_each_piece
from pmux.plan.stages import Stage, added, needs_locale, system_command
from pmux.plan.traits import KNOWN_FILTER
from pmux.plan.words import join
from pmux.worker.wire.steps import AddFigures, AddNumbers, CheckSum, CountKeys, FindRuns, Measure, MendRuns, Tag


def find_fold(stages: Sequence[Stage], parts: int, separator: bytes, facts: Facts, *, may_stop: bool) -> Rewrite | None:
    """A fold of the first stages. `may_stop` allows those that stop what feeds them."""
    if not stages or not stages[0].pure:
        return None
    first, rest = stages[0], list(stages[1:])
    traits = first.traits
    may_restart = facts.may_restart and all(stage.pure for stage in rest)
    sorts_anywhere = facts.hosts_have_locale or not traits.locales
    counter = CountKeys(parts, separator, gives_up=may_restart and facts.may_replan and sorts_anywhere)
    if facts.keys_repeat and (counting := count_lines_alike(stages, counter) or count_to_sort(stages, counter)):
        return counting
    if traits.order or traits.stable:
        return sort_each_piece(first, rest, parts) if sorts_anywhere else None
    if parts > 1:
        return None  # what follows would leave no keys to deal out, or not the same ones
    runs_anywhere = facts.hosts_have_locale or not needs_locale(first)
    if traits.role == "count" and runs_anywhere:
        total = Stage(first.text, (AddNumbers(),), KNOWN_FILTER, "adds up the counts")
        return Rewrite("line counts", [first._replace(note="counts in each piece")], [total, *rest], total.steps)
    if traits.role == "wc" and runs_anywhere:
        measuring = Measure(command_of(first), traits.figures, traits.in_utf8)
        each = Stage(first.text, (measuring,), KNOWN_FILTER, "counts in each piece")
        total = Stage(first.text, (AddFigures(traits.figures),), KNOWN_FILTER, "puts the pieces' figures together")
        return Rewrite("figures", [each], [total, *rest], total.steps)
    if traits.uniq and traits.uniq.repeated is None:
        counted = traits.uniq.counted
        finding = FindRuns(system_command("uniq", *["-c"] * counted), counted)
        each = Stage(first.text, (finding,), KNOWN_FILTER, "finds the runs in each piece")
        mend = Stage(first.text, (MendRuns(counted),), KNOWN_FILTER, "joins the runs that a cut has parted")
        return Rewrite("runs", [each], [mend, *rest], any_order=False)
    if traits.role == "tail" or (traits.role == "head" and may_stop):
        return Rewrite("ends", [first._replace(note="trims each piece")], list(stages), first.steps, any_order=False)
    if traits.sums and may_restart:
        each = Stage(first.text, (traits.sums,), KNOWN_FILTER, "adds up each piece, if that is exact")
        check = added("check", "makes sure that the whole sum is exact", CheckSum(*traits.sums))
        return Rewrite("sums", [each], [check, *stages], (*check.steps, *each.steps))
    return None


def wc_of_file(wc: Stage) -> list[Stage]:
    """A `wc` that is given a plain file's name, as a stage for each piece and one for the totals."""
    shown, typed = wc.traits.figures, command_of(wc)
    figures = "".join(letter for letter in "lwmcL" if letter in shown + "c")  # the size decides the columns' width
    argv = (typed.argv[0], f"-{figures}")
    measuring = Measure(typed._replace(argv=argv, script=join(argv)), figures, wc.traits.in_utf8)
    traits = KNOWN_FILTER._replace(by_line=True, summarises=True)
    total = Stage(wc.text, (AddFigures(figures, shown),), KNOWN_FILTER, "puts the pieces' figures together")
    return [Stage(wc.text, (measuring, Tag()), traits, "counts in each piece"), total]


def fold_in_place(stages: Sequence[Stage]) -> list[Stage]:
    """Counting in memory beats sorting even where nothing is cut into pieces."""
    for index in range(len(stages)):
        if fold := count_lines_alike(stages[index:], CountKeys()):
            return [*shortlisted(stages[:index]), *fold.each, *fold_in_place(fold.merge)]
    return shortlisted(stages)
