"""The map outputs so far, merged where the reducer allows, and the result that they give."""

import contextlib
import os
from collections.abc import Callable, Generator
from typing import BinaryIO

from pmux.engine.job import Job
from pmux.engine.kit import Input
from pmux.engine.reruns import reruns
from pmux.errors import PmuxError, TaskFailed, UsageError
from pmux.plan import steps
from pmux.plan.model import Form, Plan
from pmux.streaming.follower import Follower
from pmux.streaming.plans import Rounds
from pmux.streaming.state import FollowState

_SLACK = 1 << 16  # merging waits until the file has doubled, and grown by this much


def run_on_file(job: Job, plan: Plan, file: BinaryIO) -> Generator[bytes, None, None]:
    """On all that has been written, up to its position."""
    file.flush()
    input = Input("the lines so far", file.name, file.tell(), os.fstat(file.fileno()).st_ino)
    return job.blocks([input] if input.size else [], plan)


class KeptOutputs:
    """One file, which grows at its end. `job` must run on this machine."""

    def __init__(self, job: Job, planner: Callable[[Form | None], Rounds], state: FollowState) -> None:
        self._job = job
        self._planner = planner
        self._state = state
        stored = state.get("form", None) if state.holds_results else None
        self._plan(Form(*stored) if stored else None)
        self._file = state.file("kept")
        size, self._merged_size = state.get("kept", (0, 0))
        if self._file.seek(0, os.SEEK_END) < size:
            raise state.store.damaged(f"{os.path.basename(self._file.name)} is cut short")
        self._file.truncate(self._file.seek(size))

    def close(self) -> None:
        self._file.close()

    def _plan(self, form: Form | None) -> None:
        rounds = self._planner(form)
        if form and rounds.form != form:
            raise UsageError(
                f"{self._state.store.name} keeps its totals in a form that does not suit this run's"
                " plan; restore the locale and the programs on PATH that it was made with, or name a new folder"
            )
        program = rounds.mapping.program
        if self._state.get("counts all", False) and program.mapper and isinstance(program.mapper[-1], steps.CountKeys):
            program = program._replace(mapper=(*program.mapper[:-1], program.mapper[-1]._replace(only=None)))
        self._rounds = rounds._replace(mapping=rounds.mapping._replace(program=program))
        self._state.set("form", rounds.form)

    @property
    def _may_be_inexact(self) -> bool:
        return self._rounds.form is not None and self._rounds.form.kind == "sums"

    def update(self, follower: Follower) -> bool:
        """Add a round's map output, for the next commit. False if there was none."""
        size = self._file.tell()

        def unfold(error: PmuxError) -> bool:
            """What has been added up so far is still good input for the reducer."""
            if not (self._may_be_inexact and self._rounds.form and isinstance(error, TaskFailed)):
                return False
            self._file.truncate(self._file.seek(size))
            self._plan(Form(self._rounds.form.moved))
            return True

        for attempt in reruns(unfold):
            with attempt:
                follower.take(self._rounds.mapping, self._file, may_skip=not self._may_be_inexact)
                if self._file.tell() == size:
                    return False
                is_due = self._may_be_inexact or self._file.tell() > 2 * self._merged_size + _SLACK
                if self._rounds.merging and is_due:
                    self._merge(self._rounds.merging)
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
        assert self._rounds.reducing
        return run_on_file(self._job, self._rounds.reducing, self._file)
