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
