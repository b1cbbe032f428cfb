"""Advice on a job that is slower than it need be, from what its tasks on other hosts have shown."""

from collections.abc import Iterator

from pmux.dispatcher.events import TaskRecord
from pmux.engine.session import Session
from pmux.engine.stats import Stats, human_size
from pmux.plan.model import Plan
from pmux.worker.stages.sizes import NUMPY_FOR_FIELDS
from pmux.worker.wire.homes import HOMES
from pmux.worker.wire.steps import Command, Grep, MergeRuns, Search, Step, Translate

LONG_SECONDS = 5.0
MUCH_TRAFFIC = 32 << 20
_FASTER_UNPACKED = (".gz", ".zst")
_HOSTS_NAMED = 3


class Notices:
    """Each is given at most once."""

    def __init__(self, session: Session, stats: Stats) -> None:
        self._session = session
        self._stats = stats
        self._read = self._sent = 0
        self._bare: dict[str, int] = {}  # what each host without the libraries has read
        self._gains: dict[str, None] = {}
        self._told_of_install = self._told_of_traffic = False

    def after(self, task: TaskRecord, size: int, plan: Plan) -> Iterator[str]:
        """For a task that has ended well on another host, with `size` bytes of input."""
        if not self._told_of_install:
            yield from self._install(task, size, plan)
        if not self._told_of_traffic and task.partition is None:
            yield from self._traffic(task, size, plan)

    def _install(self, task: TaskRecord, size: int, plan: Plan) -> Iterator[str]:
        ready = self._session.pool.ready.get(task.host)
        if ready and not ready.fast and task.pieces:
            self._bare[task.host] = self._bare.get(task.host, 0) + size
            self._gains |= dict.fromkeys(filter(None, map(_gain, plan.program.mapper)))
            if plan.program.intake.content != "raw" and any(
                piece.input.path.endswith(_FASTER_UNPACKED) for piece in task.pieces
            ):
                self._gains["decompress"] = None
        hosts = sorted(host for host, read in self._bare.items() if read >= NUMPY_FOR_FIELDS)
        if hosts and self._gains and self._stats.seconds >= LONG_SECONDS:
            self._told_of_install = True
            more = f" and {len(hosts) - _HOSTS_NAMED} more" * (len(hosts) > _HOSTS_NAMED)
            yield (
                f"the fast libraries are not on {', '.join(hosts[:_HOSTS_NAMED])}{more}; "
                f"after `pmux install`, this job would {' and '.join(self._gains)} faster there"
            )

    def _traffic(self, task: TaskRecord, size: int, plan: Plan) -> Iterator[str]:
        program = plan.program
        if not program.reducer or program.partitions > 1 or self._session.options.hosts:
            return  # no reducer runs on this machine
        self._read += size
        self._sent += sum(segment.end - segment.start for segment in task.finished.segments)
        first = program.reducer[0]
        stage = f"`{first.text.strip()}`" if isinstance(first, Command) else "the sort" * isinstance(first, MergeRuns)
        if stage and self._sent >= MUCH_TRAFFIC and self._sent * 2 > self._read:
            self._told_of_traffic = True
            yield (
                f"most of the input is being sent to this machine ({human_size(self._sent)} so far), "
                f"because {stage} must read it in one place; see --explain"
            )


def _gain(step: Step) -> str:
    """What the libraries would do for it."""
    work = step.builtin if isinstance(step, Command) else step
    if isinstance(work, Search) or (isinstance(work, Grep) and work.literal):
        return "search"
    if isinstance(work, Translate):
        return "translate characters"
    home = HOMES.get(type(work))
    return "handle fields and keys" if home and home.fast_module else ""
