"""What lazy collections read, write, explain and complain of."""

import enum
import gzip
import operator
import sys
import threading
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest
from harness import write

from pmux import PmuxError, TaskFailed, UsageError
from pmux.dataflow import Flow

pytestmark = pytest.mark.usefixtures("folder")
OTHER_VERSION = "import sys; sys.implementation.cache_tag = 'cpython-39'"


class Kind(enum.Enum):
    ODD = 1
    EVEN = 0


@dataclass(frozen=True)
class Key:
    kind: Kind
    name: str | None = None


def test_lines_and_records_from_one_file():
    write({"a.csv": "\ufeffName,n\r\nx,1\r\n", "b.gz": gzip.compress(b'{"name":"y","n":1.5}'), "c": b"\xff\n"})
    flow = Flow()
    lines, records = flow.read_lines(["a.csv", "c"]), flow.read_records(["a.csv", "b.gz"])
    pairs = records.map(lambda record: (record["name"], record["n"]))
    assert flow.collect(lines, records) == [
        ["Name,n", "x,1", "\udcff"],
        [{"Name": "x", "n": "1"}, {"name": "y", "n": 1.5}],
    ]
    flow.write({"lines": lines, "pairs": pairs})
    pairs.write("json", format="json")
    written = [Path(name).read_bytes() for name in ("lines", "pairs", "json")]
    assert written == [b"Name,n\nx,1\n\xff\n", b"x\t1\ny\t1.5\n", b'["x","1"]\n["y",1.5]\n']


def test_closures_and_the_users_own_classes():
    write({"f": "1\n2\n3\n", "rate": "0.5"})
    offset = 10
    pairs = (
        Flow(num_r=3, split=2, ff=1).read_lines("f").map(lambda line: (Key(Kind(int(line) % 2)), int(line) + offset))
    )
    sums = pairs.group_by_key().combine(operator.add).map(lambda p: (p[0], p[1] * Decimal(Path("rate").read_text())))
    assert dict(iter(sums)) == {Key(Kind.ODD): 12, Key(Kind.EVEN): 6}


def test_explain_shows_each_optimisation():
    flow = Flow()
    words = flow.read_lines("a").flatten(flow.read_lines("b")).flat_map(str.split)
    flow.read_lines("missing").map(str.upper)
    longest = words.map(lambda word: (word[0], len(word))).group_by_key().combine(max)
    assert flow.explain(longest.count(), words.filter(str.isupper)).splitlines() == [
        "stage 1",
        "  map    read_lines(a) -> flat_map(split)",
        "           -> map(<lambda>) -> combine here, and send to #1",
        "           -> filter(isupper) -> output",
        "  map    read_lines(b) -> flat_map(split)",
        "           -> map(<lambda>) -> combine here, and send to #1",
        "           -> filter(isupper) -> output",
        "  reduce combine(max) #1 -> count here, and send to #2",
        "stage 2",
        "  reduce count #2 -> output",
        "unused: read_lines(missing), map(upper)",
    ]
    write({"a": "x YY\n", "b": "xyz\n"})
    assert sorted(longest.collect()) == [("Y", 2), ("x", 3)]


def invert(number):
    return 1 / number


@pytest.mark.parametrize("split", [0, 1000])
def test_an_exception_shows_the_users_code_and_the_input_line(split):
    write({"good": "1\n" * 9, "bad": "1 2\n" * 700 + "3 0 4\n5\n", "out": "old"})
    flow = Flow(split=split, ff=1)
    numbers = flow.read_lines(["good", "bad"]).flat_map(str.split).map(int)
    with pytest.raises(TaskFailed) as failure:
        flow.write({"counts": numbers.count(), "out": numbers.map(invert)})
    assert failure.value.file == "bad" and ": line 701: ZeroDivisionError" in str(failure.value)
    assert (failure.value.trouble.line, failure.value.trouble.after_byte) == (701, 0)
    assert "in invert\n    return 1 / number" in str(failure.value) and "hosted" not in str(failure.value)
    assert Path("out").read_text() == "old" and not Path("counts").exists()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda lines: lines.map(lambda line: next(iter(()))), "line 1: StopIteration"),
        (lambda lines: lines.map(lambda line: sys.exit(0)), "line 1: SystemExit"),
        (lambda lines: lines.group_by_key(), r"line 1: TypeError: a \(key, value\) pair is needed here, not 'ab'"),
        (lambda lines: lines.count().map(lambda pair: pair[2]), "key 'ab': IndexError"),
        (lambda lines: lines.shell("false | cat"), "`false` ended with status 1"),
        (lambda lines: lines.map(lambda line: line + "\n").shell("cat"), "would break its line"),
        (lambda lines: lines.map(lambda line: print), "holds a builtins.print"),
        (lambda lines: lines.map(lambda line, lock=threading.Lock(): line), "cannot be sent to a host"),  # noqa: B008
    ],
)
def test_failures(build, message):
    with pytest.raises(PmuxError, match=message):
        build(Flow().read_lines(write({"f": "ab\n"}))).collect()


def test_keep_going_leaves_out_the_whole_file():
    flow = Flow(keep_going=True)
    assert flow.read_lines(write({"a": "1\n", "b": "2\nx\n", "c": "3\n"})).map(int).collect() == [1, 3]
    assert flow.skipped == ["b"]


def test_wrong_usage():
    lines = Flow().read_lines("f")
    for mistake in (
        lambda: Flow(mapper="cat"),
        lambda: lines.map("upper"),
        lambda: lines.flatten(Flow().read_lines("f")),
        lambda: lines.join(lines, how="cross"),
        lambda: lines.write("no/folder"),
    ):
        with pytest.raises(UsageError):
            mistake()


def test_a_host_with_another_python_is_named_before_any_work():
    write({"f": "x\n", "rsh": '#!/bin/bash\nexec bash -c "${*:2}"\n', "other/sitecustomize.py": OTHER_VERSION})
    Path("rsh").chmod(0o755)
    flow = Flow(hosts="h1", rsh="./rsh", python=sys.executable, env={"PYTHONPATH": Path("other").resolve()})
    with pytest.raises(PmuxError, match=r"h1 cannot load your functions: they need .* is cpython-39 \(see --python\)"):
        flow.read_lines("f").map(lambda line: Path("began").touch()).collect()
    assert not Path("began").exists()
