"""How large a job must be to repay each import, in bytes read by this host."""

from __future__ import annotations

from ..fast import libraries, strings

NUMPY_FOR_KEYS = 4 << 20  # the alternative is a Python loop over the lines
NUMPY_FOR_FIELDS = 24 << 20  # the alternative is the real cut or awk
NUMPY_FOR_SCANS = 256 << 20  # the alternative is a method of `bytes`
PCRE2_FOR_LITERALS = 2 << 20  # the alternative is a method of `bytes`
STRINGZILLA = 2 << 20
MALLOC_TUNING = 8 << 20


def use_numpy(input_bytes: int, threshold: int) -> bool:
    """Once it has been imported for one step, numpy is free for the others."""
    if libraries.is_loaded("numpy"):
        threshold = min(threshold, NUMPY_FOR_KEYS)
    return input_bytes >= threshold and libraries.load("numpy") is not None


def string_methods(input_bytes: int) -> tuple[strings.Find, strings.Translate]:
    return strings.fastest() if input_bytes >= STRINGZILLA else strings.STANDARD
