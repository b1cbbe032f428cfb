import pytest
from stage_harness import Task, command, texts

from pmux.worker.wire.steps import Cut

RANGES = {
    "1": ((1, 1),),
    "2": ((2, 2),),
    "9": ((9, 9),),
    "1-3": ((1, 3),),
    "2-4": ((2, 4),),
    "1-": ((1, 0),),
    "3-": ((3, 0),),
    "1,2": ((1, 1), (2, 2)),
    "2,4-5,8-": ((2, 2), (4, 5), (8, 0)),
    "2-9999999999999999999": ((2, 9999999999999999999),),
}


@pytest.mark.parametrize("ranges", RANGES)
@pytest.mark.parametrize(
    ("flags", "delimiter", "only_delimited"),
    [("-b", b"", False), ("-f", b"\t", False), ("-d' ' -f", b" ", False), ("-s -d, -f", b",", True)],
)
def test_matches_cut(ranges: str, flags: str, delimiter: bytes, only_delimited: bool) -> None:
    task = Task()
    for data in texts(len(ranges)):
        task.check(data, command(f"cut {flags}{ranges}", Cut(RANGES[ranges], delimiter, only_delimited)))
    assert not task.declined
