"""What a command is taken to depend on: the planner's words, looked up as a worker would."""

import os
import random
import shutil

import pytest

from pmux.plan import mentions
from pmux.worker.files import dependencies


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("x", "a b", "sub/y", "bin/tool", "home/z", "app.log"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("one\n")
    return {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "HOME": f"{tmp_path}/home", "DIR": "sub", "WHO": "ann"}


def digest(text, environment):
    return dependencies.digest(*mentions.in_text(text), environment)


def notices(text, name, environment):
    before = digest(text, environment)
    with open(name, "w") as file:
        file.write("two\n")
    return digest(text, environment) != before


READERS = {
    "x": [
        *("grep -f x", "grep -fx", "grep -vFfx", "grep -vFf x", "grep --file=x", "grep --file x", "grep -e a x"),
        *("awk -f x", "awk -fx", "sed -n -f x", "sed '1r x'", "./x", "python3 x", "jq --slurpfile a x .", "join - x"),
        *("env A=b nice -n 5 ./x", "bash -euo pipefail x", "sh -c 'cat | grep -f x'", "tr a b <x", "cut -f1|./x"),
        *("grep $(cat x)", 'grep "$(cat x)"', "grep `cat x`", 'grep "$(<x)"', "grep -f <(sort x)", "tool --list=x"),
        *("""awk 'BEGIN{while((getline l <"x")>0) s[l]}'""", "awk -v f=x 'BEGIN{getline <f}'", "CONF=x tool"),
        *("""python3 -c 'print(open("x").read())'""", "F=x; grep -f $F", "grep -f ${NONE:-x}", "grep \\\n -f x"),
        *("tool grep x", "tool echo x", "awk 'NR==FNR{a[$1];next} $1 in a' x -", "env -S 'grep -f x'"),
    ],
    "a b": ["grep -f 'a b'", 'grep -f "a b"', "grep -f a\\ b", """sh -c 'grep -f "a b"'"""],
    "sub/y": [
        *('grep -f "$DIR/y"', "grep -f ${DIR}/y", 'grep -f "$DIR"/y', "cd sub && ./y", "cat sub/*", "D=sub; $D/y"),
        *('grep "$(cat "$DIR/y")"', """sh -c 'grep -f "$DIR/y"'"""),
    ],
    "bin/tool": ["tool", "nice tool -v", "xargs -n1 tool", "sh -c tool", """awk '{system("tool " $1)}'"""],
    "home/z": ["grep -f ~/z", 'grep -f "$HOME/z"', "~/z"],
}


@pytest.mark.parametrize(("name", "text"), [(name, text) for name in READERS for text in READERS[name]])
def test_a_file_that_is_read_counts(environment, name, text):
    assert notices(text, name, environment)


@pytest.mark.parametrize(
    "text",
    [
        *("cat >>app.log", "tool 2>app.log", "tee -a app.log", "grep app.log", "grep -c -e app.log", "tr -d '*'"),
        *("grep -A 2 -- app.log", "LC_ALL=C nice grep -F app.log", "sed s/app.log/x/", "echo app.log", "tool '*.log'"),
        *("""awk '$1=="app.log"'""", "awk -v f=app.log '$1==f'", """awk '{getline; print >>"app.log"}'"""),
        *("L=app.log; tool >>$L", "sh -c 'tool >>app.log'", "tool # app.log", "sh -c 'grep app.log'"),
        """python3 -c 'open("app.log", "a").write("x")'""",
    ],
)
def test_a_pattern_or_a_file_that_is_written_does_not(environment, text):
    assert not notices(text, "app.log", environment)


@pytest.mark.parametrize(
    "text",
    [
        *("grep $WHO", 'grep "${WHO:-x}"', """awk '$1==ENVIRON["WHO"]'""", "jq env.WHO", "jq '$ENV.WHO'"),
        *("""jq '$ENV["WHO"]'""", "perl -ne 'print $ENV{WHO}'", """python3 -c 'os.environ.get("WHO")'"""),
        *('awk "\\$1==ENVIRON[\\"WHO\\"]"', "printenv WHO", "sh -c 'grep $WHO'"),
    ],
)
def test_a_variable_counts(environment, text):
    assert digest(text, environment) != digest(text, {**environment, "WHO": "bob"})
    assert digest(text, environment) == digest(text, {**environment, "OTHER": "bob"})


def test_an_argument_list_is_not_expanded(environment):
    found = mentions.joined([mentions.in_argv(["env", "bash", "-c", "$DIR/y"]), mentions.in_argv(["cat", "a b", "*"])])
    assert {path for name in found.files for path in dependencies.paths(name, environment)} == {"sub/y", "a b"}
    assert found.variables == ("DIR",)


def test_copies_scratch_and_system_programs_make_no_difference(environment):
    text = 'sort -T "$TMPDIR" | ./x /dev/stdin /proc/uptime'
    before = digest(text, {**environment, "TMPDIR": "a"})
    os.replace(shutil.copy("x", "copy"), "x")
    assert digest(text, {**environment, "TMPDIR": "b"}) == before
    assert dependencies.paths("sort", environment) == dependencies.paths("/proc/uptime", environment) == []


def test_a_change_amid_a_large_file_counts(environment):
    os.truncate("x", 1 << 30)
    os.utime("x", (1, 1))
    before = digest("grep -f x", environment)
    with open("x", "r+b") as file:
        file.seek(1 << 29)
        file.write(b"!")
    assert digest("grep -f x", environment) != before


def test_any_text_is_accepted(environment):
    chance = random.Random(1)
    pieces = [*" \n'\"\\$`(){}<>|&;#~*[=\0é\udcff", "sh ", "-S ", "grep ", "-f", "A=", "$A", "${A:-", "cd ", "open"]
    for _ in range(2000):
        assert len(digest("".join(chance.choices(pieces, k=12)), environment)) == 64
