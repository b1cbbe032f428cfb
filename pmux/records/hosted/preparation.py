"""A rule's own functions, between reading records and totalling them."""

import copy
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from pmux.functions.hosted.roles import Task
from pmux.functions.hosted.tracebacks import explained
from pmux.worker.records.fields import MISSING, BadRecord, excerpt, lookup, spelling_in
from pmux.worker.records.totals import total_parts
from pmux.worker.wire.steps import TotalRecords

Record = dict[str, Any]
Preprocessor = Callable[[Record], Iterable[Record]]


class WrittenFloat(float):
    """It prints as it was written, so a number that no function changes is summed exactly."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


class Preparation(NamedTuple):
    step: TotalRecords
    preprocess: tuple[Preprocessor, ...]
    transforms: dict[str, Callable[[Any], Any]]

    def expand(self, record: Record) -> Iterator[Record]:
        records: Iterable[Record] = (record,)
        for function in self.preprocess:
            records = _through(function, records)
        try:
            for each in records:
                yield self._transformed(each) if self.transforms else each
        except (BadRecord, GeneratorExit):
            raise
        except BaseException as error:
            raise BadRecord(explained(error)) from None

    def _transformed(self, record: Record) -> Record:
        changed = copy.copy(record)  # a generator may yield the same record again
        for name, function in self.transforms.items():
            if (value := lookup(record, name)) is not MISSING and value is not None:
                own = spelling_in(record, name)  # by which a keyset may ask for it
                changed[name if own is MISSING else own] = function(value)
        return changed


def _through(function: Preprocessor, records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        made = function(record)
        if made is None or isinstance(made, dict):
            raise BadRecord(f"{_name(function)} must yield its records, not return {excerpt(made)}")
        for each in made:
            if not isinstance(each, dict):
                raise BadRecord(f"{_name(function)} yielded {excerpt(each)}, which is not a dict")
            yield each


def _name(function: object) -> str:
    return getattr(function, "__name__", "a preprocess function")


def total_prepared(task: Task) -> None:
    work: Preparation = task.work
    decoder = json.JSONDecoder(parse_float=WrittenFloat)
    task.output.writelines(total_parts(work.step, task.blocks(), decoder, work.expand, transformed=[*work.transforms]))
