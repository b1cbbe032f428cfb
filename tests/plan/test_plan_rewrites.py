"""The shape of plans. That they print the right bytes is checked in test_plan_equivalence.py."""

import subprocess
import sys
from typing import Any

import pytest

from pmux.plan.model import Facts, Plan, Request
from pmux.plan.planner import plan_job
from pmux.worker.process.locales import look_up
from pmux.worker.wire.steps import Command, MergeCounts, Step

SUM = "awk '{s += $1} END {print s}'"


def plan(facts: Facts | None = None, **options: Any) -> Plan:
    return plan_job(Request(**options), facts or Facts({"LC_ALL": "C.UTF-8"}))


def shape(found: Plan) -> str:
    def side(steps: tuple[Step, ...]) -> str:
        return " ".join(s.text.split()[0] if isinstance(s, Command) else type(s).__name__ for s in steps)

    program = found.program
    return side(program.mapper) + ("" if program.reducer is None else " / " + side(program.reducer))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"mapper": "grep a | cut -f9", "reducer": "sort | uniq -c"},
            "grep cut CountKeys / MergeCounts sort",
        ),
        ({"reducer": "sort | uniq -c | sort -rn | head"}, "CountKeys / MergeCounts sort head"),
        ({"reducer": "sort -u | wc -l"}, "CountKeys / MergeCounts CountLines"),
        ({"reducer": "cut -f1 | sort -u"}, "EndLine cut CountKeys / MergeCounts sort"),
        ({"reducer": "sort | uniq -c", "num_r": 3}, "CountKeys / MergeCounts sort"),
        ({"reducer": "grep a | cut -f2", "num_r": 3}, "EndLine grep Partition / cut"),
        ({"reducer": "wc -l", "num_r": 3}, "EndLine Partition / CountLines"),
        ({"mapper": "zcat | grep a", "reducer": "wc -l"}, "grep EndLine CountLines / AddNumbers"),
        ({"reducer": "grep -c a"}, "EndLine grep CountLines / AddNumbers"),
        ({"reducer": "grep -cP '(?s)a'"}, "EndLine grep / AddNumbers"),
        ({"reducer": "grep -Hc a"}, "EndLine / grep"),
        ({"reducer": "sort -k2n"}, "EndLine sort / MergeRuns"),
        ({"reducer": "sort -n | tail -3"}, "EndLine Shortlist sort tail / Shortlist sort tail"),
        ({"reducer": "head"}, "EndLine head / head"),
        ({"mapper": "script", "reducer": "head"}, "script EndLine / head"),
        ({"reducer": SUM}, "EndLine SumField / CheckSum awk"),
        ({"mapper": "script", "reducer": SUM}, "script EndLine / awk"),
        ({"reducer": "grep -f patterns"}, "EndLine / grep"),
        ({"reducer": "grep a"}, "EndLine grep / cat"),
        ({"pipe": "cat | grep a"}, "EndLine grep"),
        ({"pipe": "zgrep a | uniq"}, "zgrep EndLine FindRuns / MendRuns"),
        (
            {"mapper": "grep -o a | sort | uniq -c | sort -nr | head -1"},
            "grep CountKeys MergeCounts sort head",
        ),
        ({"reducer": "r", "sort": True, "combiner": "c", "tag": True}, "Tag EndLine sort c EndLine / sort r"),
        ({"reducer": "r", "sort": True, "separator": b"::"}, "EndLine / KeyPrefix sort cut r"),
        ({"reducer": "sort -u", "sort": True}, "CountKeys / MergeCounts sort"),
        ({"mapper": "grep a", "reducer": "wc -l", "optimize": False}, "grep EndLine / wc"),
        ({"mapper": "grep a", "reducer": "wc -l", "ok_exit": frozenset({2})}, "grep EndLine / wc"),
    ],
)
def test_shapes(options: dict[str, Any], expected: str) -> None:
    assert shape(plan(**options)) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"mapper": "cut -f1 | sort | uniq -c"}, "cut CountKeys / MergeCounts sort"),
        ({"mapper": "grep -c a"}, "grep CountLines / AddNumbers"),
        ({"mapper": "grep a | uniq", "reducer": "r"}, "grep FindRuns / MendRuns EndLine r"),
        ({"mapper": "grep a | script"}, "grep script"),
        ({"mapper": "grep a | uniq", "whole_outputs": True}, "grep uniq"),
        ({"mapper": "tail -2"}, "tail"),
        ({"mapper": "wc -l"}, "wc"),
    ],
)
def test_the_end_of_one_files_mapper_joins_the_reducer(options: dict[str, Any], expected: str) -> None:
    assert shape(plan(Facts(single_input=True), **options)) == expected


