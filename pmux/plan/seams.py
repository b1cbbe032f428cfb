"""Counts, line numbers and context on pieces of a file, whose outputs are then mended where they meet."""

from typing import NamedTuple

from pmux.plan.explain import intake_lines
from pmux.plan.model import Facts, Plan
from pmux.worker.wire.steps import (
    AddNumbers,
    Command,
    CountLines,
    Deferral,
    MergeRuns,
    PrintFindings,
    Search,
    Step,
    Tag,
)


class Seamed(NamedTuple):
    plan: Plan
    mending: PrintFindings | AddNumbers | None = None  # for the caller to do to the output of each file that is cut


def with_seams(plan: Plan, facts: Facts) -> Seamed:
    """The same job on pieces, if it can be. A single input must then be cut."""
    program = plan.program
    mapper, reducer = program.mapper, program.reducer
    if program.partitions > 1 or program.if_distinct or not plan.pure_mapper:
        return Seamed(plan)
    if reducer is None and not program.splittable and _counts(mapper):
        return Seamed(_changed(plan, mapper, None), AddNumbers())
    if not facts.may_restart:  # a search gives up if most of the work would be in printing
        return Seamed(plan)
    if program.splittable:
        if not (reducer and (search := _deferring(reducer[0], "always"))):
            return Seamed(plan)
        if search[0].locales and not facts.hosts_have_locale:
            return Seamed(plan)
        return Seamed(_changed(plan, (*mapper, search[0]._replace(movable=True)), (search[1], *reducer[1:])))
    if len(mapper) == 1 and reducer is None and (search := _deferring(mapper[0], "if cut")):
        return Seamed(_changed(plan, search[:1], None), search[1])
    rest = (*mapper[1:], *(reducer or ()))
    may_join = facts.single_input and not any(isinstance(step, (Tag, MergeRuns)) for step in rest)
    if mapper and may_join and (search := _deferring(mapper[0], "always")):
        return Seamed(_changed(plan, search[:1], (search[1], *rest)))
    return Seamed(plan)


def _deferring(step: Step, when: Deferral) -> tuple[Command, PrintFindings] | None:
    if not (isinstance(step, Command) and isinstance(step.builtin, Search)):
        return None
    return step._replace(builtin=step.builtin._replace(defers=when)), step.builtin.printing


def _counts(mapper: tuple[Step, ...]) -> bool:
    """Whether it prints one line, which ends in a number that adds up from piece to piece."""
    steps = mapper[:-1] if mapper and isinstance(mapper[-1], Tag) and not mapper[-1].renames else mapper
    if not (steps and (isinstance(steps[-1], CountLines) or (isinstance(steps[-1], Command) and steps[-1].counts))):
        return False
    return all(isinstance(step, Command) and step.by_line for step in steps[:-1])


def _changed(plan: Plan, mapper: tuple[Step, ...], reducer: tuple[Step, ...] | None) -> Plan:
    program = plan.program._replace(mapper=mapper, reducer=reducer, splittable=True)
    if not plan.program.splittable:
        program = program._replace(any_order=False)
    note = "seams: counts, line numbers and context are joined up where pieces meet"
    opening = intake_lines(program)
    explanation = (*opening, *plan.explanation[len(opening) :], note)
    return plan._replace(program=program, fold=None, shrinks=False, why_whole="", explanation=explanation)
