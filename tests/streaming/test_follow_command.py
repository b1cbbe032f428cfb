"""--follow, end to end."""

import gzip
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from following import COUNTING, append, compress, counts, following, text_of
from harness import PMUX, PROJECT, complaint, execute, pmux, shell, write
from job_tools import at_gate, finished, gate, numbers, open_gate, script, started

pytestmark = pytest.mark.usefixtures("folder")


def test_new_lines_files_and_rotation_are_printed():
    append("logs/a.log", "x1\nno\n")
    with following("--mapper=grep x", "--tag", "logs/*.log") as follower:
        follower.prints("logs/a.log:x1\n")
        append("logs/a.log", "x2\n")
        os.rename("logs/a.log", "logs/a.log.1")
        append("logs/b.log", "x3\n")
        follower.prints("logs/a.log:x1\nlogs/a.log:x2\nlogs/b.log:x3\n")
        follower.process.send_signal(signal.SIGTERM)
        assert follower.process.wait() == 128 + signal.SIGTERM
    assert text_of("errors") == ""


@pytest.mark.parametrize(("order", "printed"), [("given", "new\nold\n"), ("mtime", "old\nnew\n")])
def test_what_is_there_at_the_start_comes_in_input_order(order, printed):
    write({"log": "new\n", "log.1.gz": gzip.compress(b"old\n")})
    os.utime("log.1.gz", (1, 1))
    with following(f"--order={order}", "log*") as follower:
        follower.prints(printed)


def test_a_restart_counts_each_line_once():
    job = ("--state=state", *COUNTING, "logs/app.log")
    append("logs/app.log", "a\n")
    with following(*job) as follower:
        follower.counts(a=1)
        assert "another pmux is using" in complaint(1, "--follow", *job)
    append("logs/app.log", "a\nb")
    compress("logs/app.log", "logs/app.log.1.gz")
    append("logs/app.log", "c\n")
    with following(*job) as follower:
        follower.counts(a=2, b=1, c=1)
        Path("logs/app.log").write_text("d\nd\n")
        follower.counts(a=2, b=1, c=1, d=2)
        follower.says("logs/app.log: it was truncated")
    assert os.stat("state").st_mode & 0o777 == 0o700


ROUNDS = [" b 1\na 20\n" + numbers(30_000), "  a 3\nc 4\n" + numbers(30_000, 20_000), " d 5\nb 1\n"]


@pytest.mark.parametrize(
    "job",
    [
        ["--reducer=sort | uniq -c | sort -rn | head -4"],
        ["--reducer=sort | uniq -c", "--num-r=3"],
        ["--reducer=sort -u"],
        ["--reducer=sort -n", "--num-r=2"],
        ["--reducer=sort -rn | head -3"],
        ["--reducer=tail -2"],
        ["--mapper=grep -v 7", "--reducer=wc -l"],
        ["--reducer=awk '{s += $2} END {print s}'"],
        ["--reducer=echo $PMUX_PARTITION; md5sum", "--num-r=2", "--sort"],
        ["--mapper=cut -c1", "--combiner=sort -u", "--reducer=sort -u"],
        ["--mapper=rev", "--split=100K", "--reducer=md5sum", "--no-optimize"],
        ["--pipe=tr -s ' ' '\\n' | sort | uniq -c"],
    ],
    ids=" ".join,
)
def test_the_result_is_a_batch_runs_after_every_round(job):
    os.mkdir("logs")
    with following(*job, "--output=out", "logs") as follower:
        for name, text in zip(("logs/a", "logs/b", "logs/b"), ROUNDS, strict=True):
            append(name, text)
            wanted = pmux(*job, "logs").decode()
            follower.until(lambda wanted=wanted: text_of("out") == wanted)


def test_a_sum_goes_on_past_a_fraction_and_a_restart():
    job = ("--state=state", "--reducer=awk '{s += $1} END {print s}'", "--keep-going", "log")
    append("log", "1\n2\n")
    with following(*job) as follower:
        follower.prints("3\n")
        append("log", "0.5\n")
        follower.prints("3\n3.5\n")
    append("log", "0.25\n")
    with following(*job) as follower:
        follower.prints("3.75\n")


def test_the_state_does_not_grow_with_the_lines():
    append("log", "")
    with following("--state=state", *COUNTING, "log") as follower:
        for turn in range(1, 9):
            append("log", numbers(10_000))
            follower.until(lambda turn=turn: counts().get("10000") == turn)
    assert sum(file.stat().st_size for file in Path("state").glob("data-*")) < 4 * 130_000


def test_a_round_that_a_rotation_disturbs_is_done_again():
    append("log", "a\n")
    with following(f"--mapper={script('slow', gate() + '; cat')}", "--split=1M", *COUNTING, "log") as follower:
        at_gate()
        Path("log").write_text("b\nb\n")
        open_gate()
        follower.counts(b=2)


