"""The private folder in which pmux keeps what it knows of a folder of repos: its lock and its database."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator

from pmux.engine.messages import shown
from pmux.errors import PmuxError
from pmux.pipelines.snapshots import Digests

FORMAT = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE files (repo TEXT, path BLOB, signature TEXT, digest TEXT, PRIMARY KEY (repo, path)) WITHOUT ROWID;
CREATE TABLE datums (id INTEGER PRIMARY KEY, pipeline TEXT, key TEXT, UNIQUE (pipeline, key));
CREATE TABLE parts (
    datum INTEGER REFERENCES datums ON DELETE CASCADE, path BLOB, mode INTEGER, digest TEXT, data BLOB
);
CREATE INDEX parts_by_datum ON parts (datum);
CREATE INDEX large_parts ON parts (digest) WHERE data IS NULL;
CREATE TABLE outputs (pipeline TEXT PRIMARY KEY, datums TEXT, version TEXT);
CREATE TABLE runs (id INTEGER PRIMARY KEY, pipeline TEXT, state TEXT, details TEXT);
CREATE INDEX runs_by_pipeline ON runs (pipeline);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_BUSY_SECONDS = 600


class RepoState:
    def __init__(self, folder: str, database: sqlite3.Connection) -> None:
        self.folder = folder
        self.database = database

    def now(self) -> int:
        """By the clock that stamps the files, which may be a server's."""
        os.utime(self.folder)
        return os.stat(self.folder).st_mtime_ns

    def digests(self, repo: str) -> Digests:
        rows = self.database.execute("SELECT path, signature, digest FROM files WHERE repo = ?", [repo])
        return {os.fsdecode(path): (signature, digest) for path, signature, digest in rows}

    def save_digests(self, repo: str, old: Digests, new: Digests) -> None:
        gone = ((repo, os.fsencode(path)) for path in old.keys() - new.keys())
        changed = ((repo, os.fsencode(path), *known) for path, known in new.items() if old.get(path) != known)
        self.database.executemany("DELETE FROM files WHERE repo = ? AND path = ?", gone)
        self.database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", changed)


def state_folder(repos: str) -> str:
    return os.path.join(repos, ".pmux")


@contextlib.contextmanager
def writing(repos: str, say_waiting: Callable[[], None]) -> Iterator[RepoState]:
    """One run at a time has this."""
    folder = state_folder(repos)
    os.makedirs(folder, 0o700, exist_ok=True)
    if os.lstat(folder).st_uid != os.geteuid():
        raise PmuxError(f"{shown(folder)} belongs to another user; run the pipelines as that user")
    os.chmod(folder, 0o700)
    with open(f"{folder}/lock", "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say_waiting()
            fcntl.flock(lock, fcntl.LOCK_EX)
        with _opened(folder) as database:
            if not _format(database):
                database.executescript(_SCHEMA)
            yield RepoState(folder, database)


@contextlib.contextmanager
def reading(repos: str) -> Iterator[RepoState | None]:
    """None if nothing has run yet. It does not wait for a run to end."""
    folder = state_folder(repos)
    try:
        os.stat(f"{folder}/state.db")
    except FileNotFoundError:
        yield None
        return
    with _opened(folder) as database:
        yield RepoState(folder, database) if _format(database) else None


def is_being_written(state: RepoState) -> bool:
    with open(f"{state.folder}/lock", "a+b") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@contextlib.contextmanager
def _opened(folder: str) -> Iterator[sqlite3.Connection]:
    afresh = f"removing {shown(folder)} makes pmux process every datum again"
    try:
        with contextlib.closing(sqlite3.connect(f"{folder}/state.db", _BUSY_SECONDS)) as database:
            if (found := _format(database)) not in (0, FORMAT):
                raise PmuxError(f"the pipelines' state has format {found}, and this pmux reads {FORMAT}; {afresh}")
            database.execute("PRAGMA foreign_keys = ON")
            yield database
    except sqlite3.OperationalError as error:
        raise PmuxError(f"cannot use the pipelines' state in {shown(folder)}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise PmuxError(f"the pipelines' state is damaged ({error}); {afresh}") from None


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
