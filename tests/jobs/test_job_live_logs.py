"""Files that change during the job."""

import os
from pathlib import Path

import pytest
from harness import pmux, shell, write
from job_tools import at_gate, finished, gate, numbers, open_gate, script, started

pytestmark = pytest.mark.usefixtures("folder")
TEXT = numbers(400_000)

ROTATIONS = {
    "renamed": "mv log log.1; echo fresh >log",
    "renamed and not yet made again": "mv log log.1",
}
LOSSES = {
    "truncated": ": >log",
    "halved": "truncate -s 1000000 log",
    "truncated and grown back": "seq 500000 990000 >log",
    "removed": "rm log",
    "compressed": "mv log log.1; gzip -1 log.1; echo fresh >log",
    "compressed, and its inode used again": "gzip -1 log; seq 500000 990000 >other",
    "removed and made again": "rm log; seq 500000 990000 >log",
    "grown back under the same first lines": "seq 999 >log; seq 500000 990000 >>log",
}


def changed_before_its_turn(change, *options):
    write({"first": "", "log": TEXT})
    mapper = f"--mapper=(if [ $PMUX_FILE = first ]; then {gate()}; fi; cat)"
    with started("--jobs=1", mapper, *options, "first", "log") as job:
        at_gate()
        shell(change)
        open_gate()
        return finished(job)


def changed_while_read(change, *options):
    write({"log": TEXT})
    with started("--jobs=1", f"--mapper=(read -r line; echo $line; {gate()}; cat)", *options, "log") as job:
        at_gate()
        shell(change)
        open_gate()
        return finished(job)


moments = pytest.mark.parametrize("run", [changed_before_its_turn, changed_while_read])
cutting = pytest.mark.parametrize("options", [[], ["--split=500k"]])


@moments
@cutting
@pytest.mark.parametrize("how", ROTATIONS)
def test_a_rotated_log_is_still_read(run, options, how):
    assert run(ROTATIONS[how], *options) == (0, TEXT.encode(), "")


@moments
@cutting
@pytest.mark.parametrize("how", LOSSES)
def test_lost_lines_are_never_silent(run, options, how):
    status, output, errors = run(LOSSES[how], *options)
    assert (status, output) == (0, TEXT.encode()) or (status == 1 and "log" in errors)


@moments
@cutting
def test_a_growing_log_gives_at_least_what_it_had(run, options):
    status, output, _ = run("seq 400001 400100 >>log", *options)
    assert status == 0 and output.decode() in (TEXT, numbers(400_100))


def test_a_line_that_was_half_written_at_the_start_is_not_torn():
    write({"first": "", "log": "whole line\nhalf a "})
    mapper = f"--mapper=(if [ $PMUX_FILE = first ]; then {gate()}; fi; cat)"
    with started("--jobs=1", "--split=1m", mapper, "first", "log") as job:
        at_gate()
        shell("echo line >>log")
        open_gate()
        assert finished(job) == (0, b"whole line\nhalf a line\n", "")


def test_a_log_that_is_written_all_the_while():
    write({"log": TEXT})
    with started("-c", "for ((n = 400001; ; n++)); do echo $n; done >>log", program=["bash"]):
        for _ in range(3):
            before = os.path.getsize("log")
            output = pmux("--mapper=grep .", "log")
            assert len(output) >= before
            assert output == Path("log").read_bytes()[: len(output)]


@pytest.mark.parametrize(
    ("change", "is_read"),
    [("echo more >>log", True), ("mv log log.1", True), ("rm log; seq -w 900 >log", False), ("seq 2 900 >log", False)],
)
def test_a_quiet_log_among_many(change, is_read):
    """Only the newest files are opened when they are listed."""
    old = shell("seq 100 299")
    write({"log": old, **{f"newer/{number}": "x\n" for number in range(40)}})
    shell("touch -d '2 days ago' log; sleep 0.02")
    mapper = f"--mapper=(if [ $PMUX_FILE = newer/0 ]; then {gate()}; fi; cat)"
    with started("--jobs=1", "--ff=1", mapper, "newer", "log") as job:
        at_gate()
        shell(change)
        open_gate()
        status, output, errors = finished(job)
    assert (status == 0 and old in output) if is_read else (status == 1 and "log" in errors)


