import random
from pathlib import Path
from zlib import crc32

import pytest
from stage_harness import JOB_SIZES, LARGE_JOB, Task, real, texts

from pmux.worker.stages import key_counts as counting
from pmux.worker.stages.count_records import Record
from pmux.worker.wire.errors import TaskError
from pmux.worker.wire.steps import CountKeys, EndLine, MergeCounts


def lines_of(text: bytes) -> list[bytes]:
    return sorted(text.split(b"\n")[:-1])


def many_keys(count: int) -> bytes:
    """Keys of every width, which differ only late and in bytes that resemble padding."""
    rng = random.Random(count)
    keys = [
        b"\0" * rng.randrange(70) + b"%d" % rng.randrange(count // 100) + b"\0" * rng.randrange(2) for _ in range(count)
    ]
    return b"\n".join(rng.choices(keys, k=2 * count)) + b"\n"


@pytest.mark.parametrize("merger", JOB_SIZES)
@pytest.mark.parametrize("show_counts", [True, False])
def test_hosts_with_and_without_libraries_share_a_job(merger: int, show_counts: bool) -> None:
    for data in [*texts(9), many_keys(20_000)]:
        records = b"".join(Task(size).run(data, CountKeys(), EndLine()) for size in JOB_SIZES)
        expected = real("sort | uniq -c" if show_counts else "sort -u", 2 * Task().run(data, EndLine()))
        assert lines_of(Task(merger).run(records, MergeCounts(show_counts))) == lines_of(expected)


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("separator", [b"\t", b"ab"])
def test_counts_are_dealt_as_lines_would_be(size: int, separator: bytes) -> None:
    for data in texts(10):
        keys = lines_of(real("sort -u", data))
        for number, part in enumerate(Task(size).parts(data, CountKeys(5, separator))):
            expected = [key for key in keys if crc32(key.partition(separator)[0]) % 5 == number]
            assert lines_of(Task(size).run(part, MergeCounts(show_counts=False))) == expected


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("smallest", [False, True])
@pytest.mark.parametrize("top", [1, 10, 10**6])
def test_top_keeps_the_winners_and_their_ties(size: int, smallest: bool, top: int) -> None:
    data = many_keys(3000)
    ranking = f"sort {'-n' if smallest else '-rn'} | head -{top}"
    merged = Task(size).run(data, CountKeys(), MergeCounts(top=top, smallest=smallest))
    assert real(ranking, merged) == real(f"sort | uniq -c | {ranking}", data)


@pytest.mark.parametrize("size", JOB_SIZES)
def test_counts_of_every_width(size: int) -> None:
    counts = [1, 10, 909, 9_999_999, 10_000_000, 1 << 40]
    keys = [b"k%d" % count for count in counts]
    merged = Task(size).run(Record.of(keys, counts).encode(), MergeCounts())
    assert lines_of(merged) == sorted(b"%7d %s" % pair for pair in zip(counts, keys, strict=True))


@pytest.mark.parametrize("size", JOB_SIZES)
def test_spilling(size: int, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(counting, "MEMORY_BUDGET", 10_000)
    monkeypatch.setattr(counting, "_FAN_OUTS", (5, 3))
    data = many_keys(3000)
    stream = Task(size, scratch=str(tmp_path)).stream(data, CountKeys(), MergeCounts())
    first = bytes(next(stream))
    assert list(tmp_path.iterdir())
    assert lines_of(first + b"".join(map(bytes, stream))) == lines_of(real("sort | uniq -c", data))
    assert not list(tmp_path.iterdir())


def test_damaged_records_fail() -> None:
    records = Task().run(b"a\n", CountKeys())
    for damaged in (records[:-1], b"x" + records):
        with pytest.raises(TaskError):
            Task(LARGE_JOB).run(damaged, MergeCounts())
