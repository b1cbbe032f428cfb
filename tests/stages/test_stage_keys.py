from zlib import crc32

import pytest
from stage_harness import JOB_SIZES, Task, real, texts

from pmux.worker.wire.steps import EndLine, KeyPrefix, Partition


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("parts", [1, 4, 7, 255, 256, 300])
@pytest.mark.parametrize("separator", [b"\t", b"ab", b"404 a", b"\n"])
def test_partition_is_by_crc32_and_keeps_order(size: int, parts: int, separator: bytes) -> None:
    for data in texts(parts):
        expected = [b""] * parts
        for line in data.removesuffix(b"\n").split(b"\n") if data else []:
            expected[crc32(line.partition(separator)[0]) % parts] += line + b"\n"
        assert Task(size).parts(data, Partition(parts, separator)) == expected


def test_key_prefix() -> None:
    assert Task().run(b"a::b::c\n\n\xff", KeyPrefix(b"::")) == b"61\ta::b::c\n\t\nff\t\xff\n"


def test_end_line() -> None:
    for data in texts(8):
        assert Task().run(data, EndLine()) == real("sed '$a\\'", data)
