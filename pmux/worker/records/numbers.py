"""Numbers as programs and spreadsheets write them, read exactly."""

from __future__ import annotations

import decimal
import re
from decimal import Decimal
from typing import Any

from .fields import BLANKS, MISSING, BadRecord, NumberText, excerpt

EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
ZERO = Decimal(0)
MOST_DIGITS = 1000  # on either side of the point

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?")
_TWO_READINGS = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_SPACES = " '\u00a0\u2009\u202f\u2019"
_OTHER_MARK = {".": ",", ",": "."}
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}([{other}{_SPACES}])(?:[0-9]{{2,3}}\1)*[0-9]{{3}})"
        rf"(?:[{mark}][0-9]+)?(?:[eE][+-]?[0-9]+)?"
    )
    for mark, other in _OTHER_MARK.items()
}


def number_of(value: Any, mark: str) -> Decimal:
    """What a value adds to a sum. `mark` is a layout's `decimal`."""
    if value is None or value is MISSING:
        return ZERO
    if isinstance(value, str) and not isinstance(value, NumberText):
        if not value.strip(BLANKS):
            return ZERO
        text = _in_plain_form(_signed(value), mark)
    else:
        text = str(value)
    if not _PLAIN.fullmatch(text):
        raise BadRecord(f"{excerpt(value)} is not a number")
    number = Decimal(text)
    may_be_long = len(text) > MOST_DIGITS or "e" in text or "E" in text
    if may_be_long and max(number.adjusted(), -int(number.as_tuple().exponent)) > MOST_DIGITS:
        raise BadRecord(f"{excerpt(value)} has more than {MOST_DIGITS} digits")
    return number


def mark_shown_by(cell: str) -> str:
    """The decimal mark that a cell's writer must use; empty if it does not show."""
    text = _signed(cell)
    marks = [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
    return marks[0] if len(marks) == 1 else ""


def _signed(cell: str) -> str:
    text = cell.strip(BLANKS).replace("\u2212", "-")
    if text.endswith("-"):
        return f"-{text[:-1]}"
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text


def _in_plain_form(text: str, mark: str) -> str:
    if doubtful := _TWO_READINGS.fullmatch(text):
        if mark == "?" or (not mark and doubtful[1] == ","):
            whole, fraction = text.split(doubtful[1])
            readings = f"{whole}{fraction} or {whole}.{fraction}"
            raise BadRecord(f"{text} could mean {readings}; say which with --decimal=point or --decimal=comma")
        mark = mark or "."
    elif _PLAIN.fullmatch(text):
        return text
    else:
        mark = next((mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)), "")
    return re.sub(f"[{_OTHER_MARK[mark]}{_SPACES}]", "", text).replace(",", ".") if mark else text