def test_its_own_files_are_not_followed():
    append("log", "a\n")
    with following("--state=state", *COUNTING, "**") as follower:
        follower.counts(a=1)
        append("log", "b\n")
        follower.counts(a=1, b=1)


def test_standard_input_is_followed_to_its_end():
    with following("--mapper=tr -s ' ' '\\n'", *COUNTING[:1], "-", stdin=subprocess.PIPE) as follower:
        os.write(follower.process.stdin.fileno(), b"a a\n b")
        follower.prints("      2 a\n")
        follower.process.stdin.close()
        assert follower.process.wait() == 0
    assert text_of("printed") == "      2 a\n      2 a\n      1 b\n"


def test_a_pipe_loses_nothing_to_a_kill():
    reader, writer = os.pipe()
    job = ("--state=state", *COUNTING, "-")
    with following(*job, stdin=reader) as follower:
        os.write(writer, b"a\nb")
        follower.counts(a=1)
    os.write(writer, b"c\n")
    os.close(writer)
    with following(*job, stdin=reader) as follower:
        follower.counts(a=1, bc=1)
    os.close(reader)


def test_a_closed_output_ends_an_idle_follower():
    write({"log": "a\n"})
    assert shell('"$1" --follow log | head -1; echo "${PIPESTATUS[0]}"', PMUX) == b"a\n141\n"


def test_grep():
    append("logs/a.log", "Error 1\nfine\n")
    with following("-i", "error", "logs/*.log", program=(PMUX, "grep")) as follower:
        follower.prints("logs/a.log:Error 1\n")
        append("logs/a.log", "error 2\n")
        compress("logs/a.log")
        follower.prints("logs/a.log:Error 1\nlogs/a.log:error 2\n")
    with started("grep", "--follow", "--every=0.03", "-q", "ready", "later.log") as process:
        assert b"later.log: No such file" in process.stderr.readline()
        append("later.log", "ready\n")
        assert finished(process)[:2] == (0, b"")
    assert pmux("grep", "--follow", "b", "-", stdin=b"a\nb\n") == b"b\n"
    assert pmux("grep", "--follow", "c", "-", stdin=b"a\nb\n", status=1) == b""
    assert "Unmatched" in complaint(2, "grep", "--follow", "-E", "(", "later.log")
    assert "each line alone" in complaint(2, "grep", "--follow", "-n", "b", "later.log")


def test_a_failing_mapper_ends_it_unless_told_to_keep_going():
    job = ("--mapper=awk '/bad/ {exit 3} 1'", "--split=1M", "--state=state", *COUNTING, "a", "b")
    write({"a": "a\n", "b": "bad\n"})
    assert "ended with status 3" in complaint(1, "--follow", *job)
    with following(*job, "--keep-going") as follower:
        follower.counts(a=1)
        follower.says("skipped")
        append("b", "b\n")
        follower.counts(a=1, b=1)


@pytest.mark.parametrize(
    ("status", "message", "arguments"),
    [
        (2, "`sort`: it needs all its lines", ["--mapper=sort", "log"]),
        (2, "--output needs a reducer", ["--output=out", "log"]),
        (2, "log is both an input and the output", ["--reducer=wc -l", "--output=./log", "log", "-"]),
        (2, "--output-each cannot", ["--output-each={name}.out", "log"]),
        (2, "--every must be", ["--every=0.0001", "log"]),
        (2, "a folder of its own", ["--state=.", "log"]),
        (1, "cannot keep the state in", ["--state=log", "log"]),
        (1, "absent: No such file", ["absent"]),
        (1, "a compressed stream", ["-"]),
    ],
)
def test_refusals(status, message, arguments):
    write({"log": "a\n"})
    assert message in complaint(status, "--follow", *arguments, stdin=gzip.compress(b"a\n"))


def test_it_does_not_follow_the_file_that_it_prints_to():
    write({"log": "a\n"})
    done = execute("sh", "-c", 'exec "$0" grep --follow a log >>log', PMUX, status=2, timeout=20)
    assert b"both an input and the output" in done.stderr


def test_a_state_that_does_not_fit_is_refused():
    job = ("--follow", "--state=state", "--reducer=wc -l", "-")
    assert pmux(*job, stdin=b"a\n").endswith(b"1\n")
    assert "other commands" in complaint(2, "--mapper=grep a", *job)
    for file in Path("state").glob("data-*"):
        file.write_bytes(b"")
    assert "is damaged" in complaint(1, *job)
    database = sqlite3.connect("state/manifest.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "has format 99" in complaint(1, *job)
    write({"state/manifest.db": "nonsense" * 100})
    assert "is damaged" in complaint(1, *job)


def test_random_kills():
    assert b"equal to a batch" in execute(sys.executable, PROJECT / "scripts/follow-kills", "3", "1", "shell").stdout
