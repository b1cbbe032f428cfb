"""What tells one followed job from another."""

import hashlib
import os

from pmux.engine.environment import ship_messages
from pmux.engine.job import Job


def identity_of(job: Job, *more: object) -> str:
    """A digest of the commands, variables and shipped files that the user gave."""
    options, session = job.options, job.session
    grep = options.subcommand[1:] or None
    typed = [None if grep else options.mapper, options.reducer, options.combiner, options.pipe, grep, options.tag]
    typed += [options.sort, options.separator, options.optimize]
    digest = hashlib.sha256(ascii((typed, sorted(session.passed.items()), more)).encode())
    for name, _, data in ship_messages(session.shipments):
        digest.update(data if grep else os.fsencode(name) + data)
    return digest.hexdigest()
