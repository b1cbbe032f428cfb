"""Sets of characters of which it is known how glibc's locales collate them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

_ASCII = bytes(range(128))
# In the ISO 14651 table each has a place of its own, is not among the digits, and joins no letter before it.
DISTINCT = (
    "\xa0-\xb1\xb4-\xb6\xb8\xba\xbb\xbf-\u013e\u0141-\u017f\u0391-\u03a1\u03a3-\u03ce\u0400-\u0418\u041a-\u0438"
    "\u043a-\u045f\u2010-\u2027\u20ac\u3001\u3002\u3041-\u3096\u30a1-\u30fa\u30fc\u4e00-\u9fa5"
)
COMMON = DISTINCT + "\u013f\u0140\u0419\u0439"  # these share their places with their decomposed forms


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def is_common(text: bytes) -> bool:
    """Whether it has only ASCII and COMMON characters, as far as it is UTF-8."""
    return text.isascii() or not re.search(f"[^{COMMON}\udc80-\udcff]", _decoded(text.translate(None, _ASCII)))


def is_visible(text: bytes) -> bool:
    """Whether, of this UTF-8, all that is not ASCII is printable and no kind of space."""
    return not re.search(f"\xa0|[^{COMMON}]", text.translate(None, _ASCII).decode())


def is_sure(text: bytes) -> bool:
    """The quickest sign that `split_doubtful` would find nothing."""
    return text.isascii() and b"\1" not in text


def split_doubtful(block: bytes, ascii_only: bool) -> tuple[bytes, bytes]:
    """The lines that collate as equal to no other line, and the rest.

    Stray bytes and characters that a locale does not know all get the weight of \\x01.
    """
    odd = re.compile(f"[^\0\2-\x7f{'' if ascii_only else DISTINCT}]")
    with contextlib.suppress(UnicodeDecodeError):  # a quicker way to the usual answer
        if block.decode() and b"\1" not in block and not odd.search(block.translate(None, _ASCII).decode()):
            return block, b""
    text = _decoded(block)
    safe, doubtful, at = [], [], 0
    for start, end in _lines_with(odd, text):
        safe.append(text[at:start])
        doubtful.append(text[start:end])
        at = end
    safe.append(text[at:])
    return "".join(safe).encode(), "".join(doubtful).encode(errors="surrogateescape")


def _lines_with(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while found := pattern.search(text, end):
        end = text.index("\n", found.start()) + 1
        yield text.rfind("\n", 0, found.start()) + 1, end
