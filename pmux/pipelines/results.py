"""What each datum of a pipeline wrote. Small files are kept in the database, and large ones beside it."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pmux.engine.messages import shown
from pmux.engine.output import replace_file
from pmux.errors import PmuxError
from pmux.pipelines.repos import Repos
from pmux.pipelines.snapshots import FOLDER
from pmux.pipelines.trees import TreeItem, blocks_of, digest_of, walk

_SMALL = 64 << 10


class ResultFile(NamedTuple):
    """One datum's share of an output file."""

    row: int
    position: int  # of the datum
    mode: int
    digest: str


class Results:
    def __init__(self, repos: Repos, pipeline: str) -> None:
        self._database = repos.database
        self._pipeline = pipeline
        self._large = f"{repos.state_folder}/large"
        os.makedirs(self._large, exist_ok=True)

    def keys(self) -> set[str]:
        return {key for (key,) in self._database.execute("SELECT key FROM datums WHERE pipeline = ?", [self._pipeline])}

    def keep(self, key: str, out: str) -> None:
        """Take the files that a datum's command has left in `out`."""
        database = self._database
        if not database.in_transaction:
            database.execute("BEGIN")
        database.execute("SAVEPOINT datum")
        try:
            datum = database.execute("INSERT INTO datums VALUES (NULL, ?, ?)", [self._pipeline, key]).lastrowid
            rows = ((datum, os.fsencode(node.path), *self._taken(node, out)) for node in walk(out))
            database.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", rows)
        except BaseException as error:
            if database.in_transaction:
                database.execute("ROLLBACK TO datum")
            if isinstance(error, OSError):
                name = shown(str(error.filename or out).replace(out, "/pfs/out"))
                raise PmuxError(f"cannot keep {name}: {error.strerror}") from None
            raise
        database.execute("RELEASE datum")

    def _taken(self, node: TreeItem, out: str) -> tuple[int, str, bytes | None]:
        path = f"{out}/{node.path}"
        if node.facts is None:
            raise OSError(0, node.problem, path)
        if stat.S_ISDIR(node.facts.st_mode):
            return 0, FOLDER, b""
        mode = node.facts.st_mode & 0o777
        if node.facts.st_size <= _SMALL:
            data = b"".join(blocks_of(path))
            return mode, digest_of([data]), data
        digest = digest_of(blocks_of(path))
        kept = f"{self._large}/{digest}"
        if not os.path.exists(kept):
            _keep_large(path, kept, is_shared=node.through_link or node.facts.st_nlink > 1)
        return mode, digest, None

    def files(self, keys: Sequence[str]) -> Iterator[tuple[str, list[ResultFile]]]:
        """Each path that these datums wrote, with its parts in their order. A folder comes before what it holds."""
        database = self._database
        database.execute("CREATE TEMP TABLE IF NOT EXISTS wanted (position INTEGER PRIMARY KEY, key TEXT)")
        database.execute("DELETE FROM wanted")
        database.executemany("INSERT INTO wanted VALUES (?, ?)", enumerate(keys))
        rows = database.execute(
            "SELECT path, parts.rowid, position, mode, digest FROM wanted"
            " CROSS JOIN datums ON pipeline = ? AND datums.key = wanted.key"
            " CROSS JOIN parts ON datum = id ORDER BY path, position",
            [self._pipeline],
        )
        for path, group in groupby(rows, lambda row: row[0]):
            yield os.fsdecode(path), [ResultFile(*row[1:]) for row in group]

    def blocks(self, parts: Sequence[ResultFile]) -> Iterator[bytes]:
        for part in parts:
            [data] = self._database.execute("SELECT data FROM parts WHERE rowid = ?", [part.row]).fetchone()
            yield from blocks_of(f"{self._large}/{part.digest}") if data is None else [data]

    def forget(self, keys: Collection[str]) -> None:
        rows = ((self._pipeline, key) for key in keys)
        self._database.executemany("DELETE FROM datums WHERE pipeline = ? AND key = ?", rows)
        self._database.commit()
        wanted = {digest for (digest,) in self._database.execute("SELECT digest FROM parts WHERE data IS NULL")}
        for name in set(os.listdir(self._large)) - wanted:
            os.unlink(f"{self._large}/{name}")

    def is_output(self, datums_digest: str, version: str) -> bool:
        """Whether these datums' results, as they are now, make that version."""
        query = "SELECT 1 FROM outputs WHERE pipeline = ? AND datums = ? AND version = ?"
        return bool(self._database.execute(query, [self._pipeline, datums_digest, version]).fetchall())

    def note_output(self, datums_digest: str, version: str) -> None:
        self._database.execute("REPLACE INTO outputs VALUES (?, ?, ?)", [self._pipeline, datums_digest, version])


def _keep_large(path: str, kept: str, is_shared: bool) -> None:
    if not is_shared:  # else someone may write to it by its other name
        with open(path, "rb") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            os.link(path, kept)
            return
    replace_file(kept, blocks_of(path))
