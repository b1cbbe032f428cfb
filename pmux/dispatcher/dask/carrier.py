"""Placing orders on Dask. An attempt waits as a ticket, and once that has landed it runs as on any host.

The scheduler's hosts are lanes. A lane's slots bound the tickets that Dask has at once, and its name may be a hint.
"""

import time
from collections.abc import Sequence

from pmux.dispatcher import instructions as to
from pmux.dispatcher.dask.cluster import Claim, Member, News, TicketEnded
from pmux.dispatcher.dask.fleet import Fleet
from pmux.dispatcher.dask.lanes import plan_lanes, seen_from
from pmux.dispatcher.driver import Driver
from pmux.dispatcher.pool import Pool
from pmux.dispatcher.queues import MOST_DECLINES
from pmux.errors import PmuxError
from pmux.worker.wire.protocol import LOCAL, Finished, Piece, Ready, Trouble

_TICKETS_PER_THREAD = 2  # so that no thread waits for the next, and a cluster that scales itself sees the demand
_TASK_SECONDS = 1.0  # a Dask task has a larger fixed cost to hide, and spends half its time in a queue
_MOST_LOSSES = 4  # a task may be what kills its workers
_UNFIT_SECONDS = 1.0  # long enough to learn that a worker had simply died


class _Attempt:
    def __init__(self, order: to.StartMap | to.StartReduce) -> None:
        self.order = order
        self.feeds: list[to.FeedReducer] = []
        self.key = ""  # of its ticket
        self.is_restricted = False
        self.host = ""  # where the ticket has landed
        self.losses = 0


