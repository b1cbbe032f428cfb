import random
import shutil
from typing import Any

import pytest
from stage_harness import PLAIN, UTF8, Task, command, texts

from pmux.worker.wire.steps import Awk, FieldTest

AWKS = [name for name in ("gawk", "mawk") if shutil.which(name)] or ["awk"]
OPERATORS = ["==", "!=", "<", "<=", ">", ">="]
CLEAR = [b"404", b"0404", b"0", b"5", b"403", b"123456789", b"999999999999999", b"-", b"abc", b"/x", b""]
ODD = [b"404.0", b"+404", b"4.04e2", b"0x194", b"-1", b"nan", b"inf", b"404x", b"404\r", b"1" * 20, b"\xff"]


def program(awk: str, step: Awk) -> Any:
    def field(number: int) -> str:
        return "$NF" if number < 0 else f"${number}"

    def constant(value: int | bytes) -> str:
        return f'"{value.decode()}"' if isinstance(value, bytes) else str(value)

    tests = " && ".join(f"{field(test.field)} {test.operator} {constant(test.value)}" for test in step.tests)
    separator = f"-F'{step.separator.decode()}'" if step.separator else ""
    return command(f"{awk} {separator} '{tests} {{print {', '.join(map(field, step.printed))}}}'", step)


@pytest.mark.parametrize("awk", AWKS)
@pytest.mark.parametrize("separator", [b"", b",", b"\t"])
@pytest.mark.parametrize("printed", [(0,), (1,), (2,), (9,), (-1,), (3, 1, 0, -1)])
def test_printing(awk: str, separator: bytes, printed: tuple[int, ...]) -> None:
    task = Task(locale="C.UTF-8")
    for data in texts(6, 9, (PLAIN, UTF8, [*UTF8, b"\xff", b"\xc3"])):
        task.check(data, program(awk, Awk(printed, (), separator)))
    assert not task.declined


@pytest.mark.parametrize("awk", AWKS)
@pytest.mark.parametrize("separator", [b"", b","])
@pytest.mark.parametrize("tests", [[(1, "==", b"a")], [(2, "!=", b"")], [(-1, "==", b"404"), (1, "!=", b"ab")]])
def test_comparing_strings(awk: str, separator: bytes, tests: list[Any]) -> None:
    step = Awk((2, 1), tuple(FieldTest(*test) for test in tests), separator)
    for data in texts(7, 9):
        Task(locale="C.UTF-8").check(data, program(awk, step))


@pytest.mark.parametrize("awk", AWKS)
@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("value", [0, 404, 123456789, 10**14])
def test_comparing_numbers(awk: str, operator: Any, value: int) -> None:
    step = program(awk, Awk((0,), (FieldTest(2, operator, value),), random.Random(value).choice([b"", b","])))
    separator = step.builtin.separator or b" "
    task = Task()
    task.check(b"".join(b"x%s%s\n" % (separator, field) for field in CLEAR), step)
    assert value == 0 or not task.declined
    for field in ODD:
        task.check(b"x%s%s\n" % (separator, field), step)


@pytest.mark.parametrize("awk", ["gawk", "mawk"])
@pytest.mark.parametrize("locale", ["de_DE.UTF-8", "sv_SE.UTF-8"])
@pytest.mark.parametrize("number", [b",5", b"1,5", b"1.5", b"1.000", b"\xc3\xa9", b"-"])
def test_decimal_commas(awk: str, locale: str, number: bytes) -> None:
    Task(locale=locale).check(b"2\n0\n%s\n" % number, command(f"{awk} '$1 > 0'", Awk((0,), (FieldTest(1, ">", 0),))))
