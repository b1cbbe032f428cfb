"""Taking typed values out of a spec, with errors that name the field."""

import os
import re
from collections.abc import Collection

from pmux.engine.messages import shown
from pmux.errors import UsageError

_UNSET: tuple[object, ...] = (None, False, "", "false", "null", "~", [], {})
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)")


class SpecFields:
    """One object of a spec. As in Pachyderm, `datumTries` is `datum_tries`, and a number may be quoted."""

    def __init__(self, value: object, path: str = "") -> None:
        self._path = path
        if not isinstance(value, dict):
            raise UsageError(f"{path or 'a spec'} must be an object with named fields")
        self._values = {re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower(): item for name, item in value.items()}
        if len(self._values) < len(value):
            raise UsageError(f"{path or 'the spec'} has one field under two spellings")

    def path(self, name: str) -> str:
        return f"{self._path}.{shown(name)}" if self._path else shown(name)

    def has(self, name: str) -> bool:
        return self._values.get(name) not in _UNSET

    def allow(self, known: Collection[str], refused: Collection[str] = ()) -> None:
        for name in self._values:
            if name in refused and self.has(name):
                raise UsageError(f"{self.path(name)} is not supported, and leaving it out would change the result")
            if name not in known and name not in refused:
                from difflib import get_close_matches

                hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
                raise UsageError(f"{self.path(name)} is not a field of a Pachyderm 1.x spec{hint}")

    def required(self, name: str) -> object:
        if self._values.get(name) in (None, "", [], {}):
            raise UsageError(f"{self.path(name)} is missing")
        return self._values[name]

    def child(self, name: str) -> "SpecFields":
        return SpecFields(self.required(name), self.path(name))

    def text(self, name: str, default: str | None = None) -> str:
        if default is not None and self._values.get(name) in (None, ""):
            return default
        return _text(self.required(name), self.path(name))

    def items(self, name: str) -> list[tuple[object, str]]:
        """Each with its path."""
        value = self._values[name] if self.has(name) else []
        if not isinstance(value, list):
            raise UsageError(f"{self.path(name)} must be a list")
        return [(item, f"{self.path(name)}[{position}]") for position, item in enumerate(value)]

    def texts(self, name: str) -> tuple[str, ...]:
        return tuple(_text(*item) for item in self.items(name))

    def variables(self, name: str) -> dict[str, str]:
        value = self._values[name] if self.has(name) else {}
        if not isinstance(value, dict) or not all(key and "=" not in key for key in value):
            raise UsageError(f"{self.path(name)} must be an object of names and values, with no = in a name")
        return {_text(key, self.path(name)): _text(item, self.path(f"{name}.{key}")) for key, item in value.items()}

    def number(self, name: str, most: int) -> int:
        """0 if it is not given."""
        return _number(self._values[name], self.path(name), most) if self.has(name) else 0

    def numbers(self, name: str, most: int) -> frozenset[int]:
        return frozenset(_number(*item, most) for item in self.items(name))

    def seconds(self, name: str, most: int) -> float:
        text = self.text(name) if self.has(name) else "0s"
        if _AMOUNT.sub("", text):
            raise UsageError(f"{self.path(name)} must be a time with a unit, such as 30s, 5m or 1h30m, not {text!r}")
        if (total := sum(float(amount) * _SECONDS[unit] for amount, unit in _AMOUNT.findall(text))) > most:
            raise UsageError(f"{self.path(name)} may be {most}s at most")
        return total


def _text(value: object, path: str) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{path} must be text")
    if re.search("[\0\ud800-\udfff]", value):
        raise UsageError(f"{path} cannot hold a NUL or half of a surrogate pair")
    return os.fsdecode(value.encode())  # it reaches the command as UTF-8, whatever the locale


def _number(value: object, path: str, most: int) -> int:
    if not (isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.0+)?", value) and float(value) <= most):
        raise UsageError(f"{path} must be a whole number from 0 to {most}")
    return int(float(value))
