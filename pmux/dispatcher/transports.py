"""Ways to reach a worker. Each gives a Link; everything after that is the same."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from pmux.dispatcher import bootstrap
from pmux.worker.process.forks import fork, socket_pair

_COMPLAINT_SIZE = 2000
# Its modules import each other, so two threads that load it at once can deadlock.
LOADING_CRYPTOGRAPHY = threading.Lock()


class Link:
    """`fd` carries the protocol. Text on `complaints_fd` explains a failure."""

    def __init__(self, fd: int, complaints_fd: int = -1, pid: int = 0, booted: bool = False) -> None:
        self.fd = fd
        self.complaints_fd = complaints_fd
        self.pid = pid
        self.booted = booted  # the worker has its code already
        self.complaints = b""
        if complaints_fd >= 0:
            os.set_blocking(complaints_fd, False)

    def read_complaints(self) -> bool:
        """False at their end."""
        try:
            data = os.read(self.complaints_fd, 1 << 16)
        except BlockingIOError:
            return True
        except OSError:
            return False
        self.complain(data)
        return bool(data)

    def complain(self, text: bytes) -> None:
        self.complaints = (self.complaints + text)[-_COMPLAINT_SIZE:]

    def end_process(self, patience: float) -> None:
        if not self.pid:
            return
        deadline = time.monotonic() + (patience if self.booted else 0.0)  # else it has nothing to clean up
        with contextlib.suppress(ChildProcessError):
            while not os.waitpid(self.pid, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    os.kill(self.pid, signal.SIGKILL)
                    os.waitpid(self.pid, 0)
                    break
                time.sleep(0.0002)
        self.pid = 0


def local_link(may_fork: bool) -> Link:
    if not may_fork or threading.active_count() > 1:
        return process_link([sys.executable, *bootstrap.PYTHON_OPTIONS], own_group=True)
    from pmux.worker.process.supervisor import serve

    ours, theirs = socket_pair()

    def work() -> None:
        # The caller's pipes must close when the dispatcher ends, not when the worker has cleaned up.
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        serve(theirs, theirs)

    pid = fork(work, [ours])
    os.close(theirs)
    return Link(ours, pid=pid, booted=True)


def process_link(argv: Sequence[str], own_group: bool = False) -> Link:
    """A group of its own keeps Ctrl-C from it. A session would too, but conda's Python cannot spawn one."""
    link, far = idle_link()
    try:
        link.pid = spawn(argv, far, **({"setpgroup": 0} if own_group else {}))
    except OSError:
        os.close(link.fd)
        os.close(link.complaints_fd)
        raise
    finally:
        far.close()
    return link


class FarEnd(NamedTuple):
    fd: int
    complaints_fd: int

    def close(self) -> None:
        os.close(self.fd)
        os.close(self.complaints_fd)


def idle_link() -> tuple[Link, FarEnd]:
    """A link whose process is yet to be spawned."""
    ours, theirs = socket_pair()
    complaints, complainer = os.pipe()
    return Link(ours, complaints), FarEnd(theirs, complainer)


def spawn(argv: Sequence[str], far: FarEnd, **attributes: Any) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate((far.fd, far.fd, far.complaints_fd))]
    return os.posix_spawnp(
        argv[0], list(argv), os.environ, file_actions=actions, setsigdef=[signal.SIGPIPE], **attributes
    )


class Destination(NamedTuple):
    user: str
    host: str
    port: str

    @classmethod
    def parse(cls, text: str, default_user: str = "") -> "Destination":
        """From `[ssh://][USER@]HOST[:PORT]`. An IPv6 address needs brackets only before a port."""
        user, _, host = text.removeprefix("ssh://").rpartition("@")
        name, colon, port = host.rpartition(":")
        if not (colon and port.isdigit() and (":" not in name or name.startswith("["))):
            name, port = host, ""
        return cls(user or default_user, name.strip("[]"), port)


class Rsh:
    """`CMD HOST COMMAND`, as with OpenSSH's ssh."""

    advice = ""

    def __init__(self, words: Sequence[str], python: str, user: str) -> None:
        self._words = words
        self._command = bootstrap.remote_command(python)
        self._user = user

    def open(self, host: str) -> Link:
        destination = f"{self._user}@{host}" if self._user and "@" not in host else host
        return process_link([*self._words, destination, self._command])

    def close(self) -> None:
        pass
