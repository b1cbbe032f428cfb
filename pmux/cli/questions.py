"""`--explain`, `--status`, `--lookup` and `--show-joblog`."""

import os
import time
from collections.abc import Iterator
from functools import partial

from pmux.cli.command import Values
from pmux.cli.config import input_names
from pmux.cli.console import print_lines
from pmux.engine import joblog
from pmux.engine.kit import Input, Ready
from pmux.engine.messages import shown
from pmux.engine.options import Options
from pmux.engine.output import replace_file
from pmux.engine.seams import Seams
from pmux.engine.session import Session
from pmux.engine.stats import host_name, human_size
from pmux.errors import PmuxError, UsageError
from pmux.plan.planner import plan_job


def _inputs(session: Session, values: Values) -> list[Input]:
    found = session.find(input_names(values))
    for name, why in found.problems:
        raise PmuxError(f"{shown(name)}: {why}")
    return found.inputs


def explain(options: Options, values: Values) -> int:
    with Session(options, may_fork=True) as session:
        inputs = _inputs(session, values) if values.keys() & {"files", "files_from"} else []
        seams = Seams(session, inputs, partial(plan_job, options.request()), skipped=())
        print_lines(seams.plan(session.facts(inputs)).explanation)
    return 0


def status(options: Options, values: Values) -> int:
    with Session(options, may_fork=True) as session:
        hosts = session.hosts_in_use(values.get("files", ()))
        replies = session.ask((host, "", ()) for host in hosts)
    for host, (ready, error) in zip(hosts, replies, strict=True):
        if isinstance(ready, Ready):
            libraries = "fast libraries" if ready.fast else "standard library only (see `pmux install`)"
            print_lines([f"{host_name(host)}: {ready.cores} cores, Python {ready.python}, {libraries}"])
        else:
            print_lines([f"{host_name(host)}: {error}"])
    return int(any(error for _, error in replies))


def lookup(options: Options, values: Values) -> int:
    with Session(options, may_fork=True) as session:
        inputs = session.locate(_inputs(session, values), connect=False)
    for input in inputs:
        places = [f"{host}:{input.path_on(host)}" for host in input.place.holders]
        print_lines([f"name: {input.name}"] * (len(inputs) > 1))
        print_lines([f"location: {place}" for place in places or [f"{os.uname().nodename}:{input.path}"]])
    return 0


def show_joblog(options: Options, values: Values) -> int:
    folder = options.log_folder
    if "html" in values:
        if len(values.get("files", ())) != 1:
            raise UsageError("--html needs the ID of one job")
        from pmux.web.export import job_page

        replace_file(values["html"], [job_page(folder, values["files"][0]).encode()])
        return 0
    for job in values.get("files", ()):
        print_lines(_job_lines(folder, job))
    if "files" not in values:
        print_lines(_summary_line(s) for job in joblog.job_ids(folder) if (s := joblog.read_summary(folder, job)))
    return 0


def _summary_line(summary: joblog.Record) -> str:
    started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(summary["started"]))
    end = summary["end"]
    totals = f"{end['seconds']:.2f} s, {end['files']} files" if end else ""
    return f"{summary['id']}  {started}  {summary['state']:11}  {totals:20}  {summary['command']}"


def _job_lines(folder: str, job: str) -> Iterator[str]:
    summary = joblog.read_summary(folder, job)
    if not summary:
        raise PmuxError(f"the log of job {job} is empty")
    yield _summary_line(summary)
    for record in joblog.read_records(folder, job):
        if record["event"] == "task":
            yield from _task_lines(record, summary["started"])
        elif text := record.get("text") or record.get("error"):
            yield f"  {text}"


def _task_lines(task: joblog.Record, started: float) -> Iterator[str]:
    what = " ".join(map(shown, task["inputs"])) or f"partition {task['partition']}"
    timing = f"at {task['start'] - started:7.3f} s for {task['seconds']:7.3f} s"
    yield f"  {task['kind']:6} {task['host']:12} {timing} {human_size(task['bytes']):>9}  {task['status']:9} {what}"
    for line in (task.get("error", ""), *task.get("stderr", "").splitlines(), task.get("rerun", "")):
        if line:
            yield f"      {shown(line)}"
