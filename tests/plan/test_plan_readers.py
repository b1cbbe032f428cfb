import random
import re
import shlex
import subprocess

import pytest

from pmux.plan.locales import Locale
from pmux.plan.table import SHELL_BUILTINS, TABLE, describe
from pmux.plan.traits import Traits
from pmux.worker.wire.steps import Cut, SumField, Translate

LINES = [b"a 1 x/y\n", b"\n", b"b  22 a\n", b"a 1 x/y\n", b"\n", b"\n", b"c,3\t\xff\0z\r\n", b" 7 b"]

BY_LINE = [
    "cat -A",
    "cut -d' ' -f2- --complement",
    "grep -av a",
    "grep -aoP '\\d+'",
    "tr -s ' '",
    "tr ' ' '\\n'",
    "tr -cd 'a-z\\n'",
    "sed 's/a/\\n/g; y/b/c/'",
    "sed -n -e '/a/I{s/a/b/;p}' -e '/b/s//c/' -e '/[/]/!p'",
    "sed -E 's|([[:digit:]]+)|<\\1>|2;/^$/d'",
    "awk '$2 > 1'",
    "awk 'NF && !/b/ {print $NF, $2 / 2}'",
    "awk -v n=1 '$2 == n'",
    'awk \'BEGIN {FS = ","; OFS = "-"} {$1 = $1; print}\'',
    "awk '{for (i = 1; i <= NF; i++) print $i \"\\t1\"}'",
    "awk '{split($3, p, \"/\"); n = p[2]; if (n) print n; else next}'",
    "mawk '{printf \"%s|%d\\n\", $1, ($2 > 1)}'",
]
WHOLE_INPUT = [
    "cat -s",
    "cut -d'\n' -f1",
    "grep -c a",
    "grep -n a",
    "grep -m1 a",
    "grep -A1 a",
    "grep -z a",
    "grep -I a",
    "rev",
    "uniq",
    "tr -d '\\n'",
    "tr -s '[:space:]'",
    "tr -c a-z x",
    "sed 1d",
    "sed '$d'",
    "sed -n /a/,/b/p",
    "sed 'N;s/a/b/'",
    "sed /a/q",
    "sed '/a/s/b/c/;s//d/'",
    "awk 'NR > 1'",
    "awk '!seen[$0]++'",
    "awk '/a/,/b/'",
    "awk '{print last; last = $1}'",
    "awk '{n = n + 1; print n}'",
    "awk '/a/ {x = $1} {print x}'",
    "awk '{if ($2) x = $1; print x}'",
    "awk '{$2 && split($1, p); print p[1]}'",
    "awk '{for (i = 1; i <= NF; i++) x = $i; print x}'",
    "awk -v n=1 '{print n++}'",
    "awk -v RS= 1",
    "awk '{FS = \",\"; print $1}'",
    "awk 'BEGIN {ORS = \"\"} 1'",
    "awk '{printf \"%s\", $1}'",
    "awk '{printf \"a\\\\n\"}'",
    "awk '{print; exit}'",
    "awk 'END {print 1}'",
]
UNKNOWN = [
    "sed -i s/a/b/",
    "sed 's/a/b/w out'",
    "sed s/a/b/e",
    "sed 'r other'",
    "sed -n F",
    "sed -f script",
    "awk '{print > \"out\"}'",
    "awk '{print $1 | \"sort\"}'",
    "awk '{system($1)}'",
    "awk '{print FILENAME}'",
    "awk '{getline x < \"f\"}'",
    "awk 'rand() < 0.5'",
    'awk \'{if ($1) /"/; system("x"); /"/}\'',
    "awk -i inplace 1",
    "sort -o out",
    "sort -R",
    "sort -k1R",
    "uniq in out",
    "tail -f",
    "head -v",
    "grep -r a",
    "grep --include=x a",
    "grep -f -",
    "md5sum -c",
    "gzip -d",
    "perl -ne print",
]


def traits(command: str) -> Traits:
    name, *args = shlex.split(command)
    return describe(name, args, Locale())


def run(argv: list[str], data: bytes) -> bytes:
    done = subprocess.run(argv, input=data, capture_output=True, env={"LC_ALL": "C"})
    assert done.returncode == 0 or argv[0] == "grep", (argv, done.stderr)
    return done.stdout


@pytest.mark.parametrize("command", BY_LINE)
def test_line_by_line_commands_can_be_fed_one_line_at_a_time(command: str) -> None:
    assert traits(command).by_line and traits(command).known
    argv = shlex.split(command)
    assert b"".join(run(argv, line) for line in LINES) == run(argv, b"".join(LINES))


