"""A private folder with a versioned SQLite database in it, which one process at a time may write."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pmux.engine.messages import shown
from pmux.errors import PmuxError, UsageError


class Store(NamedTuple):
    folder: str
    file: str  # the database's name
    format: int  # the newest; whoever opens an older one upgrades it
    schema: str
    lock: str = ""  # a file's name; without one, the folder itself is locked
    is_named: bool = False  # by the user, who may give a link or the wrong folder
    busy_seconds: float = 5

    @property
    def name(self) -> str:
        return f"the state in {shown(self.folder)}"

    def damaged(self, how: str) -> PmuxError:
        return PmuxError(f"{self.name} is damaged ({how}); remove it to start again")

    @contextlib.contextmanager
    def writing(self, pragmas: str, say_waiting: Callable[[], None] | None = None) -> Iterator[sqlite3.Connection]:
        """It waits for another writer only if it can say so."""
        lock = self._open_lock()
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not say_waiting:
                    raise PmuxError(f"another pmux is using {self.name}") from None
                say_waiting()
                fcntl.flock(lock, fcntl.LOCK_EX)
            with self.connected() as database:
                database.executescript(pragmas)
                if not format_of(database):
                    database.executescript(f"BEGIN; {self.schema} PRAGMA user_version = {self.format}; COMMIT;")
                yield database
        finally:
            os.close(lock)

    def _open_lock(self) -> int:
        folder = self.folder
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            if os.stat(folder, follow_symlinks=self.is_named).st_uid != os.geteuid():
                refusal = UsageError if self.is_named else PmuxError
                raise refusal(f"{shown(folder)} belongs to another user, and only that user can keep state in it")
            if self.is_named and (names := set(os.listdir(folder)) - {"lost+found"}) and self.file not in names:
                raise UsageError(f"{shown(folder)} holds other files; the state needs a folder of its own")
            os.chmod(folder, 0o700)
            return os.open(f"{folder}/{self.lock}", os.O_WRONLY | os.O_CREAT if self.lock else os.O_RDONLY, 0o600)
        except OSError as error:
            raise PmuxError(f"cannot keep {self.name}: {error.strerror}") from None

    @contextlib.contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """Readers need no lock: they see what was last committed."""
        path = f"{self.folder}/{self.file}"
        try:
            with contextlib.closing(sqlite3.connect(path, self.busy_seconds, check_same_thread=False)) as database:
                if (found := format_of(database)) not in range(self.format + 1):
                    raise PmuxError(f"{self.name} has format {found}, and this pmux reads {self.format}")
                yield database
        except sqlite3.OperationalError as error:
            raise PmuxError(f"cannot use {self.name}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(str(error)) from None


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
