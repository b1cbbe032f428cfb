"""How fast the hosts have been, and what follows for the size of tasks."""

from pmux.dispatcher.instructions import Policy
from pmux.dispatcher.queues import Queue
from pmux.plan.model import Plan

_FIRST_BUDGET = 4 << 20
_LEAST_BUDGET = 4 << 20
_LARGEST_FOLD = 1 << 30
_MOST_PIECES = 4000


class Pace:
    def __init__(self, plan: Plan, policy: Policy) -> None:
        self._pure = plan.pure_mapper
        self._folds = plan.shrinks and plan.program.joinable and not (plan.stops_early or policy.sticky)
        self._task_seconds = policy.task_seconds
        self._fixed = 1 if policy.timeout else policy.files_per_task
        self._totals: dict[str, tuple[float, float]] = {}  # cost and seconds, by host; "" for all

    def record(self, host: str, cost: int, seconds: float) -> None:
        for key in (host, ""):
            old_cost, old_seconds = self._totals.get(key, (0.0, 0.0))
            self._totals[key] = old_cost * 0.8 + cost, old_seconds * 0.8 + max(seconds, 1e-4)

    def rate(self, host: str = "") -> float:
        """Cost a second for one slot; 0 if nothing is known."""
        cost, seconds = self._totals.get(host) or self._totals.get("") or (0.0, 1.0)
        return cost / seconds

    def batch(self, queue: Queue, host: str, slots: int) -> tuple[float, int]:
        """The budget and the most pieces for the next task. `slots` serve the queue."""
        if self._fixed:
            return float("inf"), self._fixed
        if self._folds:
            # Each task's summary must be merged, so most of the work goes out at once and the rest evens up.
            share = queue.full_cost / slots
            budget = share * 0.85 if queue.batches < slots else max(queue.cost / slots, share * 0.05)
            return min(max(budget, _LEAST_BUDGET), _LARGEST_FOLD), _MOST_PIECES
        rate = self.rate(host)
        timely = rate * self._task_seconds if rate else _FIRST_BUDGET * self._pure
        return min(timely, max(queue.cost / (2 * slots), _LEAST_BUDGET * self._pure)), _MOST_PIECES
