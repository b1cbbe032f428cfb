"""The scheduler's part on Dask: batching, order, retries and skipping, but not placement.

Its hosts are lanes. A lane's slots bound the tickets that Dask has at once, and its name may be a hint.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

from pmux.dispatcher.instructions import Fail, Policy
from pmux.dispatcher.pace import Pace
from pmux.dispatcher.scheduler import Scheduler
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import LOCAL, Piece, Trouble

_LONGER_TASKS = 10  # a Dask task has a larger fixed cost to hide, and spends half its time in a queue
_MOST_DECLINES = 8


class _Pace(Pace):
    def record(self, host: str, cost: int, seconds: float) -> None:
        super().record(host, cost, seconds / _LONGER_TASKS)


class Window(Scheduler):
    """`has_others` says whether any worker is on none of the given machines."""

    def __init__(
        self,
        plan: Plan,
        pieces: Sequence[Piece],
        policy: Policy,
        attempts: Iterator[int],
        has_others: Callable[[Collection[str]], bool],
    ) -> None:
        super().__init__(plan, pieces, policy, attempts)
        self.declined: dict[int, set[str]] = {}  # the machines that cannot read a piece
        self.last_place = "", ""  # the host and the machine of the attempt that `finished` is about to be told of
        self._has_others = has_others
        self._pace = _Pace(plan, policy)
        if plan.stops_early and plan.pure_reducer and plan.program.partitions == 1:
            # On Dask a reducer must wait for all the maps, or it could take their last thread.
            self.keeps_outputs = False
            self._reduce_hosts = {LOCAL}

    def widen(self, lane: str, slots: int) -> None:
        if lane not in self._slots:
            self.host_ready(lane, slots)
        elif slots > self._slots[lane]:
            self._slots[lane] = slots
            self._queues.woken.add(lane)

    def outputs_lost(self, host: str) -> None:
        if self._reducers and not self._reducers.all_finished:
            self._requeue(sorted(self._mend_reducers(self._reducers, host), reverse=True), first=True)

    def _help(self, now: float) -> None:
        """Dask's idle workers take from the busy ones by themselves."""

    def _troubled(self, numbers: Sequence[int], lane: str, trouble: Trouble) -> None:
        host, machine = self.last_place
        if trouble.kind != "declined" or len({id(self._pieces[number].input) for number in numbers}) > 1:
            super()._troubled(numbers, host, trouble)
            return
        declined = self.declined.get(numbers[0], set()) | {machine}
        self.declined.update(dict.fromkeys(numbers, declined))
        if len(declined) < _MOST_DECLINES and self._has_others(declined):
            self._requeue(reversed(numbers), first=True)
        else:
            self._give_up(numbers, host, Trouble("failed", trouble.message))

    def _fail(self, failure: Fail) -> None:
        super()._fail(failure if failure.partition is None else failure._replace(host=self.last_place[0]))