class DaskCarrier:
    def __init__(self, fleet: Fleet, pool: Pool, pieces: Sequence[Piece], policy: to.Policy) -> None:
        self._lanes = plan_lanes(fleet, pieces, policy.sticky)
        self._relays = policy.relay
        self.policy = policy._replace(
            hosts=tuple(self._lanes),
            relay=True,  # pmux's workers open no ports of their own
            room=0,  # tasks that waited for a reader could hold all the threads
            reduces_early=False,  # and a reducer could take the last one
            helps=False,  # Dask's idle workers take from the busy ones by themselves
            task_seconds=_TASK_SECONDS,
        )
        self._fleet = fleet
        self._pool = pool
        self._declined: dict[int, set[str]] = {}  # the machines that cannot read a piece
        self._attempts: dict[int, _Attempt] = {}
        self._by_key: dict[str, _Attempt] = {}
        self._stays: dict[str, str] = {}  # by host, the key of the task that keeps its Dask worker
        self._were_ready = set(pool.ready)
        self._usable: list[Member] = []
        self._had_workers_at = time.monotonic()

    def begin(self, driver: Driver) -> None:
        self._driver = driver
        self._fleet.listener = self._hear_dask
        driver.scheduler.host_ready(LOCAL, 1)
        self._hear_dask(self._fleet.error or self._fleet.members)

    def end(self) -> None:
        if self._fleet.listener == self._hear_dask:
            self._fleet.listener = None
        for key in self._stays.values():
            self._fleet.cluster.release(key)

    def _hear_dask(self, news: News) -> None:
        if self._driver.scheduler.ended:
            return
        if isinstance(news, PmuxError):
            self._driver.broke(news)
        elif isinstance(news, Claim):
            self._claimed(news)
        elif isinstance(news, TicketEnded):
            # One that had landed ends by way of its host: with a result, or lost.
            if (attempt := self._by_key.get(news.key)) and not attempt.host:
                self._issue(attempt)
        else:
            self._review_workers()

    def _review_workers(self) -> None:
        usable = self._fleet.usable()
        slots = -(-_TICKETS_PER_THREAD * sum(member.threads for member in usable) // len(self._lanes))
        for lane in self._lanes:
            self._driver.scheduler.host_ready(lane, max(slots, _TICKETS_PER_THREAD))
        before, self._usable = self._usable, usable
        if usable != before:
            avoids_some = len(usable) < len(self._fleet.members)
            for attempt in list(self._by_key.values()):
                if not attempt.host and (attempt.is_restricted or avoids_some):
                    self._issue(attempt)
        if usable or not self._by_key:
            self._had_workers_at = time.monotonic()
        else:
            self._wait_for_workers()

    def _wait_for_workers(self) -> None:
        fleet, waited = self._fleet, time.monotonic() - self._had_workers_at
        reasons = [fleet.unfit[member.address] for member in fleet.members if member.address in fleet.unfit]
        if reasons and waited > _UNFIT_SECONDS:
            self._driver.broke(PmuxError(f"none of the Dask workers can run the job ({reasons[-1]})"))
        elif waited > fleet.target.patience:
            why = f"has had no workers for {fleet.target.patience:g} s (a larger --host-timeout waits longer)"
            self._driver.broke(PmuxError(f"the Dask scheduler at {fleet.target.address} {why}"))

    def place(self, order: to.Order) -> None:
        if order.host == LOCAL or isinstance(order, to.Resume):
            self._driver.send(order)
        elif isinstance(order, to.Stop):
            self._stop(order.attempt)
        elif isinstance(order, to.FeedReducer):
            self._attempts[order.attempt].feeds.append(order)
            if order.last:
                self._issue(self._attempts[order.attempt])
        else:
            self._attempts[order.attempt] = _Attempt(order)
            if isinstance(order, to.StartMap):
                self._issue(self._attempts[order.attempt])

    def decline_rule(self, numbers: Sequence[int], host: str) -> bool:
        declined = self._declined.get(numbers[0], set()) | {self._fleet.ip_of(host)}
        self._declined.update(dict.fromkeys(numbers, declined))
        return len(declined) < MOST_DECLINES and bool(self._fleet.usable(declined))

    def _stop(self, number: int) -> None:
        if attempt := self._attempts.pop(number, None):
            if number in self._driver.started:
                self._driver.send(to.Stop(number, attempt.host))
            self._withdraw(attempt)

    def _new_key(self, kind: str) -> str:
        return f"pmux-{kind}-{self._fleet.job}-{next(self._pool.attempts)}"

    def _issue(self, attempt: _Attempt) -> None:
        self._withdraw(attempt)
        order, fleet = attempt.order, self._fleet
        first = order.pieces[0] if isinstance(order, to.StartMap) else None
        declined = self._declined.get(first.number, ()) if first else ()
        allowed = (declined and fleet.usable(declined)) or self._usable
        attempt.is_restricted = len(allowed) < len(fleet.members)
        is_hinted = first and (self.policy.sticky or order.host in first.input.place.holders)
        near = [member for member in allowed if member.ip in self._lanes[order.host]] if is_hinted else []
        workers = near or (allowed if attempt.is_restricted else [])
        attempt.key = self._new_key("map" if first else "reduce")
        self._by_key[attempt.key] = attempt
        ticket = fleet.tickets.hold(attempt.key, order.attempt)
        fleet.cluster.submit(attempt.key, ticket, [member.address for member in workers], attempt.is_restricted)

    def _withdraw(self, attempt: _Attempt) -> None:
        if self._by_key.pop(attempt.key, None):
            self._fleet.cluster.release(attempt.key)
        attempt.key = attempt.host = ""

    def _claimed(self, claim: Claim) -> None:
        if not (attempt := self._by_key.get(claim.key)):
            return
        host = self._fleet.host_of(claim)
        if host in self._pool.lost or host == attempt.host:
            return
        if old_host := attempt.host:  # Dask has given up on that worker before the pool has
            attempt.host = ""
            self._pool.drop(old_host, "Dask lost the connection to it")
        if attempt.key:  # the loss may have ended the attempt
            attempt.host = host
            if host in self._pool.ready:
                self._launch(attempt)

    def _launch(self, attempt: _Attempt) -> None:
        order, as_told = attempt.order._replace(host=attempt.host), None
        if isinstance(order, to.StartMap):
            pieces = seen_from(order.host, self._fleet.agents[order.host].machine, order.pieces)
            as_told = order._replace(pieces=pieces, spare_slots=0)
        self._driver.send(order, as_told)
        for feed in attempt.feeds:
            self._driver.send(feed._replace(host=attempt.host))

    def _landed_on(self, host: str) -> list[_Attempt]:
        return [attempt for attempt in self._by_key.values() if attempt.host == host]

    def host_ready(self, host: str, ready: Ready) -> None:
        self._were_ready.add(host)
        for attempt in self._landed_on(host):
            self._launch(attempt)

    def host_lost(self, host: str, reason: str) -> None:
        if host not in self._fleet.agents:
            return
        running = self._driver.report_loss(host, reason)
        if host not in self._were_ready:
            self._mark_unfit(host)
        if host in self._stays:
            self._fleet.cluster.release(self._stays.pop(host))
        for number in running:
            self._attempts[number].losses += 1
            if self._attempts[number].losses < _MOST_LOSSES:
                self._driver.record(Finished(number), "lost")
            else:
                trouble = Trouble("failed", f"{_MOST_LOSSES} Dask workers in turn were lost while running it")
                self.finished(host, Finished(number, troubles=(trouble,)))
        for attempt in self._landed_on(host):
            self._issue(attempt)
        self._driver.scheduler.outputs_lost(host)
        self._driver.advance(time.monotonic())

    def _mark_unfit(self, host: str) -> None:
        self._fleet.unfit[self._fleet.agents[host].address] = f"{host}: {self._pool.lost[host]}"
        self._review_workers()

    def finished(self, host: str, finished: Finished) -> None:
        claim = self._fleet.agents[host]
        peer = None if self._relays else (f"{claim.address} {claim.agent}", 0)
        was_ready = host in self._pool.ready
        self._driver.finish(host, finished._replace(address=peer))
        if was_ready and host in self._pool.lost:  # its programs are not the standard ones
            self._mark_unfit(host)
            return
        self._stop(finished.attempt)
        if finished.file and host not in self._stays:
            key = self._stays[host] = self._new_key("outputs")
            self._fleet.cluster.submit(key, self._fleet.tickets.stay(key), [claim.address], strict=True)
