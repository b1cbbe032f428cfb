"""The map outputs so far, merged where the reducer allows, and the result that they give."""

import contextlib
import os
from collections.abc import Generator
from typing import BinaryIO

from pmux.engine.job import Job
from pmux.errors import TaskFailed
from pmux.plan.model import Plan
from pmux.streaming.follower import Follower
from pmux.streaming.plans import Parts
from pmux.streaming.state import State
from pmux.worker.protocol import Input, Piece

_SLACK = 1 << 16  # merging waits until the file has doubled, and grown by this much


def run_on_file(job: Job, plan: Plan, file: BinaryIO, piece_size: int = 1 << 62) -> Generator[bytes, None, None]:
    """On all that has been written, up to its position."""
    file.flush()
    size = file.tell()
    input = Input("the lines so far", file.name, size, os.fstat(file.fileno()).st_ino)
    starts = enumerate(range(0, size, piece_size))
    pieces = [Piece(number, input, start, min(start + piece_size, size)) for number, start in starts]
    with contextlib.closing(job.run_pieces(plan, pieces)) as results:
        for result in results:
            yield from result.blocks


class Totals:
    """One file, which grows at its end. `job` must run on this machine."""

    def __init__(self, job: Job, parts: Parts, state: State) -> None:
        self._job = job
        self._state = state
        parts = parts.counting_all() if state.get("counts all", False) else parts
        self._parts = parts.without_sums() if state.get("inexact", False) else parts
        self._file = state.file("kept")
        size, self._merged_size = state.get("kept", (0, 0))
        if self._file.seek(0, os.SEEK_END) < size:
            raise state.damaged(f"{os.path.basename(self._file.name)} is cut short")
        self._file.truncate(self._file.seek(size))

    def close(self) -> None:
        self._file.close()

    def update(self, follower: Follower) -> bool:
        """Add a round's map output, for the next commit. False if there was none."""
        size = self._file.tell()
        try:
            follower.take(self._parts.mapping, self._file, may_skip=not self._parts.sums)
            if self._file.tell() == size:
                return False
            if self._parts.merging and (self._parts.sums or self._file.tell() > 2 * self._merged_size + _SLACK):
                self._merge(self._parts.merging)
        except TaskFailed:
            if not self._parts.sums:
                raise
            self._file.truncate(self._file.seek(size))
            self._parts = self._parts.without_sums()
            self._state.set("inexact", True)
            return self.update(follower)
        self._state.flush(self._file)
        self._state.set("kept", (self._file.tell(), self._merged_size))
        return True

    def _merge(self, plan: Plan) -> None:
        with contextlib.ExitStack() as cleanup:
            merged = cleanup.enter_context(self._state.new_file())
            merged.writelines(run_on_file(self._job, plan, self._file))
            cleanup.pop_all()
        self._file.close()
        self._file, self._merged_size = merged, merged.tell()
        self._state.assign("kept", merged)

    def result(self) -> Generator[bytes, None, None]:
        assert self._parts.reducing
        return run_on_file(self._job, self._parts.reducing, self._file)
