"""Who asked the gateway for a job. It is the second record of the job's log."""

import json
from collections.abc import Mapping

from pmux.engine.job import Job, Reporter
from pmux.engine.joblog import log_path
from pmux.engine.options import Options

_START = b'{"event":"origin"'


class RequestedJob(Job):
    def __init__(self, options: Options, reporter: Reporter, origin: Mapping[str, str]) -> None:
        super().__init__(options, reporter)
        self._recorder.log.write({"event": "origin", **origin})


def read_origin(folder: str, job: str) -> dict[str, str] | None:
    with open(log_path(folder, job), "rb") as log:
        log.readline()
        line = log.readline()
    if not (line.startswith(_START) and line.endswith(b"}\n")):
        return None
    record = json.loads(line)
    return {"user": record["user"], "client": record["client"]}
