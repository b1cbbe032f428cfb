"""The program in which a stream's functions run, on either side of the shuffle. It imports nothing of pmux's.

usage: operating.py FUNCTIONS lines|events OPERATOR     transform events, and put their keys before them
       operating.py FUNCTIONS process OPERATOR MANIFEST  give keyed events to the operator

Events travel in lists, one to a line, pickled and in Base64.
"""

import binascii
import copy
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

Transform = tuple[str, Callable[[Any], Any]]  # map, filter or flat_map, and the user's function
EVENTS, STATES = b"E", b"S"  # what a line of an operator's output holds
_BLOCK_SIZE = 1 << 20
_LIST_SIZE = 10_000
_FIXED = frozenset({str, bytes, int, float, bool, type(None)})


def _pickled(value: object, by_name: bool) -> bytes:
    """A class can be pickled by its name only where the reader can import it."""
    if by_name:
        try:
            return pickle.dumps(value, 5)
        except (pickle.PicklingError, AttributeError, TypeError):
            pass
    import cloudpickle

    data: bytes = cloudpickle.dumps(value, 5)
    return data


def encode(value: object, by_name: bool = True) -> bytes:
    return binascii.b2a_base64(_pickled(value, by_name))


def decode(line: bytes) -> Any:
    return pickle.loads(binascii.a2b_base64(line))


def snapshot(event: Any) -> Any:
    """The event as it is now. It is pickled later, when whoever made it may have changed it."""
    kind = type(event)
    if kind in _FIXED or (kind is tuple and _FIXED.issuperset(map(type, event))):
        return event
    if kind is dict and _FIXED.issuperset(map(type, event.values())):
        return event.copy()
    return copy.deepcopy(event)


def in_lists(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, _LIST_SIZE)), [])


def read_events(file: BinaryIO, is_text: bool) -> Iterator[list[Any]]:
    while lines := file.readlines(_BLOCK_SIZE):
        if is_text:
            yield b"".join(lines).decode(errors="surrogateescape").removesuffix("\n").split("\n")
        else:
            yield list(chain.from_iterable(map(decode, lines)))


def transformed(events: Iterable[Any], transforms: Sequence[Transform]) -> Iterable[Any]:
    for kind, function in transforms:
        events = filter(function, events) if kind == "filter" else map(function, events)
        if kind == "flat_map":
            events = chain.from_iterable(events)
    return events


def key_text(key: object) -> str:
    """The same for equal keys, in every process; `ast.literal_eval` reads it back."""
    return ascii(_plain(key))


def _plain(key: object) -> object:
    if key is None or type(key) in (str, int, bytes):
        return key
    if isinstance(key, tuple):
        return tuple(map(_plain, key))
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, int) or (isinstance(key, float) and key.is_integer()):
        return int(key)
    if isinstance(key, float) and abs(key) < float("inf"):
        return float(key)
    raise TypeError(f"a key must be text, bytes, a finite number, None or a tuple of those, and not {key!r:.80}")


def _put_keys(
    blocks: Iterator[list[Any]], transforms: Sequence[Transform], key_of: Callable[[Any], Any]
) -> Iterator[bytes]:
    for block in blocks:
        groups = defaultdict(list)
        for event in transformed(block, transforms):
            groups[key_of(event)].append(snapshot(event))
        for key, events in groups.items():
            yield key_text(key).encode() + b"\t" + encode((key, events))


def _process(lines: Iterable[bytes], process: Callable[..., Any], number: int, manifest: str) -> Iterator[bytes]:
    """States are only read here. The changes go to the follower, which commits them with its offsets."""
    import sqlite3

    database = sqlite3.connect(manifest)
    database.execute("BEGIN")
    states: dict[str, dict[Any, Any]] = {}

    def emitted() -> Iterator[Any]:
        for line in lines:
            name, _, payload = line.partition(b"\t")
            if (state := states.get(text := name.decode())) is None:
                query = "SELECT state FROM keyed WHERE operator = ? AND key = ?"
                row = database.execute(query, [number, text]).fetchone()
                state = states[text] = pickle.loads(row[0]) if row else {}
            key, events = decode(payload)
            for event in events:
                if (result := process(key, event, state)) is not None:
                    if isinstance(result, str | bytes | tuple | dict):
                        raise TypeError("process must yield its events, or return a list of them")
                    yield from map(snapshot, result)

    for events in in_lists(emitted()):
        yield EVENTS + encode(events)
    database.close()
    for changes in in_lists((text, _pickled(state, True) if state else None) for text, state in states.items()):
        yield STATES + encode(changes)


def main(functions: str, role: str, operator: str, manifest: str = "") -> None:
    with open(functions, "rb") as file:
        sys.path[:] = pickle.load(file)
        transforms, key_of, process = pickle.load(file)[int(operator)]
    with open(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # what the functions print must not pass for events
        if role == "process":
            output.writelines(_process(sys.stdin.buffer, process, int(operator), manifest))
        else:
            output.writelines(_put_keys(read_events(sys.stdin.buffer, role == "lines"), transforms, key_of))


if __name__ == "__main__":
    main(*sys.argv[1:])
