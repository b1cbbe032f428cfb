"""The process that runs one slot's datums, so that their room is built only once.

A slot's first task starts it, and it ends with the slot. Each task is `CLIENT`, which names a datum and waits.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..process import linux
from ..process.programs import SYSTEM_PATH, find_program
from ..process.sessions import members
from ..wire.errors import TaskError, ending
from .rooms import PrivateRoom, SharedRoom

# Its arguments are the job's folder and a datum's file. Its parent is the slot, whose folder holds $TMPDIR.
# Without -B, hosts would rename the same .pyc files at once, which can deadlock GlusterFS.
# Opening a FIFO both ways never blocks, so a server that has died shows as the end of the answers.
CLIENT = """slot=${TMPDIR%/*}
[ -p "$slot/answers" ] || "/proc/$PPID/exe" -IBS "$1/code" "$1" "$slot" </dev/null >&2 || kill -KILL $PPID $$
exec 3<>"$slot/answers" <"$slot/answers" 3<>"$slot/requests"
echo "$$ $2" >&3
read -r status answer || kill -KILL $PPID $$
printf '%s\\n' "$answer"
[ "$status" -ge 0 ] || kill "$status" $$
exit "$status"
"""
_BACKGROUND_GRACE = 0.2  # for `tee >(command)` to finish writing
_DEFAULT_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP, signal.SIGTERM)


class Recipe(NamedTuple):
    """What all datums share. Each text is cut wherever it has /pfs."""

    argv: list[list[str]]
    stdin: list[str]
    variables: dict[str, list[str]]
    timeout: float
    isolated: bool
    repos: str
    named: list[str]  # words of the command that may be paths
    written: list[str]  # those that it redirects its output to


class Order(NamedTuple):
    """One datum."""

    folder: str
    is_ready: bool  # the folder holds a copy already, for the first attempt to take
    matches: list[tuple[str, str, str]]  # the input's name, the source, and its path within /pfs


def encoded(record: Recipe | Order) -> bytes:
    """File names keep their bytes, whatever the two ends' locales."""
    return os.fsencode(json.dumps(record, ensure_ascii=False))


def _fields(path: str) -> list[Any]:
    with open(path, "rb") as file:
        return list(json.loads(os.fsdecode(file.read())))


def start(work: str, slot: str) -> None:
    """Returns once a server is ready."""
    recipe = Recipe(*_fields(f"{work}/recipe"))
    for name in "requests", "answers":
        os.mkfifo(f"{slot}/{name}", 0o600)
    why_shared = _launch(recipe, work, slot, recipe.isolated, "")
    if why_shared and (problem := _launch(recipe, work, slot, False, why_shared)):
        raise SystemExit(f"pmux: cannot run datums: {problem}")


def _launch(recipe: Recipe, work: str, slot: str, isolated: bool, why_shared: str) -> str:
    """Gives the reason why the server could not start, if so."""
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        with open(reader, "rb") as report:
            return os.fsdecode(report.read())
    try:
        server = _Server(recipe, work, slot, isolated, why_shared)
    except OSError as error:
        os.write(writer, os.fsencode(_explained(error)))
        os._exit(1)
    os.close(writer)
    server.serve()
    os._exit(0)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)
    return str(error)


class _Server:
    def __init__(self, recipe: Recipe, work: str, slot: str, isolated: bool, why_shared: str) -> None:
        self._recipe = recipe
        self._slot = slot
        self._client = 0
        self._deadline = 0.0
        self._requests, self._answers = (os.open(f"{slot}/{name}", os.O_RDWR) for name in ("requests", "answers"))
        with open("/proc/self/environ", "rb") as file:  # Python may have changed the locale in its own copy
            settings = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0") if entry)
            self._environment = {name: value for name, _, value in settings}
        self._note = why_shared and ascii(f"{os.environ['PMUX_HOST']}: {why_shared}")[1:-1]
        shared = [work, recipe.repos, os.path.dirname(slot), os.environ.get("SSH_AUTH_SOCK") or work]
        self._room = PrivateRoom(slot, shared, recipe.named, recipe.written) if isolated else SharedRoom(work)
        self._environment.update(self._room.variables)
        self._adopts = False
        with contextlib.suppress(OSError):
            linux.adopt_orphans()
            self._adopts = True
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])

    def serve(self) -> None:
        poller = select.poll()
        poller.register(self._requests, select.POLLIN)
        poller.register(2, 0)  # the slot holds the other end
        while all(fd != 2 for fd, _ in poller.poll()):
            client, _, path = os.fsdecode(os.read(self._requests, 1 << 16)).rstrip("\n").partition(" ")
            self._client = int(client)
            try:
                with self._room.turn():
                    answer = self._process(Order(*_fields(path)))
            except (OSError, TaskError) as error:
                answer = f"0 !{json.dumps([_explained(error)])}"  # as `RaiseReported` takes it
            os.write(self._answers, f"{answer}\n".encode())

    def _process(self, order: Order) -> str:
        """Gives the command's status, the name of the attempt's folder, and why it was not isolated."""
        recipe = self._recipe
        self._deadline = recipe.timeout and time.monotonic() + recipe.timeout
        folder = self._attempt_folder(order)
        with self._room.holding(folder, self._run_tool) as pfs:
            environment = {**self._environment, "PFS": pfs}
            environment.update((name, f"{pfs}/{seen_as}") for name, _, seen_as in order.matches)
            environment.update((name, pfs.join(value)) for name, value in recipe.variables.items())
            try:
                status = self._run([pfs.join(word) for word in recipe.argv], environment, pfs.join(recipe.stdin))
            finally:
                self._deadline = 0.0
        return f"{status} {os.path.basename(folder)} {self._note}"

    def _attempt_folder(self, order: Order) -> str:
        if order.is_ready:
            with contextlib.suppress(FileExistsError):
                os.close(os.open(f"{order.folder}.taken", os.O_CREAT | os.O_EXCL, 0o600))
                return order.folder
        folder = f"{order.folder}.{os.urandom(4).hex()}"
        os.makedirs(f"{folder}/out")
        for _, source, seen_as in order.matches:
            if "/" in seen_as:
                self._run_tool(["mkdir", "-p", os.path.dirname(f"{folder}/{seen_as}")])
            self._run_tool(["cp", "-RL", source, f"{folder}/{seen_as}"])
        return folder

    def _run_tool(self, argv: Sequence[str]) -> None:
        if status := self._run(argv, self._environment, ""):
            raise TaskError(f"its files could not be handled: `{argv[0]}` {ending(status)}")

    def _run(self, argv: Sequence[str], environment: dict[str, str], text: str) -> int:
        stdin = self._reader_of(os.fsencode(text))
        try:
            pid = _spawn(argv, environment, stdin)
        finally:
            os.close(stdin)
        try:
            while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
                left = self._deadline - time.monotonic() if self._deadline else 3600
                if left <= 0:
                    raise TaskError(f"timed out after {self._recipe.timeout:g} s")
                signal.sigtimedwait([signal.SIGCHLD], left)
        except TaskError:
            self._end_strays(0)
            raise
        self._end_strays(_BACKGROUND_GRACE)
        return os.waitstatus_to_exitcode(ended[1])

    def _reader_of(self, data: bytes) -> int:
        if len(data) > select.PIPE_BUF:
            with open(path := f"{self._slot}/stdin", "wb") as file:
                file.write(data)
            return os.open(path, os.O_RDONLY)
        reader, writer = os.pipe()
        os.write(writer, data)
        os.close(writer)
        return reader

    def _end_strays(self, grace: float) -> None:
        """One that lived on would write in the next datum's room."""
        deadline = time.monotonic() + grace
        session = os.getsid(0)
        while (_has_children() or not self._adopts) and (strays := set(members({session})) - {session, self._client}):
            if time.monotonic() >= deadline and not [pid for pid in strays if _killed(pid)]:
                return
            time.sleep(0.005)


def _spawn(argv: Sequence[str], environment: dict[str, str], stdin: int) -> int:
    def spawn(path: str, words: Sequence[str]) -> int:
        actions = [(os.POSIX_SPAWN_DUP2, stdin, 0)]
        return os.posix_spawn(
            path, list(words), environment, file_actions=actions, setpgroup=0, setsigmask=(), setsigdef=_DEFAULT_SIGNALS
        )

    with contextlib.suppress(OSError):
        return spawn(find_program(argv[0], environment.get("PATH", SYSTEM_PATH)) or "", argv)
    # The shell runs a script that has no #! line, and words the other failures as users know them.
    return spawn("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *argv])


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _killed(pid: int) -> bool:
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False
