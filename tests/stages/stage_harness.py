"""Running a stage as the worker would, and the real program for comparison."""

import os
import random
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from pmux.plan.locales import read_locale
from pmux.plan.table import describe
from pmux.worker.process.locales import look_up
from pmux.worker.stages import stage_for
from pmux.worker.stages.stream import Surroundings
from pmux.worker.wire.steps import Builtin, Command, Step

SMALL_JOB = 0  # too small for any library
LARGE_JOB = 1 << 40
BARE_JOB = LARGE_JOB + 1  # on a host with PCRE2 alone; see conftest.py
JOB_SIZES = [SMALL_JOB, LARGE_JOB]
EVERY_KIND_OF_JOB = [*JOB_SIZES, BARE_JOB]

PLAIN = [b"a", b"b", b"ab", b"GET", b"Get", b"404", b"7", b"x" * 70, b" ", b" ", b"  ", b"\t", b",", b"\r"]
UTF8 = [*PLAIN, "é".encode(), "\N{KELVIN SIGN}".encode(), b"\xef\xbb\xbf", b"\f", b"\v"]
AWKWARD = [*UTF8, b"\0", b"\xff", b"\xc3"]


def texts(seed: int, count: int = 12, alphabets: tuple[list[bytes], ...] = (PLAIN, UTF8, AWKWARD)) -> Iterator[bytes]:
    """Edge cases, then random lines: some short, some long, the last sometimes unfinished."""
    yield from (b"", b"\n", b"a", b"a,", b"\n\na b\n\n")
    rng = random.Random(seed)
    for number in range(count):
        alphabet, longest = alphabets[number % len(alphabets)], rng.choice([2, 8, 60])
        lines = [b"".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(rng.randint(1, 150))]
        yield b"\n".join(lines) + rng.choice([b"", b"\n"])


def chopped(data: bytes) -> Iterator[bytes]:
    rng = random.Random(len(data))
    largest = rng.choice([3, 100, 5000]) + len(data) // 50
    at = 0
    while at < len(data):
        size = rng.randint(0, largest)
        yield data[at : at + size]
        at += size


def command(script: str, builtin: Builtin) -> Command:
    return Command(script, script, tuple(shlex.split(script)), builtin=builtin)


def planned(script: str, locale: str = "C") -> Command:
    """One command, with whatever built-in the planner gives it."""
    name, *args = shlex.split(script)
    return command(script, describe(name, args, read_locale({"LC_ALL": locale}, look_up)).builtin)


def real(script: str, data: bytes, locale: str = "C") -> bytes:
    environment = {**os.environ, "LC_ALL": locale}
    done = subprocess.run(["sh", "-c", script], input=data, capture_output=True, env=environment)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


class Task:
    def __init__(
        self, input_bytes: int = LARGE_JOB, locale: str = "C", continues: bool = False, scratch: str = ""
    ) -> None:
        self.declined: list[bytes] = []
        self.locale = locale
        self.surroundings = Surroundings(input_bytes, scratch or tempfile.gettempdir(), continues, self._run_real)

    def _run_real(self, step: Command, text: Iterator[bytes]) -> Iterator[bytes]:
        self.declined.append(b"".join(text))
        yield real(step.script, self.declined[-1], self.locale)

    def stream(self, data: bytes, *steps: Step) -> Iterator[Any]:
        stream: Iterator[Any] = chopped(data)
        for step in steps:
            stage = stage_for(step, self.surroundings)
            assert stage is not None
            stream = stage(stream)
        return stream

    def run(self, data: bytes, *steps: Step) -> bytes:
        return b"".join(map(bytes, self.stream(data, *steps)))

    def parts(self, data: bytes, *steps: Any) -> list[bytes]:
        dealt = list(self.stream(data, *steps))
        assert all(len(parts) == steps[-1].parts for parts in dealt)
        return [b"".join(parts[number] for parts in dealt) for number in range(steps[-1].parts)]

    def check(self, data: bytes, *commands: Command) -> None:
        script = " | ".join(step.script for step in commands)
        assert self.run(data, *commands) == real(script, data, self.locale), (script, data[:2000])
