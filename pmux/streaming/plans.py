"""A job's plan, taken apart: what each new line needs, and what turns all that has been kept into a result."""

import hashlib
import os
from typing import NamedTuple

from pmux.engine.environment import ship_messages
from pmux.engine.job import Job
from pmux.engine.options import Options, flag
from pmux.errors import UsageError
from pmux.plan.model import Plan, Request
from pmux.plan.planner import plan_job
from pmux.worker.steps import (
    AddNumbers,
    CheckSum,
    Command,
    CountKeys,
    CountLines,
    Intake,
    KeyPrefix,
    MergeCounts,
    MergeRuns,
    Partition,
    Program,
    Step,
    SumField,
)

_REFUSED = {
    "output_each": "a followed file is never finished",
    "raw": "a log that rotation compresses must be known by its text",
    "bricks": "copies of a file may differ in length; name the files as HOST:GLOB",
    "dask": "the hosts must be asked what is new",
}
_KEPT_AS: dict[type, str] = {
    Command: "command",
    KeyPrefix: "keyed",
    CountKeys: "key counts",
    CountLines: "line counts",
    SumField: "sums",
}
_WHY = "runs as typed: "


class Parts(NamedTuple):
    mapping: Plan  # for new lines; it has no reducer
    merging: Plan | None  # shortens the map outputs that have been kept, and leaves their result the same
    reducing: Plan | None

    @property
    def sums(self) -> bool:
        """Merging then fails at a number that cannot be added exactly."""
        return any(isinstance(step, SumField) for step in self.mapping.program.mapper)

    @property
    def form(self) -> str:
        """In which map outputs are kept. States store it, so its words must not change."""
        steps = self.mapping.program.mapper
        kinds = [_KEPT_AS[type(step)] for step in steps if type(step) in _KEPT_AS]
        return ", ".join(kinds) if self.reducing else ""

    def counting_all(self) -> "Parts":
        """Every key is counted by its bytes, with none left for the locale to judge."""
        program = self.mapping.program
        if not (program.mapper and isinstance(last := program.mapper[-1], CountKeys)):
            return self
        program = program._replace(mapper=(*program.mapper[:-1], last._replace(only=None)))
        return self._replace(mapping=self.mapping._replace(program=program))

    def without_sums(self) -> "Parts":
        """What has been added up so far is still good input for the reducer."""
        assert self.reducing and self.reducing.program.reducer
        mapping, reducing = self.mapping.program, self.reducing.program
        return Parts(
            self.mapping._replace(program=mapping._replace(mapper=mapping.mapper[:-1], any_order=False), shrinks=False),
            None,
            self.reducing._replace(program=reducing._replace(reducer=self.reducing.program.reducer[1:])),
        )


def following(options: Options) -> Options:
    """The options for a follower's job. A follower does its own skipping, and has no use for the cache."""
    for name, why in _REFUSED.items():
        if getattr(options, name):
            raise UsageError(f"{flag(name)} cannot be used with --follow: {why}")
    return options._replace(keep_going=False, cache=False)


def plan_parts(job: Job, request: Request, locale: str = "") -> Parts:
    facts = job.session.facts([])
    facts = facts._replace(may_replan=False, locale={"LC_ALL": locale} if locale else facts.locale)
    plan = plan_job(request, facts)
    _check_by_line(plan_job(request._replace(combiner=None), facts) if request.combiner else plan, request)
    program = plan.program
    mapper, reducer = program.mapper, program.reducer
    dealing: tuple[Step, ...] = ()  # map outputs are kept in one file, and dealt out only to be reduced
    last = mapper[-1] if mapper else None
    if isinstance(last, Partition):
        mapper, dealing = mapper[:-1], (last,)
    elif isinstance(last, CountKeys) and last.parts > 1:
        mapper, dealing = (*mapper[:-1], CountKeys(only=last.only)), (MergeCounts(as_records=last),)
    if reducer and isinstance(reducer[0], MergeRuns):  # nor do sorted runs stay apart there
        mapper, reducer = mapper[:-1], (mapper[-1], *reducer[1:])
    # Given the file itself, a command would read on into lines that belong to the next round.
    intake = program.intake._replace(direct=False, content="gzip" if program.intake.content == "gzip" else "text")
    mapping = program._replace(intake=intake, mapper=mapper, reducer=None, partitions=1)
    merge = _merging_steps(mapper, reducer) if plan.shrinks and reducer else ()
    return Parts(
        plan._replace(program=mapping, stops_early=False),
        _over_kept(merge, None, 1) if merge else None,
        None if reducer is None else _over_kept(dealing, reducer, program.partitions),
    )


def _check_by_line(plan: Plan, request: Request) -> None:
    carries = any(isinstance(step, Command) and step.squeezes_newlines for step in plan.program.mapper)
    if plan.program.splittable and not (carries and request.combiner):
        return
    if request.grep is not None:
        raise UsageError("--follow takes only grep options that treat each line alone: not -c, -l, -m, -n, -A or -B")
    line = next((line for line in plan.explanation if _WHY in line and "line by line" not in line), "")
    stage, _, why = line.partition(_WHY)
    cause = f" (`{stage.strip()}`: {why})" if why else ""
    raise UsageError(f"--follow needs a mapper that treats each line alone{cause}; if this one does, add --split=1M")


def _merging_steps(mapper: tuple[Step, ...], reducer: tuple[Step, ...]) -> tuple[Step, ...]:
    first = reducer[0]
    if isinstance(first, MergeCounts):
        return (MergeCounts(as_records=CountKeys()),)
    if isinstance(first, CheckSum):
        return first, mapper[-1]
    if isinstance(first, AddNumbers):
        return (first,)
    return reducer[: reducer.index(mapper[-1]) + 1]  # a head or a tail, perhaps after a sort


def _over_kept(mapper: tuple[Step, ...], reducer: tuple[Step, ...] | None, partitions: int) -> Plan:
    return Plan(Program(Intake(content="raw", direct=False), mapper, reducer, partitions))


def identity_of(job: Job, *more: object) -> str:
    """A digest of the commands, variables and shipped files that the user gave."""
    options, session = job.options, job.session
    names = ("mapper", "reducer", "combiner", "pipe", "grep", "tag", "sort", "separator", "optimize")
    digest = hashlib.sha256(
        ascii(([getattr(options, n) for n in names], sorted(session.passed.items()), more)).encode()
    )
    for name, _, data in ship_messages(session.shipments):
        digest.update(data if options.grep is not None else os.fsencode(name) + data)
    return digest.hexdigest()