def test_a_file_is_renamed_while_its_batch_waits():
    shell("mkfifo patterns; seq 50 >a; seq 60 >b; seq 70 >c")
    with started("--jobs=1", "--mapper=grep -Hc -f patterns", "a", "b", "c") as job:
        with open("patterns", "w") as patterns:  # grep has been given the names, and has yet to open them
            shell("mv b b.1; echo 1 >b; echo . >plain; mv plain patterns")
            patterns.write(".\n")
        assert finished(job) == (0, b"a:50\nb:60\nc:70\n", "")


def test_a_script_that_opens_its_file_after_a_rotation():
    write({"log": "old\n"})
    with started("--mapper", script("late", f'{gate()}; echo "$1"; cat "$1"'), "log") as job:
        at_gate()
        shell("mv log log.1; echo new >log")
        open_gate()
        assert finished(job) == (0, b"log\nold\n", "")


def test_a_script_may_put_a_new_file_in_place_of_its_input():
    write({"log": "old\n"})
    assert pmux("--mapper", script("edit", 'sed -i s/old/new/ "$1"; cat "$1"'), "log") == b"new\n"


@pytest.mark.parametrize("added", ["4\n", "4"])
@pytest.mark.parametrize("text", ["1\n2\n3\n", "1\n2\n3"])
def test_lines_added_during_a_cached_run_count_once(text, added):
    write({"log": text})
    job = ["--cache", "--split=1m", f"--mapper=({gate()}; cat)", "log"]
    with started(*job) as first:
        at_gate()
        write({"log.more": added})
        shell("cat log.more >>log")
        open_gate()
        assert finished(first) == (0, text.encode(), "")
    assert pmux(*job).decode() == text + added
    write({"log": text})
    assert pmux(*job).decode() == text


@pytest.mark.parametrize("remake", ["rm log; cat new >log", "cat new >log"])
def test_the_cache_sees_one_changed_line(remake):
    shell("seq -f 'user%07g AAAA' 100000 >log; seq -f 'user%07g AAAA' 100010 | sed 3000s/AAAA/BBBB/ >new")
    assert pmux("--cache", "--mapper=grep BBBB", "log") == b""
    shell(remake)
    assert pmux("--cache", "--mapper=grep BBBB", "log") == b"user0003000 BBBB\n"


@pytest.mark.parametrize("change", ["rm log; echo secret >other", "mv log other; echo secret >other", "gzip log"])
def test_a_log_that_was_empty_and_has_gone_is_still_empty(change):
    write({"first": "one\n", "log": ""})
    with started("--jobs=1", f"--mapper=({gate()}; cat)", "first", "log") as job:
        at_gate()
        shell(change)
        open_gate()
        assert finished(job) == (0, b"one\n", "")


@pytest.mark.parametrize("text", ["b\n", ""])
@pytest.mark.parametrize("first", ["awk '{print FILENAME}'", "wc -l", "grep -Hc b", "md5sum", "./names"])
def test_a_renamed_log_keeps_its_name_in_the_output(first, text):
    write({"a.log": "a\n", "b.log": text})
    script("names", 'echo "$1"; basename "$1"')
    expected = shell(f"{first} a.log; {first} b.log; true")
    with started("--jobs=1", f"--mapper={first} | (cat; {gate()})", "a.log", "b.log") as job:
        at_gate()
        shell("[ -s b.log ] || touch b.log; mv b.log b.log.1; echo new >b.log")
        open_gate()
        assert finished(job) == (0, expected, "")
