import random
import subprocess

import pytest

from pmux.errors import UsageError
from pmux.plan.lexer import lex
from pmux.plan.words import UNKNOWN, join
from pmux.worker.wire.steps import INPUT


def bash(script: str, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["bash", "--norc", *options, "-c", script], capture_output=True, text=True)


def words(text: str, find_braces: bool = False) -> list[str]:
    return lex(text, find_braces)[0].commands[0].words


@pytest.mark.parametrize(
    "stages",
    [
        ["a", "b -x", "c"],
        ["grep -E 'a|b'", 'grep "c|d"', r"grep e\|f"],
        ["echo $(a | b) `c | d` <(e | f) ${x:-|} $((1 | 2))", "g"],
        ['echo "$(echo ")|")"', "b"],
        ["{ a | b; c; }", "d"],
        ["(a | b) 2>&1", "c"],
        ["while read x; do a | b; done", "sort"],
        ["for x in do done; do a | b; done", "sort"],
        ["for ((i = 0; i < 2; i++)); do a; done", "sort"],
        ["if a; then b | c; elif d; then e; else f; fi", "sort"],
        ["case $x in a | b) c | d ;; (e) f ;; esac", "sort"],
        ["echo $(case x in x) a | b;; esac)", "sort"],
        ["[[ a =~ (b|c) || a < b ]]", "cat"],
        ["a >|out 2>&1", "b"],
        ["echo done fi } a#b", "b"],
        ["x=(1 2) y=$'\\'|' a", "b"],
        ["{ { a; } }", "b"],
    ],
)
def test_a_pipeline_is_cut_at_its_own_bars(stages: list[str]) -> None:
    text = " | ".join(stages)
    assert bash(text, "-n").returncode == 0
    assert [part.text for part in lex(text)] == stages


@pytest.mark.parametrize("text", ["a|b", " a |\n b\n", "a | # why | not\n b;", "a \\\n | b # c | d"])
def test_blanks_and_comments_belong_to_no_stage(text: str) -> None:
    assert [part.text for part in lex(text)] == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "a | b; c",
        "a && b | c",
        "a | b || c",
        "a | b &",
        "a\nb | c",
        "a |& b",
        "! a | b",
        "time -p a | b",
        "f() { a; }; f | b",
        "function f { a; }; f | b",
        "cat <<E | b\nit's | (\nE",
    ],
)
def test_anything_but_one_pipeline_stays_whole(text: str) -> None:
    (part,) = lex(text)
    assert part.text == text and part.only is None


@pytest.mark.parametrize(
    "text",
    [
        "a 'b",
        'a "b',
        "a `b",
        "a $(b",
        "a ${b",
        "(a",
        "a)",
        "{ a; ",
        "if a; then b",
        "a |",
        "| a",
        "a || | b",
        "a >",
        "done",
    ],
)
def test_broken_text_is_a_usage_error(text: str) -> None:
    assert bash(text, "-n").returncode != 0
    with pytest.raises(UsageError):
        lex(text)


@pytest.mark.parametrize("text", ["", " \n", "# only a comment", "a\0b"])
def test_empty_text_and_nul_are_usage_errors(text: str) -> None:
    with pytest.raises(UsageError):
        lex(text)


@pytest.mark.parametrize(
    "word", ["$x", '"a$x"', "$1", "`a`", "*.log", "a?", "[a-z]", "~", "a=~/b", "{a,b}", "{1..3}", "$'\\x41'"]
)
def test_expansions_are_never_guessed(word: str) -> None:
    assert UNKNOWN in words(f"a {word}")[1]


def test_only_unquoted_braces_stand_for_the_input() -> None:
    assert words("""a {} {}.out '{}' "{}" \\{} a{2}""", True)[1:] == [
        INPUT,
        f"{INPUT}.out",
        "{}",
        "{}",
        "{}",
        "a{2}",
    ]
    assert len(lex("""a "$(b <{})" `c {} '{}'` >{} # {}""", True)[0].braces) == 3
    assert words("a {}") == ["a", "{}"]


def test_assignments_and_redirections_are_not_words() -> None:
    (command,) = lex("A=1 <in grep 2>/dev/null x B=2 3")[0].commands
    assert command.assignments == ["A=1"]
    assert command.words == ["grep", "x", "B=2", "3"]
    assert command.redirections == [("<", "in"), ("2>", "/dev/null")]
    assert command.input_redirected


def test_static_words_are_what_bash_passes() -> None:
    pieces = [*"ab'\"\\ $#{}=~,!é/", "\\\n", "$'\\t'", "''", '"$"', '"\\a"', '"\\$"', "'|'", "\\;"]
    rng = random.Random(1)
    cases: list[tuple[str, list[str]]] = []
    while len(cases) < 3000:
        text = "show " + "".join(rng.choices(pieces, k=rng.randint(1, 7))) + " end"
        try:
            part, *others = lex(text)
        except UsageError:
            continue
        if part.only and not others and UNKNOWN not in "".join(part.only.words):
            cases.append((text, part.only.words[1:]))
    # The same words, quoted again by pmux, must come out the same too.
    lines = [line for text, found in cases for line in (text, join(("show", *found)))]
    script = "show() { printf '<%s>' \"$#\" \"$@\"; printf '\\0'; }\n" + "\n".join(lines)
    printed = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True).stdout.split("\0")
    for index, (text, found) in enumerate(cases):
        expected = "".join(f"<{word}>" for word in [str(len(found)), *found])
        assert printed[2 * index : 2 * index + 2] == [expected, expected], text


def test_what_bash_accepts_is_never_refused() -> None:
    tokens = [
        "a",
        "b",
        "x=1",
        "|",
        ";",
        "&&",
        "&",
        "\n",
        "(",
        ")",
        "{",
        "}",
        "!",
        ">f",
        "2>&1",
        "$(",
        "time",
        "#",
    ]
    tokens += ["if a; then", "else", "fi", "while a; do", "done", "case a in", "a)", ";;", "esac", "[[ a ]]"]
    rng = random.Random(2)
    refused: set[str] = set()
    while len(refused) < 500:
        text = " ".join(["a", *rng.choices(tokens, k=rng.randint(1, 6))][rng.randint(0, 1) :])
        try:
            lex(text)
        except UsageError as error:
            if "empty" not in str(error):
                refused.add(text)
    assert [text for text in sorted(refused) if bash(text, "-n").returncode == 0] == []
