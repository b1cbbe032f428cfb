"""Consecutive real programs, joined by pipes."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import sys
import termios
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Callable, NamedTuple

from ..process.context import InputUnwanted, SlotContext, find_once
from ..process.programs import SYSTEM_PATH
from ..process.scratch import check_room
from ..stages.stream import BLOCK_SIZE
from ..wire.errors import CommandError, Inexact, InputBrokenOff, TaskError
from ..wire.steps import INPUT, LABEL, Command

_SET_PIPE_SIZE = 1031  # fcntl.F_SETPIPE_SZ, which Python 3.9 lacks
_SMALL_PIPE = 1 << 16
_LARGE_PIPE = 1 << 19
_BACKGROUND_GRACE = 0.2  # for `tee >(command)` to finish writing
_STARVING = 0.5
_DEFAULT_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP, signal.SIGTERM)
_NOT_RUN = (126, 127)
_BROKEN_PIPE = (-signal.SIGPIPE, 128 + signal.SIGPIPE)


class Names(NamedTuple):
    """What the stand-ins in a command mean, and the variables of one run."""

    inputs: tuple[str, ...] = ("-",)
    label: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    large: bool = False  # enough data will flow to repay larger pipes


def start_chain(
    commands: Sequence[Command],
    stdin: int,
    stdout: int,
    start: Callable[[Command, int, int], int],
    pipe: Callable[[], tuple[int, int]] = os.pipe,
) -> Iterator[int]:
    """Yields each process's id. The caller keeps its two descriptors."""
    reader = os.dup(stdin)
    for position, command in enumerate(commands):
        following, writer = pipe() if position + 1 < len(commands) else (-1, os.dup(stdout))
        try:
            yield start(command, reader, writer)
        finally:
            os.close(reader)
            os.close(writer)
        reader = following


def spawn(command: Command, *streams: int, names: Names, environment: Mapping[str, str], complaints: str = "") -> int:
    """`complaints` names a file for its standard error."""
    own_path = environment.get("PATH", SYSTEM_PATH)
    variables = {**environment, **dict(names.variables), **dict(command.variables)}
    if command.bytewise:
        variables["LC_ALL"] = "C"
    actions: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(streams)]
    if complaints:
        actions.append((os.POSIX_SPAWN_OPEN, 2, complaints, os.O_WRONLY | os.O_CREAT, 0o600))
    # A group of its own, so that a script's `kill 0` spares the slot.
    run = partial(os.posix_spawn, file_actions=actions, setpgroup=0, setsigdef=_DEFAULT_SIGNALS)
    is_program = command.argv and f"BASH_FUNC_{command.argv[0]}%%" not in variables
    if is_program and (path := find_once(command.argv[0], SYSTEM_PATH if command.bytewise else own_path)):
        # Bash runs a script that has no #! line, and words the other failures as users know them.
        with contextlib.suppress(OSError):
            return run(path, _filled(command.argv, names), variables)
    bash = find_once("bash", own_path) or find_once("bash", SYSTEM_PATH)
    if not bash:
        raise TaskError("bash is not installed")
    script = ['"$@"', "bash", *_filled(command.argv, names)] if len(names.inputs) > 1 else [command.script]
    return run(bash, ["bash", "--norc", "-c", *script], {**variables, "PMUX_INPUT": names.inputs[0]})


def judge(
    commands: Sequence[Command],
    statuses: Sequence[int],
    cut_off: Container[int] = (),
    on_excused: Callable[[], None] = lambda: None,
) -> None:
    """`cut_off` has the positions of those whose reader has left some output unread."""
    failures = []
    for position, (command, status) in enumerate(zip(commands, statuses)):
        # Programs take a closed pipe in many ways, and nothing that was printed depends on what came after it.
        is_unheard = position in cut_off and status not in _NOT_RUN
        met_closed_pipe = status in _BROKEN_PIPE and position + 1 < len(commands)
        if is_unheard or met_closed_pipe:
            continue
        if status not in command.ok:
            failures.append(CommandError(command.text, status))
        elif status != command.no_match and status:
            on_excused()
    if failures:
        # A program that could not be run is the likely cause of its neighbours' failures.
        raise min(failures, key=lambda failure: failure.status not in _NOT_RUN)


