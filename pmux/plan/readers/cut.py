"""cut."""

from collections.abc import Sequence

from pmux.plan.options import Arguments, whole_number
from pmux.plan.traits import FILTER, KNOWN_FILTER, Charset, Traits
from pmux.worker.wire.steps import Cut

_LONG = {
    "bytes=": "b",
    "characters=": "c",
    "fields=": "f",
    "delimiter=": "d",
    "only-delimited": "s",
    "complement": "complement",
    "output-delimiter=": "output-delimiter",
}


def read(name: str, args: Sequence[str], charset: Charset) -> Traits:
    arguments = Arguments(args, "b:c:f:d:sn", _LONG)
    files = tuple(arguments.operands)
    if not arguments.understood:
        return FILTER._replace(files=files, may_write=False)
    if "\n" in arguments.values("d"):
        return KNOWN_FILTER._replace(files=files, why="its delimiter is the newline")
    return KNOWN_FILTER._replace(
        files=files, by_line=True, keeps_lines="s" not in arguments.keys, builtin=_builtin(arguments, charset)
    )


def _builtin(arguments: Arguments, charset: Charset) -> Cut | None:
    lists = arguments.values("b", "c", "f")
    ranges = _ranges(lists[0]) if len(lists) == 1 else None
    if ranges is None:
        return None
    if arguments.keys in ({"b"}, {"c"}):
        return Cut(ranges, ascii_only="c" in arguments.keys and charset != "bytes")
    delimiters = arguments.values("d") or ["\t"]
    if "f" in arguments.keys and arguments.keys <= set("fds") and len(delimiters) == 1:
        delimiter = delimiters[0]
        if len(delimiter) == 1 and delimiter.isascii():
            return Cut(ranges, delimiter.encode(), "s" in arguments.keys)
    return None


def _ranges(text: str) -> tuple[tuple[int, int], ...] | None:
    ranges = []
    for item in text.split(","):
        low, dash, high = item.partition("-")
        first = whole_number(low or "1")
        last = whole_number(high or "0") if dash else first
        if not (low or high) or not first or last is None or (high and last < first):
            return None
        ranges.append((first, last))
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and (merged[-1][1] == 0 or first <= merged[-1][1] + 1):
            start, end = merged.pop()
            merged.append((start, end and last and max(end, last)))
        else:
            merged.append((first, last))
    return tuple(merged)
