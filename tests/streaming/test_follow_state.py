"""Which runs a state suits: its copies, those of format 1, and changes to what the commands depend on."""

import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from following import COUNTING, append, compress, counts, following, text_of
from harness import complaint, execute, pmux, write
from job_tools import script

pytestmark = pytest.mark.usefixtures("folder")
# Written by the last pmux that had format 1, from the lines "a 1" and "b 2"; or for "keys", "a" and "\u2603".
FORMAT_1 = json.loads(Path(__file__).with_name("states_of_format_1.json").read_text())
LINES = ("--follow", "--state=state", "--split=1M", "--reducer=wc -l")


def restore(name):
    saved = FORMAT_1[name]
    os.mkdir("state")
    for file, text in saved["files"].items():
        Path("state", file).write_bytes(text.encode("latin-1"))
    database = sqlite3.connect("state/manifest.db")
    database.executescript("\n".join([*saved["manifest"], "PRAGMA user_version = 1;"]))
    database.close()
    return saved["arguments"]


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8"])
@pytest.mark.parametrize("name", sorted(FORMAT_1.keys() - {"keys", "offsets", "printed"}))
def test_totals_of_format_1_go_on(name, locale):
    job, env = restore(name), {"LC_ALL": locale}
    for line in (b"a 3\n", b"c 4\n"):
        pmux("--follow", "--state=state", *job, stdin=line, env=env)
    assert text_of("out").encode() == pmux(*job[:-2], "-", stdin=b"a 1\nb 2\na 3\nc 4\n", env=env)


def test_a_key_of_format_1_keeps_one_count_in_any_locale():
    pmux("--follow", "--state=state", *restore("keys"), stdin="\u2603\n".encode(), env={"LC_ALL": "en_US.UTF-8"})
    assert counts() == {"a": 1, "\u2603": 2}


def test_format_1_is_still_refused_to_other_commands():
    job = ("--follow", "--state=state", *restore("printed"))
    assert "other commands" in complaint(2, *job, "--reducer=wc -l")
    assert pmux(*job, stdin=b"c 3\n") == b"c\n"


def test_offsets_of_format_1_go_on():
    append("app.log", "a 1\nb 2\nc 3\n")
    with following("--state=state", *restore("offsets")) as follower:
        follower.until(lambda: text_of("out") == "3\n")


@pytest.mark.parametrize("how", ["in place", "elsewhere", "by full names"])
def test_logs_and_their_state_are_restored(how, folder, monkeypatch):
    append("one/old.log", "o\n")
    compress("one/old.log")
    append("one/app.log", "a\n" * 100)
    append("one/short.log", "s\n")

    def run(top, **wanted):
        monkeypatch.chdir(f"{folder}/{top}")
        names = f"{folder}/{top}/*.log*" if how == "by full names" else "*.log*"
        with following("--state=state", *COUNTING, names) as follower:
            follower.counts(**wanted)
        monkeypatch.chdir(folder)

    run("one", a=100, o=1, s=1)
    execute("cp", "-a", "one", "two")
    top = "two"
    if how == "in place":
        shutil.rmtree("one")
        execute("cp", "-a", "two", top := "one")
    append(f"{top}/app.log", "b\n")
    append(f"{top}/short.log", "t\n")
    run(top, a=100, b=1, o=1, s=1, t=1)


@pytest.mark.parametrize(
    ("mapper", "name"),
    [
        ("./pick", "./pick"),
        ("env bash -euo pipefail pick", "pick"),
        ("./pick", "patterns"),
        ("grep -f patterns", "patterns"),
    ],
)
def test_an_edited_file_is_refused_until_it_is_put_back(mapper, name):
    script("pick", "grep -f patterns")
    write({"patterns": "a\n"})
    job = (*LINES, f"--mapper={mapper}", "-")
    assert pmux(*job, stdin=b"a\nb\n").endswith(b"1\n")
    shutil.copy(name, "copy")
    append(name, "\n#b\n")
    assert f"{name} has changed" in complaint(2, *job)
    os.rename("copy", name)
    assert pmux(*job, stdin=b"a\nb\n").endswith(b"2\n")


def test_an_edit_ends_a_running_follower_only_if_it_keeps_results():
    write({"patterns": "a\n", "log": "a\nb\n"})
    with following("--mapper=grep -f patterns", "--split=1M", *COUNTING, "log") as follower:
        follower.counts(a=1)
        write({"patterns": "b\n"})
        append("log", "b\n")
        assert follower.process.wait(30) == 2
    assert "patterns has changed" in text_of("errors")
    with following("--mapper=grep -f patterns", "--split=1M", "log") as follower:
        follower.prints("b\nb\n")
        write({"patterns": "a\n"})
        append("log", "a\n")
        follower.prints("b\nb\na\n")


def test_another_locale_or_value_is_refused():
    job = (*LINES, '--mapper=grep "^.$WHO"', "-")
    env = {"LC_ALL": "C.UTF-8", "WHO": "x"}
    assert pmux(*job, stdin="éx\n".encode(), env=env).endswith(b"1\n")
    assert "LC_CTYPE was C.utf8, and is now C" in complaint(2, *job, env={**env, "LC_ALL": "C"})
    assert "$WHO has changed" in complaint(2, *job, env={**env, "WHO": "y"})
    assert pmux(*job, stdin="éx\n".encode(), env={**env, "LC_ALL": "C.utf8", "OTHER": "y"}).endswith(b"2\n")


def test_the_log_the_output_and_what_the_mapper_writes_may_change():
    script("note", 'echo ran >>"$1"; cat')
    write({"notes": "", "log": "", "out": ""})
    for count in (1, 3):
        with following("--state=state", "--mapper=./note notes log out", "--split=1M", *COUNTING, "log") as follower:
            for more in (0, 1):
                append("log", "a\n")
                follower.counts(a=count + more)
