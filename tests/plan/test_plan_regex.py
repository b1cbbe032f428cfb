"""Generated patterns and sed scripts, built in, against GNU grep and sed."""

import os
import random
import subprocess

import pytest

from pmux.plan.locales import read_locale
from pmux.plan.table import describe
from pmux.worker.process.locales import look_up
from pmux.worker.stages import stage_for
from pmux.worker.stages.stream import Surroundings
from pmux.worker.wire.steps import Builtin, Command, Grep, NonEmpty

SEED = os.environ.get("SEED", "")
ATOMS = [
    *"aabbcAiI1 -_.",
    "[a-z]",
    "[^:]",
    "[:a]",
    "[^0-9]",
    r"\.",
    "[ab]",
    "[^a]",
    "[a-c]",
    "[0-9]",
    "[]a]",
    "[^ ]",
    "[a-]",
    r"[\.]",
    r"\w",
    r"\W",
]
ATOMS += [r"\s", r"\S", "[[:upper:]]", "[^[:lower:]]", "[[:space:][:digit:]]", "[[:punct:]]"]
NEAR_MISSES = [
    *"^$*+?{}()|",
    r"\b",
    r"\<",
    r"\>",
    r"\1",
    r"\1",
    r"\1",
    r"\{",
    r"\(",
    r"\+",
    "[",
    "[:a:]",
    "[A-z]",
    "é",
    "{,2}",
]


def builtin(*args: str, locale: str = "C", name: str = "grep") -> Builtin | None:
    return describe(name, args, read_locale({"LC_ALL": locale}, look_up)).builtin


def random_pattern(rng: random.Random, escape: str, depth: int = 0) -> str:
    def operator(text: str) -> str:
        return "".join(escape + char if char in "(){}|+?" else char for char in text)

    pattern = ""
    for _ in range(rng.randint(1, 3)):
        if depth < 2 and rng.random() < 0.2:
            pattern += operator("(") + random_pattern(rng, escape, depth + 1) + operator(")")
        else:
            pattern += rng.choice(NEAR_MISSES if rng.random() < 0.05 else ATOMS)
        if rng.random() < 0.35:
            pattern += operator(rng.choice(["*", "+", "?", "{2}", "{1,3}", "{2,}", "{0,2}"]))
    if depth == 0:
        pattern = rng.choice(["", "", "", "^", r"\b"]) + pattern + rng.choice(["", "", "", "$", r"\b"])
    return pattern + (operator("|") + random_pattern(rng, escape, depth) if rng.random() < 0.2 else "")


class Declined(Exception):
    pass


def decline(command, text):
    raise Declined


def apply(step: Builtin, data: bytes) -> bytes | None:
    stage = stage_for(Command("", "", builtin=step), Surroundings(0, "", False, decline))
    try:
        return b"".join(map(bytes, stage(iter([data]))))
    except Declined:
        return None


def random_texts(rng: random.Random) -> list[bytes]:
    """From the most awkward to plain ASCII."""
    plain = [char.encode() for char in "aaaabbbcAB11  -_.]\\+(\t\r\0iIlw"]
    rare = [char.encode() for char in "\u212a\u0131\u00a0²·"]
    alphabets = [[*plain, b"\xff", b"\xc3"], [*plain, *rare, "é".encode()], [*plain, "é".encode(), "я".encode()], plain]
    sizes = [(alphabet, lines) for alphabet in alphabets for lines in (1, 1, 2, 20, 150)]
    return [b"".join(b"".join(rng.choices(a, k=rng.randint(0, 9))) + b"\n" for _ in range(n)) for a, n in sizes]


def check(name: str, args: list[str], locale: str, step: Builtin, texts: list[bytes]) -> None:
    taken = {text: output for text in texts if (output := apply(step, text)) is not None}
    assert texts[-1] in taken or "-aP" in args or "é" in "".join(args), args
    real = subprocess.run([name, *args], input=b"".join(taken), capture_output=True, env={"LC_ALL": locale})
    assert real.returncode < (2 if name == "grep" else 1), args
    assert b"".join(taken.values()) == real.stdout, (args, step)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "en_US.UTF-8", "sv_SE.UTF-8", "tr_TR.UTF-8"])
