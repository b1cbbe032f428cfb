"""The part that runs inside a Dask worker. It is sent as text, and may import nothing of pmux's."""

import asyncio
import contextlib
import io
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
from collections import namedtuple
from collections.abc import Coroutine
from typing import Any

import distributed

TOPIC = "pmux"  # one for all jobs, because a scheduler never forgets a topic
_HEADER_SIZE = 4
_MOST_BACKLOG = 4 << 20
_COMPLAINT_SIZE = 2000
_CHECK_SECONDS = 0.1
_LONGEST_POLL = 5.0

_agents: dict[tuple[str, str], "_Agent"] = {}  # by Dask worker and job; one process may hold several workers


def hold(settings: dict[str, Any], key: str, attempt: int, cancel: bytes) -> None:
    """A ticket: take up a thread until the attempt has ended."""
    worker: Any = distributed.get_worker()
    loop = worker.loop.asyncio_loop
    seat = _Seat(key, attempt, cancel)
    loop.call_soon_threadsafe(_claim, worker, settings, seat)
    _wait_while_wanted(worker, key, seat.ended)
    with contextlib.suppress(RuntimeError):  # the loop has closed
        loop.call_soon_threadsafe(seat.leave)


def stay(key: str) -> None:
    """Take no thread, but keep a cluster that scales itself from retiring a worker that has map outputs."""
    worker = distributed.get_worker()
    secede: Any = distributed.secede
    secede()
    _wait_while_wanted(worker, key, threading.Event())


def visit(settings: dict[str, Any], address: str) -> tuple[str, str, str]:
    """For `Client.run`, which calls it in the event loop."""
    running = (worker for worker in distributed.Worker._instances if worker.status.name in ("running", "paused"))
    return _agent_of(next(worker for worker in running if worker.address == address), settings).identity


def _wait_while_wanted(worker: Any, key: str, ended: threading.Event) -> None:
    # Dask only marks a running task as cancelled, which it does at once when its client dies.
    while not ended.wait(_CHECK_SECONDS):
        task = worker.state.tasks.get(key)
        if not task or task.state == "cancelled" or worker.status.name in ("closing", "closed", "failed"):
            return


class _Seat:
    def __init__(self, key: str, attempt: int, cancel: bytes) -> None:
        self.key = key
        self.attempt = attempt
        self.cancel = cancel
        self.ended = threading.Event()
        self.agent: _Agent | None = None

    def leave(self) -> None:
        if self.agent:
            self.agent.unseat(self)


def _agent_of(worker: Any, settings: dict[str, Any]) -> "_Agent":
    worker.handlers[__name__] = _serve
    place = worker.address, settings["job"]
    if place not in _agents:
        _agents[place] = _Agent(worker, settings)
    return _agents[place]


def _claim(worker: Any, settings: dict[str, Any], seat: _Seat) -> None:
    seat.agent = _agent_of(worker, settings)
    seat.agent.seats.add(seat)
    worker.log_event(TOPIC, (settings["job"], seat.key, *seat.agent.identity))


async def _serve(address: str, job: str, agent: str, verb: str, data: bytes) -> dict[str, Any]:
    found = _agents.get((address, job))
    if not found or found.name != agent:
        return {"data": b"", "ended": True, "complaints": b""}
    verbs = {"send": found.send, "receive": found.receive, "read": found.read, "close": found.dismiss}
    return {"data": await verbs[verb](data) or b"", "ended": found.is_over, "complaints": found.complaints}


class _Records(pickle.Unpickler):
    """Reads the protocol's messages without its module."""

    def __init__(self, frame: bytes, records: dict[str, type]) -> None:
        super().__init__(io.BytesIO(frame[_HEADER_SIZE:]))
        self._records = records

    def find_class(self, module: str, name: str) -> type:
        return self._records[name]