@pytest.mark.parametrize(
    ("options", "splittable", "joinable"),
    [
        ({"mapper": "grep a 2>/dev/null | LC_ALL=C sed s/a/b/"}, True, True),
        ({"mapper": "grep a", "tag": True}, True, False),
        ({"mapper": "grep -H a | cut -f1"}, True, False),
        ({"mapper": "grep a", "whole_outputs": True}, False, False),
        ({"mapper": "grep a", "combiner": "cat", "reducer": "cat"}, False, False),
        ({"mapper": "grep a", "optimize": False}, False, False),
        ({"mapper": "grep a | cat other -"}, False, False),
        ({"mapper": "grep a 2>&1"}, False, False),
        ({"mapper": "tr -s '\\n'"}, True, False),
        ({"mapper": "grep a | tr -s '\\n'"}, False, False),
        ({"mapper": "tr -cs a-z '\\n' | tr a-z A-Z | grep ."}, True, True),
        ({"mapper": "script", "split": True}, True, False),
    ],
)
def test_cutting_and_joining(options: dict[str, Any], splittable: bool, joinable: bool) -> None:
    program = plan(**options).program
    assert (program.splittable, program.joinable) == (splittable, joinable)


@pytest.mark.parametrize(
    ("tail", "merge"),
    [
        ("sort -rn | head -3", MergeCounts(top=3)),
        ("sort -n | tail", MergeCounts(top=10)),
        ("sort -n | head -n 3", MergeCounts(top=3, smallest=True)),
        ("sort -rn | tail -n +3", MergeCounts()),
        ("sort -rn | head -n -3", MergeCounts()),
        ("sort -k2 | head", MergeCounts()),
    ],
)
def test_top_counts(tail: str, merge: MergeCounts) -> None:
    assert (plan(reducer=f"sort | uniq -c | {tail}").program.reducer or ())[0] == merge


@pytest.mark.parametrize("locale", ["en_US.UTF-8", "de_DE.UTF-8", "tr_TR.UTF-8"])
@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("grep a | cut -f2 | sort | uniq -c", "EndLine grep cut CountKeys / MergeCounts sort"),
        ("awk '$9 == 404' | sort | uniq -c | sort -rn | head", "EndLine awk CountKeys / MergeCounts sort head"),
        ("tr a-z A-Z | sort -u | wc -l", "EndLine tr CountKeys / MergeCounts CountLines"),
        ("grep -Eo '[0-9]+' | sort -n", "EndLine grep sort / MergeRuns"),
        (SUM, "EndLine SumField / CheckSum awk"),
        ("env LC_ALL=C grep -i ip | LC_COLLATE=C sort -u", "EndLine env CountKeys / MergeCounts LC_COLLATE=C"),
    ],
)
def test_rewrites_hold_in_locales_that_collate(locale: str, pipe: str, expected: str) -> None:
    found = plan(Facts({"LANG": locale}, look_up), pipe=pipe)
    assert shape(found) == expected
    assert all(step.builtin for step in found.program.mapper if isinstance(step, Command) and step.by_line)


@pytest.mark.parametrize(
    "stage", ["head -c 9", "sed 2q", "sed -n '5{p;q}'", "grep -m 2 a", "grep -q a", "awk 'NR > 2 {exit} 1'", "head -$N"]
)
def test_stages_that_stop_early(stage: str) -> None:
    for before in ("", "cut -f1 | ", "grep -f patterns | tr -s '\\n' | "):
        assert plan(pipe=before + stage).stops_early and plan(reducer=before + stage, optimize=False).stops_early
    assert not plan(pipe=f"sort | {stage}").stops_early and not plan(reducer=stage, sort=True).stops_early


