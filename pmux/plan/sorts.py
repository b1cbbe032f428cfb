"""The folds that begin with a `sort`."""

from collections.abc import Sequence

from pmux.plan.rewrite import Rewrite, command_of, ignores_order
from pmux.plan.stages import Stage, added, sort_like, steps_of
from pmux.plan.traits import KNOWN_FILTER, Uniq
from pmux.worker.wire.steps import (
    Command,
    CountKeys,
    MergeCounts,
    MergeRuns,
    RequireUntied,
    Shortlist,
    SortCounts,
    SortUnique,
    Step,
)

_LONGEST_SHORTLIST = 10_000
_ROOM = ("-S", "100M")
_AS_RECORDS = MergeCounts(as_records=CountKeys())


def with_room(stage: Stage) -> Stage:
    """Reading a pipe, sort takes so little memory that it uses one thread, and soon writes to disk."""
    if not stage.traits.may_take_room or not (sort := command_of(stage)).argv:
        return stage
    return stage._replace(steps=(sort._replace(argv=(sort.argv[0], *_ROOM, *sort.argv[1:])),))


def count_lines_alike(stages: Sequence[Stage], counter: CountKeys) -> Rewrite | None:
    """`sort -u`, and `sort | uniq` with any of -c, -d and -u."""
    sort = stages[0]
    order = sort.traits.order
    if order is None or not sort.pure:
        return None
    uniq = Uniq(counted=False) if order.unique else stages[1].traits.uniq if len(stages) > 1 else None
    if uniq is None:
        return None
    used = 1 if order.unique else 2
    text = " | ".join(stage.text for stage in stages[:used])
    rest = list(stages[used:])
    merging = _keeping_top(rest) if uniq == Uniq(counted=True) else MergeCounts(uniq.counted, repeated=uniq.repeated)
    note = "adds up the counts" if uniq.counted else "prints each distinct line once"
    if uniq.repeated is not None:
        note += ", keeping only the lines that " + ("repeat" if uniq.repeated else "do not repeat")
    if merging.top:
        note += f", keeping only those that can be among the {merging.top} wanted"
    if order.ties:
        counter = counter._replace(only=order.ties)
        merging = merging._replace(finish=tuple(s for s in steps_of(stages[:used]) if isinstance(s, Command)))
    merge = [Stage(text, (merging,), KNOWN_FILTER, note)]
    # Lines that collate as equal come in their right order, which is all that a sort straight after them can see.
    sorts_next = bool(rest) and rest[0].traits.order is not None and _collate_alike(sort, rest[0])
    if sorts_next or ignores_order(rest):
        pass
    elif counter.gives_up and (untied := _untied(rest)):
        rest = untied
    elif order.after_count or not uniq.counted:
        room = _ROOM if sort.traits.may_take_room and counter.gives_up else ()
        command = sort_like(sort, *room, *order.after_count) if uniq.counted else sort.steps[0]
        merge.append(added("sort", "puts the distinct lines in order", command))
    elif uniq.repeated is None:
        sorting = SortCounts(command_of(sort), command_of(stages[1]))
        merge = [Stage(text, (_AS_RECORDS, sorting), KNOWN_FILTER, "adds up the counts, and sorts the distinct lines")]
    else:
        return None
    return _counted(text, counter, merge + rest)


def count_to_sort(stages: Sequence[Stage], counter: CountKeys) -> Rewrite | None:
    """Any other sort, for as long as its lines repeat."""
    sort, rest = stages[0], list(stages[1:])
    order, stable = sort.traits.order, sort.traits.stable
    steps: tuple[Step, ...]
    if not counter.gives_up:
        return None
    if order:
        most = rest[0].traits.limit if rest else 0
        steps = _AS_RECORDS, SortCounts(command_of(sort), most=most, shortlist=_shortlist(stages))
        note = "sorts the distinct lines, and repeats each as often as it was counted"
    elif stable and stable.seldom_ties:
        steps = MergeCounts(show_counts=False), SortUnique(command_of(sort))
        note = "sorts the distinct lines; if two have equal keys, the job starts again with a merge"
    else:
        return None
    counter = counter._replace(only=order.ties if order else None, gives_up_sooner=True)
    return _counted(sort.text, counter, [Stage(sort.text, steps, KNOWN_FILTER, note), *rest])


