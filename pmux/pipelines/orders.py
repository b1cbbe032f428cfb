"""Laying out datums for the engine: an order for each, and a private copy of the files of small ones."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pmux.engine.kit import Input, Place
from pmux.pipelines.datums import Datum, Match
from pmux.pipelines.snapshots import FOLDER
from pmux.pipelines.trees import blocks_of, digest_of, write_new
from pmux.worker.datums.server import Order, encoded

# Past this, a task does better to start `cp` itself: copies are then made in parallel, and only when needed.
_SMALL = 128 << 10
_ENTRY_COST = 4096


def stage(datums: Sequence[Datum], work: str, place: Place) -> Iterator[Input]:
    for number, datum in enumerate(datums):
        folder = f"{work}/{number}"
        is_ready = _is_small(datum) and _copy(datum, folder)
        order = encoded(Order(folder, is_ready, [(match.name, match.source, match.seen_as) for match in datum.matches]))
        write_new(f"{folder}.order", [order], 0o600)
        yield Input(datum.label, f"{folder}.order", len(order), place=place)


def _is_small(datum: Datum) -> bool:
    costs = (entry.size + _ENTRY_COST for match in datum.matches for entry in match.entries)
    return all(total <= _SMALL for total in accumulate(costs))


def _copy(datum: Datum, folder: str) -> bool:
    """False if a file is no longer what it was."""
    os.mkdir(folder)
    os.mkdir(f"{folder}/out")
    return all(_copy_match(match, f"{folder}/{match.name}") for match in datum.matches)


def _copy_match(match: Match, top: str) -> bool:
    for parent in accumulate([top, *match.path.split("/")[:-1]], lambda above, name: f"{above}/{name}"):
        os.mkdir(parent)
    for entry in match.entries:
        if entry.digest == FOLDER:
            os.mkdir(f"{top}/{entry.path}")
            continue
        try:
            data = next(blocks_of(f"{match.repo.folder}/{entry.path}"), b"")
        except OSError:
            return False
        if digest_of([data]) != entry.digest:
            return False
        write_new(f"{top}/{entry.path}", [data], entry.mode | 0o400)
    return True
