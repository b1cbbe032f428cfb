"""Which files a job reads, and in what order."""

import os
import time

import pytest
from harness import PMUX, complaint, execute, pmux, shell, write
from job_tools import numbers

pytestmark = pytest.mark.usefixtures("folder")

ODD_NAMES = ["a b", "it's", 'say "x"', "$(touch pwned)", "`touch pwned`", "x;touch pwned", "two\nlines", "*", "{}"]
ODD_NAMES += ["-n", "--help", "k=v", "back\\slash", "é", os.fsdecode(b"\xff\xfe"), "~", "#c", "h:x", "%s", "&1"]


def test_a_folder_is_read_recursively_in_name_order():
    write({"d/z": "4\n", "d/m/b": "3\n", "d/m/a": "2\n", "d/.hidden": "1\n"})
    os.mkfifo("d/pipe")
    os.symlink(".", "d/loop")
    assert pmux("d") == b"1\n2\n3\n4\n"


def test_arguments_keep_their_order_and_their_repeats():
    write({"a": "a\n", "b": "b\n", "empty": ""})
    assert pmux("b", "empty", "a", "b") == b"b\na\nb\n"


def test_a_named_link_is_followed():
    write({"d/a": "a\n"})
    os.symlink("d/a", "to-file")
    os.symlink("d", "to-folder")
    assert pmux("--tag", "to-file", "to-folder") == b"to-file:a\nto-folder/a:a\n"


@pytest.mark.parametrize("mapper", ["cat", "grep .", "awk '{print $1}'", "sed -n 1p", "head -1", "cat {}", "(cat)"])
@pytest.mark.parametrize("planner", ["--optimize", "--no-optimize"])
def test_a_name_never_becomes_syntax(mapper, planner):
    write({name: f"{index}\n" for index, name in enumerate(ODD_NAMES, 1)})
    assert pmux(planner, "--mapper", mapper, "--", *ODD_NAMES).decode() == numbers(len(ODD_NAMES))
    assert not os.path.exists("pwned")


@pytest.mark.parametrize("options", [[], ["--reducer=cat"], ["--no-optimize"], ["--split=1k"]])
def test_data_is_bytes(options):
    data = b"\xef\xbb\xbfbom\r\n" + bytes(range(256)) + b"x" * 3_000_000 + b"\n\n\0\n"
    write({"f": data})
    assert pmux(*options, "f", "f") == data * 2


def test_lists_of_names():
    write({"a": "a\n", "b c": "b\n", "d\ne": "d\n", "list": "b c\na\n"})
    assert pmux("--files-from=list") == b"b\na\n"
    assert pmux("--files-from=-", "--null", stdin=b"d\ne\0a\0") == b"d\na\n"
    assert "--null" in complaint(2, "--files-from=-", stdin=b"a\0")
    assert "no-list" in complaint(1, "--files-from=no-list")


def test_an_empty_list_is_a_job_but_no_name_is_a_mistake():
    assert pmux("--files-from=/dev/null", "--reducer=wc -l") == b"0\n"
    assert "no input" in complaint(2, "--mapper=cat")


def test_more_files_than_a_command_line_holds():
    write({f"many/{'long-' * 40}{index:05}": f"{index}\n" for index in range(12_000)})
    assert pmux("--mapper=sed s/x/y/", "--expand-glob", "many/*").decode() == numbers(12_000, 0)


def test_globs():
    write({"l/a.log": "a\n", "l/x/y/b.log": "b\n", "l/c.txt": "c\n", "l/.d.log": "d\n"})
    assert pmux("--expand-glob", "l/*.log") == b"a\n"
    assert pmux("--expand-glob", "l/**/*.log") == b"a\nb\n"
    assert "l/*.gz" in complaint(1, "--expand-glob", "l/*.log", "l/*.gz")
    assert "l/*.log" in complaint(1, "l/*.log")


def test_filters_and_order_by_age():
    names = write({"l/app.log": "new\n", "l/app.log.1": "mid\n", "l/app.log.2": "old\n", "l/notes": "notes\n"})
    for name, hours in zip(names, (0, 30, 60, 90), strict=True):
        os.utime(name, (time.time() - hours * 3600,) * 2)
    assert pmux("--include=app.*", "--order=mtime", "l") == b"old\nmid\nnew\n"
    assert pmux("--exclude=*.[12]", "l") == b"new\nnotes\n"
    assert pmux("--newer=2d", "l") == b"new\nmid\n"
    assert pmux("--newer=24h", *names) == b"new\n"


def test_its_own_files_are_not_picked_up():
    write({"a": "a\n"})
    for _ in range(2):
        pmux("--cache", "--root-dir=state", "--tmp-dir=scratch", "--output=result", ".")
    assert shell("cat result; rm result") == b"a\n"
    assert shell('"$1" --root-dir=state . >printed; cat printed', PMUX) == b"a\n"


def test_a_missing_file_fails_the_job_before_any_task():
    write({"a": "a\n"})
    os.symlink("nowhere", "dangling")
    text = complaint(1, "--mapper=(touch ran)", "a", "absent", "dangling")
    assert "absent" in text and "dangling" in text and not os.path.exists("ran")


@pytest.mark.parametrize("closed", ["d/secret", "d/inner"])
def test_an_unreadable_input_fails_the_job_before_any_task(unprivileged_pmux, closed):
    write({"d/a": "a\n", "d/inner/b": "b\n", "d/secret": "s\n"})
    os.chmod(closed, 0)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    done = execute(*nobody, unprivileged_pmux, "--root-dir=state", "--mapper=(touch ran)", "d", status=1)
    assert closed.encode() in done.stderr and not os.path.exists("ran")


