"""--cache sees a change to the files and variables that the mapper names."""

import pytest
from harness import pmux, write
from job_tools import lines_in, script

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--mapper=grep -f patterns"],
        ["--pipe=cat | grep --file=patterns"],
        ['--mapper=grep "$(cat patterns)"'],
        ["--mapper=./pick"],
        ["--mapper=nice sh pick"],
    ],
)
def test_a_changed_file(arguments):
    script("pick", "grep -f patterns")
    for wanted in ("1\n", "2\n", "1\n"):
        write({"patterns": wanted, "log": "1\n2\n"})
        assert pmux("--cache", *arguments, "log").decode() == wanted


@pytest.mark.parametrize("mapper", ['grep "$WHO"', """awk '$1 == ENVIRON["WHO"]'""", "./pick"])
def test_a_changed_variable(mapper):
    script("pick", 'grep "$WHO"')
    write({"log": "1\n2\n"})
    for who in "12":
        assert pmux("--cache", f"--mapper={mapper}", "log", env={"WHO": who}).decode() == f"{who}\n"


@pytest.mark.parametrize("options", [[], ["--file=pick"]])
def test_only_an_edit_runs_a_script_again(options, folder):
    write({"log": "1\n2\n"})
    for pattern, runs in (("1", 1), ("1", 1), ("2", 2)):
        script("pick", f'PATH="$PATH"; echo "$TMPDIR" >>{folder}/runs; grep {pattern}')
        assert pmux("--cache", "--mapper=./pick", *options, "log").decode() == f"{pattern}\n"
        assert len(lines_in("runs")) == runs


@pytest.mark.parametrize(
    "mapper",
    ["grep $((N+0))", "grep $(( (0*(1)) + N ))", "grep $[N]", "(if ((N == 1)); then grep 1; else grep 2; fi)", "pick"],
)
def test_a_changed_variable_in_arithmetic_or_a_function(mapper):
    write({"log": "1\n2\n"})
    functions = {"BASH_FUNC_pick%%": "() { inner; }", "BASH_FUNC_inner%%": "() { grep $N; }"}
    for n in "12":
        assert pmux("--cache", f"--mapper={mapper}", "log", env={"N": n, **functions}).decode() == f"{n}\n"


def test_a_changed_function():
    write({"log": "1\n2\n"})
    for n in "12":
        env = {"BASH_FUNC_pick%%": f"() {{ grep {n}; }}"}
        assert pmux("--cache", "--mapper=pick", "log", env=env).decode() == f"{n}\n"


@pytest.mark.parametrize("names", ["p{1,02}", "p{01..02}", "{p1,p{0,1}2}"])
def test_a_changed_file_in_braces(names):
    for n in "12":
        write({"log": "1\n2\n", "p1": "", "p01": "", "p12": "", "p02": f"{n}\n"})
        assert pmux("--cache", f"--mapper=grep -f <(cat {names})", "log").decode() == f"{n}\n"


@pytest.mark.parametrize(
    ("arguments", "file"),
    [("-m mm", "mm.py"), ("-ummm", "mm/__main__.py"), ("-m a.b", "lib/a/b.py"), ("-c 'import os, mm'", "mm.py")],
)
def test_a_changed_python_module(arguments, file):
    for n in "12":
        write({"log": "x\n", file: f"print({n})"})
        assert (
            pmux("--cache", f"--mapper=python3 -B {arguments}", "log", env={"PYTHONPATH": "lib"}).decode() == f"{n}\n"
        )
