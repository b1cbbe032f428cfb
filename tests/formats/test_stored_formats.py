"""Job logs, the cache, repos and users, as the last release stored them. Followers' states are in tests/streaming."""

import json
import os
import sqlite3
from pathlib import Path

import pytest
from harness import pmux, write

from pmux.engine.fingerprint import fingerprint
from pmux.engine.joblog import read_records
from pmux.web.users import HASHER, Users
from pmux.worker.files.identity import signature_of
from pmux.worker.wire.steps import Command

pytestmark = pytest.mark.usefixtures("folder")
# Only the names of the host and of the working folder have been changed.
FORMAT_1 = json.loads(Path(__file__).with_name("stores_of_format_1.json").read_text())
COUNTING = ("--root-dir=root", "--cache", "--mapper=cut -c1", "--reducer=sort | uniq -c", "log")


def restore(files):
    return write({name: text.encode("latin-1") for name, text in files.items()})


def restore_repos():
    saved = FORMAT_1["repos"]
    restore(saved["files"])
    os.symlink(saved["link"], "repos/out")
    database = sqlite3.connect("repos/.pmux/state.db")
    database.executescript("\n".join([*saved["database"], "PRAGMA user_version = 1;"]))
    return database


def runs():
    return list(map(json.loads, pmux("pipeline", "log", "--repos=repos", "--json").splitlines()))


def test_job_logs():
    good, bad = (Path(name).stem for name in restore(FORMAT_1["job logs"]))
    first, second = pmux("--root-dir=root", "--show-joblog").decode().splitlines()
    assert first.startswith(good) and " ok " in first and "cut -c1" in first
    assert second.startswith(bad) and " failed " in second
    assert [record["event"] for record in read_records("root/log", good)] == ["job", "plan", "task", "task", "end"]
    for job, text in (good, "adds up the counts"), (bad, "broken log"):
        pmux("--root-dir=root", "--show-joblog", job, "--html", "job.html")
        assert text in Path("job.html").read_text()


def test_the_cache_is_counted_and_cleared():
    names = restore(FORMAT_1["cache"])
    assert b": 2 entries" in pmux("cache", "info", "--root-dir=root")
    assert b"removed 2 entries" in pmux("cache", "clear", "--root-dir=root")
    assert not any(map(os.path.exists, names))


def test_the_cache_is_added_to_and_evicted():
    entries = [name for name in restore(FORMAT_1["cache"]) if not name.endswith("/size")]
    write({"log": "a 1\nb 2\na 3\n"})
    assert pmux(*COUNTING).split() == b"2 a 1 b".split()
    assert all(map(os.path.exists, entries))
    write({"log": "c\n"})
    assert pmux("--cache-size=8K", *COUNTING).split() == b"1 c".split()
    assert not any(map(os.path.exists, entries))


def test_repos():
    restore_repos().close()
    [old] = runs()
    assert (old["state"], old["processed"]) == ("ok", 2)
    write({"repos/in/c": "3\n"})
    assert pmux("pipeline", "run", "--repos=repos", "spec.json") == b""
    assert {path.name: path.read_text() for path in Path("repos/out").iterdir()} == {"a": "1\n", "b": "2\n", "c": "3\n"}
    assert not list(Path("repos/.pmux-versions/out").glob("edited-*"))
    first, second = runs()
    assert first == old and (second["state"], second["datums"]) == ("ok", 3)


def test_a_repos_signatures_keep_their_meaning():
    database = restore_repos()
    rows = database.execute("SELECT repo, signature FROM files").fetchall()
    database.close()
    assert len(rows) == 4
    for repo, signature in rows:
        inode, size, mtime, ctime = map(int, signature.split())
        facts = os.stat_result((0, inode, 0, 0, 0, 0, size, 0, 0, 0), {"st_mtime_ns": mtime, "st_ctime_ns": ctime or 1})
        assert signature_of(facts, is_linked=repo == "out") == signature


def test_users():
    restore(FORMAT_1["users"])
    pmux("serve", "--root-dir=root", "--add-user=ops", stdin=b"another\n")
    hashes = Users("root").hashes()
    assert hashes.keys() == {"ann", "ops"} and HASHER.verify(hashes["ann"], "open sesame")


def test_a_fingerprint_ignores_the_names_of_classes_and_the_order_of_sets():
    step = Command("a", "a", ok=frozenset([0, 8]))
    renamed = type("Renamed", (Command,), {})("a", "a", ok=frozenset([8, 0]))
    assert repr(step.ok) != repr(renamed.ok)
    assert fingerprint([step], []) == fingerprint([renamed], []) != fingerprint([step._replace(script="b")], [])
