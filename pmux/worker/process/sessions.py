"""Ending everything that a slot started. Each slot leads a session, which its commands cannot leave by chance."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import time
from collections.abc import Collection
from typing import Callable


def members(sessions: Collection[int]) -> list[int]:
    """The living processes of these sessions, bar the caller."""
    found = []
    for name in os.listdir("/proc"):
        if name.isdigit() and int(name) != os.getpid():
            with contextlib.suppress(OSError):
                if os.getsid(int(name)) in sessions and not _is_zombie(name):
                    found.append(int(name))
    return found


def _is_zombie(pid: str) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as status:
        return status.read().rpartition(b") ")[2].startswith(b"Z")


def kill_sessions(sessions: Collection[int], grace: float = 0.0) -> None:
    """All are stopped before any is killed, so that no command takes a neighbour's death for its input's end."""
    deadline = time.monotonic() + grace
    while time.monotonic() < deadline and members(sessions):
        time.sleep(0.01)
    stopped: set[int] = set()
    while fresh := set(members(sessions)) - stopped:
        _signal_each(fresh, signal.SIGSTOP)
        stopped |= fresh
    _signal_each(stopped, signal.SIGKILL)


def end_session_with(connection: int, clean_up: Callable[[], None]) -> None:
    """Have this session end as soon as the socket's other end closes, however busy this process then is."""

    def check(*signalled: object) -> None:
        poller = select.poll()
        poller.register(connection, 0)
        if poller.poll(0):
            kill_sessions({os.getsid(0)})
            clean_up()
            os._exit(0)

    signal.signal(signal.SIGIO, check)
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETFL, fcntl.fcntl(connection, fcntl.F_GETFL) | os.O_ASYNC)


def _signal_each(pids: Collection[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
