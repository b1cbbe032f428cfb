"""What a flow refuses, since it could only guess or give part of the answer."""

import pytest
from harness import write

from pmux import TaskFailed, UsageError
from pmux.dataflow import Flow

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (",v\n0,10\n1,20\n", ["10", "20"]),
        ("\tv\na\tx\nb\ty\n", ["x", "y"]),
        (",,v\n\na,b,10\n\nc,d,20\n", ["10", "20"]),
        ("Report\n\n;v\n0;10\n1;20\n", ["10", "20"]),
        ("Report,,\nk,j,v\na,b,10\n", ["10"]),
        (",Report\n,\nk,v\na,x\nb,y\n", ["x", "y"]),
        ("Report\n\nv,2023,2024\na,1,2\n", ["a"]),
    ],
)
def test_the_header_is_found_with_no_names_to_go_by(text, values):
    assert [record["v"] for record in Flow().read_records(write({"f": text}))] == values


@pytest.mark.parametrize(
    "text",
    [
        "v,\n1,2\n3,4\n",
        "v,\na,x\nb,y\n",
        "v\n1,10\n2,20\n",
        "# k,v\n1,2\n3,4\n",
        ",v\na,none\nb,1\n",
        "Paid, May\n\nk,v\na,1\n",
    ],
)
def test_a_row_that_may_be_the_header_is_not_taken_for_a_title(text):
    with pytest.raises(TaskFailed, match=r"its header could be line 1 or line [23]"):
        Flow().read_records(write({"f": text})).collect()


@pytest.mark.parametrize(
    "command",
    [
        "sort | uniq -c",
        "cut -f1 | LANG=C /usr/bin/sort -R",
        "(head -n $N)",
        "grep -c x 2>/dev/null",
        "sed 1d",
        "bash -c 'sort | uniq -c'",
        "bash -euo pipefail -c 'set -x; cut -f1 | nice -n 5 sort'",
        "timeout -s KILL 60 sort -u",
        "env -u A B=c sort",
        "env -S 'sort -u'",
        "command sort",
        "stdbuf -oL uniq -c",
        "(cat | sort)",
        "awk '{s += $1} END {print s}'",
        "jq -cs length",
        "tr -s ' ' '\\n'",
    ],
)
def test_a_shell_stage_that_needs_all_the_lines_is_refused(command):
    lines = Flow().read_lines("f")
    with pytest.raises(UsageError, match="partial results"):
        lines.shell(command)
    assert "shell(" in lines.shell(command, by_line=True).explain()


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("rev | sed s/a/x/ | awk '{print $2}'", ["x"]),
        ("tr -s ' ' '\\n' | grep .", ["a", "b"]),
        ("timeout 60 sh -c 'grep -v sort | stdbuf -oL cut -c1'", ["a"]),
        ("while read l; do echo $l | wc -w; done", ["2"]),
    ],
)
def test_other_shell_stages_run(command, lines):
    assert Flow().read_lines(write({"f": "a b\n"})).shell(command).collect() == lines
