"""Option values that click has no type for."""

import re

from pmux.cli.command import WrongArguments


class Quantity:
    """A number with an optional unit."""

    def __init__(self, name: str, units: dict[str, int], kind: type[int] | type[float], example: str) -> None:
        self.name = name
        self._units = units
        self._kind = kind
        self._example = example

    def __call__(self, value: str) -> float:
        parts = re.fullmatch(r"(\d{1,20}(?:\.\d*)?|\.\d+) ?([a-z]*)", value.strip().lower())
        if not parts or parts[2] not in self._units:
            raise ValueError(f"{value!r} is not a {self.name} such as {self._example}")
        amount = self._kind(float(parts[1]) * self._units[parts[2]])
        if not amount:
            raise ValueError("it must be more than 0")
        return amount


_POWERS = {prefix + suffix: 1024**power for power, prefix in enumerate("kmgt", 1) for suffix in ("", "b", "ib")}
SIZE = Quantity("size", {"": 1, "b": 1} | _POWERS, int, "500K or 64M")
DURATION = Quantity("duration", {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}, float, "30, 10m or 24h")


def statuses(texts: tuple[str, ...]) -> tuple[int, ...]:
    words = [word.strip() for text in texts for word in text.split(",")]
    if not all(word.isdecimal() and len(word) < 4 and int(word) < 256 for word in words):
        raise WrongArguments("--ok-exit takes statuses from 0 to 255, such as 1,2")
    return tuple(map(int, words))
