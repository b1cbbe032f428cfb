"""Jobs with nothing to map: on this machine, the reducer reads the files itself."""

from collections.abc import Sequence

from pmux.dispatcher.costs import cost_of
from pmux.engine.session import Session
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import STREAM, Input, Piece
from pmux.worker.wire.steps import EndLine, MergeRuns, ReadInputs

_WORTHWHILE = 1 << 20


def fed_directly(session: Session, plan: Plan, inputs: Sequence[Input]) -> Plan | None:
    """A plan that takes no pieces, if one would do the same."""
    program, options = plan.program, session.options
    if not program.reducer or program.partitions > 1 or isinstance(program.reducer[0], MergeRuns):
        return None
    if not all(isinstance(step, EndLine) for step in program.mapper) or program.intake.framed:
        return None
    # These concern map tasks. And for a reducer that stops early, a later file's fault must not count.
    if options.keep_going or options.retries or options.timeout or options.cache or plan.stops_early:
        return None
    if session.backend.is_remote or program.intake.content == "gzip":
        return None
    if any(input.place.holders or not input.place.shared or input.span for input in inputs):
        return None
    if all(input.size != STREAM for input in inputs) and sum(input.size for input in inputs) < _WORTHWHILE:
        return None
    session.local_worker()  # a run can begin only once that is ready
    size = sum(cost_of(Piece(0, input, 0, input.size)) for input in inputs)
    reading = ReadInputs(tuple(input[:] for input in inputs), size)
    return plan._replace(program=program._replace(reducer=(reading, *program.reducer)), pure_reducer=True)
