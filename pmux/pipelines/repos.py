"""A folder of repos. An output repo is a link to a version, since a link is replaced atomically on any file system."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator

from pmux.engine.messages import shown
from pmux.errors import PmuxError
from pmux.pipelines.snapshots import Digests, Entry, Snapshot, scan, version_of
from pmux.pipelines.state import store_of
from pmux.pipelines.trees import remove

VERSIONS = ".pmux-versions"  # apart from the private state, so that others can read an output
_EDITED = "edited-"


def version_folder(top: str, name: str) -> str | None:
    """The name of the folder that a repo leads to, if pmux made the repo."""
    with contextlib.suppress(OSError):
        parent, folder = os.path.split(os.readlink(f"{top}/{name}"))
        if parent == f"{VERSIONS}/{name}":
            return folder
    return None


def check_replaceable(top: str, name: str) -> None:
    if os.path.lexists(path := f"{top}/{name}") and version_folder(top, name) is None:
        raise PmuxError(f"{shown(path)} was not made by pmux, so it is left alone; move it, or rename the pipeline")


def check_present(top: str, name: str) -> None:
    if not os.path.isdir(path := f"{top}/{name}"):
        raise PmuxError(f"there is no repo {name}: {shown(path)} is not a folder, and no spec given here makes it")


class Repos:
    """For the length of one run."""

    def __init__(self, top: str, database: sqlite3.Connection) -> None:
        self.top = top
        self.database = database
        self.state_folder = store_of(top).folder
        self._outputs: dict[str, Snapshot] = {}  # only pmux is meant to change these, so one look is enough

    def snapshot(self, name: str) -> Snapshot:
        if name in self._outputs:
            return self._outputs[name]
        is_output = version_folder(self.top, name) is not None
        known = self._digests(name)
        os.utime(self.state_folder)  # to read the clock that stamps the files, which may be a server's
        snapshot, settled = scan(name, f"{self.top}/{name}", is_output, known, os.stat(self.state_folder).st_mtime_ns)
        self._save_digests(name, known, settled)
        self.database.commit()
        return snapshot

    def _digests(self, repo: str) -> Digests:
        rows = self.database.execute("SELECT path, signature, digest FROM files WHERE repo = ?", [repo])
        return {os.fsdecode(path): (signature, digest) for path, signature, digest in rows}

    def _save_digests(self, repo: str, old: Digests, new: Digests) -> None:
        gone = ((repo, os.fsencode(path)) for path in old.keys() - new.keys())
        changed = ((repo, os.fsencode(path), *known) for path, known in new.items() if old.get(path) != known)
        self.database.executemany("DELETE FROM files WHERE repo = ? AND path = ?", gone)
        self.database.executemany("REPLACE INTO files VALUES (?, ?, ?, ?)", changed)

    def current_output(self, name: str) -> Snapshot | None:
        check_replaceable(self.top, name)
        if not os.path.isdir(f"{self.top}/{name}"):
            return None
        self._outputs[name] = self.snapshot(name)
        return self._outputs[name]

    @contextlib.contextmanager
    def draft(self, name: str) -> Iterator[str]:
        """An empty folder, for `publish`."""
        folder = f"{self.top}/{VERSIONS}/{name}/draft-{os.urandom(4).hex()}"
        os.makedirs(folder)
        try:
            yield folder
        finally:
            remove(folder)

    def publish(self, name: str, draft: str, entries: list[Entry], old: Snapshot | None) -> str | None:
        """Gives the place where the old version is kept for good, if someone has edited it."""
        versions, previous = os.path.dirname(draft), version_folder(self.top, name)
        is_edited = old and not (previous or "").startswith(old.version)
        kept = f"{versions}/{_EDITED}{previous}" if is_edited else None
        if kept and not os.path.lexists(kept):
            os.symlink(str(previous), kept)
        folder = f"{version_of(entries)}-{os.urandom(4).hex()}"
        os.rename(draft, f"{versions}/{folder}")
        link = f"{versions}/link-{folder}"
        os.symlink(f"{VERSIONS}/{name}/{folder}", link)
        check_replaceable(self.top, name)
        os.rename(link, f"{self.top}/{name}")
        self._outputs.pop(name, None)
        digests = {entry.path: (entry.signature, entry.digest) for entry in entries if entry.signature}
        self._save_digests(name, self._digests(name), digests)
        _sweep(versions, [folder, previous or ""])  # the previous one stays, for those who are reading it
        return kept


def _sweep(versions: str, wanted: Iterable[str]) -> None:
    names = set(os.listdir(versions))
    marks = {name for name in names if name.startswith(_EDITED)}
    for name in names.difference(wanted, marks, (mark.removeprefix(_EDITED) for mark in marks)):
        remove(f"{versions}/{name}")
