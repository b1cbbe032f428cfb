"""`sort | uniq -c` without the sort, in bounded memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from functools import partial

from ..fast import libraries
from ..wire.errors import Inexact, TaskError
from ..wire.steps import Command, CountKeys, MergeCounts
from . import sizes
from .alphabets import is_sure, split_doubtful
from .blocks import blocks, join_lines, split_lines
from .count_records import Record, read_records
from .keys import WHOLE_LINE, deal
from .stream import BLOCK_SIZE, Chunk, Parts, Stream, Surroundings
from .tally import Tally

MEMORY_BUDGET = 160 << 20  # for one tally; while its tables grow, the process may hold three times this
TELLING_KEYS = 250_000  # with so few repeats among these, there are millions
_REPAYS_NUMPY = 500_000  # lines
_SAMPLE = 10_000  # lines
_MOST_SORTED_KEYS = 1_000_000

# The number of spill files at each depth. They are coprime, so that each depth splits the keys afresh.
_FAN_OUTS = (61, 59, 53, 47)


def _new_tally(surroundings: Surroundings) -> Tally:
    return _table(Tally()) if sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS) else Tally()


def _table(tally: Tally) -> Tally:
    from ..fast.tally import TableTally

    table = TableTally()
    table.lines = tally.lines
    for record in read_records(parts[0] for parts in tally.records(1, WHOLE_LINE)):
        table.add_record(record)
    return table


def _grown(tally: Tally) -> Tally:
    """A job that looked small may have more lines than a dictionary should take."""
    is_slow = type(tally) is Tally and tally.lines > _REPAYS_NUMPY
    return _table(tally) if is_slow and libraries.load("numpy") else tally


def _hardly_repeat(tally: Tally, sooner: bool) -> bool:
    """Tables that outgrow the processor's cache cost more for each new key than sorting does for each line."""
    share = tally.keys / max(tally.lines, 1)
    is_large = tally.size > MEMORY_BUDGET or (sooner and tally.keys > TELLING_KEYS // 2)
    return share > (0.5 if is_large else 0.95 if tally.keys > TELLING_KEYS else 1)


def looks_distinct(block: Chunk) -> bool:
    """Of n lines drawn from d distinct ones, about n * n / 2d are repeats."""
    lines = bytes(block).split(b"\n", _SAMPLE)[:-1]
    return (len(lines) - len(set(lines)) + 1) * 2 * _MOST_SORTED_KEYS < len(lines) ** 2


def count_keys(step: CountKeys, surroundings: Surroundings, stream: Stream) -> Iterator[bytes | Parts]:
    return _dealt(step, _count(step, surroundings, stream))


def _dealt(step: CountKeys, records: Iterator[Parts]) -> Iterator[bytes | Parts]:
    for parts in records:
        yield parts if step.parts > 1 else parts[0]


def _count(step: CountKeys, surroundings: Surroundings, stream: Stream) -> Iterator[Parts]:
    tally = _new_tally(surroundings)
    for number, block in enumerate(blocks(stream)):
        if step.gives_up_sooner and not number and looks_distinct(block):
            raise Inexact("the lines hardly repeat", "keys repeat")
        tally = _grown(tally)
        if step.only:
            block, doubtful = split_off_doubtful(block, step.only == "ascii")
            if doubtful:
                yield _uncounted(doubtful, step)
        if block:
            tally.add_lines(block)
        if step.gives_up and _hardly_repeat(tally, step.gives_up_sooner):
            raise Inexact("the lines hardly repeat", "keys repeat")
        if tally.size > MEMORY_BUDGET:  # no need to spill: the merge adds up a key's several records
            yield from tally.records(step.parts, step.separator)
            tally = _new_tally(surroundings)
    yield from tally.records(step.parts, step.separator)


def split_off_doubtful(block: Chunk, ascii_only: bool) -> tuple[Chunk, bytes]:
    # A selection is copied only if the text around it leaves a doubt.
    around = getattr(block, "buffer", None) or bytes(block)
    if is_sure(around):
        return block, b""
    if libraries.is_loaded("numpy") and b"\1" not in around:
        from ..fast.characters import beyond_ascii

        if (others := beyond_ascii(block)) and not split_doubtful(others + b"\n", ascii_only)[1]:
            return block, b""
    return split_doubtful(bytes(block), ascii_only)


def _uncounted(lines: bytes, step: CountKeys) -> Parts:
    hands = map(join_lines, deal(split_lines(lines), step.parts, step.separator)) if step.parts > 1 else [lines]
    return [Record(0, b"", hand).encode() for hand in hands]


def merge_counts(step: MergeCounts, surroundings: Surroundings, stream: Stream) -> Iterator[object]:
    path = scratch_path(surroundings)

    def counted() -> Iterator[Record]:
        for record in read_records(stream):
            if record.counts:
                yield record
            else:
                with open(path, "ab") as file:
                    file.write(record.keys)

    yield from _merge(step, surroundings, counted(), 0)
    if not os.path.exists(path):
        return
    if step.as_records:
        dealing = step.as_records
        yield from _dealt(dealing, (_uncounted(bytes(block), dealing) for block in blocks(read_once(path))))
        return
    if not step.finish:
        raise TaskError("the lines were counted in another locale")
    for command in step.finish:
        _run_on_file(command, path, surroundings)
    yield from read_once(path)


def _run_on_file(command: Command, path: str, surroundings: Surroundings) -> None:
    """Its output takes the file's place."""
    from shlex import quote

    script = f"exec <{quote(path)} >{quote(path)}.new; {command.script}"
    deque(surroundings.run_real(command._replace(script=script, argv=()), ()), maxlen=0)
    os.replace(f"{path}.new", path)


def scratch_path(surroundings: Surroundings) -> str:
    return os.path.join(surroundings.scratch, f"lines-{os.urandom(8).hex()}")


def read_once(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        os.unlink(path)
        yield from iter(partial(file.read, BLOCK_SIZE), b"")


def _merge(step: MergeCounts, surroundings: Surroundings, records: Iterator[Record], depth: int) -> Iterator[object]:
    tally = _new_tally(surroundings)
    spill = None
    for record in records:
        if tally.size > MEMORY_BUDGET and depth < len(_FAN_OUTS):
            spill = spill or _Spill(surroundings.scratch, _FAN_OUTS[depth])
            spill.write(tally)
            tally = _new_tally(surroundings)
        tally.lines += len(record.counts) // 2  # a key of a record costs as much as four lines
        tally = _grown(tally)
        tally.add_record(record)
    if spill is None:
        yield from (
            _dealt(step.as_records, tally.records(*step.as_records[:2])) if step.as_records else tally.report(step)
        )
        return
    spill.write(tally)
    del tally
    for share in spill.shares():
        yield from _merge(step, surroundings, read_records(share), depth + 1)


class _Spill:
    """Records on disk, with all those of a key in one file. Only one file is open at a time."""

    def __init__(self, scratch: str, files: int) -> None:
        import tempfile

        self._folder = tempfile.mkdtemp(prefix="counts-", dir=scratch)
        self._paths = [os.path.join(self._folder, str(number)) for number in range(files)]

    def write(self, tally: Tally) -> None:
        for parts in tally.records(len(self._paths), WHOLE_LINE):
            for path, part in zip(self._paths, parts):
                if part:
                    with open(path, "ab") as file:
                        file.write(part)

    def shares(self) -> Iterator[Stream]:
        yield from map(read_once, filter(os.path.exists, self._paths))
        os.rmdir(self._folder)
