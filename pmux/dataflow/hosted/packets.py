"""Values on their way between tasks. A packet is a line: a label, the node that it is for, and data in base64.

The engine deals lines out by their labels, so there is one label for each partition.
"""

import dataclasses
import io
import pickle
from binascii import a2b_base64, b2a_base64
from collections.abc import Sequence
from datetime import date
from enum import Enum
from itertools import count
from numbers import Number
from typing import Any
from zlib import crc32

from pmux.worker.stages.keys import WHOLE_LINE, deal

ANY_STRING = "surrogatepass"  # every string has its own bytes
_PLAIN_DATA = {
    "builtins": "bytearray complex dict float frozenset int list range set str",
    "collections": "Counter OrderedDict defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "ipaddress": "IPv4Address IPv4Network IPv6Address IPv6Network",
    "pathlib": "PosixPath PurePosixPath",
    "pathlib._local": "PosixPath PurePosixPath",
    "pmux.worker.records.fields": "Row",
    "uuid": "UUID",
}


def packet(label: bytes, node: int, data: bytes) -> bytes:
    return b"%s\t%d\t%s" % (label, node, b2a_base64(data))


def addressee(line: bytes) -> int:
    return int(line[:32].split(b"\t")[1])


def contents(line: bytes) -> bytes:
    return a2b_base64(line[line.rindex(b"\t", 0, 32) + 1 :])


def labels_for(partitions: int) -> list[bytes]:
    for size in count(8 * partitions, 8 * partitions):
        if all(hands := deal([b"%d" % number for number in range(size)], partitions, WHOLE_LINE)):
            break
    return [hand[0] for hand in hands]


def stable_hash(key: Any) -> int:
    """The same for equal keys in every process, which `hash` is not. Keys of other types all go to one reducer."""
    if isinstance(key, str):
        return crc32(key.encode(errors=ANY_STRING))
    if isinstance(key, bytes):
        return crc32(key)
    if isinstance(key, Number):
        return hash(key) if key == key else 0
    if isinstance(key, tuple):
        return hash(tuple(map(stable_hash, key)))
    if isinstance(key, frozenset):
        return sum(map(stable_hash, key))
    if isinstance(key, date) and getattr(key, "tzinfo", None) is None:
        return key.toordinal()
    if dataclasses.is_dataclass(key) and _has_generated_equality(type(key)):
        return stable_hash(tuple(getattr(key, field.name) for field in dataclasses.fields(key) if field.compare))
    return 0


def _has_generated_equality(kind: type) -> bool:
    return getattr(getattr(kind.__eq__, "__code__", None), "co_filename", "") == "<string>"


def users_class(number: int) -> type:
    """Stands in a pickle for `Packer`'s list of classes."""
    raise pickle.UnpicklingError(f"class {number} can be loaded only by a Packer")


class Packer:
    """Pickles values whose classes may be the user's own, which no other process can import."""

    def __init__(self, classes: Sequence[type], trusting: bool) -> None:
        numbers = {id(each): number for number, each in enumerate(classes)}

        class Pickler(pickle.Pickler):
            def reducer_override(self, thing: object) -> Any:
                if id(thing) in numbers:
                    return users_class, (numbers[id(thing)],)
                return (type(thing), (thing.value,)) if isinstance(thing, Enum) else NotImplemented

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                if (module, name) == (__name__, users_class.__name__):
                    return classes.__getitem__
                if not trusting and name not in _PLAIN_DATA.get(module, "").split():
                    raise pickle.UnpicklingError(f"{module}.{name}")
                return super().find_class(module, name)

        self._pickler, self._unpickler = Pickler, Unpickler

    def dumps(self, value: object) -> bytes:
        file = io.BytesIO()
        self._pickler(file, 4).dump(value)
        return file.getvalue()

    def loads(self, data: bytes) -> Any:
        return self._unpickler(io.BytesIO(data)).load()
