"""Stages that can work on each piece of their input alone, and then on the results."""

from collections.abc import Sequence
from typing import NamedTuple

from pmux.plan.model import Facts, FoldKind
from pmux.plan.stages import Stage, added, needs_locale, sort_like, steps_of
from pmux.plan.traits import KNOWN_FILTER, SortOrder
from pmux.worker.wire.steps import AddNumbers, CheckSum, Command, CountKeys, MergeCounts, MergeRuns, Step


class Rewrite(NamedTuple):
    kind: FoldKind
    each: list[Stage]  # for every piece
    merge: list[Stage]  # for their outputs, in order; it includes the stages that follow the folded ones
    combine: tuple[Step, ...] = ()  # as in `Fold`
    any_order: bool = True
    # If the last step of `each` deals its own output out to the reducers: the same in two halves.
    undealt: tuple[Step, ...] = ()
    deal: tuple[Step, ...] = ()


def ignores_order(stages: Sequence[Stage]) -> bool:
    """Whether they print the same for any order of the same ended lines."""
    for stage in stages:
        if not stage.traits.by_line:
            order = stage.traits.order
            return not order.ties if order else stage.traits.role in ("count", "wc")
    return False


def find_fold(stages: Sequence[Stage], parts: int, separator: bytes, facts: Facts, *, may_stop: bool) -> Rewrite | None:
    """A fold of the first stages. `may_stop` allows those that stop what feeds them."""
    if not stages:
        return None
    first, rest = stages[0], list(stages[1:])
    traits = first.traits
    may_restart = facts.may_restart and all(stage.pure for stage in rest)
    sorts_anywhere = facts.hosts_have_locale or not traits.locales
    counter = CountKeys(parts, separator, gives_up=may_restart and facts.may_replan and sorts_anywhere)
    if facts.keys_repeat and (counting := _count_lines_alike(stages, counter)):
        return counting
    if not first.pure:
        return None
    if traits.order:
        return _sorted(first, traits.order, rest, parts) if sorts_anywhere else None
    if parts > 1:
        return None  # what follows would leave no keys to deal out, or not the same ones
    if traits.role == "count" and (facts.hosts_have_locale or not needs_locale(first)):
        total = Stage(first.text, (AddNumbers(),), KNOWN_FILTER, "adds up the counts")
        return Rewrite("line counts", [first._replace(note="counts in each piece")], [total, *rest], total.steps)
    if traits.role == "tail" or (traits.role == "head" and may_stop):
        return Rewrite("ends", [first._replace(note="trims each piece")], list(stages), first.steps, any_order=False)
    if traits.sums and may_restart:
        each = Stage(first.text, (traits.sums,), KNOWN_FILTER, "adds up each piece, if that is exact")
        check = added("check", "makes sure that the whole sum is exact", CheckSum(*traits.sums))
        return Rewrite("sums", [each], [check, *stages], (*check.steps, *each.steps))
    return None


def fold_in_place(stages: Sequence[Stage]) -> list[Stage]:
    """Counting in memory beats sorting even where nothing is cut into pieces."""
    for index in range(len(stages)):
        if fold := _count_lines_alike(stages[index:], CountKeys()):
            return [*stages[:index], *fold.each, *fold_in_place(fold.merge)]
    return list(stages)


def _count_lines_alike(stages: Sequence[Stage], counter: CountKeys) -> Rewrite | None:
    """`sort | uniq -c`, `sort | uniq` and `sort -u`."""
    sort = stages[0]
    order = sort.traits.order
    if order is None or not sort.pure:
        return None
    uniq = stages[1].traits.role if len(stages) > 1 and not order.unique else ""
    if not order.unique and uniq not in ("uniq", "uniq -c"):
        return None
    used = 1 if order.unique else 2
    text = " | ".join(stage.text for stage in stages[:used])
    rest = list(stages[used:])
    counted = uniq == "uniq -c"
    merging = _keeping_top(rest) if counted else MergeCounts(show_counts=False)
    note = "adds up the counts" if counted else "prints each distinct line once"
    if merging.top:
        note += f", keeping only those that can be among the {merging.top} wanted"
    if order.ties:
        counter = counter._replace(only=order.ties)
        merging = merging._replace(finish=tuple(s for s in steps_of(stages[:used]) if isinstance(s, Command)))
    merge = [Stage(text, (merging,), KNOWN_FILTER, note)]
    # Lines that collate as equal come in their right order, which is all that a sort straight after them can see.
    sorts_next = bool(rest) and rest[0].traits.order is not None and _collate_alike(sort, rest[0])
    if not (sorts_next or ignores_order(rest)):
        if counted and not order.after_count:
            return None
        command = sort_like(sort, *order.after_count) if counted else sort.steps[0]
        merge.append(added("sort", "puts the distinct lines in order", command))
    each = Stage(text, (counter,), KNOWN_FILTER, "counts equal lines, with no sorting")
    combine, deal = MergeCounts(as_records=CountKeys()), MergeCounts(as_records=counter)
    return Rewrite(
        "key counts", [each], merge + rest, (combine,), not order.ties, (counter._replace(parts=1),), (deal,)
    )


def _collate_alike(one: Stage, other: Stage) -> bool:
    return one.traits.locales == other.traits.locales and one.traits.bytewise == other.traits.bytewise


def _keeping_top(rest: Sequence[Stage]) -> MergeCounts:
    """The counts that `sort -n | head` and the like can go on to print."""
    order = rest[0].traits.order if len(rest) > 1 else None
    if order is None or not order.by_count or rest[1].traits.role not in ("head", "tail"):
        return MergeCounts()
    end = rest[1].traits
    return MergeCounts(top=end.limit, smallest=(order.by_count > 0) == (end.role == "head"))


def _sorted(sort: Stage, order: SortOrder, rest: list[Stage], parts: int) -> Rewrite:
    # Without the user's -S: each slot would claim that much memory.
    each = Stage(sort.text, (sort_like(sort, *order.options),), KNOWN_FILTER, "sorts each piece")
    if parts == 1 and rest and rest[0].traits.role in ("head", "tail"):
        trim = rest[0]._replace(note="trims each piece")
        return Rewrite("ends", [each, trim], [sort, *rest], (*sort.steps, *trim.steps), not order.ties)
    merging = MergeRuns(sort_like(sort, "-m", *order.options))
    merge = Stage(sort.text, (merging,), KNOWN_FILTER, "merges the sorted pieces")
    return Rewrite("sorted runs", [each], [merge, *rest], any_order=not order.ties)
