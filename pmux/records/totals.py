"""Running the job that counts and sums records, and judging what its tasks report."""

import contextlib
import io
import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial

from pmux.engine.job import Job
from pmux.engine.kit import Input, Result, as_bytes, whole_lines
from pmux.engine.messages import redacted, shown
from pmux.errors import PmuxError
from pmux.plan.model import Plan
from pmux.plan.steps import Program, SniffRecords, Step, TotalRecords
from pmux.records.layouts import FRAMED, record_ends
from pmux.records.merged_totals import MergedTotals
from pmux.records.rules import Rule
from pmux.worker.records.fields import excerpt
from pmux.worker.records.totals import DOUBTFUL, Batch, Report, fields_of, no_column


def plan_totals(step: TotalRecords, python: Sequence[Step] = ()) -> Plan:
    """`python` does the work of `step` in a subprocess, where records pass through users' functions first."""
    how = "through the rule's functions, in a Python process" if python else "within the worker"
    lines = [f"read records {how}"]
    for keys, sums in step.groupings:
        lines.append(f"count {''.join(f'and sum {name} ' for name in sums)}by {', '.join(keys)}, where they are read")
    lines.append("merge the totals, and sort them by key")
    program = Program(FRAMED, tuple(python) or (step,), joinable=True)
    return Plan(program, pure_mapper=not python, shrinks=True, explanation=tuple(lines))


def total(job: Job, inputs: list[Input], step: TotalRecords, plan: Plan, rule: Rule) -> list[MergedTotals]:
    """Totals of located inputs, for each grouping. They last as long as the job."""
    gathering = _Gathering(job, [MergedTotals(grouping, job.scratch_path) for grouping in step.groupings])
    ends = partial(record_ends, job, SniffRecords(step.reading, step.groupings), True)
    gathering.take(job.results(inputs, plan, ends))
    if miscuts := gathering.miscuts:
        named = {input.name: input for input in inputs}
        noted = ends([named[name] for name, _, _ in miscuts])
        rests = [noted[named[name]]._replace(span=(start, named[name].size)) for name, start, _ in miscuts]
        gathering.take(job.results(rests, plan), iter([lines for _, _, lines in miscuts]))
    gathering.check_names(fields_of(step.groupings, list(rule.transforms)), adds_fields=bool(rule.preprocess))
    return gathering.totals


def lines_of(results: Iterable[Result]) -> Iterator[bytes]:
    for block in (block for result in results for block in as_bytes(whole_lines(result.blocks))):
        yield from io.BytesIO(block)


class _Gathering:
    """Reports come in the order of the input, so each goes on from the last or begins a file."""

    def __init__(self, job: Job, totals: list[MergedTotals]) -> None:
        self.totals = totals
        # Files that were cut amid a record: the name, where the record begins, and the lines before it.
        self.miscuts: list[tuple[str, int, int]] = []
        self._job = job
        self._lines = self._size = 0  # of the present file so far
        self._is_miscut = False
        self._seen: set[str] = set()
        self._fields: list[str] = []
        self._has_records = False
        self._columns: set[str] = set()  # the names that some table's header has
        self._tables: dict[str, tuple[set[str], list[str]]] = {}  # for each: the names seen, and some of its fields

    def take(self, results: Generator[Result, None, None], resumed_at: Iterator[int] | None = None) -> None:
        """`resumed_at` has the lines before each part, if the parts are the rests of files."""
        self._is_miscut = is_dropping = False
        with contextlib.closing(results):
            for line in lines_of(results):
                if line == DOUBTFUL:
                    is_dropping = self._is_miscut
                elif line.startswith(b"{"):
                    report = Report(**json.loads(line))
                    if resumed_at or not report.start:
                        self._lines, self._size = next(resumed_at) if resumed_at else 0, 0
                        self._is_miscut = False
                    if not self._is_miscut:
                        self._judge(report)
                    is_dropping = False
                elif not is_dropping:
                    batch = Batch(*json.loads(line))
                    self.totals[batch.grouping].add(batch)

    def _judge(self, report: Report) -> None:
        if report.bad:
            self._complain(report)
        self._lines += report.lines
        self._size += report.size
        self._has_records |= report.has_records
        self._seen.update(report.seen)
        self._fields = self._fields or report.fields
        if report.columns is not None:
            self._columns.update(report.columns)
            if report.has_records:
                self._tables.setdefault(report.name, (set(), report.fields))[0].update(report.seen)
        if report.unfinished:
            self._is_miscut = True
            self.miscuts.append((report.name, self._size, self._lines))

    def _complain(self, report: Report) -> None:
        name, secrets = shown(report.name), self._job.session.passed
        problems = [redacted(f"line {self._lines + line}: {why}", secrets) for line, why in report.problems]
        if not self._job.options.keep_going:
            raise PmuxError(f"{name}: {problems[0]}")
        more = report.bad - len(problems)
        heading = f"{report.bad} bad record{'s' * (report.bad > 1)} of {name}:"
        self._job.skip(report.name, "\n  ".join([heading, *problems, *[f"and {more} more"] * bool(more)]))

    def check_names(self, names: Sequence[str], adds_fields: bool) -> None:
        unseen = [name for name in names if name not in self._seen]
        if unseen and (self._has_records or self._fields):
            others = f"; the first has {', '.join(map(excerpt, self._fields))}" if self._fields else ""
            raise PmuxError(f"no record has the field {' or '.join(map(repr, unseen))}{others}")
        # A generator may add a field to only some records, but a column is expected of every table.
        expected = self._seen & self._columns if adds_fields else self._seen
        for table, (seen, fields) in self._tables.items():
            if lacking := sorted(expected - seen):
                raise PmuxError(f"{shown(table)}: {no_column(lacking, fields)}")
