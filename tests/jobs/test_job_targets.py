"""No writer costs the user an input, or leaves a draft behind."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PMUX, complaint, pmux, shell, write

from pmux import UsageError
from pmux.dataflow import Flow
from pmux.worker.files.drafts import Draft

pytestmark = pytest.mark.usefixtures("folder")
DATA = "k,v\nA,100\n"
RULES = "from pmux.dataflow import Keyset, Rule\n"
SALES = RULES + 'rule = Rule("sales", Keyset("k", "v"), sources="d/*.csv")\n'


@pytest.fixture
def sales():
    write({"d/sales.csv": DATA, "rule.py": SALES})
    os.symlink("d", "folder-link")
    os.symlink("d/sales.csv", "link")
    yield
    assert Path("d/sales.csv").read_text() == DATA


@pytest.mark.parametrize(
    "words",
    [
        "--output=d/sales.csv d/sales.csv",
        "--output=link d",
        "--output=absent/../folder-link/sales.csv link ./d/sales.csv",
        "--output=link --expand-glob 'd/*'",
        "--output=link - <d/sales.csv",
        "--follow --reducer='wc -l' --output=link d",
        "grep --output=link A d",
        "count --key=k --output=link folder-link/",
        "rule rule.py --output=link",
    ],
)
def test_no_output_replaces_the_only_input(sales, words):
    assert b"is the only input" in shell(f'timeout 20 "$1" {words} 2>&1', PMUX, status=2)


@pytest.mark.parametrize("source", ["d", "link", "d/sales.csv"])
def test_no_flow_replaces_its_only_input(sales, source):
    with pytest.raises(UsageError, match="is the only input"):
        Flow().read_lines(source).map(str.lower).write("folder-link/sales.csv")


@pytest.mark.parametrize(
    "words",
    [
        "rule rule.py --output-dir=d",
        "rule rule.py --output-dir=folder-link d",
        "rule rule.py --output-dir=new/../d link d/sales.log",
        "--output-each=folder-link/{stem}.csv d",
        "--output-each=d/{stem}.csv d/sales.log link",
    ],
)
def test_a_made_up_name_replaces_no_input(sales, words):
    write({"d/sales.log": DATA})
    assert "is an input" in complaint(2, *words.split())


def test_one_rule_does_not_replace_the_source_of_another(sales):
    first = 'a = Rule("sales", Keyset("k"), sources="other.csv")\n'
    write({"other.csv": DATA, "two.py": RULES + first + 'b = Rule("b", Keyset("k"), sources="d")'})
    assert "d/sales.csv is an input" in complaint(2, "rule", "two.py", "--output-dir=d")
    assert os.listdir("d") == ["sales.csv"]


@pytest.mark.parametrize(
    ("words", "output", "text"),
    [
        ("rule rule.py --output-dir=d", "d/sales.csv", "k,count,v\nA,1,100\n"),
        ("--output-each={path}.out d", "d/a.csv.out", DATA),
    ],
)
def test_a_rerun_replaces_its_own_output_until_someone_edits_it(words, output, text):
    write({"d/a.csv": DATA, "rule.py": SALES})
    for _ in range(2):
        pmux(*words.split())
        assert Path(output).read_text() == text and len(os.listdir("d")) == 2
    Path(output).write_text("mine\n")
    assert "is an input" in complaint(2, *words.split())


def test_a_report_may_lie_among_its_inputs():
    write({"d/a": DATA})
    for _ in range(2):
        pmux("--reducer=wc -l", "--output=d/report", "d")
        assert Path("d/report").read_text() == "2\n"


def test_a_killed_writer_leaves_no_draft_where_drafts_need_names():
    # Kernels that lack O_TMPFILE see just its O_DIRECTORY bit, and refuse as GlusterFS and NFS do.
    script = """
import os, time
from pmux.engine.output import replace_file
os.O_TMPFILE = os.O_DIRECTORY
def chunks():
    yield b"half"
    print(flush=True)
    time.sleep(60)
replace_file("out/result", chunks())
"""
    write({"out/result": "old\n"})
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, start_new_session=True) as writer:
        writer.stdout.readline()
        names = os.listdir("out")
        os.killpg(writer.pid, signal.SIGKILL)
    assert len(names) == 2
    deadline = time.monotonic() + 20
    while len(os.listdir("out")) > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert shell("ls -A out; cat out/result") == b"result\nold\n"


def test_a_later_job_sweeps_up_only_abandoned_drafts(monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    write({"a": "1\n", "out/.pmux-draft-elsewhere": "", "out/.pmux-draft-long-ago": ""})
    os.utime("out/.pmux-draft-long-ago", (0, 0))
    os.close(Draft("out/abandoned").fd)
    with contextlib.closing(Draft("out/busy")) as busy:
        pmux("--output=out/result", "a")
        busy.commit()
    assert sorted(os.listdir("out")) == [".pmux-draft-elsewhere", "busy", "result"]
