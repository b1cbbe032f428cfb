"""What a cached map output is taken to depend on, besides its input."""

import hashlib

import pmux
from pmux.engine.environment import ship_messages
from pmux.engine.mentioned import mentioned_by
from pmux.engine.session import Session
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import CacheSettings
from pmux.worker.wire.steps import LABEL, Command, Tag


def cache_settings(session: Session, plan: Plan) -> CacheSettings:
    program = plan.program
    steps = [_comparable(step) for step in program.mapper]
    settings = (
        pmux.__version__,
        program.intake,
        steps,
        program.partitions,
        sorted(session.variables.items()),
    )
    # A command that pmux does not know may be ./script, which is another script in another folder.
    folder = "" if plan.pure_mapper or session.shipments else session.folder
    digest = hashlib.sha256(ascii((settings, folder)).encode())
    for name, mode, data in ship_messages(session.shipments):
        digest.update(ascii((name, mode, len(data))).encode() + data)
    intake = program.intake
    hides_name = plan.pure_mapper and (intake.naming == "none" or (intake.read_only and not intake.prints_name))
    named = not hides_name or any(map(_shows_name, program.mapper))
    files, variables = mentioned_by(program.mapper, session)
    options = session.options
    return CacheSettings(
        options.cache_folder,
        options.cache_size,
        digest.hexdigest(),
        named,
        not plan.fold or plan.fold.joins,
        (files, variables),
    )


def _shows_name(step: object) -> bool:
    if isinstance(step, Command):
        return "PMUX_FILE" in step.script or any(LABEL in word for word in step.argv)
    return isinstance(step, Tag)


def _comparable(step: object) -> object:
    """A set's text depends on how it was built."""
    return (step._replace(ok=frozenset()), sorted(step.ok)) if isinstance(step, Command) else step
