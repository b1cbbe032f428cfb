"""Finding the lines that hold a literal or a rare pattern, by jumping from match to match."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Callable

from . import sizes

_LEEWAY = 16  # matches that may come sooner than expected
_LOWER = bytes(range(256)).lower()
# The only other characters that grep takes for a case of an ASCII letter.
_LOOKALIKES = {"i": "\u0130\u0131", "s": "\u017f", "k": "\u212a"}


def has_lookalikes(text: bytes, letters: bytes) -> bool:
    others = (other.encode() for letter, group in _LOOKALIKES.items() if ord(letter) in letters for other in group)
    return any(other[:1] in text and other in text for other in others)  # one byte is found much sooner


class Finder:
    """For blocks of whole lines. With `ignore_case`, the literal is in lower case."""

    def __init__(self, literal: bytes, ignore_case: bool, input_bytes: int) -> None:
        self._literal = literal
        self._ignore_case = ignore_case
        self._find, self._translate = sizes.string_methods(input_bytes)

    def searched(self, text: bytes) -> bytes:
        return self._translate(text, _LOWER) if self._ignore_case else text

    def may_misfold(self, text: bytes) -> bool:
        """Whether ignoring the case of the literal involves more than ASCII."""
        return self._ignore_case and not text.isascii() and has_lookalikes(text, self._literal)

    def lines(self, text: bytes, invert: bool, gap: int) -> bytes | None:
        return rare_lines(text, [partial(self._find, self.searched(text), self._literal)], invert, gap)


def rare_lines(text: bytes, finders: Sequence[Callable[[int], int]], invert: bool, gap: int) -> bytes | None:
    """Those with a match (or, inverted, with none); None as soon as they come more often than every `gap`.

    A finder gives the place of its next match, or -1, or less if it cannot tell.
    """
    spans = []
    for find in finders:
        end, earliest = 0, -_LEEWAY * gap
        while 0 <= (at := find(end)) < len(text):
            earliest += gap
            if at < earliest:
                return None
            end = text.find(b"\n", at) + 1
            spans.append((text.rfind(b"\n", 0, at) + 1, end))
        if at < -1:
            return None
    if len(finders) > 1:
        spans = sorted(set(spans))
    if invert:
        spans = list(zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]))
    return b"".join([text[start:end] for start, end in spans])
