"""Keyed operators as jobs: one for each operator in each round, with a reducer for each partition."""

import ast
import os
import pickle
from collections.abc import Sequence
from typing import Any, BinaryIO

from pmux.engine.job import Job
from pmux.engine.kit import as_bytes, whole_lines
from pmux.errors import UsageError
from pmux.functions.parcel import Parcel, python_steps
from pmux.plan.model import Plan
from pmux.plan.steps import Intake, Partition, Program
from pmux.streaming.hosted.operators import EVENTS, Operator, decode
from pmux.streaming.state import MANIFEST, FollowState, read_manifest
from pmux.streaming.totals import run_on_file

_PUT_KEYS, _PROCESS = (f"{Operator.__module__}:{role}" for role in ("put_keys", "process_events"))


class Operators:
    """`job` must run on this machine, which has the states."""

    def __init__(self, operators: Sequence[Operator], is_text: bool, job: Job, state: FollowState) -> None:
        self._job = job
        self._state = state
        # A stored state knows users' classes by their modules' names, and a copy would be another class.
        parcel = Parcel((operators, os.path.join(state.folder, MANIFEST)), job.options, copies_modules=False)
        with open(path := os.path.abspath(job.scratch_path()), "xb") as file:
            file.write(parcel.data)
        self._plans = []
        for number, (_, _, _, name, partitions) in enumerate(operators):
            reads_text = int(is_text and not number)
            mapper = python_steps(_PUT_KEYS, number, reads_text, saved=path, title=f"the functions before {name}")
            mapper += (Partition(partitions, b"\t"),) * (partitions > 1)
            reducer = python_steps(_PROCESS, number, saved=path, title=name)
            program = Program(Intake(content="raw", direct=False), mapper, reducer, partitions, splittable=True)
            self._plans.append(Plan(program))
        state.set("operators", [operator.name for operator in operators])

    def run(self, number: int, events: BinaryIO, emitted: BinaryIO) -> None:
        """The states' changes wait for the next commit."""
        for block in as_bytes(whole_lines(run_on_file(self._job, self._plans[number], events))):
            for line in block.splitlines(keepends=True):
                if line.startswith(EVENTS):
                    emitted.write(line[1:])
                else:
                    self._change(number, decode(line[1:]))

    def _change(self, number: int, changes: list[tuple[str, bytes | None]]) -> None:
        database = self._state.database
        database.executemany("REPLACE INTO keyed VALUES (?, ?, ?)", ((number, *row) for row in changes if row[1]))
        emptied = ((number, key) for key, state in changes if not state)
        database.executemany("DELETE FROM keyed WHERE operator = ? AND key = ?", emptied)


def saved_states(state: str | os.PathLike[str], operator: int = -1) -> dict[Any, dict[Any, Any]]:
    """Each key's state at the last checkpoint in a folder. Operators are numbered as a list's items are."""
    with read_manifest(os.fspath(state)) as (database, facts):
        try:
            number = range(len(facts.get("operators", ())))[operator]
        except IndexError:
            raise UsageError(f"the state in {os.fspath(state)} has no operator {operator}") from None
        rows = database.execute("SELECT key, state FROM keyed WHERE operator = ?", [number])
        return {ast.literal_eval(key): pickle.loads(data) for key, data in rows}
