"""A real server, a real browser, and job logs made to order."""

import contextlib
import os
import shutil
import subprocess
import tempfile

import httpx
from harness import PMUX, pmux

from pmux.engine.joblog import JobLog

CREDENTIALS = ("ann", "open sesame:é")
EPOCH = 1_700_000_000.0
QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
]


def add_user(name, password, *options):
    pmux("serve", "--add-user", name, *options, stdin=f"{password}\n".encode())


class Server:
    def __init__(self, *options):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        command = [PMUX, "serve", "--port=0", *map(str, options)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self._errors)
        greeting = self.process.stdout.readline().decode()
        assert greeting.startswith("viewer: "), self.errors()
        self.link = greeting.split()[1]
        self.url = self.link.partition("?")[0].rstrip("/")
        self.port = int(self.url.rpartition(":")[2])
        self.client = httpx.Client(base_url=self.url, auth=CREDENTIALS, trust_env=False, timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.client.close()
        self.process.terminate()
        self.process.communicate(timeout=60)
        assert "Traceback" not in self.errors(), self.errors()
        self._errors.close()

    def errors(self):
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def get(self, path, **settings):
        return self.client.get(path, **settings)

    def job(self, **parameters):
        return self.get("/pmux", params={name.replace("_", "-"): value for name, value in parameters.items()})


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install Debian's chromium, or name a browser in $CHROMIUM"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM) as browser,
    ):
        yield browser


def task(start, seconds, name="a.log", **details):
    record = {"event": "task", "attempt": 1, "kind": "map", "host": "n1", "slot": 0, "inputs": [name], "bytes": 1000}
    return record | {"start": EPOCH + start, "seconds": seconds, "status": "ok", "progress": 0.5} | details


def reducer(start, seconds, **details):
    return task(start, seconds, kind="reduce", inputs=[], partition=0, bytes=0, slot=9, **details)


def begin_log(folder, number, command="pmux", **header):
    job = f"20231114-221320-{number:07}"
    facts = {"started": EPOCH, "host": "client", "pid": 1, "folder": "/srv", "command": command, "commands": {}}
    return job, JobLog(str(folder), job, facts | header)


def write_log(folder, number, tasks=(), seconds=1.0, state="ok", files=1, **header):
    job, log = begin_log(folder, number, **header)
    for record in tasks:
        log.write(record)
    log.write({"event": "end", "state": state, "error": "", "seconds": seconds, "files": files, "bytes": 1000 * files})
    log.close()
    return job
