"""Built-in greps, run on PCRE2, against GNU grep."""

import random
import subprocess

import pytest

from pmux.plan.locales import read_locale
from pmux.plan.table import describe
from pmux.worker.process.locales import look_up
from pmux.worker.stages import stage_for
from pmux.worker.stages.stream import Surroundings
from pmux.worker.wire.steps import Builtin, Command, Grep, NonEmpty

ATOMS = [
    *"aabbcAiI1 -_.",
    "[a-z]",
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
NEAR_MISSES = [*"^$*+?{}()|", r"\b", r"\<", r"\1", r"\{", r"\(", r"\+", "[", "[:a:]", "[A-z]", "é", "{,2}"]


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
    return [b"".join(b"".join(rng.choices(a, k=rng.randint(0, 9))) + b"\n" for _ in range(300)) for a in alphabets]


def check(name: str, args: list[str], locale: str, step: Builtin, texts: list[bytes]) -> None:
    taken = {text: output for text in texts if (output := apply(step, text)) is not None}
    assert texts[-1] in taken, args
    real = subprocess.run([name, *args], input=b"".join(taken), capture_output=True, env={"LC_ALL": locale})
    assert real.returncode < (2 if name == "grep" else 1), args
    assert b"".join(taken.values()) == real.stdout, (args, step)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "en_US.UTF-8", "sv_SE.UTF-8", "tr_TR.UTF-8"])
@pytest.mark.parametrize("seed", range(2))
def test_translations_agree_with_grep(seed: int, locale: str) -> None:
    rng = random.Random(f"{seed} {locale}")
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
        ("-P", "a"),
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
