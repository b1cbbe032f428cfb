import pytest
from stage_harness import EVERY_KIND_OF_JOB, LARGE_JOB, Task, command, planned, texts

from pmux.worker.wire.steps import Cut

RANGES = {
    "1": ((1, 1),),
    "2": ((2, 2),),
    "9": ((9, 9),),
    "2-400": ((2, 400),),
    "1,3": ((1, 1), (3, 3)),
    "1-3": ((1, 3),),
    "2-4": ((2, 4),),
    "1-": ((1, 0),),
    "3-": ((3, 0),),
    "1,2": ((1, 1), (2, 2)),
    "2,4-5,8-": ((2, 2), (4, 5), (8, 0)),
    "2-9999999999999999999": ((2, 9999999999999999999),),
}


@pytest.mark.parametrize("size", EVERY_KIND_OF_JOB)
@pytest.mark.parametrize("ranges", RANGES)
@pytest.mark.parametrize(
    ("flags", "delimiter", "only_delimited"),
    [("-b", b"", False), ("-f", b"\t", False), ("-d' ' -f", b" ", False), ("-s -d, -f", b",", True)],
)
def test_matches_cut(size: int, ranges: str, flags: str, delimiter: bytes, only_delimited: bool) -> None:
    if size != LARGE_JOB and len(ranges) > 20:
        ranges = "2-400"
    task = Task(size)
    for data in texts(len(ranges)):
        task.check(data, command(f"cut {flags}{ranges}", Cut(RANGES[ranges], delimiter, only_delimited)))
    assert not task.declined


@pytest.mark.parametrize("size", EVERY_KIND_OF_JOB)
@pytest.mark.parametrize("grep", ["grep -a a", "grep -av 404", "grep -ai A"])
@pytest.mark.parametrize("cut", ["cut -d' ' -f2", "cut -s -d, -f1,3-", "cut -c2-4"])
def test_cuts_what_grep_selects(size: int, grep: str, cut: str) -> None:
    for data in texts(7, 6):
        Task(size, "C.UTF-8").check(data, planned(grep, "C.UTF-8"), planned(cut, "C.UTF-8"))
