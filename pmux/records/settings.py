"""Checking what the user says of record files."""

import codecs
from collections.abc import Sequence
from typing import Literal

from pmux.errors import UsageError
from pmux.plan.steps import Reading

Format = Literal["json", "csv", "tsv"]
_MARKS = {None: "", "point": ".", "comma": ","}
_NAMED_DELIMITERS = {"\\t": "\t", "tab": "\t"}


def reading_of(
    format: Format | None = None,
    delimiter: str | None = None,
    fields: str | Sequence[str] = (),
    encoding: str = "utf-8",
    decimal: Literal["point", "comma"] | None = None,
    quoting: bool = True,
    keep_total: bool = False,
) -> Reading:
    if format not in (None, "json", "csv", "tsv"):
        raise UsageError(f"the format is json, csv or tsv, not {format!r}")
    if delimiter is not None:
        delimiter = _NAMED_DELIMITERS.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise UsageError(f"the delimiter must be one character, and no quote or line end: not {delimiter!r}")
    if format == "json" and (delimiter or fields):
        raise UsageError("JSON has no use for a delimiter or a list of fields")
    if decimal not in _MARKS:
        raise UsageError(f"the decimal mark is point or comma, not {decimal!r}")
    try:
        b"\0\0\0\0".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise UsageError(f"{encoding!r} is not a text encoding") from None
    names = [name.strip() for name in fields.split(",")] if isinstance(fields, str) else fields
    encoding = codecs.lookup(encoding).name
    return Reading(format or "", delimiter or "", tuple(names), encoding, _MARKS[decimal], quoting, keep_total)
