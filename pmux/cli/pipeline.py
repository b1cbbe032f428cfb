"""`pmux pipeline run|log`."""

import dataclasses
import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import click

from pmux.cli import flags
from pmux.cli.command import Subcommand, Values
from pmux.cli.config import options_from
from pmux.cli.console import Console, print_lines
from pmux.cli.flags import Flag
from pmux.cli.values import DURATION
from pmux.engine.job import Job
from pmux.engine.options import Options
from pmux.engine.stats import Stats
from pmux.pipelines import history

_HEADINGS = ("RUN", "STARTED", "PIPELINE", "STATE", "PROCESSED", "SKIPPED", "SECONDS", "OUTPUT", "INPUTS")
_ONLY_FOR = {"watch": "run", "reprocess": "run", "json": "log"}


class _TickingConsole(Console):
    def __init__(self, values: Values, tick: Callable[[], None]) -> None:
        super().__init__(values)
        self._tick = tick

    def progress(self, stats: Stats) -> None:
        self._tick()
        super().progress(stats)


def run(values: Values) -> int:
    if not values.get("repos"):
        raise click.UsageError("--repos DIR must name the folder that holds the repos")
    for name, action in _ONLY_FOR.items():
        if values.get(name) and values["action"] != action:
            raise click.UsageError(f"--{name} is for `pmux pipeline {action}`")
    (_run_pipelines if values["action"] == "run" else _print_log)(values)
    return 0


def _run_pipelines(values: Values) -> None:
    from pmux.pipelines.runner import DEFAULT_TRIES, Runner
    from pmux.pipelines.spec import read_specs
    from pmux.pipelines.update import Context

    def open_job(options: Options, title: str, tick: Callable[[], None]) -> AbstractContextManager[Job]:
        return _TickingConsole(values, tick).job(options, title)

    def ended(run: history.Run) -> None:
        if os.isatty(2) or values.get("verbose") or values.get("stats"):
            warn(f"{run.pipeline}: {run.processed} processed, {run.skipped} skipped; version {run.output}")

    if not values.get("files"):
        raise click.UsageError("name at least one SPEC file")
    warn = Console(values).warning
    options = options_from({"retries": DEFAULT_TRIES - 1} | values)
    specs = read_specs(values["files"])
    runner = Runner(values["repos"], specs, Context(options, open_job, warn, not values.get("in_turn")), ended)
    if values.get("watch"):
        runner.watch(values.get("every", 1.0), values.get("reprocess", False))
    runner.run(values.get("reprocess", False))


def _print_log(values: Values) -> None:
    runs = history.runs(values["repos"], values.get("files", ()))
    print_lines([json.dumps(dataclasses.asdict(run)) for run in runs] if values.get("json") else _table(runs))


def _table(runs: Sequence[history.Run]) -> list[str]:
    rows = [_HEADINGS, *map(_row, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    errors = ["", *(run.error for run in runs)]
    return [f"{line}  ({error})" if error else line for line, error in zip(lines, errors, strict=True)]


def _row(run: history.Run) -> tuple[str, ...]:
    started = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(run.started))
    inputs = ",".join(f"{repo}@{version}" for repo, version in run.inputs.items())
    figures = str(run.processed), str(run.skipped), f"{run.seconds:.2f}"
    return str(run.id), started, run.pipeline, run.state, *figures, run.output or "-", inputs or "-"


command = Subcommand(
    run,
    [
        click.Argument(["action"], type=click.Choice(["run", "log"])),
        flags.files_argument(),
        Flag("Pipelines", "--repos", "The folder that holds the repos.", "DIR"),
        Flag("Pipelines", "--watch", "Keep running, and run again when an input repo changes."),
        Flag("Pipelines", "--every", "With --watch, look this often (default: 1).", "SECONDS", type=DURATION),
        Flag("Pipelines", "--reprocess", "Process every datum, changed or not."),
        Flag(
            "Pipelines", "--file ship_files", "Copy to every host; a change to it reprocesses.", "PATH", multiple=True
        ),
        Flag("Pipelines", "--in-turn", "Do not isolate datums: run one at a time on each host."),
        Flag("Pipelines", "--json", "Print the log as JSON Lines."),
        Flag("Failure", "--retries", "For specs with no datum_tries (default: 2).", "N", type=int),
        Flag("Failure", "--timeout", "For specs with no datum_timeout.", "SECONDS", type=DURATION),
        *(flag for flag in flags.speed_flags() if flag.name in ("jobs", "nice")),
        *flags.host_flags(),
        *(flag for flag in flags.storage_flags() if flag.name == "env"),
        *flags.report_flags(),
        *flags.setting_flags(),
    ],
    usage="run|log --repos DIR [OPTIONS] [SPEC...|PIPELINE...]",
    summary="run brings the outputs of Pachyderm 1.x pipeline specs up to date. A repo is a folder in DIR, and each "
    "pipeline makes the repo of its own name. Only new and changed datums are processed, and an output changes "
    "atomically. log lists the runs of all pipelines, or of those named.",
    examples=[
        "pmux pipeline run --repos repos scraper.json map.json reduce.json",
        "pmux pipeline run --repos /mnt/repos --watch --hosts 'n[01-20]' specs/*.json",
        "pmux pipeline log --repos repos reduce",
    ],
    statuses="0 every output is up to date; 1 a pipeline failed, and its output is as it was; "
    "2 wrong usage or a wrong spec; 128+N signal N.",
)
