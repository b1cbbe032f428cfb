"""Finding the lines that hold some literals, by jumping from match to match."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import sizes

_LEEWAY = 24  # matches that may come sooner than expected
_LOWER = bytes(range(256)).lower()
# The only other characters that grep takes for a case of an ASCII letter.
_LOOKALIKES = {"i": "\u0130\u0131", "s": "\u017f", "k": "\u212a"}


def has_lookalikes(text: bytes, letters: bytes) -> bool:
    others = (other.encode() for letter, group in _LOOKALIKES.items() if ord(letter) in letters for other in group)
    return any(other[:1] in text and other in text for other in others)  # one byte is found much sooner


class Finder:
    """For blocks of whole lines. With `ignore_case`, the literals are in lower case."""

    def __init__(self, literals: Sequence[bytes], ignore_case: bool, input_bytes: int) -> None:
        self._literals = literals
        self._ignore_case = ignore_case
        self._find, self._translate = sizes.string_methods(input_bytes)

    def searched(self, text: bytes) -> bytes:
        return self._translate(text, _LOWER) if self._ignore_case else text

    def may_misfold(self, text: bytes) -> bool:
        """Whether ignoring the case of the literals involves more than ASCII."""
        return self._ignore_case and not text.isascii() and has_lookalikes(text, b"".join(self._literals))

    def matches(self, text: bytes) -> Iterator[bytes]:
        (literal,), searched = self._literals, self.searched(text)
        end = 0
        while (at := self._find(searched, literal, end)) >= 0:
            end = at + len(literal)
            yield text[at:end]

    def lines(self, text: bytes, invert: bool, gap: int) -> bytes | None:
        """Those with a literal (or, inverted, with none); None as soon as they come more often than every `gap`."""
        searched, find = self.searched(text), self._find
        spans = []
        for literal in self._literals:
            end, earliest = 0, -_LEEWAY * gap
            while (at := find(searched, literal, end)) >= 0:
                earliest += gap
                if at < earliest:
                    return None
                end = text.find(b"\n", at) + 1
                spans.append((text.rfind(b"\n", 0, at) + 1, end))
        if len(self._literals) > 1:
            spans = sorted(set(spans))
        if invert:
            spans = list(zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]))
        return b"".join([text[start:end] for start, end in spans])
