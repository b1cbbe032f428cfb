import random

import pytest
from stage_harness import JOB_SIZES, Task, real, texts

from pmux.worker.wire.errors import Inexact
from pmux.worker.wire.steps import AddNumbers, CheckSum, CountLines, SumField

VALUES = [b"0", b"7", b"010", b"-12", b"+3", b"123456789012", b"5\r", b"-", b"", b"name", b"\xff"]


@pytest.mark.parametrize("size", JOB_SIZES)
def test_counting_lines(size: int) -> None:
    for data in texts(11):
        assert Task(size).run(data, CountLines()) == b"%d\n" % data.count(b"\n")


def test_adding_numbers() -> None:
    assert Task().run(b"", AddNumbers()) == b"0\n"
    assert Task().run(b"1\n 20\n300", AddNumbers()) == b"321\n"


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("separator", [b"", b","])
@pytest.mark.parametrize("field", [-1, 0, 1, 3])
def test_awk_gets_the_same_sum(size: int, separator: bytes, field: int) -> None:
    rng = random.Random(field)
    script = f"awk {'-F,' if separator else ''} '{{s += ${'NF' if field < 0 else field}}} END {{print s}}'"
    for count in (0, 1, 300):
        rows = [rng.choices(VALUES, k=rng.randint(0, 5 if field else 1)) for _ in range(count)]
        data = b"".join((separator or b" \t").join(row) + b"\n" for row in rows)
        summed = Task(size).run(data, SumField(field, separator), CheckSum(field, separator))
        assert summed.count(b"\n") <= 2
        assert real(script, summed) == real(script, data)


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("value", [b"1.5", b"1e3", b"0x10", b"12ms", b"-inf", b"NaN", b".5", b"\0", b"9" * 5000])
def test_other_values_are_inexact(size: int, value: bytes) -> None:
    with pytest.raises(Inexact):
        Task(size).run(b"1\n" + value, SumField(1))


@pytest.mark.parametrize("size", JOB_SIZES)
def test_large_sums_are_inexact_even_if_they_cancel(size: int) -> None:
    with pytest.raises(Inexact):
        Task(size).run(b"999999999999999\n-999999999999999\n" * 5, SumField(1), CheckSum(1))
