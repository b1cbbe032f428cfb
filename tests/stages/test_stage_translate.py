import string

import pytest
from stage_harness import JOB_SIZES, Task, command, planned, real, texts

from pmux.worker.wire.steps import CountKeys, MergeCounts, Translate

SAME = bytes(range(256))
WORDS = bytes(byte if chr(byte) in string.ascii_letters else 10 for byte in SAME)
SCRIPTS = {
    "tr A-Z a-z": Translate(SAME.lower()),
    "tr -d '\\r,'": Translate(SAME, b"\r,"),
    "tr ' ' '\\n'": Translate(SAME.replace(b" ", b"\n")),
    "tr -s '\\n'": Translate(SAME, squeeze_newlines=True),
    "tr -s ' x'": Translate(SAME, squeeze=b" x"),
    "tr -s 'a,' '$'": Translate(bytes.maketrans(b"a,", b"$$"), squeeze=b"$"),
    "tr -s '\\n '": Translate(SAME, squeeze_newlines=True, squeeze=b" "),
    "tr -cs A-Za-z '\\n'": Translate(WORDS, squeeze_newlines=True),
}


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("script", SCRIPTS)
def test_matches_tr(size: int, script: str) -> None:
    for data in texts(5):
        Task(size).check(data, command(script, SCRIPTS[script]))


@pytest.mark.parametrize("size", JOB_SIZES)
def test_squeezing_carries_on_from_an_earlier_task(size: int) -> None:
    step = command("tr", Translate(WORDS, squeeze_newlines=True))._replace(squeezes_newlines=True)
    assert Task(size).run(b"  a  b", step) == b"\na\nb"
    assert Task(size, continues=True).run(b"  a  b", step) == b"a\nb"


@pytest.mark.parametrize("size", JOB_SIZES)
@pytest.mark.parametrize("last", ["grep -a .", "tr A-Z a-z", "tr a '\\n'"])
def test_words_are_counted_as_they_are_printed(size: int, last: str) -> None:
    scripts = ["tr -cs A-Za-z '\\n'", last]
    for data in texts(6, 4):
        counted = Task(size).run(data, *map(planned, scripts), CountKeys(), MergeCounts())
        expected = real(" | ".join([*scripts, "sort | uniq -c"]), data)
        assert sorted(counted.split(b"\n")) == sorted(expected.split(b"\n"))
