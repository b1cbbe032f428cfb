"""Scratch and memory stay bounded, whatever a task prints and however slowly it is read."""

import gzip
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import PMUX, eventually, execute, shell, write
from job_tools import at_gate, descendants, finished, gate, numbers, script, send, started

pytestmark = pytest.mark.usefixtures("folder")
PIECE = 100_000
SMALL = (sys.executable, str(Path(__file__).with_name("miniature.py")), "20000", str(PIECE), "none")
TEXT = numbers(900_000).encode()


def scratch_bytes():
    return int(shell("du -sb scratch 2>/dev/null | cut -f1", status=None) or 0)


def settled_scratch():
    sizes = [-2, -1]
    while sizes[-1] != sizes[-2] or sizes[-1] < PIECE:
        time.sleep(0.25)
        sizes.append(scratch_bytes())
    return max(sizes)


@pytest.fixture
def hosts():
    return ["--rsh", script("rsh", 'exec bash -c "$2"'), "--hosts=one,two"]


@pytest.mark.parametrize(
    "options", [[], ["--mapper=(cat)"], ["--pipe=grep y | sed 1q"], ["--mapper=(cat)", "--reducer=head -1"], ["hosts"]]
)
def test_endless_input(options, hosts):
    options = hosts if options == ["hosts"] else options
    assert shell('ulimit -f 9000; yes | "$@" - | head -1', *SMALL, *options) == b"y\n"


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--unordered", "--mapper=(cat)"],
        ["--mapper=(cat)", "--reducer=(cat)"],
        ["--pipe=awk 'NR > 0'"],
        ["--timeout=20"],
        ["hosts"],
        ["grep", "-h", "."],
    ],
)
def test_a_reader_that_waits(options, hosts):
    write({"a.gz": gzip.compress(TEXT, 1)})
    options = hosts if options == ["hosts"] else options
    with started(*options, "--tmp-dir=scratch", "--jobs=2", *["a.gz"] * 5, program=SMALL) as job:
        assert settled_scratch() < len(TEXT) // 2
        assert finished(job) == (0, TEXT * 5, "")


def test_the_first_file_gets_a_slot_though_later_ones_hold_them_all():
    write({"first": "1\n", "small": "2\n", "large": TEXT})
    output = execute(*SMALL, "--jobs=1", "--mapper=(cat)", "first", "small", "large", "large").stdout
    assert output == b"1\n2\n" + TEXT * 2


def test_reducers_print_in_turn():
    write({"a": TEXT})
    job = ["--jobs=2", "--reducer=(cat)", "--num-r=3", "a"]
    assert execute(*SMALL, *job).stdout == execute(PMUX, *job).stdout


def test_waiting_for_the_reader_is_not_a_timeout():
    write({"a": TEXT[:1_000_000]})
    with started("--timeout=1", "--mapper=(cat)", "a", program=SMALL) as job:
        time.sleep(1.5)
        assert finished(job) == (0, TEXT[:1_000_000], "")


@pytest.mark.parametrize("option", ["--retries=1", "--keep-going"])
def test_an_output_that_may_be_withdrawn_is_held(option):
    write({"a": TEXT, "b": "x\n"})
    mapper = "--mapper=(cat; test -e tried || { touch tried; exit 9; })"
    done = execute(*SMALL, option, "--jobs=1", mapper, "a", "b", status=None)
    assert (done.returncode, done.stdout) == ((0, TEXT + b"x\n") if "retries" in option else (3, b"x\n"))


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize("where", ["--mapper", "--reducer"])
def test_a_host_is_lost_after_its_task_began_to_print(hosts, where, repeats):
    write({"a": TEXT})
    first = "echo start" if repeats else "echo $PMUX_HOST"
    halting = f"if mkdir once 2>/dev/null; then echo $PPID >slot; {gate()}; fi"
    command = f"{{ {first}; head -c 150000; {halting}; cat; }}"
    with started(*hosts, f"{where}={command}", "a", program=SMALL) as job:
        output = os.read(job.stdout.fileno(), 1000)
        at_gate()
        supervisor = int(shell("ps -o ppid= -p $(<slot)"))
        send([supervisor], signal.SIGKILL)
        status, rest, errors = finished(job)
    if repeats:
        assert (status, output + rest) == (0, b"start\n" + TEXT)
    else:
        assert status == 1 and "run again" in errors


