"""Finding a record's fields by name, and their values as keys."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

MISSING: Any = object()
BLANKS = " \t\r\n\u00a0"  # around a cell, they are no part of it
_LONGEST_SHOWN = 60


class BadRecord(Exception):
    """The message says why, without the place."""


class NumberText(str):
    """A JSON number, as it was written."""


def cell_text(cell: str) -> str:
    """A no-break space, as pasted text brings, looks like a space and is taken for one."""
    return cell.strip(BLANKS).replace("\u00a0", " ")


def composed(key: str) -> str:
    """One spelling for a table's keys that differ only in how their accents are encoded."""
    return unicodedata.normalize("NFC", key)


def excerpt(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


@lru_cache(maxsize=1 << 14)
def plain_name(name: str) -> str:
    """The same for `first_name`, `First Name` and `firstName`, but not for `id` and `_id`."""
    text = re.sub(r"[\s\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<=[^_-])[_-]+(?=[^_-])", "", text) or name


def _only_match(names: Iterable[Any], wanted: str) -> Any:
    plain = plain_name(wanted)
    found = [name for name in names if isinstance(name, str) and plain_name(name) == plain]
    if len(found) > 1:
        raise BadRecord(f"{wanted!r} could mean either of the fields {excerpt(found[0])} and {excerpt(found[1])}")
    return found[0] if found else MISSING


def spelling_in(record: dict[str, Any], name: str) -> Any:
    """The record's own name for a field, or MISSING."""
    return name if dict.__contains__(record, name) else _only_match(record, name)


def column_of(columns: Sequence[str], wanted: str) -> int | None:
    name = wanted if columns.count(wanted) == 1 else _only_match(columns, wanted)
    return None if name is MISSING else columns.index(name)


def lookup(value: Any, path: str) -> Any:
    """A field's value, or MISSING. Dots lead into objects and lists, unless a name itself holds them."""
    found = _child(value, path)
    dot = path.find(".")
    while found is MISSING and dot >= 0:
        if (inner := _child(value, path[:dot])) is not MISSING:
            found = lookup(inner, path[dot + 1 :])
        dot = path.find(".", dot + 1)
    return found


def _child(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        found = dict.get(value, name, MISSING)
        return dict.get(value, _only_match(value, name), MISSING) if found is MISSING else found
    if isinstance(value, list) and name.isdecimal() and len(name) < 10 and int(name) < len(value):
        return value[int(name)]
    return MISSING


def key_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value is MISSING:
        return ""
    return _as_json(value) if isinstance(value, (bool, list, tuple, dict)) else str(value)


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{_as_json(str(name))}:{_as_json(item)}" for name, item in value.items())) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_as_json, value)) + "]"
    is_literal = value is None or (isinstance(value, (bool, str)) and not isinstance(value, NumberText))
    return json.dumps(value, ensure_ascii=False) if is_literal else str(value)


class Row(dict[str, Any]):
    """A CSV record, whose columns answer to their names in any case."""

    def __missing__(self, name: str) -> Any:
        if (found := self._spelling(name)) is MISSING:
            raise KeyError(name)
        return self[found]

    def __contains__(self, name: object) -> bool:
        return self._spelling(name) is not MISSING

    def __setitem__(self, name: str, value: Any) -> None:
        found = self._spelling(name)
        super().__setitem__(name if found is MISSING else found, value)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return Row, (dict(self),)

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._spelling(name), default)

    def _spelling(self, name: object) -> Any:
        if isinstance(name, str):
            return spelling_in(self, name)
        return name if super().__contains__(name) else MISSING
