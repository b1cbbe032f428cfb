"""What tells one followed job from another."""

from pmux.engine.fingerprint import fingerprint
from pmux.engine.job import Job


def identity_of(job: Job, *more: object) -> str:
    """Of the commands, variables and shipped files that the user gave. States hold it, so it must not change."""
    options, session = job.options, job.session
    grep = options.subcommand[1:] or None
    typed = [None if grep else options.mapper, options.reducer, options.combiner, options.pipe, grep, options.tag]
    typed += [options.sort, options.separator, options.optimize]
    return fingerprint((typed, session.passed, more), session.shipments, by_name=not grep)