def test_a_busy_slot_ends_with_its_supervisor():
    with started("-c", f"yes | {PMUX} --tmp-dir=scratch --pipe 'grep n | wc -l' -", program=["bash"]) as job:
        eventually(lambda: list(Path("scratch").glob("*/slot-*")))
        slot = next(Path("scratch").glob("*/slot-*")).name.removeprefix("slot-")
        everyone = descendants(job.pid)
        send([int(shell(f"ps -o ppid= -p {slot}"))], signal.SIGKILL)
        try:
            eventually(lambda: not os.listdir("scratch"))
        finally:
            send(everyone, signal.SIGKILL)


@pytest.mark.parametrize(
    "arguments", [["ERROR"], ["-c", "ERROR"], ["-i", "error"], ["-E", "ERR[A-Z]+"], ["-n", "ERROR"]]
)
def test_a_sparse_file_in_a_folder(arguments):
    shell("mkdir logs; echo ERROR >logs/app.log; truncate -s 700M logs/lastlog; echo pts/0 >>logs/lastlog")
    expected = sorted(shell('grep -r "$@" logs', *arguments).splitlines())
    assert shell('ulimit -v 600000; "$@" logs', PMUX, "grep", *arguments).splitlines() == expected


@pytest.mark.parametrize(
    "mapper", ["grep -a y", "grep -av y", "grep -anE 'x.*y'", "grep -ac ^x", "grep -ab z", "cut -c1-9", "sed s/y/z/"]
)
def test_lines_that_are_too_long_for_the_built_in_stages(mapper):
    long = [b"x" + bytes(900_000) + b"y", b"y" * 900_000, bytes(700_000), b"x" * 900_000 + bytes(900_000) + b"y"]
    text = b"y\n" + b"\nz y\n".join(long)
    write({"a": text, "a.gz": gzip.compress(text, 1)})
    assert execute(*SMALL, "--stdin", "--mapper", mapper, "a", "a.gz").stdout == shell(f"{mapper} <a") * 2


@pytest.mark.needs("root")
@pytest.mark.parametrize("mapper", ["sed s/1/2/", "tac"])
def test_an_accepted_status_does_not_hide_a_full_disk(mapper):
    shell("mkdir scratch; seq 3000000 | gzip -1 >a.gz")
    job = f"{PMUX} --tmp-dir=scratch --ok-exit=1 --mapper='{mapper} | cksum' a.gz"
    done = execute("unshare", "--mount", "sh", "-c", f"mount -t tmpfs -o size=2m none scratch && {job}", status=None)
    assert done.stdout == shell(f"zcat a.gz | {mapper} | cksum") if done.returncode == 0 else b"space" in done.stderr


@pytest.mark.needs("root")
@pytest.mark.parametrize("mount", ["exec", "noexec"])
@pytest.mark.parametrize("mapper", ["map.sh", "./map.sh", "timeout 9 map.sh", "plain.sh", "main.py"])
def test_a_shipped_script_runs_whatever_its_mode(mapper, mount):
    files = {
        "map.sh": "#!/bin/sh\ngrep -c a\n",
        "plain.sh": "grep -c a\n",
        "main.py": f"#!{sys.executable}\nimport helper\n",
        "helper.py": "print(input().count('a'))\n",
    }
    shipping = [f"--file={name}" for name in write(files)]
    write({"a": "a\n", "scratch/.keep": ""})
    prelude = f'mount -t tmpfs -o {mount} none scratch && exec "$@"'
    job = [PMUX, "--tmp-dir=scratch", "--stdin", *shipping, "--mapper", mapper, "a"]
    assert execute("unshare", "--mount", "sh", "-c", prelude, "sh", *job).stdout == b"1\n"


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        (["--pipe=grep fail | wc -l"], 0),
        (["--pipe=grep root | wc -l"], 1),
        (["--pipe=grep root | grep -v fail | wc -l"], 1),
        (["grep", "-c", "root"], 1),
    ],
)
def test_a_hole_that_is_only_counted(arguments, count):
    shell("truncate -s 700M lastlog; echo root >>lastlog")
    assert shell('ulimit -v 600000; "$@" lastlog', PMUX, *arguments) == b"%d\n" % count


@pytest.mark.parametrize("pipe", ["grep root | wc -c", "grep -o . | wc -l", "grep root | grep -v x | cksum"])
def test_a_hole_whose_size_shows(pipe):
    shell("truncate -s 900k lastlog; echo root >>lastlog")
    assert execute(*SMALL, "--pipe", pipe, "lastlog").stdout == shell(f"<lastlog {pipe.replace('grep', 'grep -a')}")