@pytest.mark.parametrize("command", WHOLE_INPUT)
def test_commands_that_need_their_whole_input(command: str) -> None:
    found = traits(command)
    assert found.known and not found.by_line and not found.may_write


@pytest.mark.parametrize("command", UNKNOWN)
def test_commands_that_may_do_more_than_filter(command: str) -> None:
    assert not traits(command).known and not traits(command).by_line


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cut -d' ' -f9", Cut(((9, 9),), b" ")),
        ("cut -sf7-,2,-1,9", Cut(((1, 2), (7, 0)), b"\t", True)),
        ("cut -c2-5,3", Cut(((2, 5),))),
        ("cut -f0", None),
        ("cut -f3-2", None),
        ("cut -b1 -d,", None),
        ("cut -dab -f1", None),
        ("awk '$1 == 010'", None),
    ],
)
def test_built_in_forms(command: str, expected: Cut | None) -> None:
    assert traits(command).builtin == expected


def test_cutting_by_characters_is_built_in_only_where_they_are_bytes() -> None:
    assert describe("cut", ["-c1"], Locale("utf8")).builtin == Cut(((1, 1),), ascii_only=True)
    assert describe("cut", ["-b1"], Locale("utf8")).builtin == Cut(((1, 1),))


def test_sums() -> None:
    assert traits("awk '{s += $10} END {print s}'").sums == SumField(10)
    assert traits("awk -F, '{t+=$2}END{printf \"%d\\n\", t / 1024}'").sums == SumField(2, b",")
    for program in [
        "{s += $1} END {print s / NR}",
        "{s += $1} END {print $0}",
        "/a/ {s += $1} END {print s}",
    ]:
        assert describe("awk", [program], Locale()).sums is None


def test_translations_agree_with_tr() -> None:
    rng = random.Random(3)
    pieces = [
        *"abz-[]:*\\ ",
        "a-z",
        "A-Z",
        "z-a",
        "\\n",
        "\\n",
        "\\0",
        "\\101",
        "\\400",
        "\\t-\\r",
        "\\200-\\377",
    ]
    pieces += ["[:upper:]", "[:lower:]", "[:space:]", "[:alpha:]", "[:punct:]", "[:cntrl:]", "[x*]"]
    data = bytes(range(256)) + b"\n\n\naa  \n"
    checked = 0
    while checked < 400:
        sets = ["".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(rng.randint(1, 2))]
        args = [*rng.sample(["-c", "-d", "-s"], rng.randint(0, 2)), "--", *sets]
        step = describe("tr", args, Locale()).builtin
        if isinstance(step, Translate):
            checked += 1
            expected = data.translate(step.table, step.delete)
            for byte in step.squeeze:
                expected = re.sub(b"(\\x%02x)+" % byte, rb"\1", expected)
            assert run(["tr", *args], data) == (re.sub(b"\n+", b"\n", expected) if step.squeeze_newlines else expected)


@pytest.mark.parametrize(
    ("options", "by_count"),
    [
        ("-rn", -1),
        ("-n", 1),
        ("-k1,1nr -k2", -1),
        ("-r -k1n", 1),
        ("-nr -k1", -1),
        ("-nk2", 0),
        ("-t1 -n", 0),
        ("-r", 0),
    ],
)
def test_sorts_that_order_by_count(options: str, by_count: int) -> None:
    order = traits(f"sort {options}").order
    assert order is not None and order.by_count == by_count


@pytest.mark.parametrize("options", ["-sn", "-un", "-u -k1,1", "-fu", "-g", "-m"])
def test_sorts_that_can_see_the_order_of_their_input(options: str) -> None:
    assert traits(f"sort {options}").order is None


def test_every_entry_of_the_table_survives_odd_arguments() -> None:
    rng = random.Random(4)
    pieces = [*"-{}()[]/\\\"';,$1 sfek=", "--", "-e", "-n", "print", "printf", "END", "for", "+="]
    for name in TABLE:
        for _ in range(300):
            args = ["".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(rng.randint(0, 3))]
            found = describe(name, args, Locale("utf8"))
            assert found.known or not (found.by_line or found.builtin or found.role), (name, args)


def test_the_shell_builtins_are_those_of_bash() -> None:
    assert set(run(["bash", "-c", "compgen -b"], b"").decode().split()) <= SHELL_BUILTINS
