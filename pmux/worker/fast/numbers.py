"""Numbers in text, read and written as every awk would, for a column of lines at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .bits import Ints, Mask
from .fields import MOST_DIGITS, whole_numbers
from .lines import NEWLINE, Lines, windows

Floats = NDArray[np.float64]
_WIDTH = 24
_POWERS = 10.0 ** np.arange(_WIDTH + 1)
_WORDS = [b"inf", b"nan"]  # which some awks read as numbers


class Declined(Exception):
    """Only the real program can tell what these lines give."""


class Reading(NamedTuple):
    values: Floats  # of the number that each text begins with, or 0
    is_number: Mask  # there is nothing else in it
    is_unsure: Mask  # awks differ on that, though not on the value

    def take(self, rows: Ints) -> Reading:
        return Reading(self.values.take(rows), self.is_number.take(rows), self.is_unsure.take(rows))


def read_numbers(texts: Lines) -> Reading:
    whole, is_whole = whole_numbers(texts.buffer, texts.starts, texts.ends)
    reading = Reading(whole.astype(np.float64), is_whole, np.zeros(len(texts), np.bool_))
    if not is_whole.all():
        others = (~is_whole).nonzero()[0]
        for column, found in zip(reading, _read_any(texts.take(others))):
            column[others] = found
    return reading


def _read_any(texts: Lines) -> Reading:
    """A byte at a time, through all the texts at once."""
    count, sizes = len(texts), texts.ends - texts.starts
    width = min(int(sizes.max()) + 1, _WIDTH)
    rows = windows(texts.buffer, texts.starts, _WIDTH).view(np.uint8).reshape(count, _WIDTH)
    rows[np.arange(_WIDTH) >= sizes[:, None]] = NEWLINE
    mantissas, digits, decimals, taken = (np.zeros(count, np.int64) for _ in range(4))
    is_leading, is_alive = np.ones(count, np.bool_), np.ones(count, np.bool_)
    is_negative, has_point = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for column in np.ascontiguousarray(rows[:, :width].T):
        is_blank = is_leading & ((column == ord(" ")) | (column == ord("\t")))
        is_sign = is_leading & ((column == ord("-")) | (column == ord("+")))
        is_digit = is_alive & (column - np.uint8(ord("0")) < 10)
        is_point = is_alive & ~has_point & (column == ord("."))
        is_negative |= is_sign & (column == ord("-"))
        mantissas = np.where(is_digit, mantissas * 10 + (column - ord("0")), mantissas)
        digits += is_digit
        decimals += is_digit & has_point
        has_point |= is_point
        is_leading, is_alive = is_blank, is_blank | is_sign | is_digit | is_point
        taken += is_alive
        if not is_alive.any():
            break
    if (digits > MOST_DIGITS).any() or (taken > _WIDTH - 3).any():
        raise Declined
    rest = np.take_along_axis(rows, taken[:, None] + np.arange(3), axis=1)
    stop, letter, after = rest[:, 0], rest[:, 0] | 0x20, rest[:, 1]
    has_exponent = (letter == ord("e")) & (
        (after - np.uint8(ord("0")) < 10) | (after == ord("-")) | (after == ord("+"))
    )
    is_odd_space = (stop >= 0x80) | ((stop > NEWLINE) & (stop <= ord("\r")))
    is_word = np.isin((rest | 0x20).view("S3").ravel(), _WORDS)
    may_go_on = np.where(digits > 0, has_exponent | ((letter == ord("x")) & (mantissas == 0)), is_word)
    if (may_go_on | ((digits == 0) & is_odd_space & (stop < 0x80) & (after != NEWLINE))).any():
        raise Declined
    values = mantissas / _POWERS.take(decimals)  # both are exact, so the quotient is rightly rounded
    np.negative(values, out=values, where=is_negative & (digits > 0))
    is_unsure = (digits > 0) & (is_odd_space | (stop == ord(" ")) | (stop == ord("\t")))
    return Reading(values, (digits > 0) & (stop == NEWLINE), is_unsure)


def are_whole(values: Floats, bound: float) -> bool:
    """Whether all are integers within the bound, and none is the -0 that awks print in different ways."""
    fits = (values == np.trunc(values)) & (np.abs(values) < bound)
    return bool(fits.all() and not (np.signbit(values) & (values == 0)).any())


def decimal_texts(values: Floats | NDArray[np.int64]) -> Lines:
    """Of integers."""
    left = np.abs(values).astype(np.uint64)
    width = len(str(int(left.max(initial=0)))) + 2
    rows = np.full((len(left), width), NEWLINE, np.uint8)
    sizes = np.ones(len(left), np.int64)
    for column in range(width - 2, 0, -1):
        tens = left // 10
        rows[:, column] = left - tens * 10 + ord("0")
        left = tens
        sizes += left > 0
    ends = np.arange(1, len(left) + 1) * width - 1
    starts = ends - sizes - (values < 0)
    rows.ravel()[starts[values < 0]] = ord("-")
    return Lines(rows.tobytes(), starts, ends)


def formatted(specifier: bytes, values: Floats) -> Lines:
    """Python's formats are C's, and each distinct value is formatted once."""
    if not np.isfinite(values).all():
        raise Declined
    distinct, places = np.unique(values.view(np.int64), return_inverse=True)
    text = (specifier + b"\n") * len(distinct) % tuple(distinct.view(np.float64).tolist())
    return Lines.of(text).take(places)
