"""The shell job, from Python."""

import contextlib
import io
from collections.abc import Callable, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

from pmux.engine.job import Job
from pmux.engine.keywords import FileNames, names_of, options_of
from pmux.engine.kit import as_bytes, whole_lines
from pmux.engine.options import Options
from pmux.engine.output import write_output
from pmux.errors import InputsSkipped

Keywords = ParamSpec("Keywords")
Item = TypeVar("Item")
Runner = Callable[[list[str], Options], Generator[Item, None, None]]


def _taking(
    fields: Callable[Keywords, Options],
) -> Callable[[Runner[Item]], Callable[Concatenate[FileNames, Keywords], Generator[Item, None, None]]]:
    """Gives a function the fields of Options as its typed keywords, checked before the first item is asked for."""

    def decorate(runner: Runner[Item]) -> Any:
        def checked(files: FileNames, **keywords: object) -> Generator[Item, None, None]:
            return runner(names_of(files), options_of(keywords))

        checked.__doc__, checked.__name__ = runner.__doc__, runner.__name__
        return checked

    return decorate


def _chunks(names: list[str], options: Options) -> Generator[bytes, None, None]:
    with Job(options) as job:
        job.check_commands()
        inputs = job.find(names).inputs
        if not write_output(job, inputs, names):
            yield from job.output(inputs)
    if job.skipped:
        raise InputsSkipped(job.skipped)


@_taking(Options)
def run_bytes(names: list[str], options: Options) -> Generator[bytes, None, None]:
    """As `run`, but the output comes as blocks of bytes, cut anywhere."""
    return _chunks(names, options)


@_taking(Options)
def run(names: list[str], options: Options) -> Generator[str, None, None]:
    """Run a job on files, and yield the lines that the command would print, each with its newline.

    Keywords are the command's options: `run("logs", mapper="grep GET", reducer="wc -l", hosts="n[1-3]")`.
    The job starts when the first line is asked for, and ends when the loop is left.
    Bytes that are not UTF-8 come as surrogates, which `errors="surrogateescape"` turns back.
    """
    with contextlib.closing(_chunks(names, options)) as chunks:
        for block in as_bytes(whole_lines(chunks)):
            yield from io.StringIO(block.decode(errors="surrogateescape"), newline="\n")
