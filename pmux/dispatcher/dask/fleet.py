"""A session's Dask cluster: its workers, and the pmux workers beside them, which join the pool as hosts."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial

from pmux.dispatcher.dask.cluster import Claim, Cluster, Member, News, TicketEnded
from pmux.dispatcher.dask.target import DaskTarget
from pmux.dispatcher.dask.tickets import Tickets
from pmux.dispatcher.pool import Pool
from pmux.dispatcher.transports import Link
from pmux.errors import PmuxError
from pmux.worker.process.forks import socket_pair


class Fleet:
    """Once it is made, it belongs to the pool's thread. `cleanup` must be run after the pool has closed."""

    def __init__(self, pool: Pool, target: DaskTarget, job: str, python: str, cleanup: contextlib.ExitStack) -> None:
        self.target = target
        self.job = job
        self.tickets = Tickets(job, python, target.patience)
        self.listener: Callable[[News], None] | None = None
        self.error: PmuxError | None = None
        self.agents: dict[str, Claim] = {}  # by host
        self.unfit: dict[str, str] = {}  # why pmux cannot work beside the Dask worker at an address
        self._pool = pool
        self._hosts: dict[str, str] = {}  # by agent
        self._names_given: Counter[str] = Counter()
        self.cluster = Cluster(target, job, self._tell)
        cleanup.callback(self.cluster.close)
        self.members = self.cluster.wait_until_connected()

    def _tell(self, news: News) -> None:
        with contextlib.suppress(ValueError):  # Dask's thread outlives the pool
            self._pool.soon(partial(self._hear, news))

    def _hear(self, news: News) -> None:
        if isinstance(news, PmuxError):
            self.error = self.error or news
        elif not isinstance(news, Claim | TicketEnded):
            self.members = news
        if self.listener:
            self.listener(news)

    def usable(self, but_not_on: Collection[str] = ()) -> list[Member]:
        return [m for m in self.members if m.answers and m.address not in self.unfit and m.ip not in but_not_on]

    def ip_of(self, host: str) -> str:
        address = self.agents[host].address
        return next((member.ip for member in self.members if member.address == address), address)

    def every_host(self) -> list[str]:
        """From the session's thread. It takes none of Dask's threads, so it suits a question but not a job."""
        claims = self.cluster.visit({member.address: self.tickets.visit(member.address) for member in self.members})
        hosts: Future[list[str]] = Future()
        self._pool.soon(lambda: hosts.set_result([self.host_of(claim) for claim in claims]))
        return hosts.result()

    def host_of(self, claim: Claim) -> str:
        """Connects to its pmux worker the first time. A machine's further workers are NAME/2, NAME/3 and so on."""
        if claim.agent not in self._hosts:
            self._names_given[claim.machine] += 1
            number = self._names_given[claim.machine]
            host = self._hosts[claim.agent] = claim.machine + f"/{number}" * (number > 1)
            self.agents[host] = claim
            ours, theirs = socket_pair()
            link = Link(ours)
            self._pool.adopt(host, link)
            self.cluster.open_tunnel(claim, link, theirs)
        return self._hosts[claim.agent]
