"""`--follow`: printing a job's updates as they come."""

import contextlib
import os
from collections.abc import Generator, Iterator

from pmux.cli.command import Values
from pmux.cli.console import Console
from pmux.engine.job import Job
from pmux.engine.options import Options
from pmux.engine.output import replace_file, write_to
from pmux.errors import InputsSkipped
from pmux.plan.model import Request
from pmux.streaming.plans import following
from pmux.streaming.shell import Following, Update, updates


@contextlib.contextmanager
def followed(
    options: Options, request: Request, names: list[str], values: Values
) -> Iterator[tuple[Job, Generator[Update, None, None]]]:
    settings = Following(names, values.get("every", 1.0), values.get("state"), options.keep_going)
    with (
        Console({**values, "progress": False}).job(following(options)) as job,
        contextlib.closing(updates(job, request, settings, output=1 if options.output is None else -1)) as news,
    ):
        yield job, news


def show(news: Iterator[Update], output: str | None) -> None:
    gap = b""
    for blocks, is_whole in news:
        if output is not None:
            replace_file(output, blocks, durable=False)
            continue
        write_to(1, gap)
        for block in blocks:
            write_to(1, block)
        gap = b"\n" if is_whole and os.isatty(1) else b""


def run_following(options: Options, names: list[str], values: Values) -> int:
    with followed(options, options.request(), names, values) as (job, news):
        show(news, options.output)
    return InputsSkipped.status if job.skipped else 0