@pytest.mark.parametrize("seed", range(2))
def test_translations_agree_with_grep(seed: int, locale: str) -> None:
    rng = random.Random(f"{SEED}{seed} {locale}")
    texts = random_texts(rng)
    checked = 0
    while checked < 250:
        syntax = rng.choice("EEEGGF")
        flags = [
            f"-{flag}" for flag, chance in zip("oivwx", (0.5, 0.2, 0.1, 0.1, 0.1), strict=True) if rng.random() < chance
        ]
        args = [f"-a{syntax}", *flags]
        for _ in range(rng.choice([1, 1, 1, 2])):
            args += ["-e", random_pattern(rng, "\\" if syntax == "G" else "")]
        grep = builtin(*args, locale=locale)
        if not isinstance(grep, Grep):
            continue
        checked += 1
        check("grep", args, locale, grep, texts)


PERL_ATOMS = [
    *"aabbcA1 -_.é",
    r"\d",
    r"\D",
    r"\w",
    r"\W",
    r"\s",
    r"\S",
    r"[\w.]",
    r"[^\s_]",
    "[^a]",
    "[^:]",
    "[.]",
    r"[\]-a]",
    r"\t",
]


def random_perl(rng: random.Random, depth: int = 0) -> str:
    pattern = ""
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.2:
            pattern += rng.choice(["^", "$", r"\b", r"\B", r"\K", r"\K", r"\K", *NEAR_MISSES[:8]])
        if depth < 2 and rng.random() < 0.25:
            pattern += rng.choice(["(", "(?:", "(?=", "(?!", "(?<=", "(?<!"]) + random_perl(rng, depth + 1) + ")"
        else:
            pattern += rng.choice(PERL_ATOMS)
        if rng.random() < 0.35:
            pattern += rng.choice(["*", "+", "?", "{2}", "{1,3}"]) + rng.choice(["", "", "?", "+"])
    return pattern + ("|" + random_perl(rng, depth) if rng.random() < 0.15 else "")


def perl_arguments(rng: random.Random) -> list[str]:
    return ["-aP", *rng.choice([[], ["-o"], ["-o"], ["-v"], ["-oi"]]), "-e", random_perl(rng)]


def sed_command(rng: random.Random, escape: str, prints: bool, depth: int = 0) -> str:
    def pattern() -> str:
        return rng.choice(["", "", "", ".*", r"\t*"]) + random_pattern(rng, escape) + rng.choice(["", "", "", ".*"])

    address = f"/{pattern()}/{rng.choice(['', '', '!', 'I'])}" if rng.random() < 0.3 else ""
    kind = rng.choice("sssssp{" if prints else "sssssdy{")
    if kind == "{" and depth < 2:
        first = sed_command(rng, escape, False, depth + 1)
        return f"{address}{{{first};{sed_command(rng, escape, prints, depth + 1)}}}"
    if kind == "y":
        return address + rng.choice(["y/ab/ba/", r"y/ \t/_,/", r"y/a/\n/", "y/a/bc/"])
    if kind != "s":
        return address + kind
    old = "" if address and rng.random() < 0.2 else pattern()
    if rng.random() < 0.5:
        old = "".join(f"{escape}({random_pattern(rng, escape, 1)}{escape})" for _ in range(2))
    pieces = ["x", "é", "$", "${1}", "&", r"\&", r"\\", r"\/", r"\n", r"\t", r"\U", *[r"<\1>", r"[\2]"] * 4, r"\3"]
    new = "".join(rng.choices(pieces, k=rng.randint(0, 3)))
    return f"{address}s/{old}/{new}/{rng.choice(['', '', 'g', 'g', 'I', '2'])}{'p' * prints}"


def sed_arguments(rng: random.Random) -> list[str]:
    extended, quiet, count = rng.random() < 0.5, rng.random() < 0.3, rng.choice([1, 1, 1, 2, 3])
    args = ["-E"] * extended + ["-n"] * quiet
    for number in range(1, count + 1):
        args += ["-e", sed_command(rng, "" if extended else "\\", quiet and number == count)]
    return args


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "en_US.UTF-8"])
@pytest.mark.parametrize(("name", "arguments"), [("grep", perl_arguments), ("sed", sed_arguments)])
def test_generated_commands_agree(name: str, arguments, locale: str) -> None:
    rng = random.Random(f"{SEED} {locale}")
    texts, checked = random_texts(rng), 0
    while checked < 300:
        args = arguments(rng)
        if step := builtin(*args, locale=locale, name=name):
            checked += 1
            check(name, args, locale, step, texts)


