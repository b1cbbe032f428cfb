"""Regular expressions over blocks of whole lines. None always means that only the real program can tell."""

from __future__ import annotations

from itertools import chain, repeat
from operator import itemgetter

from ..fast.pcre2 import Pattern, compiled
from ..wire.steps import Regex
from .alphabets import is_common
from .blocks import join_lines
from .literals import has_lookalikes

_LONG_LINE = 16 << 10  # a search may start afresh at each byte of a line, which no match limit bounds
_MARKS = [bytes([code]) for code in range(9)]


def pattern_for(regex: Regex, block: bytes, before: bytes = b"", after: bytes = b"") -> Pattern | None:
    """The regex between two pieces of PCRE2 text, compiled to suit this block."""
    mode = b""
    if (regex.ascii_only or regex.common_only or regex.utf8 or regex.folded) and not block.isascii():
        if regex.ascii_only or has_lookalikes(block, regex.folded) or (regex.common_only and not is_common(block)):
            return None
        mode = b"(*UTF)" * regex.utf8
    if any(block.find(b"\n", at, at + _LONG_LINE) < 0 for at in range(0, len(block), _LONG_LINE)):
        return None
    return compiled(b"%s%s(?:%s)%s" % (mode, before, regex.text, after))


def unused_byte(block: bytes, other: bytes = b"") -> bytes | None:
    return next((mark for mark in _MARKS if mark not in block and mark not in other), None)


def matching_lines(regex: Regex, block: bytes, invert: bool = False) -> bytes | None:
    # A search cannot go back to the start of its line, so it puts a mark in place of the newline.
    pattern, mark = pattern_for(regex, block, after=rb".*+\K\n"), unused_byte(block)
    if not pattern or not mark or (marked := pattern.substitute(block, mark)) is None:
        return None
    return marked_lines(marked, mark, invert)


def marked_lines(text: bytes, mark: bytes, invert: bool = False) -> bytes:
    """The lines that end in `mark`, now with newlines; or else those that end in a newline."""
    *runs, last = text.split(mark)
    parted = map(bytes.rpartition, runs, repeat(b"\n"))
    if invert:
        return b"".join([*chain.from_iterable(map(itemgetter(0, 1), parted)), last])
    return join_lines(list(map(itemgetter(2), parted)))


def matches(regex: Regex, block: bytes) -> bytes | None:
    """Each match on a line of its own, but for the empty ones."""
    pattern = pattern_for(regex, block)
    found = pattern.extract(block, b"${0}\n") if pattern else None
    return without_empty_lines(found) if found and regex.may_be_empty else found


def without_empty_lines(text: bytes) -> bytes:
    text = text.lstrip(b"\n")
    if (pattern := compiled(rb"\n\n++")) and (squeezed := pattern.substitute(text, b"\n")) is not None:
        return squeezed
    while len(shorter := text.replace(b"\n\n", b"\n")) < len(text):
        text = shorter
    return text


def replaced(regex: Regex, template: bytes, every: bool, block: bytes) -> bytes | None:
    """With the first match of each line replaced, or every match. `${0}` in the template is the whole match."""
    if not regex.may_be_empty and (every or regex.once):
        pattern = pattern_for(regex, block)
    elif every and not regex.once:
        # Right after a match, PCRE2 finds an empty one that sed and awk pass over.
        pattern = None if template else pattern_for(regex, block)
    else:
        pattern = pattern_for(regex, block, b"(", rb")(.*+\n)")
        template = b"%s${%d}" % (renumbered(template, regex.groups), regex.groups + 2)
    return pattern.substitute(block, template) if pattern else None


def renumbered(template: bytes, groups: int) -> bytes:
    """The template for the same regex within one more group."""
    pieces = template.split(b"$$")
    for number in range(groups, -1, -1):
        pieces = [piece.replace(b"${%d}" % number, b"${%d}" % (number + 1)) for piece in pieces]
    return b"$$".join(pieces)