@pytest.mark.parametrize("stage", ["head -n -2", "tail -2", "sed 2d", "sed s/q/Q/", "awk 'END {exit 1}'", "grep -c a"])
def test_stages_that_read_to_the_end(stage: str) -> None:
    assert not plan(pipe=stage).stops_early


REPLANNING = Facts({"LANG": "en_US.UTF-8"}, look_up, first_is_read=True, may_replan=True)
AFTER_COUNT = "CountKeys / MergeCounts"


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("cut -f1 | uniq -c", "EndLine cut FindRuns / MendRuns"),
        ("wc", "EndLine Measure / AddFigures"),
        ("sort -n | awk '{a[NR] = $1}'", f"{AFTER_COUNT} SortCounts awk"),
        ("sort -n | script", "EndLine sort / MergeRuns script"),
        ("sort -k2 | uniq -c", f"{AFTER_COUNT} SortCounts"),
        ("sort -nu", f"{AFTER_COUNT} SortUnique"),
        ("sort -u -k1,1", "EndLine sort / MergeRuns"),
        ("sort | uniq -d", f"{AFTER_COUNT} sort"),
        ("sort -u | cut -f2 | sort | uniq -c", f"{AFTER_COUNT} cut RequireUntied CountKeys MergeCounts sort"),
        ("tac | sort -k2 -nr | head", "EndLine / tac Shortlist sort head"),
        ("tail -n +2 | cut -f1 | wc -l", "EndLine SkipLines cut CountLines / AddNumbers"),
        ("sed 1,3d | cut -f1", "EndLine SkipLines cut / cat"),
        ("awk 'NR>1' | cut -f1", "EndLine SkipLines EndLine cut"),
        ("grep a | sed 1d", "EndLine grep / sed"),
    ],
)
def test_shapes_of_a_job_that_can_start_again(pipe: str, expected: str) -> None:
    assert shape(plan(REPLANNING, pipe=pipe)) == expected


def test_a_header_is_left_alone_unless_its_piece_is_known() -> None:
    assert shape(plan(REPLANNING._replace(first_is_read=False), pipe="sed 1d")) == "EndLine / sed"
    assert shape(plan(REPLANNING._replace(may_replan=False), pipe="sed 1d")) == "EndLine / sed"
    program = plan(REPLANNING, mapper="sed 1d | cut -f1").program
    assert program.splittable and not program.joinable
    assert not plan(REPLANNING, mapper="sed 1,2d").program.splittable
    assert plan(REPLANNING._replace(single_input=True), mapper="sed 1,2d").program.splittable


def test_a_sum_that_could_not_be_redone_is_not_folded() -> None:
    assert shape(plan(Facts(may_restart=False), reducer=SUM)) == "EndLine / awk"


def test_hints() -> None:
    counting = plan(mapper="cut -f1", reducer="sort | uniq -c")
    assert counting.pure_mapper and counting.pure_reducer and counting.shrinks and counting.program.any_order
    first = plan(mapper="grep a", reducer="cut -f1 | head -1 | script")
    assert first.stops_early and not first.program.any_order and not first.pure_reducer


def test_the_explanation_names_each_stage_and_says_why_it_is_left_alone() -> None:
    text = "\n".join(plan(mapper="sed 2d | script", reducer="sort | uniq -c").explanation)
    assert "sort | uniq -c" in text
    assert "depends on a line's place" in text and "does not know this program" in text


def test_a_plain_job_imports_little() -> None:
    code = (
        "import sys; from pmux.plan.planner import *; plan_job(Request(mapper='grep x'), Facts());print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"dataclasses", "shlex", *(f"pmux.plan.readers.{name}" for name in ("awk", "regex", "sed", "tr"))}
    assert not heavy & set(loaded.split())
