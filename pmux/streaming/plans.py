"""A job's plan in rounds: what each new line needs, and what turns all that has been kept into a result."""

from typing import NamedTuple

from pmux.engine.job import Job
from pmux.engine.options import Options, flag
from pmux.errors import UsageError
from pmux.plan import steps
from pmux.plan.model import Form, Plan, Request
from pmux.plan.planner import plan_job

_REFUSED = {
    "output_each": "a followed file is never finished",
    "raw": "a log that rotation compresses must be known by its text",
    "bricks": "copies of a file may differ in length; name the files as HOST:GLOB",
    "dask": "the hosts must be asked what is new",
}


class Rounds(NamedTuple):
    mapping: Plan  # for new lines; it has no reducer
    merging: Plan | None = None  # shortens the map outputs that have been kept, and leaves their result the same
    reducing: Plan | None = None
    form: Form | None = None  # of those outputs


def following(options: Options) -> Options:
    """The options for a follower's job. A follower does its own skipping, and has no use for the cache."""
    for name, why in _REFUSED.items():
        if getattr(options, name):
            raise UsageError(f"{flag(name)} cannot be used with --follow: {why}")
    return options._replace(keep_going=False, cache=False)


def plan_rounds(job: Job, request: Request, form: Form | None = None, locale: str = "") -> Rounds:
    """`form` is that of outputs which have been kept already."""
    facts = job.session.facts([])
    facts = facts._replace(may_replan=False, form=form, locale={"LC_ALL": locale} if locale else facts.locale)
    plan = plan_job(request, facts)
    if plan.fold and not plan.fold.joins:  # outputs are kept end to end, in one file
        return plan_rounds(job, request, Form(plan.fold.form.moved), locale)
    _check_by_line(plan_job(request._replace(combiner=None), facts) if request.combiner else plan, job.options)
    program, fold = plan.program, plan.fold
    # Given the file itself, a command would read on into lines that belong to the next round.
    intake = program.intake._replace(direct=False, content="gzip" if program.intake.content == "gzip" else "text")
    mapping = program._replace(intake=intake, mapper=fold.each if fold else program.mapper, reducer=None, partitions=1)
    rounds = Rounds(plan._replace(program=mapping, stops_early=False, fold=None))
    if not fold:
        return rounds
    kept = steps.Program(steps.Intake(content="raw", direct=False), fold.deal, fold.finish, program.partitions)
    merging = Plan(steps.Program(kept.intake, fold.combine)) if fold.combine else None
    return Rounds(rounds.mapping, merging, Plan(kept), fold.form)


def _check_by_line(plan: Plan, options: Options) -> None:
    carries = any(isinstance(step, steps.Command) and step.squeezes_newlines for step in plan.program.mapper)
    if plan.program.splittable and not (carries and options.combiner):
        return
    if options.subcommand:
        raise UsageError("--follow takes only grep options that treat each line alone: not -c, -l, -m, -n, -A or -B")
    cause = f" ({plan.why_whole})" if plan.why_whole else ""
    raise UsageError(f"--follow needs a mapper that treats each line alone{cause}; if this one does, add --split=1M")
