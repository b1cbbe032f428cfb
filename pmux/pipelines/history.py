"""The record of runs, for `pmux pipeline log`."""

import dataclasses
import json
import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from typing import Literal

from pmux.engine.joblog import is_locked
from pmux.engine.messages import shown
from pmux.engine.store import format_of
from pmux.errors import PmuxError
from pmux.pipelines.state import store_of

MOST_RUNS = 10_000  # kept for each pipeline


@dataclasses.dataclass
class Run:
    """Of one pipeline."""

    pipeline: str
    id: int | None = None
    state: Literal["running", "ok", "failed", "interrupted"] = "running"
    started: float = dataclasses.field(default_factory=time.time)
    seconds: float = 0.0
    datums: int = 0
    processed: int = 0
    skipped: int = 0
    inputs: dict[str, str] = dataclasses.field(default_factory=dict)  # each repo's version
    globs: list[str] = dataclasses.field(default_factory=list)  # each as REPO:GLOB
    output: str = ""  # the version that it made or confirmed
    job: str = ""  # for --show-joblog; empty if no datum ran
    error: str = ""


def save(database: sqlite3.Connection, run: Run) -> None:
    """Commits, so whatever else the run has stored is safe too."""
    if run.id is None:
        newest_dropped = "SELECT id FROM runs WHERE pipeline = :name ORDER BY id DESC LIMIT 1 OFFSET :kept"
        values = {"name": run.pipeline, "kept": MOST_RUNS - 1}
        database.execute(f"DELETE FROM runs WHERE pipeline = :name AND id <= ({newest_dropped})", values)
    run.seconds = round(time.time() - run.started, 3)
    row = [run.id, run.pipeline, run.state, json.dumps(dataclasses.asdict(run))]
    run.id = database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?)", row).lastrowid
    database.commit()


def last_globs(database: sqlite3.Connection, pipeline: str) -> list[str]:
    """Those of the run that made or confirmed its output."""
    query = "SELECT details FROM runs WHERE pipeline = ? AND state = 'ok' ORDER BY id DESC LIMIT 1"
    row = database.execute(query, [pipeline]).fetchone()
    return Run(**json.loads(row[0])).globs if row else []


def close_abandoned(database: sqlite3.Connection) -> None:
    database.execute("UPDATE runs SET state = 'interrupted' WHERE state = 'running'")
    database.commit()


def _recorded(repos: str) -> Iterator[Run]:
    store = store_of(repos)
    lock = f"{store.folder}/{store.lock}"
    try:
        os.stat(f"{store.folder}/{store.file}")
    except FileNotFoundError:
        return
    with store.connected() as database:
        was_live = is_locked(lock)
        query = "SELECT id, state, details FROM runs ORDER BY id"
        rows = database.execute(query).fetchall() if format_of(database) else []
    unended = "running" if was_live or is_locked(lock) else "interrupted"
    for number, ending, details in rows:
        yield Run(**json.loads(details) | {"id": number, "state": unended if ending == "running" else ending})


def runs(repos: str, pipelines: Collection[str] = ()) -> list[Run]:
    """Oldest first."""
    if not os.path.isdir(repos):
        raise PmuxError(f"{shown(repos)} is not a folder")
    found = list(_recorded(repos))
    for name in sorted(set(pipelines) - {run.pipeline for run in found}):
        raise PmuxError(f"no pipeline named {shown(name)} has run in {shown(repos)}")
    return [run for run in found if not pipelines or run.pipeline in pipelines]
