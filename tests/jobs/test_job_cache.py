"""--cache gives what a fresh run would, and maps only what it must."""

import contextlib
import os
import random
from pathlib import Path

import pytest
from harness import PMUX, complaint, eventually, pmux, shell, write
from job_tools import at_gate, finished, gate, lines_in, numbers, script, started

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def files(folder):
    return write({name: f"{name}1\n{name}2\n" for name in "abc"})


def mapped(*arguments, **settings):
    """A cached job's output, and the lines that its mapper was given."""
    Path("seen").write_text("")
    output = pmux("--cache", f"--mapper=tee -a {os.getcwd()}/seen", *arguments, **settings)
    return output.decode(), sorted(lines_in("seen"))


def entries():
    return [path for path in Path.home().glob(".pmux/cache/**/*") if path.is_file()]


def test_only_new_and_changed_files_are_mapped(files):
    everything = "a1\na2\nb1\nb2\nc1\nc2\n"
    assert mapped(*files) == (everything, everything.split())
    assert mapped(*files) == (everything, [])
    write({"b": "B\n", "d": "d\n"})
    assert mapped(*files, "d") == ("a1\na2\nB\nc1\nc2\nd\n", ["B", "d"])


def test_content_decides(files):
    mapped("a")
    os.utime("a", (1, 1))
    assert mapped("a") == ("a1\na2\n", [])
    write({"a": "x1\nx2\n"})
    os.utime("a", (1, 1))
    assert mapped("a") == ("x1\nx2\n", ["x1", "x2"])


def test_only_appended_lines_are_mapped():
    write({"log": "1\n2\nhal"})
    mapped("--split=1m", "log")
    shell("printf 'f\\n3\\n' >>log")
    assert mapped("--split=1m", "log") == ("1\n2\nhalf\n3\n", ["3", "half"])


def test_a_renamed_log_is_mapped_again_only_if_its_name_shows(files):
    for mapper in ("grep 1", "grep -H 1"):
        pmux("--cache", "--mapper", mapper, "a")
    os.rename("a", "a.1")
    assert " 1 cache hits" in complaint(0, "--cache", "--stats", "--mapper=grep 1", "a.1")
    assert pmux("--cache", "--mapper=grep -H 1", "a.1") == b"a.1:a1\n"


@pytest.mark.parametrize(
    "options", [["--tag"], ["--mapper=wc -l"], ["--mapper=(echo $PMUX_FILE)"], ["--mapper=awk '{print FILENAME}'"]]
)
def test_twins_keep_their_own_names(options):
    twins = write({"x": "same\n", "y": "same\n"})
    assert pmux("--cache", "--jobs=1", *options, *twins) == pmux(*options, *twins)


def test_the_locale_variables_and_shipped_files_are_part_of_the_key():
    write({"f": "é\n"})
    for locale, length in (("C", b"3\n"), ("C.UTF-8", b"2\n")):
        assert pmux("--cache", "--stdin", "--mapper=wc -m", "f", env={"LC_ALL": locale}) == length
    for word in ("one", "two"):
        assert pmux("--cache", "--env=WORD", "--mapper=(echo $WORD)", "f", env={"WORD": word}).decode() == f"{word}\n"
        script("say", f"echo {word}")
        assert pmux("--cache", "--file=say", "--mapper=say", "f").decode() == f"{word}\n"


def test_a_failure_is_not_kept(files):
    mapper = "--mapper=(head -1; test -e mended)"
    complaint(1, "--cache", mapper, "a")
    pmux("--cache", "--ok-exit=1", mapper, "a")
    complaint(1, "--cache", mapper, "a")


def test_an_interrupted_job_resumes(files):
    job = ["--cache", "--jobs=1", f"--mapper=(if [ $PMUX_FILE = c ]; then {gate()}; fi; tee -a seen)", *files]
    with started(*job) as first:
        at_gate()
        first.terminate()
        first.wait()
    os.mkdir("go")  # a new file that the mapper names would make it another mapper
    assert pmux(*job) == shell("cat a b c") == shell("cat seen")


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:9] + b"?" + data[10:]])
def test_damaged_entries_are_made_again(files, damage):
    fresh = mapped(*files)
    for entry in entries():
        entry.write_bytes(damage(entry.read_bytes()))
    assert mapped(*files) == fresh
    assert mapped(*files) == (fresh[0], [])


def test_overlapping_runs_and_a_clearing():
    names = write({f"f{index}": numbers(5000, index) for index in range(30)})
    expected = shell('grep -h 7 "$@"', *names)
    with contextlib.ExitStack() as stack:
        arguments = ["--cache", "--cache-size=200k", "--mapper=grep 7", *names]
        runs = [stack.enter_context(started(*arguments)) for _ in range(4)]
        eventually(lambda: os.path.exists(Path.home() / ".pmux/cache"))
        pmux("cache", "clear")
        assert [finished(run) for run in runs] == [(0, expected, "")] * 4


def test_the_size_is_capped():
    names = write({f"f{index}": numbers(20_000, index) for index in range(20)})
    assert pmux("--cache", "--cache-size=500k", *names) == shell('cat "$@"', *names)
    assert 0 < sum(entry.stat().st_size for entry in entries()) <= 500 << 10


def test_info_and_clear(files):
    assert b" 0 entries" in pmux("cache", "info")
    fresh = mapped(*files)
    assert b" 0 entries" not in pmux("cache", "info")
    pmux("cache", "clear")
    assert entries() == [] and mapped(*files) == fresh


def test_standard_input_is_never_mistaken_for_earlier_input():
    for word in ("one", "two"):
        assert shell('echo "$2" | "$1" --cache -', PMUX, word).decode() == f"{word}\n"


COMMANDS = [
    "grep 1",
    "cut -c1 | sort | uniq -c",
    "sort -n",
    "grep -c 2",
    "tr -s '\\n'",
    "tail -3",
    "sort -rn | head -4",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_log_with_a_random_history(command):
    rng = random.Random(command)

    def text():
        return "".join(rng.choices("12\n", k=rng.choice([0, 1, 30, 3000])))

    write({"logs/log": text()})
    for step in range(10):
        event = rng.choice(["append", "append", "append", "rewrite", "rotate", "compress"])
        if event in ("rotate", "compress"):
            shell(f"mv logs/log logs/old{step}" + f"; gzip logs/old{step}" * (event == "compress"))
        with open("logs/log", "w" if event == "rewrite" else "a") as log:
            log.write(text())
        expected = shell(f'for f in logs/*; do zcat -f "$f" | grep ""; done | {command}; true')
        assert pmux("--cache", "--pipe", command, "logs") == expected, (step, event)
