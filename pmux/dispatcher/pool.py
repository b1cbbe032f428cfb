"""The workers of a session, and the thread that talks to them.

The thread never waits for the caller, so heartbeats flow while a slow reader holds up the output.
Only `soon` and `close` may be called from other threads.
"""

import contextlib
import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Protocol

from pmux.dispatcher.bootstrap import prepare_payload
from pmux.dispatcher.connection import Connection
from pmux.dispatcher.transports import Link
from pmux.worker.process.supervisor import BEATS_PER_PATIENCE
from pmux.worker.wire.protocol import LOCAL, Fatal, Goodbye, Heartbeat, Ready

_HANDSHAKES = 8  # sshd begins to drop connections when ten are unauthenticated
_HANDSHAKE_SECONDS = 2.0  # after this, a host that does not answer stops holding up the others
_MOST_TRIES = 8
_TICK = 0.1
_PARTING_SECONDS = 3.0


class Transport(Protocol):
    advice: str

    def open(self, host: str) -> Link: ...
    def close(self) -> None: ...


class Listener(Protocol):
    def host_ready(self, host: str, ready: Ready) -> None: ...
    def host_lost(self, host: str, reason: str) -> None: ...
    def hear(self, host: str, message: object) -> None: ...
    def advance(self, now: float) -> None: ...
    def broke(self, error: BaseException) -> None: ...


