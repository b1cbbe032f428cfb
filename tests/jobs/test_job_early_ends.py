"""A stage that stops reading spares the job whatever lies beyond."""

import sys

import pytest
from harness import complaint, pmux, shell, write
from job_tools import numbers, script

pytestmark = pytest.mark.usefixtures("folder")
DIVIDE = "gawk '{print 10 / $1}'"
COPIERS = [f"{sys.executable} -c 'import sys; sys.stdout.writelines(sys.stdin)'", "xargs -n 999 printf '%s\\n'"]


@pytest.mark.needs("gawk")
@pytest.mark.parametrize("end", ["head -2", "sed 2q", "grep . | sed -n '2{p;q}'", "grep -m2 .", "head -c 4"])
@pytest.mark.parametrize("good_lines", [40_000, 600_000])
def test_text_that_is_never_reached_cannot_fail_the_job(end, good_lines):
    write({"a": numbers(good_lines) + "0\n" * 600_000, "b": "0\n", "c.gz": b"\x1f\x8b damaged"})
    expected = shell(f"cat a | {DIVIDE} | {end}")
    assert pmux(f"--pipe={DIVIDE} | {end}", "a", "b", "c.gz") == expected
    assert pmux(f"--mapper={DIVIDE}", f"--reducer={end}", "a", "b") == expected
    assert pmux(f"--mapper={DIVIDE} | {end}", "a") == expected


@pytest.mark.needs("gawk")
@pytest.mark.parametrize("end", ["head -5", "sed 5q", "grep -m1 none"])
def test_text_that_is_reached_does(end):
    write({"a": "1\n2\n", "b": "5\n0\n1\n", "c": numbers(9)})
    assert "pmux: b on" in complaint(1, f"--pipe={DIVIDE} | {end}", "a", "b", "c")


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("between", ["", "grep . |", "sed s/x/y/ |"])
def test_programs_may_take_a_closed_pipe_badly(copier, between):
    write({"a": numbers(900_000)})
    assert pmux(f"--pipe={copier} | {between} head -2", "a") == b"1\n2\n"
    assert pmux("--stdin", f"--mapper={copier} | {between} head -2", "a", "a") == b"1\n2\n" * 2


@pytest.mark.parametrize("reader", ["cat", "head -1", "sort"])
def test_a_stage_whose_output_was_all_read_is_judged(reader):
    write({"a": "x\n"})
    for _ in range(3):
        assert "status 3" in complaint(1, f"--mapper={script('fails', 'echo x; exit 3')} | {reader}", "a")
