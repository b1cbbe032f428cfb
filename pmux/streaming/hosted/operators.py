"""The roles in which a stream's functions run, on either side of the shuffle.

Events travel in lists, one to a line, pickled and in Base64.
"""

import binascii
import copy
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from pmux.functions.hosted.roles import Task, applied, chunks_of

Transform = tuple[str, Callable[[Any], Any]]  # map, filter or flat_map, and the user's function
EVENTS, STATES = b"E", b"S"  # what a line of an operator's output holds
_BLOCK_SIZE = 1 << 20
_FIXED = frozenset({str, bytes, int, float, bool, type(None)})


class Operator(NamedTuple):
    transforms: tuple[Transform, ...]  # those that come before it
    key: Callable[[Any], object]
    process: Callable[..., Any]
    name: str
    partitions: int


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


def read_events(file: BinaryIO, is_text: bool) -> Iterator[list[Any]]:
    while lines := file.readlines(_BLOCK_SIZE):
        if is_text:
            yield b"".join(lines).decode(errors="surrogateescape").removesuffix("\n").split("\n")
        else:
            yield list(chain.from_iterable(map(decode, lines)))


def transformed(events: Iterable[Any], transforms: Sequence[Transform]) -> Iterable[Any]:
    for kind, function in transforms:
        events = applied(kind, function, events)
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


def put_keys(task: Task, number: int, is_text: int) -> None:
    """The work is the operators, and the path of the database that has their states."""
    transforms, key_of, *_ = task.work[0][number]
    for block in read_events(task.source, bool(is_text)):
        groups = defaultdict(list)
        for event in transformed(block, transforms):
            groups[key_of(event)].append(snapshot(event))
        for key, events in groups.items():
            task.output.write(key_text(key).encode() + b"\t" + encode((key, events)))


def process_events(task: Task, number: int) -> None:
    """States are only read here. The changes go to the follower, which commits them with its offsets."""
    import sqlite3

    operators, manifest = task.work
    process, database = operators[number].process, sqlite3.connect(manifest)
    database.execute("BEGIN")
    states: dict[str, dict[Any, Any]] = {}

    def emitted() -> Iterator[Any]:
        for line in task.source:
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

    task.output.writelines(EVENTS + encode(events) for events in chunks_of(emitted()))
    database.close()
    changes = ((text, _pickled(state, True) if state else None) for text, state in states.items())
    task.output.writelines(STATES + encode(some) for some in chunks_of(changes))
