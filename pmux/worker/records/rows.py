"""Telling a table's records from its other rows: a title, the header, and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Callable, NamedTuple

from .fields import plain_name

_MOST_TITLE_ROWS = 50
_FIGURES = re.compile(r"[-+(.]?[0-9][-+0-9\s.,:/'eET]*[)%Z]?")  # a number, a date or a time
_TOTAL_WORDS = (
    "total|totals|grand total|subtotal|sub-total|sub total|total général|sous-total|total general|totale|totaal|"
    "summe|zwischensumme|gesamt|gesamtergebnis|итого|合計|合计"
)
TOTAL_LABELS = frozenset(word + end for word in _TOTAL_WORDS.split("|") for end in ("", ":"))
# These stand before or after the name of a group. No real name has one of the first kind.
_SUBTOTAL_WORDS = ("subtotal", "sub-total", "sub total", "sous-total", "zwischensumme")
GROUP_WORDS = (*_TOTAL_WORDS.split("|"), "ergebnis", "итог", "集計", "汇总")
_GROUP_ENDINGS = (*GROUP_WORDS, *(f"{word}:" for word in GROUP_WORDS))
_ANY_WORD = "|".join(sorted(GROUP_WORDS, key=len, reverse=True))
_AROUND_GROUP = " -:()"
_GROUP_LABEL = rf"(?s)({_ANY_WORD}):? (?:for |of )?(.+)|(.+?) ({_ANY_WORD}):?"


class SampleRow(NamedTuple):
    cells: list[str]
    first_line: int  # from 0
    next_line: int
    filled: int


def may_label_totals(cell: str) -> bool:
    label = cell.lower()
    return label in TOTAL_LABELS or (" " in label and (label.startswith(GROUP_WORDS) or label.endswith(_GROUP_ENDINGS)))


def is_total(cells: Sequence[str], neighbours: Callable[[], list[list[str]]]) -> bool:
    """Whether the first of these stripped cells to be filled is a label for those after it.

    `East Total` could be a name, so the rows around it decide: they are East's, or have cells that it leaves empty.
    """
    label = next(filter(None, cells[:-1]), "")
    if label.lower() in TOTAL_LABELS:
        return True
    if not (may_label_totals(label) and (parts := re.fullmatch(_GROUP_LABEL, label.lower()))):
        return False
    if (parts[1] or parts[4]) in _SUBTOTAL_WORDS:
        return True
    group = (parts[2] or parts[3]).strip(_AROUND_GROUP)
    rows = [row for row in neighbours() if len(row) == len(cells)]
    if any(cell.lower().strip(_AROUND_GROUP) == group for row in rows for cell in row if cell):
        return True
    has_only_figures = all(_FIGURES.fullmatch(cell.strip("$€£¥ ")) for cell in cells if cell and cell != label)
    return has_only_figures and any(other and not cell for row in rows for cell, other in zip(cells, row))


def are_whole_rows(lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Whether the lines of a quoted cell could as well be rows, the first and last with a stray quote."""
    return all(line.count(delimiter) >= width - 1 for line in (lines[0], lines[-1]))


@lru_cache(maxsize=16)
def header_spellings(columns: tuple[str, ...], header: str) -> dict[str, str]:
    """A file that was made by joining others has their headers too. This gives the column for each cell of those."""
    if not (header and any(columns[1:])):
        return {}
    cases = (str.lower, str.upper, str.title, str.capitalize, str)
    return {case(name): name for case in cases for name in columns if name}


def named(row: SampleRow, wanted: set[str]) -> int:
    return len(wanted.intersection(map(plain_name, row.cells))) if wanted else 0


def header_among(rows: list[SampleRow], wanted: set[str]) -> tuple[int, SampleRow | None]:
    """The header's place, and the row above it if that could just as well be the header."""
    at = _first_below_title(rows, wanted)
    header = rows[at]
    has_figures = any(map(_FIGURES.fullmatch, header.cells))
    # Spreadsheets pad a title to the table's width, and then it looks like a header with unnamed columns.
    rivals = [place for place in range(at) if len(rows[place].cells) == len(header.cells)]
    best = max(reversed(rivals), key=lambda place: named(rows[place], wanted), default=at - 1)
    if rivals and named(rows[best], wanted) > named(header, wanted):
        return best, None
    if named(header, wanted):
        return at, None
    if _is_set_apart(rows[at:]) and _is_heading(rows[at + 1], rows[at + 2 :]):
        return at + 1, header  # a title as wide as its table, or else a first record with n/a for a number
    if not at:
        return at, None
    above, after_gap = rows[best], header.first_line > rows[at - 1].next_line
    is_heading = _is_heading(header, rows[at + 1 :])
    if rivals and not above.cells[0] and above.cells[-1] and (has_figures or not after_gap):
        return (at, above) if is_heading else (best, None)  # pandas leaves its index unnamed
    is_sure = (after_gap and not rivals) if has_figures else (is_heading or after_gap or not rivals)
    return at, None if is_sure else above


def _is_set_apart(rows: list[SampleRow]) -> bool:
    """Whether an empty row follows the first of these, but not the second."""
    return len(rows) > 2 and rows[1].first_line > rows[0].next_line and rows[2].first_line == rows[1].next_line


def _is_heading(header: SampleRow, records: list[SampleRow]) -> bool:
    """Whether it is all words, and one stands over a column of figures, as a record's would not."""
    if any(map(_FIGURES.fullmatch, header.cells)):
        return False
    columns = (
        [cell for row in records for cell in row.cells[place : place + 1] if cell]
        for place, name in enumerate(header.cells)
        if name
    )
    return any(column and all(map(_FIGURES.fullmatch, column)) for column in columns)


def _first_below_title(rows: list[SampleRow], wanted: set[str]) -> int:
    """The first row that is about as full as the records, unless one that may follow a title has more of the names."""
    usual = max((count, filled) for filled, count in Counter(row.filled for row in rows).items())[1]
    first_names = named(rows[0], wanted)
    if first_names and first_names == len(wanted) and rows[0].filled > 1:
        return 0
    full = [at for at, row in enumerate(rows[: _MOST_TITLE_ROWS + 1]) if row.filled * 2 > usual] or [0]

    def follows_title(at: int) -> bool:
        after_gap = rows[at].first_line > rows[at - 1].next_line
        return after_gap or all(row.filled < rows[at].filled or row.cells[0].startswith("#") for row in rows[:at])

    def merit(at: int) -> tuple[int, bool]:
        row = rows[at]
        # Two cells above a wider table are a label and its value, but a header may leave out its first name.
        is_title = row.cells[0].startswith("# ") or (row.filled < usual and bool(row.cells[0]))
        return named(row, wanted), not is_title

    return max((at for at in full if at == full[0] or follows_title(at)), key=merit)
