"""A follower's folder: one manifest, which changes atomically, and the data files that it names."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from pmux.engine.job import Job
from pmux.engine.kit import remove_file
from pmux.engine.messages import shown
from pmux.engine.store import Store, format_of
from pmux.errors import PmuxError, UsageError

FORMAT = 2
MANIFEST = "manifest.db"
_DATA = "data-"
_SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE logs (host TEXT, log TEXT, PRIMARY KEY (host, log)) WITHOUT ROWID;
CREATE TABLE keyed (operator INTEGER, key TEXT, state BLOB, PRIMARY KEY (operator, key)) WITHOUT ROWID;
"""
_PRAGMAS = f"PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = {1 << 20};"


class FollowState:
    """Nothing that is done to it counts until `commit`."""

    def __init__(self, store: Store, database: sqlite3.Connection, durable: bool) -> None:
        self.store = store
        self.folder = store.folder
        self.database = database
        self.durable = durable
        self._facts = _facts(database)
        self._files: dict[str, str] = self.get("files", {})
        self._superseded = [name for name in os.listdir(self.folder) if name.startswith(_DATA)]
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
            raise self.store.damaged(f"{self._files[role]} is missing") from None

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


def _facts(database: sqlite3.Connection) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in database.execute("SELECT name, value FROM facts")}


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _store(folder: str) -> Store:
    return Store(folder, MANIFEST, FORMAT, _SCHEMA, is_named=True)


@contextlib.contextmanager
def open_state(
    folder: str | None, job: Job, identity: str, upgrade: Callable[[FollowState], None] | None = None
) -> Iterator[FollowState]:
    """Without a folder, it lasts as long as the job. `identity` stands for what the user typed.

    `upgrade` rewrites the facts of format 1.
    """
    if folder == "":
        raise UsageError("--state needs the name of a folder")
    store = _store(os.path.abspath(folder or os.path.join(job.session.local_worker().scratch, "state")))
    with store.writing(f"PRAGMA synchronous = {'FULL' if folder else 'OFF'}; {_PRAGMAS}") as database:
        state = FollowState(store, database, durable=bool(folder))
        if format_of(database) == 1 and upgrade:
            upgrade(state)
        if state.get("identity", identity) != identity:
            raise UsageError(f"{store.name} is that of a job with other commands; name a new folder")
        state.set("identity", identity)
        database.execute(f"PRAGMA user_version = {FORMAT}")  # within the transaction that the line above began
        yield state


@contextlib.contextmanager
def read_manifest(folder: str) -> Iterator[tuple[sqlite3.Connection, dict[str, Any]]]:
    """As it was last committed; a follower may be running."""
    if not os.path.exists(os.path.join(folder, MANIFEST)):
        raise PmuxError(f"{shown(folder)} holds no state of pmux's")
    with _store(folder).connected() as database:
        yield database, _facts(database) if format_of(database) else {}
