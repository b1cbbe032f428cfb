"""Idle hosts take the work of slow ones: pieces that wait for them, and tasks that are overdue."""

from pmux.dispatcher.instructions import Policy
from pmux.dispatcher.pace import Pace
from pmux.dispatcher.queues import Queue
from pmux.dispatcher.slots import Attempt, Slots
from pmux.worker.wire.protocol import LOCAL, STREAM

_HELP_SECONDS = 0.25
_MOUNT_RATE = 40e6  # bytes a second, for a file on another host
_WORTHWHILE = 0.4  # seconds that helping must be expected to save


class Relief:
    def __init__(self, policy: Policy, slots: Slots, pace: Pace) -> None:
        self.unable = {LOCAL}  # and hosts that have declined a piece, and so may lack the mount
        self._policy = policy
        self._queues = slots.queues
        self._slots = slots
        self._pace = pace
        self._next_help = 0.0

    def help(self, now: float, may_double: bool) -> None:
        if now < self._next_help or not self._slots.idle - {LOCAL}:
            return
        self._next_help = now + _HELP_SECONDS
        helpers = sorted(self._slots.idle - self.unable)
        for queue in self._queues.stealable_queues() if helpers else ():
            self._steal(queue, helpers, now)
        if may_double and self._pace.rate() and not self._policy.sticky:
            for number, attempt in list(self._slots.running.items()):
                # A task that has run far too long is taken to need a third as long again.
                if helpers and not attempt.doubled and self._is_sooner("", attempt.cost, (now - attempt.began) / 3, 0):
                    self._double(number, attempt, helpers, now)

    def _is_sooner(self, helper: str, cost: int, seconds_left: float, fallback_rate: float) -> bool:
        rate = self._pace.rate(helper) or fallback_rate
        return rate > 0 and seconds_left > cost / rate + cost / _MOUNT_RATE + _WORTHWHILE

    def _rate(self, host: str, now: float) -> float:
        """An overdue task shows its host to be slower than it has been."""
        running = (self._slots.running[number] for number in self._slots.running_on[host])
        bounds = [attempt.cost / (now - attempt.began) for attempt in running if now > attempt.began]
        return min(filter(None, [self._pace.rate(host), *bounds]), default=0.0)

    def _steal(self, queue: Queue, helpers: list[str], now: float) -> None:
        rates = {host: self._rate(host, now) for host in self._slots.counts.keys() & queue.hosts}
        total_rate = sum(rate * self._slots.counts[host] for host, rate in rates.items())
        while helpers and queue.cost and total_rate:
            cost, rate = self._queues.costs[self._queues.first(queue)], max(rates.values())
            if not self._is_sooner(helpers[-1], cost, queue.cost / total_rate + cost / rate, rate):
                return
            budget = min(self._pace.batch(queue, helpers[-1], len(helpers) + 1)[0], cost * 64)
            self._slots.start(helpers[-1], self._queues.take(queue, budget, 1 if self._policy.timeout else 64), now)
            if not self._slots.free(helpers[-1]):
                helpers.pop()

    def _double(self, number: int, attempt: Attempt, helpers: list[str], now: float) -> None:
        inputs = [self._queues.pieces[piece].input for piece in attempt.numbers]
        for helper in helpers:
            able = all(i.size != STREAM and (i.place.shared or helper in i.place.holders) for i in inputs)
            if able and helper != attempt.host:
                attempt.twin = self._slots.start(helper, attempt.numbers, now)
                twin = self._slots.running[attempt.twin]
                twin.twin, twin.doubled, attempt.doubled = number, True, True
                if not self._slots.free(helper):
                    helpers.remove(helper)
                return
