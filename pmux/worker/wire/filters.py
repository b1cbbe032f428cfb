"""Built-in forms of the text filters."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import NamedTuple, Union

from .homes import runs_in


@runs_in("stages.grep", "grep_stage")
class Grep(NamedTuple):
    """Select lines, or with `only_matching` the matches, by exactly one of `literal` and `regex`."""

    literal: bytes = b""  # no newline in it; lower-case ASCII if `ignore_case`
    regex: str = ""  # Rust syntax; never matches a newline; `^` and `$` are meant in multi-line mode
    required: tuple[bytes, ...] = ()  # every match of `regex` contains one of these (lower-case if `ignore_case`)
    sufficient: bool = False  # and a line with one of them is selected
    ignore_case: bool = False
    invert: bool = False
    only_matching: bool = False  # then the first match is also the longest, and is never empty
    ascii_only: bool = False  # same result as grep on ASCII text only; otherwise on any valid UTF-8 too
    common_only: bool = False  # ... if its characters are in `alphabets.COMMON`


@runs_in("stages.grep", "non_empty_stage", "lines", "fields")
class NonEmpty(NamedTuple):
    """Drop empty lines, as `grep .` does."""

    ascii_only: bool = False  # in a UTF-8 locale, `.` does not match a stray byte


@runs_in("stages.fields", "cut_stage", "cut", "fields")
class Cut(NamedTuple):
    ranges: tuple[tuple[int, int], ...]  # from 1, inclusive, sorted, disjoint; an end of 0 is open
    delimiter: bytes = b""  # one ASCII byte, not a newline; empty to cut by bytes
    only_delimited: bool = False


@runs_in("stages.translate", "translate_stage")
class Translate(NamedTuple):
    """`tr`, as `bytes.translate(table, delete)`. A newline always stays a newline."""

    table: bytes
    delete: bytes = b""
    squeeze_newlines: bool = False


Filter = Union[Grep, NonEmpty, Cut, Translate]
