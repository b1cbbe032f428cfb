"""However a job ends, and whatever runs short, nothing is left behind and nothing is silently lost."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import PMUX, complaint, eventually, execute, is_running, pmux, shell, write
from job_tools import descendants, finished, kill_together, lines_in, long_sleep, numbers, started

pytestmark = pytest.mark.usefixtures("folder")


def assert_all_gone(sleep):
    eventually(lambda: not is_running(sleep) and not os.listdir("scratch"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("role", ["--mapper", "--reducer"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signals(number, role, send):
    sleep = long_sleep()
    stubborn = f"(trap '' INT TERM HUP; touch $TMPDIR/litter; {sleep} & {sleep})"
    program = ("env", "--default-signal", PMUX)
    with started(
        "--tmp-dir=scratch", role, stubborn, *write({"a": "1\n"}), program=program, start_new_session=True
    ) as job:
        eventually(lambda: is_running(sleep))
        send(job.pid, number)
        status, output, errors = finished(job)
    assert status in (128 + number, -number) and (output, errors) == (b"", "")
    assert_all_gone(sleep)


def test_nohup_is_respected():
    with started("--mapper=(touch begun; sleep 0.5; cat)", *write({"a": "1\n"}), program=("nohup", PMUX)) as job:
        eventually(lambda: os.path.exists("begun"))
        job.send_signal(signal.SIGHUP)
        assert finished(job) == (0, b"1\n", "")


def test_a_closed_pipe_ends_the_job_though_it_has_nothing_to_print():
    sleep = long_sleep()
    mapper = f"--mapper=(cat; [ $PMUX_FILE = a ] || {sleep})"
    with started("--tmp-dir=scratch", mapper, *write({"a": "1\n", "b": "2\n"})) as job:
        assert job.stdout.readline() == b"1\n"
        job.stdout.close()
        assert job.wait(60) in (128 + signal.SIGPIPE, -signal.SIGPIPE) and job.stderr.read() == b""
    assert_all_gone(sleep)


def test_an_interrupt_while_the_reader_is_not_reading():
    with started("--tmp-dir=scratch", *write({"f": numbers(900_000)})) as job:
        job.stdout.read(1)
        job.terminate()
        assert job.wait(60) in (128 + signal.SIGTERM, -signal.SIGTERM)
    eventually(lambda: not os.listdir("scratch"))


def test_the_next_job_sweeps_up_after_a_killed_worker():
    sleep = long_sleep()
    with started("--tmp-dir=scratch", f"--mapper=({sleep})", *write({"a": "1\n"})) as job:
        eventually(lambda: is_running(sleep))
        kill_together([job.pid, *descendants(job.pid)])
    assert os.listdir("scratch")
    eventually(lambda: pmux("--tmp-dir=scratch", "a") and not os.listdir("scratch"))


def test_a_running_job_is_not_swept_up():
    inner = f"--mapper=(echo kept >$TMPDIR/f; {PMUX} --tmp-dir=scratch a; cat $TMPDIR/f)"
    assert pmux("--tmp-dir=scratch", inner, *write({"a": "1\n"})) == b"1\nkept\n"


def test_the_local_worker_is_killed():
    sleep = long_sleep()
    with started("--tmp-dir=scratch", f"--mapper=({sleep})", *write({"a": "1\n"})) as job:
        eventually(lambda: is_running(sleep))
        os.kill(descendants(job.pid)[0], signal.SIGKILL)
        status, output, errors = finished(job)
    assert (status, output) == (1, b"") and errors
    eventually(lambda: not is_running(sleep) and not os.listdir("scratch"))


def test_a_full_output_device():
    done = execute("bash", "-c", '"$@" >/dev/full', "bash", PMUX, *write({"a": "1\n"}), status=1)
    assert done.stderr == b"pmux: cannot write the output: No space left on device\n"


def with_small_disk(commands, *arguments):
    """Run shell text with a file system of one megabyte at `small`."""
    text = f"mkdir small && mount -t tmpfs -o size=1m tmpfs small && {commands}"
    return execute("unshare", "--mount", "bash", "-c", text, "bash", PMUX, *arguments)


@pytest.mark.needs("root")
@pytest.mark.parametrize(
    "options",
    [["--mapper=(cat)"], ["--reducer=(wc -l)", "--num-r=2"], ["--sort", "--reducer=(wc -l)"], ["--pipe=sort -r"]],
)
def test_a_full_scratch_disk_gives_the_whole_result_or_an_error(options):
    write({"f": numbers(900_000)})
    done = with_small_disk('"$@" --tmp-dir=small f f >out; echo $?; ls -A small', *options)
    if done.stdout == b"0\n":
        assert Path("out").read_bytes() == pmux(*options, "f", "f")
    else:
        assert done.stdout == b"1\n" and b"No space left" in done.stderr and b"Traceback" not in done.stderr


@pytest.mark.needs("root")
def test_a_full_output_disk_keeps_the_old_result():
    write({"f": numbers(900_000)})
    done = with_small_disk('echo old >small/out; "$@" --output=small/out f; echo $?; ls -A small; cat small/out')
    assert done.stdout == b"1\nout\nold\n" and b"No space left" in done.stderr


@pytest.mark.needs("root")
def test_a_full_disk_for_the_log_and_the_cache_costs_nothing():
    write({"f": numbers(900_000)})
    done = with_small_disk(
        'cat f >small/fill; for _ in 1 2; do "$@" --cache --root-dir=small/r f | cmp f || exit; done'
    )
    assert b"Traceback" not in done.stderr


def test_a_scratch_folder_that_cannot_be_made():
    assert "a/scratch" in complaint(1, "--tmp-dir=a/scratch", *write({"a": "1\n"}))


@pytest.mark.parametrize("options", [["--pipe=sort -n", "--ff=1"], ["--reducer=(cat)", "--num-r=40"], ["--jobs=50"]])
def test_a_low_descriptor_limit(options):
    write({f"d/{index:03}": f"{index}\n" for index in range(300)})
    printed = shell('ulimit -n 64; exec "$@"', PMUX, *options, "d")
    assert sorted(map(int, printed.split())) == list(range(300))


def test_closed_standard_streams():
    shell('"$@" <&- >&- 2>&-', PMUX, "--output=out", *write({"a": "1\n"}))
    assert lines_in("out") == ["1"]


def test_memory_does_not_grow_with_the_data():
    write({"f": ("x" * 99 + "\n") * 200_000})
    # A fresh parent, since a child's peak starts from the size of the process that forked it.
    measure = "import os, resource, sys; os.system(sys.argv[1]); print(resource.getrusage(-1).ru_maxrss)"
    job = f"{PMUX} --mapper='(cat)' {'f ' * 25} | (sleep 1; wc -c)"
    size, peak_kilobytes = map(int, execute(sys.executable, "-c", measure, job).stdout.split())
    assert size == 500_000_000 and peak_kilobytes < 200_000


@pytest.mark.parametrize("env", [{"LC_ALL": "de_DE.UTF-8"}, {"LC_ALL": "en_US.UTF-8", "LANGUAGE": "fr"}])
def test_a_full_disk_is_not_excused_in_any_language(env):
    write({"a": "1\n"})
    done = execute(PMUX, "--ok-exit=1", "--mapper=tee /dev/full | wc -l", "a", env=env, status=1)
    assert b"full disk" in done.stderr
    assert execute(PMUX, "--ok-exit=1", "--mapper=tee no/such | wc -l", "a", env=env).stdout == b"1\n"
