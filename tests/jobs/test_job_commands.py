"""What a command is given: the file's name, its text and its surroundings."""

import os
import socket

import pytest
from harness import complaint, pmux, shell, write
from job_tools import script

pytestmark = pytest.mark.usefixtures("folder")
planners = pytest.mark.parametrize("planner", ["--optimize", "--no-optimize"])


@pytest.fixture
def files(folder):
    return write({"one": "b 1\na 2\n", "sub dir/two": "a 3\nc 4", "none": ""})


@planners
@pytest.mark.parametrize(
    ("mapper", "meaning"),
    [
        ("wc -l", 'wc -l "$f"'),
        ("md5sum | cut -c30-", 'md5sum "$f" | cut -c30-'),
        ("grep -H a", 'grep -H a "$f"'),
        ("grep -c a", 'grep -c a "$f"'),
        ("grep -l c", 'grep -l c "$f"'),
        ("awk '{print FILENAME, NR}'", "awk '{print FILENAME, NR}' \"$f\""),
        ("LC_ALL=C sort -r # note", 'sort -r "$f"'),
        ("wc -c 2>&1", 'wc -c "$f"'),
        ("echo {}.x {}", 'echo "$f.x" "$f"'),
        ("echo '{}' a{2}", "echo '{}' 'a{2}' \"$f\""),
        ("tr a-z A-Z", "tr a-z A-Z"),
        ("xargs echo", "xargs echo"),
        ("tee", "cat"),
        ("wc -l -", "wc -l -"),
        ("wc -l <one", "wc -l <one"),
        ("(wc -l; echo end)", "wc -l; echo end"),
        ("while read -r a _; do echo $a; done", "while read -r a _; do echo $a; done"),
        ('(echo "$PMUX_FILE")', 'echo "$f"'),
    ],
)
def test_where_the_name_goes(files, planner, mapper, meaning):
    expected = shell(f'for f; do {{ {meaning}; }} <"$f"; done; true', *files)
    assert pmux(planner, "--mapper", mapper, *files) == expected


def test_stdin_withholds_the_name(files):
    assert pmux("--stdin", "--mapper=wc -l", *files) == b"2\n1\n0\n"


def test_scripts_of_either_habit(files):
    by_name, by_stream = script("by-name", 'cat "$1"'), script("by-stream", "cat")
    assert pmux("--mapper", by_name, *files) == pmux("--mapper", by_stream, *files) == shell('cat "$@"', *files)


def test_braces_can_name_an_output(files):
    assert pmux("--mapper=tr a-z A-Z >{}.out", *files) == b""
    assert shell("cat 'sub dir/two.out'") == b"A 3\nC 4"


@planners
def test_grep_sees_past_a_nul(planner):
    write({"f": b"\0\0\0hit 1\nmiss\nhit 2\n"})
    assert pmux(planner, "--mapper=grep hit", "f") == b"\0\0\0hit 1\nhit 2\n"
    assert pmux(planner, "--reducer=grep hit | cut -d' ' -f2", "f") == b"1\n2\n"
    assert pmux(planner, "--mapper=grep -I hit", "f") == b""


def test_variables(files):
    mapper = '(echo "$PMUX_HOST $INHERITED $GIVEN $PWD"; test -n "$PMUX_JOB")'
    printed = pmux("--mapper", mapper, "--env=GIVEN=a=b c", "one", env={"INHERITED": "i"})
    assert printed.decode() == f"{socket.gethostname()} i a=b c {os.getcwd()}\n"
    assert pmux("--num-r=3", "--reducer=echo $PMUX_PARTITION", "one") == b"0\n1\n2\n"


def test_tmpdir_is_private_and_goes_with_the_job(files):
    mapper = '(echo "$TMPDIR"; stat -c %a scratch/*; mkdir "$TMPDIR/d"; touch "$TMPDIR/d/f"; chmod 0 "$TMPDIR/d")'
    place, mode = pmux("--tmp-dir=scratch", "--mapper", mapper, "one").decode().split()
    assert place.startswith(os.path.abspath("scratch") + "/") and mode == "700"
    assert os.listdir("scratch") == []


def test_shipped_files_are_on_the_path_and_in_the_working_folder(files):
    script("tools/label", 'echo "$(cat word) $1"; touch litter')
    write({"tools/word": "seen"})
    printed = pmux("--file=tools/label", "--ship-file=tools/word", "--mapper=label", "--reducer=cat - word", "one")
    assert printed.decode() == f"seen {os.path.abspath('one')}\nseen"
    assert not os.path.exists("litter")


def test_a_file_that_cannot_be_shipped(files):
    write({"x/same": "1", "y/same": "2"})
    assert "absent" in complaint(None, "--file=absent", "one")
    assert "same" in complaint(2, "--file=x/same", "--file=y/same", "one")


@pytest.mark.parametrize("how", ["shipped", "path", "function"])
def test_a_namesake_of_grep_is_not_taken_for_grep(files, how):
    script("bin/grep", "echo impostor")
    options = ["--file=bin/grep"] if how == "shipped" else []
    env = {
        "path": {"PATH": f"{os.getcwd()}/bin:{os.environ['PATH']}"},
        "function": {"BASH_FUNC_grep%%": "() { echo impostor; }"},
    }.get(how)
    assert pmux(*options, "--mapper=grep a", *files, env=env) == b"impostor\n" * 3


def test_nice(files):
    assert int(pmux("--nice=3", "--mapper=(nice)", "one")) == min(os.nice(0) + 3, 19)


def test_commands_get_ordinary_signals_and_no_stray_descriptors(files):
    mapper = "(env --list-signal-handling true 2>&1; ls /proc/self/fd)"
    assert pmux("--mapper", mapper, "one") == shell(mapper)


def test_one_slot_runs_one_task_at_a_time(files):
    assert pmux("--jobs=1", "--mapper=(mkdir lock && sleep 0.05 && rmdir lock && echo ok)", *files) == b"ok\n" * 3


def test_slots_run_together():
    names = write({f"in/{index}": "x" for index in range(4)})
    meeting = "(touch {}.here; until [ $(ls in | wc -l) = 8 ]; do sleep 0.02; done; echo met)"
    assert pmux("--jobs=4", "--timeout=60", "--mapper", meeting, *names) == b"met\n" * 4


def test_split_cuts_at_line_ends():
    write({"f": "".join(f"line {index}\n" for index in range(200_000)) + "unfinished"})
    assert pmux("--split=1k", "--mapper", script("copy", "cat"), "f") == shell("cat f")
    counts = pmux("--split=10k", "--mapper=wc -l", "f").split()
    assert len(counts) > 1 and sum(map(int, counts)) == 200_000


def test_explain_runs_nothing(files):
    plan = pmux("--explain", "--mapper=grep a | tee ran", "--reducer=sort | uniq -c", *files).decode()
    assert "grep a" in plan and "tee ran" in plan and not os.path.exists("ran")
