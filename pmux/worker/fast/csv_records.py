"""The cells of many CSV lines at once, where each line is a whole record with regular quoting."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from ..records.fields import BLANKS, cell_text, composed
from ..records.rows import GROUP_WORDS, header_spellings
from ..wire.steps import FileLayout
from .bits import Bits, Ints, Mask
from .json_records import QUOTE, Cells, byte_set
from .lines import Lines, Octets, Spans, octets, words_at

_RETURN = ord("\r")
_NAMES_SOUGHT = 3
# The first four bytes of each label of totals, in every case.
_TOTAL_STARTS = {
    "".join(letters).encode()[:4]
    for label in GROUP_WORDS
    for letters in product(*({letter, letter.upper()} for letter in label[:4]))
}
_TOTAL_WORDS = np.frombuffer(b"".join(_TOTAL_STARTS), np.uint32)
_TOTAL_LEADS = byte_set(bytes(start[0] for start in _TOTAL_STARTS))
# And the last four, for one that follows the name of a group.
_TRAILERS = f'{BLANKS}\ufeff":'.encode()
_TOTAL_ENDS = {
    "".join(letters).encode().rstrip(_TRAILERS)[-4:]
    for label in GROUP_WORDS
    for letters in product(*({letter, letter.upper()} for letter in label[-4:]))
}
_TOTAL_END_WORDS = np.frombuffer(b"".join(_TOTAL_ENDS), np.uint32)
_TOTAL_LASTS = byte_set(bytes(end[-1] for end in _TOTAL_ENDS))
_IS_TRAILER = byte_set(_TRAILERS)


def decode_cells(cells: list[bytes], quoting: bool) -> list[str]:
    texts = composed(b"\n".join(cells).decode()).split("\n")
    return [cell_text(text[1:-1].replace('""', '"') if quoting and text[:1] == '"' else text) for text in texts]


def csv_cells(lines: Lines, layout: FileLayout, places: Sequence[int | None], quoting: bool) -> list[Cells] | None:
    """None unless every line is known to be a record of its own."""
    buffer, data, starts, ends = lines.buffer, octets(lines.buffer), lines.starts, lines.ends
    delimiter = layout.delimiter.encode()
    if len(delimiter) > 1 or delimiter == b" " or b"\0" in buffer:
        return None
    if b"\r" in buffer:
        returns = data.take(ends - 1) == _RETURN
        if np.count_nonzero(returns) != np.count_nonzero(data == _RETURN):
            return None
        ends = ends - returns
    separates = data == ord(delimiter)
    if quoting and b'"' in buffer:
        outside = _outside_quotes(data, delimiter)
        if outside is None or not outside.take(lines.ends).all():
            return None
        separates &= outside
    delimiters = Bits(separates)
    ranks = delimiters.rank(starts)
    fits = delimiters.rank(ends) - ranks == len(layout.columns) - 1
    fits &= _is_plain_record(buffer, starts, ends, delimiters, layout)
    indices = fits.nonzero()[0]
    if len(indices) < len(lines):
        starts, ends, ranks = starts.take(indices), ends.take(indices), ranks.take(indices)

    def span(place: int) -> Spans:
        firsts = delimiters.select(ranks + (place - 1), starts) + 1 if place else starts
        return firsts, delimiters.first(firsts, ends)

    return [Cells(indices, [None if place is None else span(place) for place in places], ())] if len(indices) else []


def _outside_quotes(data: Octets, delimiter: bytes) -> Mask | None:
    quotes = (data == QUOTE).nonzero()[0]
    if len(quotes) % 2:
        return None
    may_adjoin = byte_set(delimiter + b'"\r\n')  # the byte before the first is the block's last newline
    if not (may_adjoin.take(data.take(quotes[::2] - 1)).all() and may_adjoin.take(data.take(quotes[1::2] + 1)).all()):
        return None
    stretches = np.diff(quotes, prepend=0, append=len(data))
    return np.repeat(np.arange(len(stretches)) & 1 == 0, stretches)


def _is_plain_record(buffer: bytes, starts: Ints, ends: Ints, delimiters: Bits, layout: FileLayout) -> Mask:
    """False for any line that may be empty, a row of totals, or the header again."""
    data = octets(buffer)
    filler = f'{BLANKS}\ufeff"{layout.delimiter}'.encode()
    solid = ~byte_set(filler)
    leads = starts + (data.take(starts) == QUOTE)
    if not solid.take(data.take(leads)).all():
        leads = Bits(solid.take(data)).first(starts, ends)
    plain: Mask = leads < ends
    if len(suspects := (plain & _TOTAL_LEADS.take(data.take(leads, mode="clip"))).nonzero()[0]):
        plain[suspects] = ~np.isin(words_at(buffer, leads.take(suspects)).astype(np.uint32), _TOTAL_WORDS)
    plain[_ending_as_totals(buffer, leads, delimiters.first(leads, ends))] = False
    if spellings := header_spellings(layout.columns, layout.header):
        pairs = data.take(leads, mode="clip").astype(np.intp) << 8 | data.take(leads + 1, mode="clip")
        suspects = _header_starts(tuple(spellings), filler).take(pairs).nonzero()[0]
        if len(suspects) and _holds_names(buffer, spellings):
            plain[suspects] = False
    return plain


def _ending_as_totals(buffer: bytes, starts: Ints, ends: Ints) -> Ints:
    """The indices of the cells that may end with a word for totals."""
    data, lasts = octets(buffer), ends - 1
    padded = _IS_TRAILER.take(data.take(lasts)).nonzero()[0]
    while len(padded := padded[lasts.take(padded) > starts.take(padded)]):
        lasts[padded] -= 1
        padded = padded[_IS_TRAILER.take(data.take(lasts.take(padded)))]
    suspects: Ints = (_TOTAL_LASTS.take(data.take(lasts)) & (lasts - starts > 3)).nonzero()[0]
    if len(suspects):
        suspects = suspects[np.isin(words_at(buffer, lasts.take(suspects) - 3).astype(np.uint32), _TOTAL_END_WORDS)]
    return suspects


@lru_cache(maxsize=16)
def _header_starts(spellings: tuple[str, ...], filler: bytes) -> Mask:
    """For each pair of bytes, whether a header may begin with it."""
    table = np.zeros((256, 256), bool)
    for spelling in spellings:
        if start := spelling.encode().lstrip(filler)[:2]:
            table[tuple(start)] = True
    return table.ravel()


def _holds_names(block: bytes, spellings: dict[str, str]) -> bool:
    """Whether the longest few of the columns' names are all there, in some spelling."""
    longest = sorted({name.lower() for name in spellings.values()}, key=len)[-_NAMES_SOUGHT:]
    return all(
        any(text.partition('"')[0].encode() in block for text, name in spellings.items() if name.lower() == sought)
        for sought in reversed(longest)
    )
