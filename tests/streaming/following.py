"""A follower in the background, and what rotation does to its logs."""

import contextlib
import gzip
import os
import subprocess
from pathlib import Path

from harness import PMUX, eventually
from job_tools import started

COUNTING = ("--reducer=sort | uniq -c", "--output=out")


def append(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, "ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def compress(name, target=None):
    Path(target or f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    os.unlink(name)


def text_of(name):
    return Path(name).read_text(errors="replace") if os.path.exists(name) else ""


def counts():
    return {key: int(count) for count, key in map(str.split, text_of("out").splitlines())}


class Running:
    def __init__(self, process):
        self.process = process

    def until(self, condition):
        try:
            eventually(lambda: condition() or self.process.poll() is not None)
        finally:
            assert condition(), (text_of("out"), text_of("printed"), text_of("errors"))

    def counts(self, **wanted):
        self.until(lambda: counts() == wanted)

    def prints(self, text):
        self.until(lambda: text_of("printed") == text)

    def says(self, text):
        self.until(lambda: text in text_of("errors"))


@contextlib.contextmanager
def following(*arguments, program=(PMUX,), stdin=subprocess.DEVNULL):
    """Leaving it is a kill -9."""
    with (
        open("printed", "wb") as printed,
        open("errors", "wb") as errors,
        started(
            "--follow", "--every=0.03", *arguments, program=program, stdin=stdin, stdout=printed, stderr=errors
        ) as process,
    ):
        yield Running(process)
    assert "internal error" not in text_of("errors")
