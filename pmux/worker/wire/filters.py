"""Built-in forms of the text filters."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from typing import NamedTuple, Optional, Union

from .homes import runs_in


class Regex(NamedTuple):
    """A pattern for `stages.patterns`."""

    text: bytes  # for PCRE2 in multi-line mode; it never matches a newline
    # On ASCII it always agrees with the real program. On other text:
    ascii_only: bool = False  # it may not
    doubt: bytes = b""  # ... unless there is this pattern, and it finds nothing
    common_only: bool = False  # it does if the characters are in `alphabets.COMMON`
    utf8: bool = False  # it does if that is valid, and read as UTF-8
    folded: bytes = b""  # it does if no character there is another case of these letters
    groups: int = 0
    may_be_empty: bool = False
    once: bool = False  # it matches at most once in a line
    from_start: bool = False  # a line's first match begins where the line does
    perl: bool = False  # it is not POSIX's, so its match need not be the longest
    clues: tuple[bytes, ...] = ()  # patterns that are quick to find, one of which is in every line that matches
    branches: tuple[bytes, ...] = ()  # `text` as a few alternatives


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


@runs_in("stages.cut", "cut_stage", "cut", "fields")
class Cut(NamedTuple):
    ranges: tuple[tuple[int, int], ...]  # from 1, inclusive, sorted, disjoint; an end of 0 is open
    delimiter: bytes = b""  # one ASCII byte, not a newline; empty to cut by bytes
    only_delimited: bool = False
    ascii_only: bool = False  # in a UTF-8 locale, -c counts bytes on some systems and characters on others


@runs_in("stages.translate", "translate_stage")
class Translate(NamedTuple):
    """`tr`, as `bytes.translate(table, delete)`. A newline always stays a newline."""

    table: bytes
    delete: bytes = b""
    squeeze_newlines: bool = False
    squeeze: bytes = b""  # other bytes whose runs then become one


class Keep(NamedTuple):
    """Only the lines that match."""

    regex: Regex
    invert: bool = False


class Substitute(NamedTuple):
    regex: Regex
    template: bytes  # as `fast.pcre2` takes it
    every: bool = False
    drops_others: bool = False  # the lines with no match


class Where(NamedTuple):
    """Change some lines, each into one line, and leave the others."""

    lines: Keep
    edits: tuple[Union[Substitute, Translate], ...]


Edit = Union[Keep, Substitute, Translate, Where]


@runs_in("stages.sed", "sed_stage")
class Sed(NamedTuple):
    edits: tuple[Edit, ...]


Filter = Union[Grep, NonEmpty, Cut, Translate, Sed]