class Chain:
    """In a slot, which feeds and reads the commands without ever blocking."""

    def __init__(self, commands: Sequence[Command], names: Names, context: SlotContext) -> None:
        self.statuses: list[int] = []
        self._commands = commands
        self._names = names
        self._context = context
        self._pids: list[int] = []
        self._feed = self._drain = -1  # our ends of the first and last pipes
        self._links: dict[int, int] = {}  # by a command's position, our copy of the reading end of its output
        self._cut_off: set[int] = set()  # as in `judge`
        self._broken_off: InputBrokenOff | None = None
        self._busy_at = 0.0
        self._complaints = ""  # a file for those of tentative commands

    def start(self, stdin: int, stdout: int) -> None:
        """The caller keeps its two descriptors."""
        for pid in start_chain(self._commands, stdin, stdout, self._spawn, self._link):
            self._pids.append(pid)

    def _link(self) -> tuple[int, int]:
        ends = self._pipe()
        self._links[len(self._pids)] = os.dup(ends[0])
        return ends

    def _pipe(self) -> tuple[int, int]:
        ends = os.pipe()
        if self._names.large:
            with contextlib.suppress(OSError):
                fcntl.fcntl(ends[0], _SET_PIPE_SIZE, _LARGE_PIPE)
        return ends

    def _spawn(self, command: Command, stdin: int, stdout: int) -> int:
        context = self._context
        if command.tentative:
            self._complaints = self._complaints or context.work_path()
        streams, complaints = (stdin, stdout, context.stderr_fd), self._complaints if command.tentative else ""
        return spawn(command, *streams, names=self._names, environment=context.environment, complaints=complaints)

    def output(self, source: int | Iterator[bytes]) -> Iterator[bytes]:
        """Run the commands on a descriptor or a stream. `finish` judges them."""
        self._drain, stdout = self._pipe()
        stdin, self._feed = (os.dup(source), -1) if isinstance(source, int) else self._pipe()
        try:
            self.start(stdin, stdout)
        finally:
            os.close(stdin)
            os.close(stdout)
        if self._feed >= 0:
            os.set_blocking(self._feed, False)
        yield from self._exchange(iter(()) if isinstance(source, int) else source)
        self._close_drain()

    def _exchange(self, source: Iterator[bytes]) -> Iterator[bytes]:
        context = self._context
        unwritten = memoryview(b"")
        received = 0
        deadline = 0.0
        while self._drain >= 0 or (self._feed >= 0 and not self.ended()):
            if self._feed >= 0 and self._broken_off:
                self._see_if_starving(self._broken_off)
            elif self._feed >= 0 and not unwritten:
                unwritten = memoryview(self._pull(source))
            if not deadline and self.ended():
                deadline = time.monotonic() + _BACKGROUND_GRACE
            if deadline and time.monotonic() >= deadline:
                yield from self._last_words()
                return
            reads = [self._drain] if self._drain >= 0 else []
            writes = [self._feed] if self._feed >= 0 and not self._broken_off else []
            ready = self._wait(reads, writes, _BACKGROUND_GRACE / 4 if deadline or self._broken_off else -1)
            if self._feed in ready:
                unwritten = self._write(unwritten)
            if self._drain in ready:
                data = os.read(self._drain, _LARGE_PIPE)
                if not data:
                    self._close_drain()
                    continue
                yield data
                received += len(data)
                self._busy_at = time.monotonic()
                if self._names.large and received > _SMALL_PIPE > len(data) and self._feed not in ready:
                    # Programs write 4 kB at a time, and waking for each would cost more than they do.
                    context.wait(seconds=0.001)

    def _wait(self, reads: list[int], writes: list[int], seconds: float = -1) -> list[int]:
        """The pipe of a reader that has ended stays open until it shows whether its writer had more to say."""
        unread = {fd: at for at, fd in self._links.items() if self._pids[at + 1] in self._context.statuses}
        ready = self._context.wait([*reads, *unread], writes, seconds)
        for fd in unread.keys() & ready:
            self._close_link(unread[fd])
        return ready

    def _close_link(self, position: int) -> None:
        fd = self._links.pop(position)
        if unread_bytes(fd):
            self._cut_off.add(position)
        os.close(fd)

    def _last_words(self) -> Iterator[bytes]:
        """What is in the pipe now, though a background child may go on writing for ever."""
        if self._drain >= 0:
            os.set_blocking(self._drain, False)
            with contextlib.suppress(BlockingIOError):
                yield os.read(self._drain, BLOCK_SIZE)

    def _pull(self, source: Iterator[bytes]) -> bytes:
        self._context.feeding.append(self._feed)
        try:
            data = next(source, b"")
        except InputUnwanted as unwanted:
            if unwanted.fd != self._feed:
                raise
            data = b""
        except InputBrokenOff as error:
            self._broken_off, self._busy_at = error, time.monotonic()
            return b""
        finally:
            self._context.feeding.pop()
        if not data:
            self._close_feed()
        return data

    def _see_if_starving(self, error: InputBrokenOff) -> None:
        """A command that has read all there is, and neither prints nor closes its input, is waiting for more."""
        poller = select.poll()
        poller.register(self._feed, 0)
        if poller.poll(0):
            self._close_feed()
        elif unread_bytes(self._feed):
            self._busy_at = time.monotonic()
        elif time.monotonic() > self._busy_at + _STARVING:
            raise TaskError(str(error))

    def _write(self, data: memoryview) -> memoryview:
        try:
            return data[os.write(self._feed, data) :]
        except BlockingIOError:
            return data
        except BrokenPipeError:
            self._close_feed()
            return data[:0]

    def _close_feed(self) -> None:
        if self._feed >= 0:
            os.close(self._feed)
            self._feed = -1

    def _close_drain(self) -> None:
        if self._drain >= 0:
            os.close(self._drain)
            self._drain = -1

    def ended(self) -> bool:
        return all(pid in self._context.statuses for pid in self._pids)

    def _stop_exchange(self) -> None:
        if self._drain >= 0:
            self._cut_off.add(len(self._commands) - 1)
        self._close_drain()
        self._close_feed()

    def close(self) -> None:
        self._stop_exchange()
        for position in list(self._links):
            self._close_link(position)

    def wait_for_end(self) -> None:
        self._stop_exchange()
        while not self.ended():
            self._wait([], [])
        self.close()

    def finish(self) -> None:
        """Wait for every stage, and judge each."""
        self.wait_for_end()
        if not self._pids:
            return
        self.statuses = [self._context.statuses.pop(pid) for pid in self._pids]
        self._pids = []
        self._context.flush_stderr()
        if self._complaints and os.path.getsize(self._complaints):
            raise Inexact("a value spans lines, or is faulty")
        context = self._context
        context.matched |= any(each.no_match and not status for each, status in zip(self._commands, self.statuses))
        judge(self._commands, self.statuses, self._cut_off, self._check_room)

    def _check_room(self) -> None:
        context = self._context
        environments = ({**context.environment, **dict(command.variables)} for command in self._commands)
        check_room(context.scratch, context.stderr_tail, environments)


def unread_bytes(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def _filled(argv: Sequence[str], names: Names) -> list[str]:
    words: list[str] = []
    for word in argv:
        if word == INPUT:
            words += names.inputs
        elif "\0" in word:
            words.append(names.label.join(part.replace(INPUT, names.inputs[0]) for part in word.split(LABEL)))
        else:
            words.append(word)
    return words
