"""Applying a rule to files."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from pmux.engine.job import Job
from pmux.engine.keywords import FileNames, names_of, options_of
from pmux.engine.kit import Input
from pmux.engine.options import Options
from pmux.errors import InputsSkipped, PmuxError, UsageError
from pmux.plan.steps import TotalRecords
from pmux.records.merged_totals import Group
from pmux.records.rules import Keyset, Record, Rule
from pmux.records.tables import Table
from pmux.records.totals import plan_totals, total


class Application(contextlib.ExitStack):
    """A context manager. Its job must be made with its `options`, which may ship the rule's functions."""

    def __init__(self, rule: Rule, options: Options) -> None:
        super().__init__()
        self._rule = rule
        groupings = tuple(keyset.grouping for keyset in rule.keysets.values())
        self._step = TotalRecords(rule.reading, groupings, options.keep_going, options.optimize)
        self.options = options._replace(unordered=False)
        self._plan = plan_totals(self._step)
        if rule.preprocess or rule.transforms:
            from pmux.functions.parcel import Parcel, python_steps
            from pmux.records.hosted.preparation import Preparation

            parcel = Parcel(Preparation(self._step, rule.preprocess, rule.transforms), self.options)
            self.options = self.enter_context(parcel.shipped())
            self._plan = plan_totals(self._step, python_steps("pmux.records.hosted.preparation:total_prepared"))

    def tables(self, job: Job, inputs: list[Input]) -> list[Table]:
        """They must be read before the job is left. There are none if the rule's result processor has had them."""
        inputs = job.locate(inputs, lambda facts: self._plan)
        if not self._plan.pure_mapper:
            from pmux.functions.parcel import check_hosts

            check_hosts(job, inputs)
        totals = total(job, inputs, self._step, self._plan, self._rule)
        tables = []
        for (name, keyset), groups in zip(self._rule.keysets.items(), totals, strict=True):
            kept = _kept(name, keyset, iter(groups)) if keyset.keep else iter(groups)
            if processor := self._rule.result_processor:
                _call(f"the result processor of {self._rule.name}", processor, name, map(keyset.row, kept))
            else:
                tables.append(keyset.table(name, kept))
        return tables


def run_rule(rule: Rule, files: FileNames | None = None, **keywords: Any) -> dict[str, list[Record]]:
    """Each keyset's rows, from these files or else the rule's sources. Keywords are those of `pmux.run`."""
    options = options_of(keywords)
    refuse_shell_options(options)
    if files is None:
        options = options._replace(expand_glob=True)
    names = rule.sources if files is None else names_of(files)
    with Application(rule, options) as application, Job(application.options, title=f"rule {rule.name}") as job:
        tables = application.tables(job, job.find(names).inputs)
        rows = {table.name: list(map(rule.keysets[table.name].row, table.groups)) for table in tables}
    if job.skipped:
        raise InputsSkipped(job.skipped)
    return rows


def refuse_shell_options(options: Options) -> None:
    unused = "mapper reducer combiner pipe stdin ok_exit separator sort raw unordered tag output output_each"
    for name in unused.split():
        if getattr(options, name) != Options._field_defaults[name]:
            raise UsageError(f"{name} is an option of pmux.run only")


def _kept(name: str, keyset: Keyset, groups: Iterator[Group]) -> Iterator[Group]:
    assert keyset.keep
    purpose = f"the filter of {name}"
    return (group for group in groups if _call(purpose, keyset.keep, keyset.row(group)))


def _call(purpose: str, function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except (PmuxError, BrokenPipeError):
        raise
    except (Exception, SystemExit) as error:
        from pmux.functions.hosted.tracebacks import explained

        raise PmuxError(f"{purpose} failed: {explained(error)}") from error
