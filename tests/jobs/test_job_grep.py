"""`pmux grep` against `grep -r`."""

import gzip
import shlex

import pytest
from harness import PMUX, complaint, execute, pmux, shell, write
from job_tools import numbers

pytestmark = pytest.mark.usefixtures("folder")

CALLS = """
    error; -i ERROR; -v error; -c error; -n error; -l error; -L error; -h error; -H error; -w err; -x ok; -b error
    -o 'e[a-z]*'; -on r; -E 'disk|net'; -F 'a.b'; -P 'e\\w+r'; -e disk -e ok; -e -dash; -- -dash
    -f patterns; -vf patterns
    -A1 error; -B 1 disk; -C1 -n error
    -1 disk; -m1 error; -cv error; -q error; -q absent; absent; -c absent; -L absent
    -l absent; ''; -r error; -Z -l error; --color=always error; --count --ignore-case ERROR; --max-count 1 error
    --regexp=disk; -E '('; -f /dev/null; --no-group-separator -A1 error; -z error; -m0 error; -s error; -inm 1 error
"""


@pytest.fixture(autouse=True)
def tree(folder):
    return write(
        {
            "logs/a.log": "ok\nerror: disk\nok\nok\nok\nError again\nerror a.b -dash",
            "logs/b c.log": "",
            "logs/deep/d.txt": "err\nnet error\naxb\n",
            "logs/e.log": "ok\n",
            "patterns": "disk\n^ok$\n",
        }
    )


@pytest.mark.parametrize("call", [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")])
def test_output_and_status_are_greps(tree, call):
    words = shlex.split(call)
    # grep -r walks in no fixed order, so it is given the folder's files.
    for ours, theirs in ((["logs"], tree[:-1]), (tree[:1], tree[:1])):
        real = execute("grep", *words, *theirs, status=None)
        assert pmux("grep", *words, *ours, status=real.returncode) == real.stdout


@pytest.mark.parametrize("filters", [["--include=*.log"], ["--exclude", "a.*"], ["--exclude-dir=deep"]])
@pytest.mark.parametrize("folder_name", ["logs", "logs/", "./logs"])
def test_filters_and_names(filters, folder_name):
    real = execute("grep", "-rc", *filters, "error", folder_name).stdout
    assert sorted(pmux("grep", "-c", *filters, "error", folder_name).splitlines()) == sorted(real.splitlines())


def test_options_may_follow_the_files():
    assert pmux("grep", "ERROR", "logs/a.log", "-ic", "--jobs", "1") == b"3\n"


def test_a_missing_file_is_trouble_but_the_rest_is_searched():
    done = execute(PMUX, "grep", "disk", "absent", "logs/a.log", status=2)
    assert done.stdout == b"logs/a.log:error: disk\n" and b"absent" in done.stderr
    assert execute(PMUX, "grep", "-s", "disk", "absent", status=2).stderr == b""
    assert pmux("grep", "-q", "disk", "absent", "logs/a.log") == b""


def test_compressed_files():
    write({"z/old.gz": gzip.compress(b"x\nerror\n"), "z/new": "error\n"})
    assert pmux("grep", "-n", "error", "z") == b"z/new:1:error\nz/old.gz:2:error\n"
    write({"z/cut.gz": gzip.compress(numbers(9999).encode())[:-20]})
    assert "cut.gz" in complaint(2, "grep", "error", "z")


def test_standard_input():
    words = ["grep", "disk", "-", "logs/a.log"]
    assert pmux(*words, stdin=b"disk\n") == execute(*words, stdin=b"disk\n").stdout


@pytest.mark.parametrize("call", ["777", "-n 77777", "-c 7", "-vc 7", "-m2 99999", "-A2 99999", "-b 99999", "-l 5"])
def test_files_large_enough_to_be_cut(call):
    write({"big": numbers(900_000)})
    assert pmux("grep", *call.split(), "big", "big") == shell(f"grep {call} big big")


@pytest.mark.parametrize("words", [[], ["--no-such-option", "x", "logs"], ["-f", "absent", "logs"], ["-e"]])
def test_wrong_usage(words):
    assert complaint(2, "grep", *words)


@pytest.mark.parametrize("call", ["-R", "-r", "-R --include=*.log"])
def test_links_in_folders(call):
    write({"other/x.log": "error far away\n"})
    shell("cd logs; ln -s ../other far; ln -s a.log near.log; ln -s .. deep/loop; ln -s absent broken")
    real = execute("grep", *call.split(), "error", "logs", status=None)
    ours = pmux("grep", *call.split(), "error", "logs", status=None)
    assert sorted(ours.splitlines()) == sorted(real.stdout.splitlines())
    assert ("broken" in complaint(None, "grep", *call.split(), "error", "logs")) == (call == "-R")


def test_folders_cannot_be_skipped():
    assert "-d" in complaint(2, "grep", "-d", "skip", "error", "logs")
    assert pmux("grep", "-d", "recurse", "net", "logs") == b"logs/deep/d.txt:net error\n"


def test_a_mistyped_option_does_not_show_its_value():
    assert "hidden" not in complaint(2, "grep", "--envv=TOKEN=hidden", "error", "logs")


@pytest.mark.parametrize(
    "option",
    [
        *("--exclude=l*", "--include=[^a]*", "--include=[[:alpha:]].*", "--exclude=x[*]", "--exclude-dir=deep/"),
        *("--inc=*.log", "--exclude-from=unwanted", "--label=other"),
    ],
)
def test_the_same_files_as_grep_chooses(option):
    write({"logs/z.gz": gzip.compress(b"error\n"), "logs/x*": "error\n", "logs/xy": "", "unwanted": "*.gz\na.*\n"})

    def names(output):
        return sorted(line.partition(b":")[0] for line in output.splitlines())

    real = execute("grep", "-rc", option, "error", "logs").stdout
    assert names(pmux("grep", "-c", option, "error", "logs")) == names(real)


def test_the_output_file_is_kept_after_trouble():
    write({"log": "x\n", "cut.gz": gzip.compress(b"x\n")[:-4], "out": "old\n"})
    for bad in ("absent", "cut.gz"):
        assert "not replaced" in complaint(2, "grep", "--output=out", "x", "log", bad)
        assert shell("cat out") == b"old\n"
    assert pmux("grep", "--output=out", "y", "log", status=1) == shell("cat out") == b""
