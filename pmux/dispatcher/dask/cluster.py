"""The thread that talks to Dask. Other threads give it orders, and it tells them the news."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from distributed import KilledWorker

from pmux.dispatcher.dask.agent import TOPIC
from pmux.dispatcher.dask.target import DaskTarget, connected
from pmux.dispatcher.dask.tickets import AGENT_MODULE, Ticket
from pmux.dispatcher.dask.tunnel import carry
from pmux.dispatcher.transports import Link
from pmux.errors import PmuxError

_POLL_SECONDS = 0.25
_BRIEF_SECONDS = 2.0


class Member(NamedTuple):
    """A Dask worker."""

    address: str
    ip: str
    threads: int
    answers: bool  # Dask itself waits minutes before it gives up on a silent one


class Claim(NamedTuple):
    """A ticket has begun to run."""

    key: str
    agent: str
    machine: str
    address: str


class TicketEnded(NamedTuple):
    """It has run to its end, or was lost with its workers once too often."""

    key: str


News = Claim | TicketEnded | tuple[Member, ...] | PmuxError


class Cluster:
    def __init__(self, target: DaskTarget, job: str, tell: Callable[[News], None]) -> None:
        self._target = target
        self._job = job
        self._tell = tell
        self._client: Any = None
        self._futures: dict[str, Any] = {}
        self._heartbeats: dict[str, tuple[float, float]] = {}  # a worker's last heartbeat, and when that was news here
        self._is_direct: bool | None = None
        self._tunnels: set[asyncio.Task[None]] = set()
        self._started: Future[tuple[Member, ...]] = Future()
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)  # Dask's own chores, cut short at the end
        self._main = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, name="pmux-dask", daemon=True)
        self._thread.start()

    def wait_until_connected(self) -> tuple[Member, ...]:
        return self._started.result()

    def machine_names(self, members: Iterable[Member]) -> dict[str, str]:
        """By IP address, for those that answer soon."""
        return asyncio.run_coroutine_threadsafe(self._ask_names(members), self._loop).result()

    def visit(self, tickets: dict[str, Ticket]) -> list[Claim]:
        """Run each on the worker at its address, however busy that is."""
        visits = [asyncio.run_coroutine_threadsafe(self._visit(*item), self._loop) for item in tickets.items()]
        return [visit.result() for visit in visits]

    def submit(self, key: str, ticket: Ticket, workers: Sequence[str], strict: bool) -> None:
        self._soon(self._submit, key, ticket, workers, strict)

    def release(self, key: str) -> None:
        self._soon(self._release, key)

    def open_tunnel(self, claim: Claim, link: Link, far_end: int) -> None:
        self._soon(self._open_tunnel, claim, link, far_end)

    def close(self) -> None:
        self._soon(self._main.cancel)
        self._thread.join(_BRIEF_SECONDS)

    def _soon(self, function: Callable[..., object], *arguments: object) -> None:
        def guarded() -> None:
            try:
                function(*arguments)
            except Exception as error:
                self._tell(self._broken(error))

        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(guarded)

    def _run(self) -> None:
        asyncio.set_event_loop(self._loop)
        with contextlib.closing(self._loop):
            with contextlib.suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._main)
            for task in (left := asyncio.all_tasks(self._loop)):
                task.cancel()
            self._loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))

    async def _serve(self) -> None:
        try:
            async with connected(self._target) as self._client:
                self._client.subscribe_topic(TOPIC, self._hear)
                self._started.set_result(await self._members())
                try:
                    await self._watch()
                except Exception as error:
                    self._tell(self._broken(error))
                    await asyncio.Future()
                finally:
                    with contextlib.suppress(Exception):  # or a late event makes the scheduler log an error
                        self._client.unsubscribe_topic(TOPIC)
                    if self._tunnels:
                        await asyncio.wait(self._tunnels, timeout=_BRIEF_SECONDS / 4)
        except Exception as error:
            if not self._started.done():
                self._started.set_exception(self._broken(error))

    def _broken(self, error: Exception) -> PmuxError:
        if isinstance(error, PmuxError):
            return error
        why = "it stopped answering" if isinstance(error, asyncio.TimeoutError | OSError) else str(error)
        return PmuxError(f"lost the Dask scheduler at {self._target.address}: {why}")

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS + len(self._heartbeats) / 100)
            self._tell(await self._members())
            for key, future in list(self._futures.items()):
                if future.done() and key in self._futures:
                    await self._report_end(key, future)

    async def _report_end(self, key: str, future: Any) -> None:
        if future.status == "cancelled":
            raise PmuxError("Dask cancelled the job's tasks; its scheduler may have been stopped or restarted")
        error = await future.exception() if future.status == "error" else None
        if error and not isinstance(error, KilledWorker):
            raise PmuxError(f"Dask could not run pmux's task: {error!r}")
        self._tell(TicketEnded(key))

    async def _members(self) -> tuple[Member, ...]:
        if self._client.status != "running":
            raise ConnectionError
        # Asked with no arguments, the scheduler lists every worker, as `scheduler_info` does not.
        workers = (await asyncio.wait_for(self._client.scheduler.identity(), self._target.patience))["workers"]
        now = time.monotonic()
        old = self._heartbeats
        self._heartbeats = {
            address: old[address] if address in old and old[address][0] == seen else (seen, now)
            for address, seen in ((address, facts["last_seen"]) for address, facts in workers.items())
        }
        patience = max(self._target.patience, _BRIEF_SECONDS + len(workers) / 20)  # large clusters beat slowly
        return tuple(
            Member(address, facts["host"], facts["nthreads"], now < self._heartbeats[address][1] + patience)
            for address, facts in workers.items()
        )

    async def _ask_names(self, members: Iterable[Member]) -> dict[str, str]:
        names = {}

        async def ask(member: Member) -> None:
            asking = self._client.run(socket.gethostname, workers=[member.address])
            names[member.ip] = (await asyncio.wait_for(asking, _BRIEF_SECONDS))[member.address]

        await asyncio.gather(*map(ask, {member.ip: member for member in members}.values()), return_exceptions=True)
        return names

    async def _visit(self, address: str, ticket: Ticket) -> Claim:
        try:
            answers = await asyncio.wait_for(self._client.run(ticket, workers=[address]), self._target.patience)
        except (OSError, asyncio.TimeoutError):  # the pool reports it, once its tunnel has failed too
            return Claim("", address, address, address)
        return Claim("", *answers[address])

    def _hear(self, event: tuple[float, Sequence[str]]) -> None:
        job, *claim = event[1]
        if job == self._job:
            self._tell(Claim(*claim))

    def _submit(self, key: str, ticket: Ticket, workers: Sequence[str], strict: bool) -> None:
        place = {"workers": list(workers), "allow_other_workers": not strict} if workers else {}
        self._futures[key] = self._client.submit(ticket, key=key, **place)

    def _release(self, key: str) -> None:
        if future := self._futures.pop(key, None):
            future.release()

    def _open_tunnel(self, claim: Claim, link: Link, far_end: int) -> None:
        task = self._loop.create_task(carry(partial(self._call, claim), link, far_end))
        self._tunnels.add(task)
        task.add_done_callback(self._tunnels.discard)

    async def _call(self, claim: Claim, verb: str, data: bytes) -> Any:
        request = {"address": claim.address, "job": self._job, "agent": claim.agent, "verb": verb, "data": data}
        if self._is_direct is None:
            self._is_direct = await self._reaches(claim.address)
        if self._is_direct:
            return await getattr(self._client.rpc(claim.address), AGENT_MODULE)(**request)
        return await self._client.scheduler.proxy(msg={"op": AGENT_MODULE, **request}, worker=claim.address)

    async def _reaches(self, address: str) -> bool:
        """A client outside the cluster's network can reach the workers only by way of the scheduler."""
        if self._client.direct_to_workers is False:
            return False
        try:
            await asyncio.wait_for(self._client.rpc(address).identity(), min(1.0, self._target.patience / 4))
        except (OSError, asyncio.TimeoutError):
            return False
        return True
