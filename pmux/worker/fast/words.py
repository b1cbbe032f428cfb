"""`wc -w` of one block."""

from __future__ import annotations

import numpy as np

from .lines import octets


def count_words(block: bytes) -> int:
    """-1 if it has control characters but white space. All that is not ASCII is taken for letters."""
    text = octets(block)
    controls = np.count_nonzero(text < 32)
    if b"\x7f" in block or controls != np.count_nonzero(text - np.uint8(9) < 5):
        return -1
    in_word = text > 32
    return int(np.count_nonzero(in_word[1:] > in_word[:-1])) + int(in_word[0])
