"""A worker's main process. It hands tasks to slots, passes messages on, and cleans up however the job ends."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time

from ..stages import warm_up
from ..tasks.outputs import answer, output_name
from ..wire.channel import Channel
from ..wire.errors import TaskError, ending, explain
from ..wire.protocol import (
    Address,
    Block,
    CallTask,
    Cancel,
    Fatal,
    Feed,
    Finished,
    Goodbye,
    Heartbeat,
    MapTask,
    Overflow,
    Prepare,
    Proceed,
    Read,
    ReduceTask,
    Setup,
    Ship,
    Task,
    Trouble,
)
from ..wire.steps import Command
from . import host, shipped
from .context import SHIPPED
from .forks import fork, socket_pair
from .scratch import make_scratch, remove_file, remove_tree
from .sessions import end_session_with, kill_sessions
from .slot import run_slot

_MOST_BACKLOG = 4 << 20  # beyond this, slots must wait for the connection
_BACKGROUND_GRACE = 1.0
_MOST_PREPARED = 4
BEATS_PER_PATIENCE = 5


class _Slot:
    def __init__(self, number: int, pid: int, channel: Channel) -> None:
        self.number = number
        self.pid = pid
        self.channel = channel
        self.task: Task | None = None
        self.deadline = 0.0
        self.paused_at = 0.0  # time spent waiting for the output's reader does not count against the deadline

    @property
    def due(self) -> float:
        return 0.0 if self.paused_at else self.deadline


def serve(read_fd: int, write_fd: int) -> None:
    host.prepare_process()
    _Supervisor(Channel(read_fd, write_fd)).run()


class _Supervisor:
    def __init__(self, dispatcher: Channel) -> None:
        self._dispatcher = dispatcher
        self._setup = Setup("", "", "", {}, patience=60.0)
        self._scratch = ""
        self._slots: list[_Slot] = []
        self._peer_server = 0
        self._address: Address | None = None
        self._tried_serving = False
        self._may_have_strays = False
        self._has_forked = False
        self._grace = 0.0
        self._heard = self._spoke = time.monotonic()
        self._signals, signal_writer = os.pipe()
        os.set_blocking(signal_writer, False)
        signal.set_wakeup_fd(signal_writer)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda number, frame: None)

    def run(self) -> None:
        try:
            while True:
                self._turn()
        except EOFError:
            pass
        except (TaskError, OSError) as error:
            with contextlib.suppress(EOFError):
                self._dispatcher.send(Fatal(explain(error)))
                self._dispatcher.flush()
        finally:
            self._clean_up()

    def _turn(self) -> None:
        dispatcher = self._dispatcher
        dispatcher.flush()
        events = {self._signals: select.POLLIN, dispatcher.read_fd: select.POLLIN}
        if dispatcher.has_unsent:
            events[dispatcher.write_fd] = events.get(dispatcher.write_fd, 0) | select.POLLOUT
        for slot in self._slots:
            with contextlib.suppress(EOFError):  # its death shows when it is read
                slot.channel.flush()
            reading = select.POLLIN if dispatcher.backlog < _MOST_BACKLOG else 0
            events[slot.channel.read_fd] = reading | (select.POLLOUT if slot.channel.has_unsent else 0)
        poller = select.poll()
        for fd, mask in events.items():
            poller.register(fd, mask)
        ready = {fd for fd, mask in poller.poll(self._milliseconds_free()) if mask != select.POLLOUT}
        if self._signals in ready:
            raise TaskError("its worker was told to stop")
        for slot in [slot for slot in self._slots if slot.channel.read_fd in ready]:
            self._hear_slot(slot)
        if dispatcher.read_fd in ready:
            for message in dispatcher.receive():
                self._obey(message)
            self._heard = time.monotonic()
        self._watch_the_clock()

    def _milliseconds_free(self) -> float | None:
        moments = [slot.due for slot in self._slots if slot.due]
        if patience := self._setup.patience:
            moments += [self._heard + patience, self._spoke + patience / BEATS_PER_PATIENCE]
        return max(min(moments) - time.monotonic(), 0) * 1000 + 1 if moments else None

    def _watch_the_clock(self) -> None:
        now = time.monotonic()
        if patience := self._setup.patience:
            if now >= self._heard + patience:
                raise EOFError
            if now >= self._spoke + patience / BEATS_PER_PATIENCE:
                self._spoke = now
                if self._scratch:
                    self._dispatcher.send(Heartbeat())
        for slot in [slot for slot in self._slots if 0 < slot.due <= now]:
            assert isinstance(slot.task, (MapTask, ReduceTask))
            self._abandon(slot, Trouble("failed", f"timed out after {slot.task.timeout:g} s"))

    def _obey(self, message: object) -> None:
        if isinstance(message, (MapTask, ReduceTask, CallTask)):
            self._start(message)
        elif isinstance(message, (Feed, Block, Proceed, Cancel)):
            for slot in [s for s in self._slots if s.task and s.task.attempt == message.attempt]:
                self._tell_slot(slot, message)
        elif isinstance(message, Read):
            self._dispatcher.send(answer(self._scratch, message))
        elif isinstance(message, Setup):
            self._setup = message
            self._scratch = make_scratch(message.tmp_dir)
            if message.ships:
                os.mkdir(os.path.join(self._scratch, SHIPPED))
            self._dispatcher.send(host.describe(message, self._scratch))
        elif isinstance(message, Prepare):
            self._dispatcher.flush()
            warm_up(message.program.mapper, message.job_bytes)
            while len(self._slots) < min(self._setup.slots or host.usable_cores(), _MOST_PREPARED):
                self._new_slot()
        elif isinstance(message, Ship):
            shipped.receive_file(message, os.path.join(self._scratch, SHIPPED))
        elif isinstance(message, Goodbye):
            self._grace = _BACKGROUND_GRACE if message.ended_well else 0.0
            raise EOFError

    def _tell_slot(self, slot: _Slot, message: Feed | Block | Proceed | Cancel) -> None:
        if isinstance(message, Cancel):
            self._abandon(slot, None)
            return
        slot.channel.send(message)
        if isinstance(message, Feed) and message.last and isinstance(slot.task, ReduceTask) and slot.task.timeout:
            slot.deadline = (slot.paused_at or time.monotonic()) + slot.task.timeout
        elif isinstance(message, Proceed):
            slot.deadline, slot.paused_at = slot.deadline and slot.deadline + time.monotonic() - slot.paused_at, 0.0

    def _start(self, task: Task) -> None:
        slot = next((slot for slot in self._slots if not slot.task), None)
        if not isinstance(task, CallTask):
            steps = (*task.program.mapper, *(task.program.reducer or ()))
            self._may_have_strays |= any(isinstance(step, Command) and not step.known for step in steps)
            if not slot:
                self._dispatcher.flush()
                warm_up(task.program.mapper if isinstance(task, MapTask) and not task.cache else (), task.job_bytes)
        slot = slot or self._new_slot()
        slot.task = task
        slot.channel.send(task)
        with contextlib.suppress(EOFError):
            slot.channel.flush()
        if isinstance(task, MapTask):
            slot.deadline = task.timeout and time.monotonic() + task.timeout
            if task.credentials and not self._tried_serving:
                self._serve_peers(task.credentials)

    def _own_descriptors(self) -> set[int]:
        channels = [self._dispatcher, *(slot.channel for slot in self._slots)]
        return {fd for channel in channels for fd in (channel.read_fd, channel.write_fd)}

    def _new_slot(self) -> _Slot:
        ours, theirs = socket_pair()
        if self._setup.ships and not self._has_forked:
            self._setup = shipped.make_runnable(os.path.join(self._scratch, SHIPPED), self._setup)
        self._has_forked = True

        def work() -> None:
            end_session_with(theirs, lambda: remove_tree(self._scratch))
            run_slot(self._setup, self._scratch, Channel(theirs, theirs))

        pid = fork(work, {ours, *self._own_descriptors()})
        os.close(theirs)
        number = min(set(range(len(self._slots) + 1)) - {slot.number for slot in self._slots})
        self._slots.append(_Slot(number, pid, Channel(ours, ours)))
        return self._slots[-1]

    def _serve_peers(self, credentials: bytes) -> None:
        self._tried_serving = True
        with contextlib.suppress(OSError, ImportError):  # reducers then ask through the dispatcher
            from ..wire import peers

            lifeline, held_open = os.pipe()
            with peers.listen() as listener:
                self._peer_server = fork(
                    lambda: peers.serve(listener, credentials, self._scratch, lifeline),
                    {held_open, *self._own_descriptors()},
                )
                self._address = listener.getsockname()[:2]
            os.close(lifeline)

    def _hear_slot(self, slot: _Slot) -> None:
        try:
            messages = slot.channel.receive()
        except EOFError:
            status = os.waitid(os.P_PID, slot.pid, os.WEXITED | os.WNOWAIT)
            assert status
            code = status.si_status if status.si_code == os.CLD_EXITED else -status.si_status
            self._abandon(slot, Trouble("crashed", f"pmux's task process {ending(code)}"))
            return
        for message in messages:
            if isinstance(message, Finished):
                slot.task, slot.deadline = None, 0.0
                message = message._replace(slot=slot.number, address=self._address)
            elif isinstance(message, Overflow):
                slot.paused_at = time.monotonic()
            self._dispatcher.send(message)

    def _abandon(self, slot: _Slot, trouble: Trouble | None) -> None:
        kill_sessions({slot.pid})
        with contextlib.suppress(OSError):
            os.kill(slot.pid, signal.SIGKILL)  # it may not have reached its setsid
            os.waitpid(slot.pid, os.WNOHANG)
        slot.channel.close()
        self._slots.remove(slot)
        remove_tree(os.path.join(self._scratch, f"slot-{slot.pid}"))
        if slot.task:
            remove_file(os.path.join(self._scratch, output_name(slot.task.attempt)))
            if trouble:
                self._dispatcher.send(Finished(slot.task.attempt, troubles=(trouble,), slot=slot.number))

    def _clean_up(self) -> None:
        if busy := {slot.pid for slot in self._slots if slot.task}:
            kill_sessions(busy)
        for pid in filter(None, (self._peer_server, *(slot.pid for slot in self._slots))):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        if self._may_have_strays:
            kill_sessions({slot.pid for slot in self._slots}, self._grace)
        host.reap_briefly(slot.pid for slot in self._slots)
        for _ in range(3):  # a dying process may still make a file
            if self._scratch and os.path.exists(self._scratch):
                remove_tree(self._scratch)