def test_standard_input_takes_its_place_among_the_files():
    write({"a": "a\n"})
    assert pmux("a", "-", "a", stdin=b"piped\n") == b"a\npiped\na\n"
    assert pmux("--pipe=wc -l", "-", stdin=b"") == b"0\n"


@pytest.mark.parametrize("command", ["grep 7 | sort -r | head -3", "sed -n '$='", "cut -c1 | sort | uniq -c"])
@pytest.mark.parametrize("feed", ['cat f | "$@" -', '"$@" - <f', 'gzip <f | "$@" -', '"$@" <(cat f)'])
def test_streams(command, feed):
    write({"f": numbers(400_000)})
    assert shell(feed, PMUX, "--pipe", command) == shell(f"cat f | {command}")


def test_standard_input_goes_on_from_where_it_stands():
    write({"f": "header\nbody\n"})
    assert shell('{ read -r _; "$1" -; } <f', PMUX) == b"body\n"


def test_standard_input_is_left_alone_unless_it_is_named():
    write({"a": "a\n"})
    assert shell('"$1" --mapper="(cat)" --reducer="(cat)" a; cat', PMUX, stdin=b"rest\n") == b"a\nrest\n"


def test_a_retry_reads_standard_input_again():
    mapper = "(cat; mkdir tried 2>/dev/null && exit 9; true)"
    assert pmux("--retries=1", "--mapper", mapper, "-", stdin=b"x\n") == b"x\n"


def test_an_endless_stream_ends_when_head_has_enough():
    assert shell('yes | "$1" --pipe "grep y | head -2" -', PMUX) == b"y\ny\n"


def test_a_file_that_states_no_size():
    assert pmux("--mapper=grep .", "/proc/version") == shell("cat /proc/version")


def test_a_local_name_wins_over_a_host():
    write({"web1:/log": "local\n"})
    assert pmux("web1:/log") == b"local\n"


@pytest.mark.parametrize("glob", ["g/[^a]", "g/[!a]", "g/[[:digit:]b]", "g/[]a]", "g/[^]a]", "g/[*]"])
def test_globs_mean_what_they_do_in_bash(glob):
    write({f"g/{name}": f"{name}\n" for name in "ab1^]*"})
    assert pmux("--expand-glob", glob) == shell(f"LC_ALL=C; cat {glob}")


@pytest.mark.parametrize("names", [["-", "-"], ["-", "/dev/stdin"], ["--retries=1", "-", "-"]])
def test_a_stream_that_is_named_twice_is_read_once(names):
    text = shell("seq 900000")
    assert pmux(*names, stdin=text) == text


def test_a_folder_of_links_is_not_taken_for_empty():
    shell("mkdir -p links/inner empty; echo x >log; ln -s ../../log links/inner/log")
    assert "only links" in complaint(1, "links")
    assert "only links" in complaint(2, "grep", "x", "links")
    assert pmux("--follow-links", "links", "empty") == b"x\n"


@pytest.mark.parametrize("glob", ["w/*/a.log", "w/*/*.log", "w/**/a.log", "w/**", "w/s*/deep/*"])
def test_a_glob_names_the_folder_that_it_cannot_enter(unprivileged_pmux, glob):
    write({"w/open/a.log": "x\n", "w/shut/a.log": "x\n", "w/shut/deep/a.log": "x\n", "w/some/deep/a.log": "x\n"})
    os.chmod("w/shut", 0o700)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", f"HOME={os.getcwd()}"]
    done = execute(*nobody, unprivileged_pmux, "--expand-glob", glob, status=1)
    assert b"w/shut" in done.stderr and b"Permission denied" in done.stderr and not done.stdout


def test_files_that_are_left_out_do_not_hide_a_folder_of_links():
    shell("mkdir links pods; echo x >log; ln -s ../log links/a.log; touch links/.keep pods/.keep; ln -s ../links pods")
    assert "only links" in complaint(1, "links")
    write({"links/README": "text\n"})
    for name in ("links", "pods"):
        assert "only links" in complaint(1, "--include=*.log", name)
    assert pmux("--include=*.gz", "links") == b""


def test_two_stars_do_not_pass_through_links():
    write({"l/2026/a.log": "a\n", "l/2026/d/b.log": "b\n", "far/c.log": "c\n", "far/deep/d.log": "d\n"})
    shell("ln -s 2026 l/current; ln -s ../far l/far")
    assert pmux("--expand-glob", "l/**/*.log") == b"a\nb\nc\n"
    assert pmux("--expand-glob", "l/current/**/*.log") == b"a\nb\n"
    assert pmux("--expand-glob", "**/*.log") == shell("shopt -s globstar; cat **/*.log") == b"c\nd\na\nb\n"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("members", ["[:alpha:]", "[:upper:]", "[:lower:][:digit:]", "[:punct:]"])
def test_classes_in_globs_follow_the_locale(locale, members):
    write({f"l/{name}.log": f"{name}\n" for name in "aZéÉя中1_€"})
    glob, env = f"[{members}].log", {"LC_ALL": locale}
    expected = shell(f"cat l/{glob}", env=env)
    assert pmux("--expand-glob", f"l/{glob}", env=env) == pmux("--include", glob, "l", env=env) == expected
