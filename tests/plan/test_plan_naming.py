from typing import Any

import pytest

from pmux.errors import UsageError
from pmux.plan.model import Facts, Request
from pmux.plan.planner import plan_job
from pmux.worker.wire.steps import INPUT, Command, Intake, Program

NAME = '"$PMUX_INPUT"'


def program(mapper: str, optimize: bool = False, **options: Any) -> Program:
    return plan_job(Request(mapper=mapper, optimize=optimize, **options), Facts()).program


def commands(found: Program) -> list[Command]:
    return [step for step in found.mapper + (found.reducer or ()) if isinstance(step, Command)]


@pytest.mark.parametrize(
    ("mapper", "script", "naming"),
    [
        ("wc -l", f"wc -l {NAME}", "filter"),
        ("cut -d - -f1 # why", f"cut -d - -f1 {NAME}", "filter"),
        ("grep x >out", f"grep -a x {NAME} >out", "filter"),
        ("grep -I x", f"grep -I x {NAME}", "filter"),
        ("grep -H x", f'grep -a --label="$PMUX_FILE" -H x {NAME}', "filter"),
        ('A=1 grep "$P"', f'A=1 grep -a --label="$PMUX_FILE" "$P" {NAME}', "filter"),
        ("grep x; echo done", f"grep -a x {NAME}; echo done", "filter"),
        ("head -1; grep x", f"head -1 {NAME}; grep -a x", "copy"),
        ("perl -ne print", f"perl -ne print {NAME}", "copy"),
        ("./grep x", f"./grep x {NAME}", "copy"),
        ("sed -i 1d", f"sed -i 1d {NAME}", "copy"),
        ("rev", f"rev {NAME}", "copy"),
        ("md5sum", f"md5sum {NAME}", "stored"),
        ("zgrep x", f"zgrep -a x {NAME}", "stored"),
        ("stat {} -c %n", f"stat {NAME} -c %n", "stored"),
        ("tr a b >{}.out", f"tr a b >{NAME}.out", "stored"),
        ('echo "$(wc -l <{})"', f'echo "$(wc -l <{NAME})"', "stored"),
        ("tr a b", "tr a b", "none"),
        ("tee out", "tee out", "none"),
        ("paste - -", "paste - -", "none"),
        ("script - x", "script - x", "none"),
        ("sort <other", "sort <other", "none"),
        ("read x; echo $x", "read x; echo $x", "none"),
        ("{ grep x; }", "{ grep -a x; }", "none"),
        ("case $x in grep) a;; esac", "case $x in grep) a;; esac", "none"),
    ],
)
def test_the_name_goes_to_the_first_command(mapper: str, script: str, naming: str) -> None:
    found = program(mapper)
    assert (commands(found)[0].script, found.intake.naming) == (script, naming)


def test_later_stages_get_no_name_and_no_label() -> None:
    found = commands(program("cat | grep -H x", reducer="grep y | xargs -I{} echo {}"))
    assert [command.script for command in found[1:]] == ["grep -a -H x", "grep -a y", "xargs -I{} echo {}"]


@pytest.mark.parametrize("options", [{"stdin": True}, {"split": True}])
def test_options_that_add_no_name(options: dict[str, bool]) -> None:
    found = program("wc -l", **options)
    assert commands(found)[0].argv == ("wc", "-l") and found.intake.naming == "none"
    assert found.splittable == ("split" in options)


@pytest.mark.parametrize("mapper", ["echo a", "grep $x", "ls *.log", "a >b", "A=1 a", "a; b", "(a)"])
def test_what_needs_a_shell_has_no_argv(mapper: str) -> None:
    assert commands(program(mapper))[0].argv == ()


def test_argv_holds_the_words_that_bash_would_pass() -> None:
    assert commands(program("cp {} 'a b'/{}.bak"))[0].argv == ("cp", INPUT, f"a b/{INPUT}.bak")


def test_statuses() -> None:
    found = commands(program("egrep x | sort | { grep y; }", reducer="zgrep z", ok_exit=frozenset({7})))
    assert [command.ok for command in found] == [{0, 1, 7}, {0, 7}, {0, 7}, {0, 1, 7}]


@pytest.mark.parametrize(
    ("mapper", "intake"),
    [
        ("cat", Intake(direct=False, read_only=True)),
        ("grep x", Intake(read_only=True)),
        ("grep x {}", Intake(content="raw", read_only=True)),
        ("zcat | grep x", Intake(content="gzip", direct=False, read_only=True)),
        ("gzip -dc {} | grep x", Intake(content="gzip", direct=False, read_only=True)),
        ("zcat -f", Intake("stored", "raw", read_only=True)),
        ("wc -l", Intake("filter", read_only=True, prints_name=True)),
        ("md5sum", Intake("stored", "raw", read_only=True, prints_name=True, many_names=True)),
        ("md5sum | sort", Intake("stored", "raw", read_only=True, prints_name=True)),
        ("grep -n x", Intake("filter", read_only=True, many_names=True)),
        ("grep x other", Intake("filter")),
        ("ls -l", Intake("stored", "raw", needs_original=True)),
        ("gzip", Intake("stored", "raw", may_shrink=True)),
        ("grep x >{}.out", Intake("stored", needs_original=True)),
        ("tail | sponge {}", Intake("stored", may_shrink=True)),
        ("(: >{})", Intake("stored", may_shrink=True)),
        ("sed $script", Intake("filter")),
        ("script", Intake("copy")),
        ("tee", Intake()),
    ],
)
def test_intake(mapper: str, intake: Intake) -> None:
    assert program(mapper, optimize=True).intake == intake


def test_a_shadowed_program_is_unknown() -> None:
    plan = plan_job(Request(mapper="grep x | cut -f1"), Facts(is_standard=lambda name: name != "grep"))
    grep = commands(plan.program)[0]
    assert grep.argv == ("grep", "x", INPUT) and grep.ok == {0} and not grep.known
    assert plan.program.trusted == {"cut"} and not plan.program.splittable and not plan.pure_mapper


@pytest.mark.parametrize(
    "request_",
    [
        Request(mapper=""),
        Request(reducer="sort |"),
        Request(pipe="sort", mapper="cat"),
        Request(pipe="sort", sort=True),
        Request(combiner="cat"),
        Request(sort=True),
        Request(reducer="cat", num_r=0),
        Request(reducer="cat", separator=b""),
        Request(mapper="grep x {}", split=True),
    ],
)
def test_usage_errors(request_: Request) -> None:
    with pytest.raises(UsageError):
        plan_job(request_, Facts())