class Pool:
    def __init__(
        self,
        local: Link,
        transport: Callable[[], Transport],
        greeting: Callable[[str], Iterator[object]],
        patience: float,
    ) -> None:
        self.attempts = count(1)
        self.ready: dict[str, Ready] = {}
        self.lost: dict[str, str] = {}
        self.listeners: list[Listener] = []
        self.error: BaseException | None = None  # what ended the thread
        self._make_transport = transport
        self._transport: Transport | None = None
        self._greeting = greeting
        self._patience = patience
        self._connections: dict[str, Connection] = {}
        self._wanted = {LOCAL}
        self._unopened: deque[tuple[str, int, float]] = deque()  # host, which try, not before when
        self._handshakes: set[Connection] = set()
        self._window: float = _HANDSHAKES  # halved when a server turns one away
        self._unflushed: set[Connection] = set()
        self._ended_links: list[Link] = []
        self._handlers: dict[int, Callable[[int], None]] = {}
        self._calls: deque[Callable[[], object]] = deque()
        self._parting_until = 0.0
        self._ticked = self._beat = time.monotonic()
        self._poller = select.epoll()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._wake_lock = threading.RLock()
        self.watch(self._wake, select.EPOLLIN, self._run_calls)
        self._add(Connection(LOCAL, local, self._ticked))
        self._thread = threading.Thread(target=self._run, name="pmux-pool", daemon=True)
        self._thread.start()

    def soon(self, call: Callable[[], object]) -> None:
        """Raises ValueError once the pool has closed."""
        self._calls.append(call)
        with self._wake_lock:
            os.eventfd_write(self._wake, 1)

    def _run_calls(self, events: int) -> None:
        os.eventfd_read(self._wake)
        while self._calls:
            self._calls.popleft()()

    def watch(self, fd: int, events: int, handler: Callable[[int], None]) -> None:
        self._poller.register(fd, events)
        self._handlers[fd] = handler

    def unwatch(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poller.unregister(fd)

    def prepare_transport(self) -> Transport:
        self._transport = self._transport or self._make_transport()
        return self._transport

    def connect(self, host: str) -> None:
        if host not in self._wanted:
            self._wanted.add(host)
            self._unopened.append((host, 1, 0.0))

    def connect_for(self, listener: Listener, hosts: Sequence[str]) -> None:
        """The listener is told at once of those that are ready or lost already."""
        for host in hosts:
            self.connect(host)
            if host in self.ready:
                listener.host_ready(host, self.ready[host])
        for host in hosts:
            if host in self.lost:
                listener.host_lost(host, self.lost[host])

    def adopt(self, host: str, link: Link) -> None:
        """Take on a host that was reached by other means than the transport."""
        self._wanted.add(host)
        self._add(Connection(host, link, time.monotonic()))

    def reconnect(self, host: str) -> None:
        """Try a lost host again."""
        while self._ended_links:
            self._ended_links.pop().end_process(0.05)
        if self.lost.pop(host, None) is not None:
            self._unopened.append((host, 1, 0.0))

    def send(self, host: str, message: object) -> None:
        if connection := self._connections.get(host):
            connection.channel.send(message)
            self._unflushed.add(connection)

    def _run(self) -> None:
        try:
            while not self._parting_until or (self._connections and time.monotonic() < self._parting_until):
                self._turn()
        except BaseException as error:
            self.error = error
            for listener in self.listeners:
                listener.broke(error)

    def _turn(self) -> None:
        while self._unflushed:
            self._flush(self._unflushed.pop())
        for fd, events in self._poller.poll(_TICK):
            if handler := self._handlers.get(fd):
                handler(events)
        now = time.monotonic()
        if now >= self._ticked + _TICK:
            self._check_heartbeats(now)
        self._open_some(now)
        for listener in list(self.listeners):
            listener.advance(now)

    def _open_some(self, now: float) -> None:
        while self._unopened and len(self._handshakes) + 1 <= self._window and self._unopened[0][2] <= now:
            host, tries, _ = self._unopened.popleft()
            try:
                connection = Connection(host, self.prepare_transport().open(host), now, tries)
            except OSError as error:
                self._report_loss(host, f"cannot start {error.filename or 'a connection'}: {error.strerror}")
                continue
            self._handshakes.add(connection)
            self._add(connection)
        if self._handshakes:
            prepare_payload()

    def _add(self, connection: Connection) -> None:
        link = connection.link

        def on_complaint(events: int) -> None:
            if not link.read_complaints():
                self.unwatch(link.complaints_fd)

        self._connections[connection.host] = connection
        self.watch(link.fd, select.EPOLLIN, lambda events: self._on_link(connection, events))
        if link.complaints_fd >= 0:
            self.watch(link.complaints_fd, select.EPOLLIN, on_complaint)
        if link.booted:
            self._greet(connection)

    def _greet(self, connection: Connection) -> None:
        self._handshakes.discard(connection)
        self._window = min(self._window + 1 / self._window, _HANDSHAKES)
        connection.channel.send_lazily(self._greeting(connection.host))
        self._unflushed.add(connection)

    def _on_link(self, connection: Connection, events: int) -> None:
        if events & select.EPOLLOUT:
            self._unflushed.add(connection)
        if events == select.EPOLLOUT:
            return
        was_booted = connection.link.booted
        try:
            messages = connection.receive(time.monotonic())
        except EOFError:
            self._on_end(connection)
            return
        except Exception as error:
            self.drop(connection.host, f"its reply makes no sense ({error})")
            return
        if connection.link.booted and not was_booted:
            self._greet(connection)
        for message in messages:
            if self._connections.get(connection.host) is connection:
                self._on_message(connection, message)

    def _on_message(self, connection: Connection, message: object) -> None:
        if isinstance(message, Fatal):
            self.drop(connection.host, message.reason)
        elif isinstance(message, Ready):
            self.ready[connection.host] = message
            for listener in list(self.listeners):
                listener.host_ready(connection.host, message)
        elif not isinstance(message, Heartbeat):
            for listener in list(self.listeners):
                listener.hear(connection.host, message)

    def _on_end(self, connection: Connection) -> None:
        words = connection.last_words()
        if connection.was_turned_away() and connection.tries < _MOST_TRIES and not self._parting_until:
            self._remove(connection)
            if connection.tries <= 2:  # a host that never lets us in must not slow the others for long
                self._window = max(self._window / 2, 2)
            self._unopened.append((connection.host, connection.tries + 1, time.monotonic() + 0.1 * connection.tries))
        elif connection.link.booted:
            self.drop(connection.host, f"its worker ended ({words})" if words else "its worker ended")
        else:
            advice = self._transport.advice if self._transport else ""
            self.drop(connection.host, f"cannot start a worker: {'; '.join(filter(None, (words, advice)))}")

    def _flush(self, connection: Connection) -> None:
        with contextlib.suppress(EOFError):  # reading will show the end, after any last message
            connection.channel.flush()
        if connection.channel.has_unsent != connection.watching_writes:
            connection.watching_writes = connection.channel.has_unsent
            writes = select.EPOLLOUT if connection.watching_writes else 0
            self._poller.modify(connection.link.fd, select.EPOLLIN | writes)

    def _check_heartbeats(self, now: float) -> None:
        stalled = now - self._ticked > self._patience / 2  # then it was we who were silent
        self._ticked = now
        self._handshakes = {c for c in self._handshakes if now < c.opened + _HANDSHAKE_SECONDS}
        beats = now >= self._beat + self._patience / BEATS_PER_PATIENCE
        if beats:
            self._beat = now
        for connection in list(self._connections.values()):
            if connection.host == LOCAL:
                continue
            if stalled:
                connection.heard = now
            if now > connection.heard + self._patience:
                silence = "it fell silent for" if connection.host in self.ready else "it did not answer within"
                self.drop(connection.host, f"{silence} {self._patience:g} s")
            elif beats and connection.link.booted:
                self.send(connection.host, Heartbeat())

    def drop(self, host: str, reason: str) -> None:
        if connection := self._connections.get(host):
            self._remove(connection)
            self._report_loss(host, reason)

    def _remove(self, connection: Connection) -> None:
        del self._connections[connection.host]
        self._handshakes.discard(connection)
        self._unflushed.discard(connection)
        self.unwatch(connection.link.fd)
        self.unwatch(connection.link.complaints_fd)
        connection.close()
        self._ended_links.append(connection.link)

    def _report_loss(self, host: str, reason: str) -> None:
        self.ready.pop(host, None)
        self.lost[host] = reason
        for listener in list(self.listeners):
            listener.host_lost(host, reason)

    def close(self, ended_well: bool) -> None:
        """Wait a moment for the workers, so that they have cleaned up when pmux ends."""

        def part() -> None:
            self.listeners.clear()
            self._unopened.clear()
            self._parting_until = time.monotonic() + _PARTING_SECONDS
            for connection in list(self._connections.values()):
                if connection.host in self.ready or connection.host == LOCAL:
                    self.send(connection.host, Goodbye(ended_well))
                else:
                    self._remove(connection)

        self.soon(part)
        self._thread.join()
        local = self._connections.get(LOCAL)
        for connection in list(self._connections.values()):
            self._remove(connection)
        if self._transport:
            self._transport.close()
        for link in self._ended_links:
            link.end_process(60.0 if local and link is local.link else 0.05)
        self._poller.close()
        with self._wake_lock:
            os.close(self._wake)
            self._wake = -1
