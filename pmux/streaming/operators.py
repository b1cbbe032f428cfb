"""Keyed operators as jobs: one for each operator in each round, with a reducer for each partition."""

import ast
import os
import pickle
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, NamedTuple

import cloudpickle

from pmux.engine.job import Job
from pmux.engine.kit import as_bytes, whole_lines
from pmux.errors import UsageError
from pmux.plan.model import Plan
from pmux.plan.steps import Command, Intake, Partition, Program, Step
from pmux.streaming.hosted import operators as operating
from pmux.streaming.state import MANIFEST, FollowState, read_manifest
from pmux.streaming.totals import run_on_file


class Operator(NamedTuple):
    transforms: tuple[operating.Transform, ...]  # those that come before it
    key: Callable[[Any], object]
    process: Callable[..., object]
    name: str
    partitions: int


class Operators:
    """`job` must run on this machine. `file` is where the functions are kept for its tasks."""

    def __init__(
        self, operators: Sequence[Operator], is_text: bool, job: Job, state: FollowState, file: BinaryIO
    ) -> None:
        self._job = job
        self._state = state
        pickle.dump([os.path.abspath(path) for path in sys.path], file)
        try:
            cloudpickle.dump([operator[:3] for operator in operators], file)
        except (pickle.PicklingError, TypeError) as error:
            raise UsageError(f"the stream's functions cannot be sent to other processes: {error}") from None
        file.flush()

        def command(text: str, *words: object) -> Command:
            argv = (sys.executable, operating.__file__, file.name, *map(str, words))
            return Command(text, shlex.join(argv), argv)

        self._plans = []
        for number, (_, _, _, name, partitions) in enumerate(operators):
            role = "lines" if is_text and not number else "events"
            mapper: tuple[Step, ...] = (command(f"the functions before {name}", role, number),)
            mapper += (Partition(partitions, b"\t"),) * (partitions > 1)
            reducer = (command(name, "process", number, os.path.join(state.folder, MANIFEST)),)
            program = Program(Intake(content="raw", direct=False), mapper, reducer, partitions, splittable=True)
            self._plans.append(Plan(program))
        state.set("operators", [operator.name for operator in operators])

    def run(self, number: int, events: BinaryIO, emitted: BinaryIO) -> None:
        """The states' changes wait for the next commit."""
        for block in as_bytes(whole_lines(run_on_file(self._job, self._plans[number], events))):
            for line in block.splitlines(keepends=True):
                if line.startswith(operating.EVENTS):
                    emitted.write(line[1:])
                else:
                    self._change(number, operating.decode(line[1:]))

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
