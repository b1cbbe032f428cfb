"""A way out of counting lines that do not repeat, for a job that cannot start again."""

from collections.abc import Callable

from pmux.plan.model import Facts, Plan
from pmux.worker.wire.steps import CountKeys, CountOrPass, MergeRuns


def with_way_out(plan: Plan, planner: Callable[[Facts], Plan], facts: Facts) -> Plan:
    """`plan` is the planner's for these facts."""
    program = plan.program
    counter = program.mapper[-1] if program.mapper else None
    if not isinstance(counter, CountKeys) or counter.gives_up or counter.parts > 1 or not plan.pure_reducer:
        return plan
    sorting = planner(facts._replace(keys_repeat=False))
    if not (plan.fold and sorting.fold and plan.fold.form.moved == sorting.fold.form.moved):
        return plan
    merging = sorting.program.reducer
    if not (merging and isinstance(merging[0], MergeRuns)):
        return plan
    mapper = (*program.mapper[:-1], CountOrPass(counter))
    steps = (sorting.program.mapper[-1], *merging[1:])
    return plan._replace(program=program._replace(mapper=mapper, if_distinct=steps))
