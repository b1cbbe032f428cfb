"""Lines that a stage has yet to pick out, since the next one may do that in passing. None is ever empty."""

from __future__ import annotations

from typing import Callable


class Deferred:
    def __init__(self, buffer: bytes, pick: Callable[[bytes], bytes]) -> None:
        self.buffer = buffer
        self._pick = pick
        self._text = b""

    def __bytes__(self) -> bytes:
        self._text = self._text or self._pick(self.buffer)
        return self._text


class NonEmptyLines(Deferred):
    """Those of the buffer that are not empty."""


class PassingLines(Deferred):
    """Those of the buffer at whose start a PCRE2 assertion holds."""

    def __init__(self, buffer: bytes, pick: Callable[[bytes], bytes], assertion: bytes) -> None:
        super().__init__(buffer, pick)
        self.assertion = assertion
