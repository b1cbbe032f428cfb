"""Standard output, --output, --output-each and the progress bar."""

import contextlib
import fcntl
import os
import pty
import struct
import termios
from pathlib import Path

import pytest
from harness import PMUX, complaint, execute, pmux, shell, write
from job_tools import at_gate, finished, gate, numbers, open_gate, started

pytestmark = pytest.mark.usefixtures("folder")


def holding_back(name):
    return f"--mapper=(cat; if [ $PMUX_FILE = {name} ]; then {gate()}; fi)"


def test_outputs_are_printed_unchanged_and_nothing_else_is():
    done = execute(PMUX, *write({"a": "no end", "b": "\n\n", "c": "x"}))
    assert (done.stdout, done.stderr) == (b"no end\n\nx", b"")


def test_an_output_is_printed_as_soon_as_those_before_it():
    with started("--jobs=3", holding_back("b"), *write({"a": "1\n", "b": "2\n", "c": "3\n"}), bufsize=0) as job:
        assert job.stdout.readline() == b"1\n"
        open_gate()
        assert finished(job) == (0, b"2\n3\n", "")


def test_unordered_does_not_wait_for_a_slow_file():
    with started("--jobs=2", "--unordered", holding_back("a"), *write({"a": "1\n", "b": "2\n"}), bufsize=0) as job:
        assert job.stdout.readline() == b"2\n"
        open_gate()
        assert finished(job) == (0, b"1\n", "")


def test_unordered_outputs_stay_whole():
    texts = {name: "".join(f"{name}{index}\n" for index in range(700_000)) for name in "ab"}
    assert pmux("--unordered", "--mapper=grep .", *write(texts)).decode() in (
        texts["a"] + texts["b"],
        texts["b"] + texts["a"],
    )


def test_tag():
    assert pmux("--tag", *write({"a": "1\n\n2", "none": "", "b&\\1": "3\n"})) == b"a:1\na:\na:2\nb&\\1:3\n"


def test_output_is_replaced_only_at_a_good_end():
    write({"a": "1\n", "b": "2\n", "out/result": "old\n"})
    os.chmod("out/result", 0o640)
    complaint(1, "--output=out/result", "--mapper=(cat; [ $PMUX_FILE = a ])", "a", "b")
    with started("--output=out/result", holding_back("b"), "a", "b") as job:
        at_gate()
        assert Path("out/result").read_text() == "old\n"
        open_gate()
        assert finished(job) == (0, b"", "")
    assert shell("ls -A out; stat -c %a out/result; cat out/result") == b"result\n640\n1\n2\n"


def test_output_is_replaced_when_inputs_were_skipped():
    complaint(3, "--keep-going", "--output=result", *write({"a": "1\n"}), "absent")
    assert Path("result").read_text() == "1\n"


def test_a_killed_job_leaves_no_draft():
    write({"a": "1\n", "b": "2\n", "out/result": "old\n"})
    with started("--output=out/result", holding_back("b"), "a", "b"):
        at_gate()
    assert shell("ls -A out; cat out/result") == b"result\nold\n"


def test_output_may_be_one_of_the_inputs_or_a_link():
    write({"f": "b\n", "g": "a\n"})
    os.symlink("f", "link")
    pmux("--reducer=sort", "--output=link", "f", "g")
    assert os.path.islink("link") and Path("f").read_text() == "a\nb\n"


@pytest.mark.parametrize("target", ["no/such/folder", "."])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(target):
    assert "cannot write" in complaint(1, "--output", target, "--mapper=(touch ran)", *write({"a": "1\n"}))
    assert not os.path.exists("ran")


def test_output_each():
    names = write({"in/a.log": "a\n", "in/deep/b.log": "b", "in/c.log": ""})
    assert pmux("--mapper=tr a-z A-Z", "--output-each=out/{stem}/{name}.up", *names) == b""
    pmux("--output-each=copy/{path}", "in")
    assert shell("diff -r in copy/in && tail out/*/*") == (
        b"==> out/a/a.log.up <==\nA\n\n==> out/b/b.log.up <==\nB\n==> out/c/c.log.up <==\n"
    )


def test_output_each_gets_all_of_a_large_file():
    write({"f": numbers(1_000_000)})
    pmux("--mapper=grep 1", "--output-each={name}.hits", "f")
    assert Path("f.hits").read_bytes() == shell("grep 1 f")


@pytest.mark.parametrize("template", ["out/{name}", "{path}", "out/{colour}", "same"])
def test_output_each_refuses_a_clash(template):
    assert "--output-each" in complaint(2, "--output-each", template, *write({"x/f": "1\n", "y/f": "2\n"}))
    assert sorted(os.listdir()) == ["x", "y"]


def test_output_each_stays_in_its_folder():
    write({"f": "input\n", "here/f": "precious\n"})
    assert b"lead out" in shell('cd here; "$1" --output-each="out/{path}" ../f 2>&1', PMUX, status=2)
    shell('cd here; "$1" --output-each="{path}.copy" ../f', PMUX)
    assert shell("cat here/f f.copy") == b"precious\ninput\n"


def test_output_each_writes_nothing_for_a_failed_file():
    mapper = "--mapper=(cat; [ $PMUX_FILE = a ])"
    complaint(3, "--keep-going", mapper, "--output-each=out/{name}", *write({"a": "1\n", "b": "2\n"}))
    assert os.listdir("out") == ["a"]


def test_stats():
    done = execute(PMUX, "--stats", *write({"a": "12345\n", "b": "678\n"}))
    assert done.stdout == b"12345\n678\n" and b"2 files, 10 bytes" in done.stderr


def shown_on_a_terminal(*arguments):
    """The output, and what the terminal got as standard error."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with started(*arguments, stderr=terminal) as job, open(screen, "rb", buffering=0) as reader:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # a terminal's end of file
            while data := reader.read(4096):
                shown += data
        assert job.wait() == 0
        return job.stdout.read(), shown


def test_a_terminal_gets_a_progress_bar_that_is_cleared_at_the_end():
    slow_job = ["--jobs=1", "--mapper=(sleep 0.4; cat)", *write({name: f"{name}\n" for name in "abc"})]
    output, shown = shown_on_a_terminal(*slow_job)
    assert output == b"a\nb\nc\n" and b"%" in shown and b"\n" not in shown
    assert shown.rstrip(b"\r").rpartition(b"\r")[2].strip() == b""
    assert shown_on_a_terminal("--no-progress", *slow_job) == (output, b"")


def test_the_bar_can_be_asked_for():
    assert b"%" in execute(PMUX, "--progress", *write({"a": "1\n"})).stderr
