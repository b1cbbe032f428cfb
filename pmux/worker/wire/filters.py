"""Built-in forms of the text filters."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import NamedTuple, Optional, Union

from .homes import runs_in


class Regex(NamedTuple):
    """A pattern for `stages.patterns`."""

    text: bytes  # for PCRE2 in multi-line mode; it never matches a newline
    # On ASCII it always agrees with the real program. On other text:
    ascii_only: bool = False  # it may not
    common_only: bool = False  # it does if the characters are in `alphabets.COMMON`
    utf8: bool = False  # it does if that is valid, and read as UTF-8
    folded: bytes = b""  # it does if no character there is another case of these letters
    groups: int = 0
    may_be_empty: bool = False
    once: bool = False  # it matches at most once in a line
    required: tuple[bytes, ...] = ()  # every match contains one of these (lower-case if case is ignored)
    sufficient: bool = False  # and a line with one of them matches


@runs_in("stages.grep", "grep_stage")
class Grep(NamedTuple):
    """Select lines, or with `only_matching` the matches, by exactly one of `literal` and `regex`."""

    literal: bytes = b""  # no newline in it; lower-case ASCII if `ignore_case`
    regex: Optional[Regex] = None
    ignore_case: bool = False
    invert: bool = False
    only_matching: bool = False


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
