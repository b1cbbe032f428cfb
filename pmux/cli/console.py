"""What a running job shows on standard error, and printing its output around the progress bar."""

import contextlib
import os
from collections.abc import Generator, Iterator
from typing import Any

from pmux.cli.command import Values
from pmux.engine.job import Job, Reporter
from pmux.engine.kit import TaskRecord
from pmux.engine.messages import shown
from pmux.engine.options import Options
from pmux.engine.output import write_to
from pmux.engine.stats import Stats, host_name, human_size
from pmux.plan.model import Plan

_BAR_DELAY = 0.5  # a shorter job would only flash it, and tqdm is slow to import


class Console(Reporter):
    def __init__(self, values: Values) -> None:
        self._values = values
        self._wants_bar = values.get("progress", os.isatty(2))
        self._delay = 0.0 if "progress" in values else _BAR_DELAY
        self._prints_to_terminal = os.isatty(1)
        self._mid_line = False
        self._bar: Any = None

    @contextlib.contextmanager
    def job(self, options: Options, title: str = "") -> Iterator[Job]:
        try:
            with Job(options, self, may_fork=True, title=title) as job:
                yield job
        finally:
            if self._bar is not None:
                self._bar.close()
        if self._values.get("stats"):
            self._print_stats(job.stats)

    def print(self, job: Job, chunks: Generator[bytes, None, None]) -> None:
        job.end_when_closed(1)
        with contextlib.closing(chunks):
            for data in chunks:
                if self._prints_to_terminal:
                    self._clear_bar()
                    self._mid_line = not data.endswith(b"\n")
                write_to(1, data)

    def command_stderr(self, lines: bytes) -> None:
        self._clear_bar()
        super().command_stderr(lines)

    def notice(self, text: str) -> None:
        if os.isatty(2):
            self.warning(text)

    def _clear_bar(self) -> None:
        if self._bar is not None and not self._mid_line:
            self._bar.clear()

    def planned(self, plan: Plan) -> None:
        for line in plan.explanation if self._values.get("verbose") else ():
            self.warning(line)

    def task_ended(self, task: TaskRecord) -> None:
        if self._values.get("verbose"):
            names = list(dict.fromkeys(shown(piece.input.name) for piece in task.pieces))
            what = f"map {names[0]}" if names else f"reduce {task.partition}"
            more = f" and {len(names) - 1} more" if len(names) > 1 else ""
            self.warning(f"{what}{more} on {host_name(task.host)}: {task.status} in {task.seconds:.3f} s")

    def progress(self, stats: Stats) -> None:
        if not self._wants_bar or self._mid_line or stats.seconds < self._delay:
            return
        if self._bar is None:
            from tqdm import tqdm

            tqdm.monitor_interval = 0
            self._bar = tqdm(
                total=stats.bytes,
                initial=stats.done_bytes,
                unit="B",
                unit_scale=True,
                leave=False,
                miniters=0,
            )
        self._bar.total = stats.bytes
        self._bar.update(stats.done_bytes - self._bar.n)

    def _print_stats(self, stats: Stats) -> None:
        share = stats.brick_bytes / stats.bytes if stats.bytes else 0
        lines = [
            f"{stats.files} files, {stats.bytes} bytes ({human_size(stats.bytes)}) in {stats.seconds:.2f} s; "
            f"{share:.0%} read from local bricks; {stats.cache_hits} cache hits",
            *(
                f"{name}: {host.tasks} tasks, {human_size(host.bytes)}, {host.seconds:.2f} s"
                for name, host in sorted(stats.hosts.items())
            ),
        ]
        self.warning("\n  ".join(lines))


def print_lines(lines: Iterator[str] | list[str] | tuple[str, ...]) -> None:
    write_to(1, "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))
