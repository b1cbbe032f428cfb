"""Totals as CSV or JSON Lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pmux.functions.hosted.roles import chunks_of
from pmux.records.merged_totals import Group

_ROWS_AT_ONCE = 1 << 14
_NEEDS_CARE = re.compile(r"""[",\r\n=+\-@\t]""")
_NEEDS_QUOTES = re.compile(r'[",\r\n]|[;\t] *[=+\-@]')  # some spreadsheets split at ; or a tab
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HARMLESS = re.compile(r"[+-]?[0-9.,]*(?:(?<=[0-9.])[eE][+-]?[0-9]+)?%?")


class Table(NamedTuple):
    name: str
    key_columns: Sequence[str]
    count_column: str | None
    sum_columns: Sequence[str]
    groups: Iterable[Group]

    @property
    def columns(self) -> list[str]:
        return [*self.key_columns, *filter(None, [self.count_column]), *self.sum_columns]


def as_csv(table: Table) -> Iterator[bytes]:
    yield _encoded([",".join(_cells(table.columns))])
    for columns in _by_column(table, _cells):
        yield _encoded(row or '""' for row in map(",".join, zip(*columns, strict=True)))


def as_json_lines(table: Table, named: bool = False) -> Iterator[bytes]:
    """Numbers are written from their digits, never through a float."""
    quote = json.JSONEncoder(ensure_ascii=False).encode
    fixed = [f'"keyset":{quote(table.name)}'.replace("%", "%%")] if named else []
    template = "{" + ",".join([*fixed, *(f"{quote(name).replace('%', '%%')}:%s" for name in table.columns)]) + "}"
    for columns in _by_column(table, lambda keys: list(map(quote, keys))):
        yield _encoded(map(template.__mod__, zip(*columns, strict=True)))


def _by_column(table: Table, written: Callable[[Sequence[str]], Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    for some in chunks_of(table.groups, _ROWS_AT_ONCE):
        keys, counts, sums = zip(*some, strict=True)
        counted = [list(map(str, counts))] if table.count_column else []
        yield [*map(written, zip(*keys, strict=True)), *counted, *zip(*sums, strict=True)]


def _encoded(rows: Iterable[str]) -> bytes:
    return "\n".join([*rows, ""]).encode(errors="backslashreplace")  # JSON can spell half a surrogate pair


def _cells(texts: Sequence[str]) -> Sequence[str]:
    return list(map(_cell, texts)) if _NEEDS_CARE.search("".join(texts)) else texts


def _cell(text: str) -> str:
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