def ambiguous_pattern(rng: random.Random, depth: int = 0) -> str:
    pattern = ""
    for _ in range(rng.randint(1, 3)):
        if depth < 2 and rng.random() < 0.45 - depth / 4:
            pattern += "(" + "|".join(ambiguous_pattern(rng, depth + 1) for _ in range(rng.choice([1, 1, 2]))) + ")"
        else:
            pattern += rng.choice(["a", "a", "b", "b", "c", ".", "[ab]", "[^a]"])
        pattern += rng.choice(["", "", "", "", "", "*", "*", "+", "?", "{2}", "{1,2}"])
    return pattern


def test_matches_and_groups_are_those_that_posix_picks() -> None:
    rng = random.Random(SEED)
    text = "".join("".join(rng.choices("aabbc", k=rng.randint(0, 8))) + "\n" for _ in range(200)).encode()
    checked = 0
    while checked < 600:
        pattern = rng.choice(["", "", "^"]) + ambiguous_pattern(rng) + rng.choice(["", "", "$"])
        groups = "".join(f"\\{n + 1}," for n in range(min(pattern.count("("), 9)))
        name, *args = rng.choice(
            [
                ["sed", "-E", f"s/{pattern}/<&:{groups}>/{rng.choice(['', 'g'])}"],
                ["sed", "-E", f"s/{pattern}/<&:{groups}>/"],
                ["grep", "-oE", pattern],
                ["grep", "-E", pattern.removesuffix("$") + rng.choice(["\\1", "\\1$", ".*\\1"])],
            ]
        )
        if "(" in pattern and (step := builtin(*args, name=name)):
            checked += 1
            check(name, args, "C", step, [text])


@pytest.mark.parametrize(
    "args",
    [
        ("-n", r's/.*"POST \([^ ]*\) .*/\1/p'),
        ("s|/[^/]*$||",),
        ("-E", r"s/^([^ ]+ ){3}\[([^:]*):.*/\2/"),
        ("-E", r's/.*"(GET|POST) ([^ ]+).*/\2 \1/'),
        (r"s/^[ \t]*//;s/[ \t]*$//;/^#/d;/^$/d",),
        (
            "-E",
            r"s/^ +| +$//g",
        ),
        ("/bot/!s/[0-9]/N/g",),
        ("-n", "/a/{s/b/c/;p}"),
        (r"s/,/\n/g",),
    ],
)
def test_usual_sed_scripts_are_built_in(args: tuple[str, ...]) -> None:
    assert builtin(*args, name="sed", locale="en_US.UTF-8")


def test_other_letters_count_only_where_a_class_meets_them() -> None:
    step = builtin("-o", "id=[a-z]*", locale="en_US.UTF-8")
    assert apply(step, "é id=ab é\n".encode()) == b"id=ab\n"
    assert apply(step, "id=aé\n".encode()) is None


@pytest.mark.parametrize(
    "pattern",
    [
        r"[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+",
        r"\b([0-9]{1,3}\.){3}[0-9]{1,3}\b",
        '"[^"]*"',
        "GET|POST|PUT",
        "a.*b",
    ],
)
def test_usual_patterns_are_built_in_with_only_matching(pattern: str) -> None:
    assert builtin("-oE", pattern)


@pytest.mark.parametrize(
    "args",
    [
        ("-oE", "ab|abcd"),
        ("-oE", "a?(ab)?c?"),
        ("-oE", "a+(ab)?"),
        ("-w", "a.*"),
        (r"\(a\)*\1",),
        ("-P", r"(?s)a.b"),
        ("-P", "(?<=a+)b"),
        ("-E", "-F", "a"),
        ("-i", "é"),
        ("",),
        ("-n", "a"),
        ("-I", "a"),
        ("--color=always", "a"),
        ("-E", "(a{200}){200}"),
    ],
)
def test_doubtful_patterns_are_left_to_grep(args: tuple[str, ...]) -> None:
    assert builtin(*args) is None


def test_plain_text_needs_no_regex() -> None:
    assert builtin(" 500 ") == Grep(literal=b" 500 ")
    assert builtin("a.b", name="fgrep") == Grep(literal=b"a.b")
    assert builtin("-vi", "GET") == Grep(literal=b"get", ignore_case=True, invert=True)
    assert builtin(".", locale="C.UTF-8") == NonEmpty(ascii_only=True)
    assert builtin("-v", "^$", locale="C.UTF-8") == NonEmpty(ascii_only=False)
