import shlex

import pytest
from stage_harness import EVERY_KIND_OF_JOB, PLAIN, UTF8, Task, command, planned, texts

from pmux.worker.wire.steps import Grep, NonEmpty

FLAGS = ["", "v", "i", "iv", "o", "io"]


def with_flags(step: Grep, flags: str) -> Grep:
    return step._replace(ignore_case="i" in flags, invert="v" in flags, only_matching="o" in flags)


@pytest.mark.parametrize("size", EVERY_KIND_OF_JOB)
@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("literal", ["a", "get", "404 ", "xxxxxxa", "é"])
def test_literals(size: int, flags: str, literal: str) -> None:
    task = Task(size)
    step = command(f"grep -aF{flags} '{literal}'", with_flags(Grep(literal.encode()), flags))
    for data in texts(1):
        task.check(data, step)
    assert not task.declined


@pytest.mark.parametrize("size", EVERY_KIND_OF_JOB)
def test_other_letters_fold_as_grep_says(size: int) -> None:
    """Every character that has a case is tried, alone among blocks that hold no other."""
    cased = [chr(code) for code in range(128, 0x20000) if chr(code).swapcase() != chr(code)]
    for letter in "aiks":
        text = "".join(f"{char}{'.' * 50}\n" for char in [letter.upper(), *cased]).encode()
        Task(size, "C.UTF-8").check(text, command(f"grep -ai {letter}", Grep(letter.encode(), ignore_case=True)))


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("regex", ["[0-9]+", "^a.", "b[ ,]*$", "k|7"])
def test_regexes(flags: str, regex: str) -> None:
    for data in texts(2, 6):
        Task(locale="C.UTF-8").check(data, planned(f"grep -aE{flags} {shlex.quote(regex)}", "C.UTF-8"))


def test_regexes_handle_valid_text_themselves() -> None:
    task = Task(locale="C.UTF-8")
    for data in texts(3, alphabets=(PLAIN, [*UTF8, b"\0"])):
        task.check(data, planned("grep -aE '^.?$|é+b'", "C.UTF-8"))
    assert not task.declined


@pytest.mark.parametrize("line", [b"a" * 60, b"ab" * 20_000], ids=["endless", "long"])
def test_a_search_that_could_take_too_long_goes_to_grep(line: bytes) -> None:
    task = Task()
    task.check(line + b" c\naac\n", planned("grep -E '(a|aa)+[cd]'"))
    assert task.declined


@pytest.mark.parametrize("size", EVERY_KIND_OF_JOB)
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_non_empty(size: int, locale: str) -> None:
    for data in [*texts(4), b"\xff\n\0\n\n"]:
        Task(size, locale).check(data, command("grep -a .", NonEmpty(ascii_only=locale != "C")))


def test_declined_blocks_are_gathered() -> None:
    task = Task()
    task.check("\u017f s\n".encode() * 5000, command("grep -ai s", Grep(b"s", ignore_case=True)))
    assert len(task.declined) == 2
