"""Adding up the tasks' totals, and sorting them by key, in bounded memory."""

import heapq
import json
import os
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import repeat

from pmux.functions.hosted.roles import chunks_of
from pmux.plan.steps import Grouping
from pmux.worker.records import totals as record_totals
from pmux.worker.records.numbers import EXACT
from pmux.worker.records.totals import Batch, Key, Totals

Group = tuple[Key, int, tuple[str, ...]]  # the key, the count and the sums
_RUN_LINE = 1024  # groups
_MOST_RUNS = 64  # open at once


class MergedTotals:
    def __init__(self, grouping: Grouping, scratch_path: Callable[[], str]) -> None:
        self._scratch_path = scratch_path
        self._totals = Totals(len(grouping.sums))
        self._runs: list[str] = []

    def add(self, batch: Batch) -> None:
        keys = zip(*batch.keys, strict=True)
        self._totals.add(keys, batch.counts, (map(Decimal, column) for column in batch.sums))
        if self._totals.size > record_totals.MEMORY_BUDGET:
            self._runs.append(self._save(self._in_memory()))
            self._totals = Totals(len(self._totals.sums))

    def __iter__(self) -> Iterator[Group]:
        """Can be read once."""
        runs = self._runs
        while len(runs) > _MOST_RUNS:
            runs = [*runs[_MOST_RUNS:], self._save(_merged(map(_read, runs[:_MOST_RUNS])))]
        return _merged([self._in_memory(), *map(_read, runs)]) if runs else self._in_memory()

    def _in_memory(self) -> Iterator[Group]:
        keys, counts = list(self._totals.numbers), self._totals.counts
        order = list(range(len(keys)))
        for parts in reversed(list(zip(*keys, strict=True))):  # strings compare far faster than tuples
            order.sort(key=parts.__getitem__)
        columns = [(map(format, map(column.__getitem__, order), repeat("f"))) for column in self._totals.sums]
        sums = zip(*columns, strict=True) if columns else repeat(())
        return zip(map(keys.__getitem__, order), map(counts.__getitem__, order), sums, strict=False)

    def _save(self, groups: Iterator[Group]) -> str:
        with open(path := self._scratch_path(), "x", encoding="ascii") as file:
            file.writelines(f"{json.dumps(some)}\n" for some in chunks_of(groups, _RUN_LINE))
        return path


def _read(path: str) -> Iterator[Group]:
    with open(path, "rb") as file:
        os.unlink(path)
        for line in file:
            yield from ((tuple(key), count, tuple(sums)) for key, count, sums in json.loads(line))


def _merged(runs: Iterable[Iterator[Group]]) -> Iterator[Group]:
    groups = heapq.merge(*runs)
    held = next(groups)
    for group in groups:
        if group[0] != held[0]:
            yield held
            held = group
        else:
            sums = (EXACT.add(Decimal(one), Decimal(other)) for one, other in zip(held[2], group[2], strict=True))
            held = held[0], held[1] + group[1], tuple(format(number, "f") for number in sums)
    yield held