class _Agent:
    """Keeps one job's pmux worker, and carries its messages. It all runs in the Dask worker's event loop."""

    def __init__(self, worker: Any, settings: dict[str, Any]) -> None:
        self.name = os.urandom(8).hex()
        self.identity = self.name, os.uname().nodename, worker.address
        self.seats: set[_Seat] = set()
        self.complaints = b""
        self._worker = worker
        self._settings = settings
        self._records: dict[str, type] = {name: namedtuple(name, fields) for name, fields in settings["records"]}
        self._writer: asyncio.StreamWriter | None = None
        self._is_ready = False
        self._has_ended = False
        self._outbox = bytearray()
        self._news = asyncio.Event()
        self._room = asyncio.Event()
        self._peers_reads: dict[tuple[int, int], asyncio.Future[bytes]] = {}
        self._unreachable: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._expiry = self._new_expiry(0.0)
        self._begin(self._keep_worker())

    @property
    def is_over(self) -> bool:
        return self._has_ended and not self._outbox

    def _begin(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _new_expiry(self, delay: float) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(delay + self._settings["patience"], self._close)

    async def _keep_worker(self) -> None:
        ours, theirs = socket.socketpair()
        argv = [os.path.expanduser(self._settings["python"] or sys.executable), *self._settings["python_options"]]
        try:
            with theirs, tempfile.TemporaryFile() as complaints:
                reader, self._writer = await asyncio.open_connection(sock=ours, limit=_MOST_BACKLOG)
                fd = theirs.fileno()
                process = subprocess.Popen(argv, stdin=fd, stdout=fd, stderr=complaints, start_new_session=True)
                threading.Thread(target=process.wait, name="pmux-reaper", daemon=True).start()
                theirs.close()
                with contextlib.suppress(EOFError, ConnectionError):
                    await self._listen(reader)
                complaints.seek(max(complaints.seek(0, os.SEEK_END) - _COMPLAINT_SIZE, 0))
                self.complaints = complaints.read()
        except OSError as error:
            self.complaints = os.fsencode(f"{error.filename or argv[0]}: {error.strerror}")
        finally:
            self._has_ended = True
            self._news.set()

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        marker = self._settings["marker"]
        await reader.readuntil(marker)
        self._post(marker + await reader.readexactly(self._settings["greeting_size"] - len(marker)))
        while True:
            header = await reader.readexactly(_HEADER_SIZE)
            self._route(header + await reader.readexactly(int.from_bytes(header, "big")))
            while len(self._outbox) > _MOST_BACKLOG:
                self._room.clear()
                await self._room.wait()

    def _route(self, frame: bytes) -> None:
        message = _Records(frame, self._records).load()
        kind = type(message).__name__
        self._is_ready |= kind == "Ready"
        if kind == "Read" and message.source.address:
            address, agent = message.source.address[0].rsplit(" ", 1)
            self._begin(self._ask_peer(address, agent, frame))
        elif kind == "Block" and (asked := self._peers_reads.pop((message.attempt, message.request), None)):
            if not asked.done():
                asked.set_result(frame)
        else:
            self._post(frame)
        if kind == "Finished":
            for seat in [seat for seat in self.seats if seat.attempt == message.attempt]:
                self.seats.remove(seat)
                seat.ended.set()

    def _post(self, frame: bytes) -> None:
        self._outbox += frame
        self._news.set()

    async def _ask_peer(self, address: str, agent: str, frame: bytes) -> None:
        """Whatever goes wrong, the dispatcher is asked instead, and it knows whether the output is lost."""
        if agent not in self._unreachable:
            with contextlib.suppress(Exception):
                serve = getattr(self._worker.rpc(address), __name__)
                asking = serve(address=address, job=self._settings["job"], agent=agent, verb="read", data=frame)
                if block := (await asyncio.wait_for(asking, self._settings["patience"]))["data"]:
                    await self.send(block)
                    return
        self._unreachable.add(agent)
        self._post(frame)

    async def read(self, frame: bytes) -> bytes:
        """For a peer: the answer to a `Read`."""
        read = _Records(frame, self._records).load()
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._peers_reads[read.attempt, read.request] = answer
        await self.send(frame)
        return await answer

    async def send(self, frames: bytes) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(frames)
            with contextlib.suppress(ConnectionError):
                await self._writer.drain()

    async def receive(self, _: bytes) -> bytes:
        """Waits a while for something to pass on."""
        self._expiry.cancel()
        self._expiry = self._new_expiry(_LONGEST_POLL)
        if not self._outbox and not self._has_ended:
            self._news.clear()
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._news.wait(), _LONGEST_POLL)
        data = bytes(self._outbox)
        self._outbox.clear()
        self._room.set()
        return data

    def unseat(self, seat: _Seat) -> None:
        """A ticket that Dask has withdrawn takes its commands with it."""
        if seat in self.seats:
            self.seats.remove(seat)
            if self._is_ready and all(other.attempt != seat.attempt for other in self.seats):
                self._begin(self.send(seat.cancel))

    async def dismiss(self, _: bytes) -> None:
        self._close()

    def _close(self) -> None:
        place = self._worker.address, self._settings["job"]
        if _agents.get(place) is self:
            del _agents[place]
        self._expiry.cancel()
        for task in self._tasks:
            task.cancel()
        if self._writer:
            self._writer.transport.abort()  # at which the pmux worker ends its commands and removes its scratch
        for seat in self.seats:
            seat.ended.set()
        for answer in self._peers_reads.values():
            if not answer.done():
                answer.set_result(b"")
