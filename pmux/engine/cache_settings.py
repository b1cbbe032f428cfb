"""What a cached map output is taken to depend on, besides its input."""

from typing import get_args

import pmux
from pmux.engine.fingerprint import fingerprint, mentioned_by
from pmux.engine.session import Session
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import CacheSettings
from pmux.worker.wire.steps import LABEL, Command, Step, Tag


def cache_settings(session: Session, plan: Plan) -> CacheSettings:
    program, intake, options = plan.program, plan.program.intake, session.options
    steps = [(get_args(Step).index(type(step)), step) for step in program.mapper]  # some differ only in their kind
    # A command that pmux does not know may be ./script, which is another script in another folder.
    folder = "" if plan.pure_mapper or session.shipments else session.folder
    shipped = [(file.mode, file.size) for file in session.shipments]
    settings = pmux.__version__, intake, steps, program.partitions, session.variables, folder, shipped
    key = fingerprint(settings, session.shipments)
    hides_name = plan.pure_mapper and (intake.naming == "none" or (intake.read_only and not intake.prints_name))
    named = not hides_name or any(map(_shows_name, program.mapper))
    joins = not plan.fold or plan.fold.joins
    files, variables = mentioned_by(program.mapper, session)
    return CacheSettings(options.cache_folder, options.cache_size, key, named, joins, (files, variables))


def _shows_name(step: object) -> bool:
    if isinstance(step, Command):
        return "PMUX_FILE" in step.script or any(LABEL in word for word in step.argv)
    return isinstance(step, Tag)
