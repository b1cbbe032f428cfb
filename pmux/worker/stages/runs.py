"""`uniq` and `uniq -c` on pieces.

Only the first and last runs of a block can go on beyond it. Those travel as counted records, and the text between
them, which is final, as an uncounted one.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..wire.steps import FindRuns, MendRuns
from . import sizes
from .blocks import blocks
from .count_records import Record, read_records
from .stream import Stream, Surroundings, as_bytes


def find_runs(step: FindRuns, surroundings: Surroundings, stream: Stream) -> Stream:
    if sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast.runs import uniq

        printed: Iterator[bytes] = (uniq(block, step.counted) for block in blocks(stream) if block)
    else:
        printed = as_bytes(blocks(surroundings.run_real(step.uniq, as_bytes(stream))))
    for text in printed:
        second, last = text.index(b"\n") + 1, text.rfind(b"\n", 0, -1) + 1
        yield _open_run(text[:second], step.counted)
        if last:
            yield Record(0, b"", text[second:last]).encode() + _open_run(text[last:], step.counted)


def _open_run(line: bytes, counted: bool) -> bytes:
    count, _, key = line.lstrip(b" ").partition(b" ") if counted else (b"1", b"", line)
    return Record.of([key[:-1]], [int(count)]).encode()


def mend_runs(step: MendRuns, _surroundings: Surroundings, stream: Stream) -> Stream:
    held, total = b"", 0

    def ended() -> bytes:
        return b"" if not total else b"%7d %s\n" % (total, held) if step.counted else held + b"\n"

    for record in read_records(stream):
        if not record.counts:
            yield ended() + record.keys
            total = 0
            continue
        [(key, count)] = record.items()
        if total and key != held:
            yield ended()
            total = 0
        held, total = key, total + count
    yield from filter(None, [ended()])
