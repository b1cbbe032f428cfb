"""What a job on other hosts says to someone at a terminal."""

import contextlib
import os
import pty
import subprocess

import pytest
from harness import write
from install_harness import Hosts

pytestmark = pytest.mark.usefixtures("folder")
INSTALL, TRAFFIC = "`pmux install`", "most of the input"


@pytest.fixture
def said(folder):
    """A job's standard error. Its host has no libraries, and it is long at once unless it is to be `short`."""
    hosts = Hosts()
    write(dict.fromkeys(("a", "b"), f"GET /{'x' * 200} 200\n" * 100000))

    def run(*arguments, on_terminal=True, short=False):
        *python, start = hosts.program
        setting = f"import pmux.engine.notices as n; n.LONG_SECONDS = {1e9 * short}; import pmux.__main__"
        argv = [*python, start.replace("import pmux.__main__", setting), *arguments, *hosts.options]
        ours, theirs = pty.openpty() if on_terminal else os.pipe()
        with subprocess.Popen([*argv, f"far:{os.getcwd()}/[ab]"], stdout=subprocess.DEVNULL, stderr=theirs) as job:
            os.close(theirs)
            text = b""
            with contextlib.suppress(OSError):  # how a terminal ends
                while data := os.read(ours, 4096):
                    text += data
        os.close(ours)
        assert job.returncode == 0, text
        assert not hosts.lib("far").exists()
        return text.decode()

    return run


def test_a_long_job_says_once_what_the_libraries_would_gain(said):
    job = ["--pipe", "cut -d' ' -f3 | sort | uniq -c"]
    text = said(*job)
    assert text.count(INSTALL) == 1 and "far" in text and TRAFFIC not in text
    assert INSTALL not in said(*job, short=True)
    assert said(*job, on_terminal=False) == ""


def test_nothing_is_said_if_the_libraries_would_not_be_used(said):
    assert INSTALL not in said("--mapper=cksum")


def test_the_stage_that_draws_the_input_to_the_client_is_named_once(said):
    job = ["--pipe", "sh -c cksum | cat"]
    text = said(*job)
    assert text.count(TRAFFIC) == 1 and "`sh -c cksum`" in text
    assert said(*job, on_terminal=False) == ""
    assert TRAFFIC not in said("--mapper=cat")
    assert TRAFFIC not in said("--pipe", "grep POST | sh -c cksum")
