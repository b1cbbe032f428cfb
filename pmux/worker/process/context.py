"""What the tasks of one slot share: folders, environment, and the one place where the slot waits."""

from __future__ import annotations

import contextlib
import os
import select
import signal
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from ..wire.channel import Channel
from ..wire.protocol import LOCAL, CallTask, MapTask, ReduceTask, Setup, Stderr, Task
from .locales import is_locale_variable, stand_ins
from .programs import SYSTEM_PATH, find_program
from .scratch import empty_folder

Message = TypeVar("Message")
SHIPPED = "files"
_STDERR_TAIL = 2000
_LONGEST_STDERR_LINE = 1 << 20
find_once = cache(find_program)


class InputUnwanted(Exception):
    """Unwinds the steps before a command that has closed its standard input."""

    def __init__(self, fd: int) -> None:
        self.fd = fd


class SlotContext:
    def __init__(self, setup: Setup, scratch: str, channel: Channel) -> None:
        self.setup = setup
        self.scratch = scratch
        self.is_local = setup.host == LOCAL
        self.attempt = 0
        self.inbox: deque[object] = deque()
        self.statuses: dict[int, int] = {}  # of children that have ended, by process id
        self.feeding: list[int] = []  # pipes into commands, whose next chunk is being made
        self.stderr_tail = b""
        self.matched = False
        self.brick_bytes = 0
        self._channel = channel
        self._unfinished_stderr = b""
        self._names_given = 0

        self.private = os.path.join(scratch, f"slot-{os.getpid()}")
        self.tmp = os.path.join(self.private, "tmp")
        self.work = os.path.join(self.private, "work")
        for folder in (self.private, self.tmp, self.work):
            os.mkdir(folder, 0o700)
        self.in_callers_folder = self._enter_folder()
        self.environment = self._make_environment()

        self._stderr, self.stderr_fd = os.pipe()
        self._wake, wake_writer = os.pipe()
        for fd in (self._stderr, self._wake, wake_writer):
            os.set_blocking(fd, False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(wake_writer, warn_on_full_buffer=False)

    def _enter_folder(self) -> bool:
        if self.setup.ships:
            os.chdir(os.path.join(self.scratch, SHIPPED))
            return False
        if self.is_local:  # inherited, which works even where the path cannot be walked
            return True
        try:
            os.chdir(self.setup.folder)
        except OSError:
            return False
        return True

    def _make_environment(self) -> dict[str, str]:
        environment = {
            **{name: value for name, value in os.environ.items() if not is_locale_variable(name)},
            "PMUX_JOB": self.setup.job,
            "PMUX_HOST": os.uname().nodename if self.is_local else self.setup.host,
            "TMPDIR": self.tmp,
            **self.setup.environment,
        }
        if not self.is_local:
            environment.update(stand_ins(environment))
        environment.setdefault("PATH", SYSTEM_PATH)
        if self.setup.ships:
            environment["PWD"] = os.getcwd()
            environment["PATH"] = f"{os.getcwd()}:{environment['PATH']}"
        elif self.in_callers_folder:
            environment["PWD"] = self.setup.folder
        return environment

    def program(self, name: str, system_only: bool = False) -> str | None:
        return find_once(name, SYSTEM_PATH if system_only else self.environment["PATH"])

    def work_path(self) -> str:
        """An unused name, good until `tidy`."""
        self._names_given += 1
        return os.path.join(self.work, str(self._names_given))

    def tidy(self) -> None:
        empty_folder(self.tmp)
        empty_folder(self.work)

    def send(self, message: object) -> None:
        self._channel.send(message)
        self._channel.flush()
        while self._channel.has_unsent:
            poller = select.poll()
            poller.register(self._channel.write_fd, select.POLLOUT)
            poller.poll()
            self._channel.flush()

    def next_task(self) -> Task:
        """Whatever was still on its way to the task before is dropped."""
        while True:
            while not self.inbox:
                self.wait()
            task = self.inbox.popleft()
            if isinstance(task, (MapTask, ReduceTask, CallTask)):
                self.attempt, self.stderr_tail, self.matched, self.brick_bytes = task.attempt, b"", False, 0
                self.statuses.clear()
                return task

    def next_message(self, kind: type[Message]) -> Message:
        while True:
            for position, message in enumerate(self.inbox):
                if isinstance(message, kind):
                    del self.inbox[position]
                    return message
            self.wait()

    def wait(self, reads: Sequence[int] = (), writes: Sequence[int] = (), seconds: float = -1) -> list[int]:
        """Return those descriptors that are ready; a message or a child's end also ends the wait."""
        poller = select.poll()
        for fd in (self._channel.read_fd, self._stderr, self._wake, *reads):
            poller.register(fd, select.POLLIN)
        for fd in writes:
            poller.register(fd, select.POLLOUT)
        for fd in self.feeding:
            poller.register(fd, 0)
        ready = []
        for fd, _ in poller.poll(seconds * 1000 if seconds >= 0 else None):
            if fd == self._stderr:
                self.flush_stderr(to_the_end=False)
            elif fd == self._wake:
                os.read(fd, 4096)
                self._reap()
            elif fd == self._channel.read_fd:
                self.inbox.extend(self._channel.receive())
            elif fd in self.feeding:
                raise InputUnwanted(fd)
            else:
                ready.append(fd)
        return ready

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self.statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])

    def flush_stderr(self, to_the_end: bool = True) -> None:
        text = self._unfinished_stderr
        with contextlib.suppress(BlockingIOError):
            text += os.read(self._stderr, 1 << 20)
        if text and not text.endswith(b"\n") and (to_the_end or len(text) > _LONGEST_STDERR_LINE):
            text += b"\n"
        end = text.rfind(b"\n") + 1
        self._unfinished_stderr = text[end:]
        if end:
            self.stderr_tail = (self.stderr_tail + text[:end])[-_STDERR_TAIL:]
            self.send(Stderr(text[:end]))
