"""A follower's folder: one manifest, which changes atomically, and the data files that it names."""

import contextlib
import fcntl
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from pmux.engine.job import Job
from pmux.engine.kit import remove_file
from pmux.engine.messages import shown
from pmux.errors import PmuxError, UsageError

FORMAT = 2
MANIFEST = "manifest.db"
_DATA = "data-"
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE logs (host TEXT, log TEXT, PRIMARY KEY (host, log)) WITHOUT ROWID;
CREATE TABLE keyed (operator INTEGER, key TEXT, state BLOB, PRIMARY KEY (operator, key)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class FollowState:
    """Nothing that is done to it counts until `commit`."""

    def __init__(self, folder: str, database: sqlite3.Connection, durable: bool) -> None:
        self.folder = folder
        self.database = database
        self.durable = durable
        self._facts = _facts(database)
        self._files: dict[str, str] = self.get("files", {})
        self._superseded = [name for name in os.listdir(folder) if name.startswith(_DATA)]
        self._sweep()

    def get(self, name: str, default: Any) -> Any:
        return self._facts.get(name, default)

    def set(self, name: str, value: object) -> None:
        self._facts[name] = value
        self.database.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])

    @property
    def holds_results(self) -> bool:
        """Whether it has more than offsets: totals, or operators' states."""
        return bool(self.get("kept", (0, 0))[0] or self.database.execute("SELECT 1 FROM keyed LIMIT 1").fetchone())

    def new_file(self) -> BinaryIO:
        """It is swept up at the next start, unless it has been given a role."""
        return open(os.path.join(self.folder, _DATA + os.urandom(8).hex()), "x+b", opener=_private)

    def file(self, role: str) -> BinaryIO:
        if role not in self._files:
            self.assign(role, file := self.new_file())
            return file
        try:
            return open(os.path.join(self.folder, self._files[role]), "r+b")
        except FileNotFoundError:
            raise self.damaged(f"{self._files[role]} is missing") from None

    def assign(self, role: str, file: BinaryIO) -> None:
        self.flush(file)
        self._superseded.append(self._files.get(role, ""))
        self._files[role] = os.path.basename(file.name)
        self.set("files", self._files)

    def flush(self, file: BinaryIO) -> None:
        file.flush()
        if self.durable:
            os.fdatasync(file.fileno())

    def commit(self) -> None:
        if self._superseded and self.durable:
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self.database.commit()
        self._sweep()

    def _sweep(self) -> None:
        for name in set(self._superseded) - {"", *self._files.values()}:
            remove_file(os.path.join(self.folder, name))
        self._superseded.clear()

    def damaged(self, how: str) -> PmuxError:
        return _damaged(self.folder, how)


def _facts(database: sqlite3.Connection) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM facts")}


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _damaged(folder: str, how: str) -> PmuxError:
    return PmuxError(f"the state in {shown(folder)} is damaged ({how}); remove it to start again")


@contextlib.contextmanager
def open_state(
    folder: str | None, job: Job, identity: str, upgrade: Callable[[FollowState], None] | None = None
) -> Iterator[FollowState]:
    """Without a folder, it lasts as long as the job. `identity` stands for what the user typed.

    `upgrade` rewrites the facts of format 1.
    """
    if folder == "":
        raise UsageError("--state needs the name of a folder")
    path = os.path.abspath(folder or os.path.join(job.session.local_worker().scratch, "state"))
    with _locked(path), _connected(path) as database:
        database.execute(f"PRAGMA synchronous = {'FULL' if folder else 'OFF'}")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA wal_autocheckpoint = 64")
        database.execute(f"PRAGMA journal_size_limit = {1 << 20}")
        if not _format(database):
            database.executescript(_SCHEMA)
        state = FollowState(path, database, durable=bool(folder))
        if _format(database) == 1 and upgrade:
            upgrade(state)
        if state.get("identity", identity) != identity:
            raise UsageError(f"the state in {shown(path)} is that of a job with other commands; name a new folder")
        state.set("identity", identity)
        database.execute(f"PRAGMA user_version = {FORMAT}")  # within the transaction that the line above began
        yield state


@contextlib.contextmanager
def read_manifest(folder: str) -> Iterator[tuple[sqlite3.Connection, dict[str, Any]]]:
    """As it was last committed; a follower may be running."""
    if not os.path.exists(os.path.join(folder, MANIFEST)):
        raise PmuxError(f"{shown(folder)} holds no state of pmux's")
    with _connected(folder) as database:
        yield database, _facts(database) if _format(database) else {}


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise PmuxError(f"cannot keep the state in {shown(folder)}: {error.strerror}") from None
    try:
        if os.fstat(lock).st_uid != os.geteuid():
            raise UsageError(f"{shown(folder)} belongs to another user, so it cannot hold the state")
        if (names := set(os.listdir(folder)) - {"lost+found"}) and MANIFEST not in names:
            raise UsageError(f"{shown(folder)} holds other files; the state needs a folder of its own")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PmuxError(f"another pmux is using the state in {shown(folder)}") from None
        os.fchmod(lock, 0o700)
        yield
    finally:
        os.close(lock)


@contextlib.contextmanager
def _connected(folder: str) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(os.path.join(folder, MANIFEST), check_same_thread=False)) as database:
            if (found := _format(database)) not in range(FORMAT + 1):
                raise PmuxError(f"the state in {shown(folder)} has format {found}, and this pmux reads {FORMAT}")
            yield database
    except sqlite3.OperationalError as error:
        raise PmuxError(f"cannot use the state in {shown(folder)}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise _damaged(folder, str(error)) from None


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
