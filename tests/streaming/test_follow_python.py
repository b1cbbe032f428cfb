"""Streams in Python."""

import contextlib
import dataclasses
import itertools
import os
import random
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from following import append, compress
from harness import PROJECT, execute

from pmux import TaskFailed, UsageError, streaming

pytestmark = pytest.mark.usefixtures("folder")


def counting():
    def count(key, event, state):
        state["count"] = state.get("count", 0) + 1
        yield key, state["count"]

    return count


def test_lines_are_followed_through_a_mapper():
    append("log", b"a 1\n\xff 2\n")
    stream = streaming.follow("log", every=0.02, mapper="cut -d' ' -f1").filter(bool).map(str.upper)
    with contextlib.closing(stream.batches()) as batches:
        assert next(batches) == ["A", "\udcff"]
        append("log", "b 3")
        compress("log")
        assert next(batches) == ["B"]


def test_results_are_what_the_command_prints():
    append("log", "a\n")
    with contextlib.closing(streaming.results("log", every=0.02, reducer="wc -l")) as results:
        assert next(results) == "1\n"
        append("log", "b\nc\n")
        assert next(results) == "3\n"


def test_states_and_offsets_are_checkpointed_together():
    def words(partitions):
        lines = streaming.follow("log", every=0.02)
        return lines.flat_map(str.split).key_by(str).process(counting(), partitions).batches("state")

    append("log", "a b a\n")
    with contextlib.closing(words(2)) as batches:
        assert sorted(next(batches)) == [("a", 1), ("a", 2), ("b", 1)]
        append("log", "a c\n")
        assert sorted(next(batches)) == [("a", 3), ("c", 1)]
    assert streaming.saved_states("state") == {"a": {"count": 2}, "b": {"count": 1}}
    with contextlib.closing(words(3)) as batches:
        assert sorted(next(batches)) == [("a", 3), ("c", 1)]


def test_each_key_meets_its_events_in_order_in_one_partition():
    def note(key, number, state):
        print("noise")
        return [(key, number, os.environ["PMUX_PARTITION"])] if number % 50 == 0 else None

    stream = streaming.generate(range(3000)).key_by(lambda number: (number % 7, "x\t\n")).process(note, partitions=3)
    events = list(stream.events())
    for rest in range(7):
        own = [event for event in events if event[0] == (rest, "x\t\n")]
        assert [number for _, number, _ in own] == [number for number in range(0, 3000, 50) if number % 7 == rest]
        assert len({partition for _, _, partition in own}) == 1
    assert len({partition for _, _, partition in events}) > 1


def test_operators_can_follow_one_another():
    @dataclasses.dataclass
    class Visit:
        user: int

    def pair_up(user, visit, state):
        if state.pop("first", None):
            yield visit
        else:
            state["first"] = visit

    users = random.Random(1).choices(range(20), k=501)
    pairs = streaming.generate(map(Visit, users)).key_by(lambda visit: visit.user).process(pair_up, partitions=2)
    totals = dict(pairs.key_by(lambda visit: visit.user).process(counting()).events("state"))
    assert totals == {user: count // 2 for user, count in Counter(users).items()}
    assert set(streaming.saved_states("state", 0)) == {user for user, count in Counter(users).items() if count % 2}


def test_a_generator_resumes_where_its_checkpoint_ends():
    def letters(position):
        yield from "aab"[position:]
        raise OSError("unplugged")

    def counted(source):
        return streaming.generate(source).key_by(str).process(counting()).events("state")

    with pytest.raises(OSError, match="unplugged"):
        list(counted(letters))
    assert list(counted(iter("aabb"))) == [("b", 2)]
    assert list(counted(lambda position: "aabba"[position:])) == [("a", 3)]


def test_a_waiting_generator_does_not_hold_back_its_events():
    go = threading.Event()

    def slow():
        yield 1
        go.wait()
        yield from itertools.count(2)

    with contextlib.closing(streaming.generate(slow(), every=0.02).events()) as events:
        assert next(events) == 1
        go.set()
        assert list(itertools.islice(events, 250_000)) == list(range(2, 250_002))


@pytest.mark.parametrize(
    ("key", "process", "message"),
    [
        (str, lambda key, event, state: 1 / 0, "ZeroDivisionError"),
        (str, lambda key, event, state: (key, event), "must yield its events"),
        (lambda event: next(iter(())), print, "StopIteration"),
        (str, lambda key, event, state: sys.exit(0), "ended with status 0"),
        (frozenset, lambda key, event, state: None, "a key must be"),
    ],
)
def test_a_failing_function_fails_the_stream(key, process, message):
    with pytest.raises(TaskFailed, match=message):
        list(streaming.generate(["a"]).key_by(key).process(process).events("state"))


def test_wrong_usage():
    lock = threading.Lock()
    list(streaming.generate([1]).events("state"))
    for message, attempt in {
        "reducer is not an option": lambda: streaming.follow("log", reducer="wc"),
        "takes an iterable": lambda: streaming.generate(3),
        "takes a function": lambda: streaming.generate([]).map("x"),
        "partitions must be": lambda: streaming.generate([]).key_by(str).process(print, partitions=0),
        "cannot be sent": lambda: list(streaming.generate([]).key_by(lambda _: lock).process(print).events()),
        "other commands": lambda: list(streaming.generate([]).key_by(str).process(print).events("state")),
        "has no operator": lambda: streaming.saved_states("state"),
    }.items():
        with pytest.raises(UsageError, match=message):
            attempt()


def test_the_example():
    example = (sys.executable, PROJECT / "examples/streams/word_count.py", "state", "-")
    assert execute(*example, stdin=b"To be or not to be\n").stdout == b"be 2, to 2, not 1, or 1\n"
    assert execute(*example, stdin=b"not, not!\n").stdout == b"not 3, be 2, to 2, or 1\n"


def test_an_event_is_what_it_was_when_it_was_yielded():
    def numbered(count):
        event = {}
        for event["n"] in range(count):
            yield event

    def gather(key, event, state):
        state.setdefault("seen", []).append(event["n"])
        yield key, state

    expected = [(0, {"seen": [0]}), (0, {"seen": [0, 1]}), (0, {"seen": [0, 1, 2]})]
    for stream in (streaming.generate(numbered(3)), streaming.generate([3]).flat_map(numbered)):
        assert list(stream.key_by(lambda event: 0).process(gather).events()) == expected


def test_a_function_that_stops_does_not_end_the_events_unnoticed():
    with pytest.raises(TaskFailed, match="StopIteration"):
        list(streaming.generate("ab").map(lambda event: next(iter(()))).key_by(str).process(counting()).events())


def test_users_modules_are_imported_as_in_any_program():
    module = """
import enum, threading
from pmux.streaming import generate
Light = enum.Enum("Light", "ON OFF")
lock, log = threading.Lock(), open("seen", "a")
def switch(key, event, state):
    with lock:
        log.write(event)
        state["light"] = Light.OFF if state.get("light") is Light.ON else Light.ON
        yield state["light"].name
"""
    append("lights.py", module)
    script = "from lights import *; import sys; print(*generate(sys.argv[1]).key_by(str).process(switch).events('s'))"
    assert execute(sys.executable, "-c", script, "a").stdout == b"ON\n"
    assert execute(sys.executable, "-c", script, "aa").stdout == b"OFF\n"
    assert Path("seen").read_text() == "aa"
