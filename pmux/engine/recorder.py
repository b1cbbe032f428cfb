"""What a job writes in its log."""

import os
from collections.abc import Sequence

from pmux.dispatcher.events import TaskRecord
from pmux.engine.joblog import JobLog, Record
from pmux.engine.messages import command_words, quoted, redacted
from pmux.engine.options import USER_OPTIONS
from pmux.engine.session import Session
from pmux.engine.stats import Stats, host_name
from pmux.plan.model import Plan

_COMMANDS = ("mapper", "combiner", "reducer", "pipe")
_MOST_ERROR = 1000  # the last record must stay short enough to be found from the file's end


class Recorder:
    def __init__(self, session: Session, stats: Stats, title: str) -> None:
        options = session.options
        self._secrets = session.passed
        self._stats = stats
        typed = options._replace(mapper=None) if options.subcommand else options
        words = ["pmux", *map(quoted, options.subcommand), *command_words(typed, USER_OPTIONS)]
        header = {
            "started": stats.began,
            "host": os.uname().nodename,
            "pid": os.getpid(),
            "folder": session.folder,
            "command": title or " ".join(words),
            "commands": {name: text for name in _COMMANDS if (text := getattr(typed, name)) is not None},
        }
        self.log = JobLog(options.log_folder, session.job_id, header)

    def plan(self, plan: Plan, names: Sequence[str]) -> None:
        partitions = 0 if plan.program.reducer is None else plan.program.partitions
        totals = {"files": self._stats.files, "bytes": self._stats.bytes, "pieces": self._stats.pieces}
        self.log.write(
            {"event": "plan", "explanation": plan.explanation, "first_inputs": names, "reducers": partitions} | totals
        )

    def task(self, task: TaskRecord, size: int, rerun: str) -> None:
        finished = task.finished
        record: Record = {
            "event": "task",
            "attempt": task.attempt,
            "kind": "map" if task.partition is None else "reduce",
            "host": host_name(task.host),
            "slot": finished.slot,
            "inputs": list(dict.fromkeys(piece.input.name for piece in task.pieces)),
            "start": round(task.began, 4),
            "seconds": round(task.seconds, 4),
            "bytes": size,
            "status": task.status,
            "progress": round(self._stats.done_pieces / max(self._stats.pieces, 1), 4),
        }
        details = {
            "brick_bytes": finished.brick_bytes,
            "cache_hits": finished.cache_hits,
            "error": redacted(finished.troubles[-1].message, self._secrets) if finished.troubles else "",
            "stderr": redacted(finished.stderr.decode(errors="replace"), self._secrets),
            "rerun": rerun,
        }
        if task.partition is not None:
            record["partition"] = task.partition
        self.log.write(record | {key: value for key, value in details.items() if value})

    def warning(self, text: str) -> None:
        self.log.write({"event": "warning", "text": text})

    def end(self, state: str, error: str) -> None:
        stats = self._stats
        self.log.write(
            {
                "event": "end",
                "state": state,
                "error": error[:_MOST_ERROR].partition("\n")[0][: _MOST_ERROR // 2],
                "seconds": round(stats.seconds, 4),
                "files": stats.files,
                "bytes": stats.bytes,
                "brick_bytes": stats.brick_bytes,
                "cache_hits": stats.cache_hits,
                "tasks": sum(host.tasks for host in stats.hosts.values()),
            }
        )
        self.log.close()
