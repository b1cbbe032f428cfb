import pytest

from pmux.errors import UsageError
from pmux.plan.grep_call import VALUE_OPTIONS, GrepCall, group_separator, split_grep_call
from pmux.plan.model import Facts, Plan, Request
from pmux.plan.planner import plan_job
from pmux.plan.words import join
from pmux.worker.wire.steps import INPUT, LABEL, Command, Tag


def plan(*options: str) -> Plan:
    return plan_job(Request(mapper=join(("grep", *options))), Facts())


def test_options_may_follow_operands() -> None:
    call = split_grep_call(["-rin", "err", "a", "-A2", "b", "--col=always", "-12", "--", "-c"])
    options = ("-i", "-n", "-A", "2", "--color=always", "-C", "12", "-e", "err")
    assert call == GrepCall(options, ("a", "b", "-c"), False, False, False, None, ())


def test_with_a_pattern_option_every_operand_is_a_file() -> None:
    call = split_grep_call(["a", "-e", "-x", "--file=p", "-qsHh", "-d", "recurse"])
    assert call == GrepCall(("-e", "-x", "-f", "p"), ("a",), True, True, False, False, ("p",))


@pytest.mark.parametrize("args", [[], ["-i"], ["x", "-A"], ["-j", "x"], ["--no", "x"], ["--count=1", "x"]])
def test_bad_calls(args: list[str]) -> None:
    with pytest.raises(UsageError):
        split_grep_call(args)


def test_value_options() -> None:
    assert {"-e", "-f", "-m", "-A", "--regexp", "--max-count", "--include", "--label"} <= VALUE_OPTIONS
    assert not {"-i", "--color", "--count"} & VALUE_OPTIONS


def test_names_are_added_after_a_line_by_line_grep() -> None:
    program = plan("-e", "{} x", "-H").program
    grep, tag = program.mapper
    assert isinstance(grep, Command) and isinstance(tag, Tag)
    assert grep.argv == ("grep", "-a", "-e", "{} x") and grep.no_match and grep.builtin
    assert program.splittable and not program.joinable


def test_any_other_grep_prints_the_names_itself() -> None:
    program = plan("-n", "-e", "x", "-H").program
    (grep,) = program.mapper
    assert isinstance(grep, Command) and grep.no_match
    assert grep.argv == ("grep", "-a", f"--label={LABEL}", "-n", "-e", "x", "-H", INPUT)
    assert program.intake.many_names and program.intake.read_only and not program.splittable


def test_a_count_is_never_left_to_a_reducer() -> None:
    assert plan("-c", "-e", "x", "-h").program.reducer is None


@pytest.mark.parametrize(
    ("options", "between"),
    [
        ((), b""),
        (("-A", "0"), b"--\n"),
        (("-C", "1", "--group-separator=="), b"=\n"),
        (("-C", "1", "--no-group-separator"), b""),
        (("-C", "1", "-c"), b""),
        (("-C", "1", "--color=always"), b"\x1b[36m\x1b[K--\x1b[m\x1b[K\n"),
    ],
)
def test_what_comes_between_files(options: tuple[str, ...], between: bytes) -> None:
    assert group_separator((*options, "-e", "x")).encode() == between


def test_a_grep_that_is_not_the_systems_still_gets_its_label_and_statuses() -> None:
    program = plan_job(
        Request(mapper="grep -e x -H -Z", vouched=frozenset({"grep"})), Facts(is_standard=lambda name: False)
    ).program
    (grep,) = program.mapper
    assert isinstance(grep, Command) and grep.ok == {0, 1} and f"--label={LABEL}" in grep.argv
    assert grep.builtin is None and not program.trusted and not program.splittable
