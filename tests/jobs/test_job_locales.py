"""Commands run in the caller's locale, on hosts that set another and on hosts that lack it."""

import os

import pytest
from harness import PMUX, complaint, execute, pmux, shell, write
from job_tools import script

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.needs("en_US.UTF-8", "de_DE.UTF-8")]
ENGLISH = {"LC_ALL": "", "LANG": "en_US.UTF-8"}
TEXT = "José Müller\nFoo\nfoo\nGoo\n1,200\n1,300\n900\nfoo\n_z 7\n"
# Stray bytes collate as equal, as do the two ways to write ŀ, so sort leaves them in input order.
TIES = b"a\xff\nb\na\xfe\na\xff\na\1\n" + "l·\nŀ\nl·\nb\n".encode()
SHOW = '(env | grep -E "^(LANG|LC_)" | LC_ALL=C sort)'


@pytest.fixture(autouse=True)
def no_other_settings(folder, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LANG", "LC_"))]:
        monkeypatch.delenv(name)
    write({"f": TEXT, "plain": "b 1\nB 22\na 3\n", "ties": TIES})


def host(setup):
    return ["--rsh", os.path.abspath(script("enter", setup))]


def german_host():
    return [*host('LANG=de_DE.UTF-8 LC_ALL=de_DE.UTF-8 LANGUAGE=de exec bash -c "$2"'), "--hosts=far"]


def bare_host(keeps="C.utf8"):
    """A host that has no other locale, unless it is named `rich`."""
    shell('mkdir -p few; [ -z "$1" ] || cp -a "/usr/lib/locale/$1" few', keeps)
    enter = f"""unshare --mount bash -ec 'mount --bind {os.getcwd()}/few /usr/lib/locale; exec bash -c "$0"' "$2" """
    return host(f'[ "$1" = rich ] && exec bash -c "$2"; exec env -u LC_ALL {enter}')


@pytest.mark.parametrize(
    "caller",
    [
        {},
        {"LANG": "C"},
        {"LC_CTYPE": "POSIX"},
        {"LC_CTYPE": "C.UTF-8"},
        {"LANG": "en_US.UTF-8", "LC_COLLATE": "C", "LANGUAGE": "en"},
    ],
)
def test_commands_see_the_callers_variables_and_no_others(caller):
    for where in ([], german_host()):
        assert pmux(*where, f"--mapper={SHOW}", "f", env=caller) == shell(f"{SHOW}", env=caller)


@pytest.mark.parametrize(
    "line",
    ["sort", "LANG=C sort", "LC_COLLATE=C sort -u", "env LC_ALL=C sort", "LANG=de_DE.UTF-8 sort -n 2>/dev/null"],
)
@pytest.mark.parametrize(
    "caller",
    [
        ENGLISH,
        {"LC_ALL": "en_US.UTF-8"},
        {"LANG": "xx_XX.UTF-8"},
        {"LC_ALL": "xx_XX.UTF-8"},
        {"LANG": "en_US.UTF-8", "LC_CTYPE": "UTF-8"},
    ],
)
def test_settings_win_as_they_do_in_the_shell(caller, line):
    line = f"grep -o '[a-z0-9,]*.' | {line}"
    done = execute(PMUX, *german_host(), "--pipe", line, "f", "f", env=caller)
    assert (done.stdout, done.stderr) == (shell(f"cat f f | {line}", env=caller), b"")


def test_env_wins_but_sorting_by_key_is_by_bytes():
    by_bytes = shell("LC_ALL=C sort f")
    assert pmux("--env=LC_COLLATE=C", "--pipe=sort", "f", env=ENGLISH) == by_bytes
    assert pmux("--sort", "--reducer=cat", "f", env=ENGLISH) == by_bytes
    assert pmux("--env=LANG=C", "--pipe=sort", "f", env={"LC_ALL": "en_US.UTF-8"}) == shell("sort f", env=ENGLISH)


@pytest.mark.parametrize(
    "line",
    ["sort | uniq -c", "sort -u", "sort -r | uniq", "sort | uniq -c | sort -rn | head -3", "sort", "sort | tail -5"],
)
def test_lines_that_collate_as_equal(line):
    assert pmux("--pipe", line, "ties", "f", "ties", env=ENGLISH) == shell(f"cat ties f ties | {line}", env=ENGLISH)
    assert pmux("--pipe", line, "-", stdin=TIES, env=ENGLISH) == shell(f"<ties {line}", env=ENGLISH)
    assert pmux("--mapper", line, "ties", "ties", env=ENGLISH) == 2 * shell(f"<ties {line}", env=ENGLISH)


@pytest.mark.needs("root")
class TestAHostThatLacksTheLocale:
    @pytest.mark.parametrize(
        "line",
        [
            "grep -i É | cut -c1-5",
            "grep -o '[0-9]*' | wc -l",
            "sed 's/\\w/\\U&/g' | awk '{print length}'",
            "LC_COLLATE=C sort -u",
            "LC_ALL=de_DE.UTF-8 grep -o '^....'",
        ],
    )
    def test_runs_what_does_not_depend_on_it(self, line):
        done = execute(PMUX, *bare_host(), "--hosts=bare", "--pipe", line, "f", env=ENGLISH)
        assert (done.stdout, done.stderr) == (shell(f"<f {line}", env=ENGLISH), b"")

    @pytest.mark.parametrize("line", ["sort", "sort | uniq -c", "grep -o '[a-z]*'", "grep -c '[a-z]$'", "sort | head"])
    def test_leaves_the_rest_to_the_caller(self, line):
        there = f"bare:{os.getcwd()}/f"
        assert pmux(*bare_host(), "--pipe", line, there, env=ENGLISH) == shell(f"<f {line}", env=ENGLISH)

    def test_or_to_another_host(self):
        output = pmux(*bare_host(), "--hosts=bare,rich", "--mapper=sort", *["f"] * 8, env=ENGLISH)
        assert output == 8 * shell("sort f", env=ENGLISH)

    @pytest.mark.parametrize("job", ["--pipe=sort", "--pipe=sort -u | wc -l", "--mapper=grep -n '[a-z]$'"])
    def test_or_fails_with_advice(self, job):
        assert "LC_ALL=C.UTF-8" in complaint(1, *bare_host(), "--hosts=bare", job, "f", env=ENGLISH)

    @pytest.mark.parametrize("keeps", ["C.utf8", ""])
    def test_takes_ranges_on_ascii(self, keeps):
        arguments = ["-nH", "[a-z]", "plain"]
        assert pmux("grep", *bare_host(keeps), "--hosts=bare", *arguments, env=ENGLISH) == b"plain:1:b 1\nplain:3:a 3\n"

    def test_says_once_that_unknown_commands_get_another(self):
        done = execute(PMUX, *bare_host(), "--hosts=bare", "--mapper=(locale charmap)", *["f"] * 9, env=ENGLISH)
        assert done.stdout == b"UTF-8\n" * 9
        assert done.stderr == b"pmux: bare lacks the locale en_US.UTF-8, so commands run in C.UTF-8 there\n"

    def test_a_caller_that_lacks_it_runs_in_c_everywhere(self):
        enter = bare_host()[1]
        rich = os.path.abspath(script("leave", f'exec nsenter --mount=/proc/{os.getpid()}/ns/mnt bash -c "$2"'))
        job = f"{PMUX} --rsh={rich} --hosts=rich --mapper='(sort)' {os.getcwd()}/f"
        assert execute(enter, "bare", job, env=ENGLISH).stdout == shell("LC_ALL=C sort f")