def _counted(text: str, counter: CountKeys, merge: list[Stage]) -> Rewrite:
    each = Stage(text, (counter,), KNOWN_FILTER, "counts equal lines, with no sorting")
    undealt, deal = counter._replace(parts=1), MergeCounts(as_records=counter)
    return Rewrite("key counts", [each], merge, (_AS_RECORDS,), not counter.only, (undealt,), (deal,))


def _collate_alike(one: Stage, other: Stage) -> bool:
    return one.traits.locales == other.traits.locales and one.traits.bytewise == other.traits.bytewise


def _untied(stages: list[Stage]) -> list[Stage]:
    """With a check that makes them ignore the order of their input, if only a sort's ties can show it."""
    at = next((at for at, stage in enumerate(stages) if not stage.traits.by_line), 0)
    order = stages[at].traits.order if stages else None
    if not order or not order.ties:
        return []
    check = added("check", "makes sure that no two lines collate as equal", RequireUntied(order.ties), by_line=True)
    return [*stages[:at], check, *stages[at:]]


def _keeping_top(rest: Sequence[Stage]) -> MergeCounts:
    """The counts that `sort -n | head` and the like can go on to print."""
    order = rest[0].traits.order if len(rest) > 1 else None
    if order is None or not order.by_count or rest[1].traits.role not in ("head", "tail"):
        return MergeCounts()
    end = rest[1].traits
    return MergeCounts(top=end.limit, smallest=(order.by_count > 0) == (end.role == "head"))


def _shortlist(stages: Sequence[Stage]) -> Shortlist | None:
    order = stages[0].traits.order if len(stages) > 1 else None
    if not order or not 0 < (end := stages[1].traits).limit <= _LONGEST_SHORTLIST:
        return None
    if order.number:
        return Shortlist(order.number, end.limit, order.falls == (end.role == "head"))
    sort = stages[0].traits
    by_bytes = sort.bytewise and sort.letters <= set("rs")
    return Shortlist(None, end.limit, ("r" in sort.letters) == (end.role == "head")) if by_bytes else None


def shortlisted(stages: Sequence[Stage]) -> list[Stage]:
    """With a shortlist before each `sort | head` or `sort | tail` that can use one."""
    result: list[Stage] = []
    for at, stage in enumerate(stages):
        has_one = any(isinstance(step, MergeCounts) and step.top for step in steps_of(result[-1:]))
        if not has_one and (step := _shortlist(stages[at:])):
            result.append(added("shortlist", f"drops lines that cannot be among the {step.wanted} wanted", step))
        result.append(stage)
    return result


def sort_each_piece(sort: Stage, rest: list[Stage], parts: int) -> Rewrite:
    order = sort.traits.order or sort.traits.stable
    assert order
    any_order = sort.traits.order is not None and not sort.traits.order.ties
    # Without the user's -S: each slot would claim that much memory.
    each = Stage(sort.text, (sort_like(sort, *order.options),), KNOWN_FILTER, "sorts each piece")
    if parts == 1 and rest and rest[0].traits.role in ("head", "tail"):
        trim = rest[0]._replace(note="trims each piece")
        before = shortlisted([sort, trim])[:-2]
        return Rewrite("ends", [*before, each, trim], [sort, *rest], (*sort.steps, *trim.steps), any_order)
    merging = MergeRuns(sort_like(sort, "-m", *order.options))
    merge = Stage(sort.text, (merging,), KNOWN_FILTER, "merges the sorted pieces")
    return Rewrite("sorted runs", [each], [merge, *rest], any_order=any_order)
