"""Running a `--pipe` plan's steps in this process, on small pieces, beside the shell."""

import os
import subprocess
import tempfile

from pmux.plan.model import Facts, Request
from pmux.plan.planner import plan_job
from pmux.worker.process.locales import look_up
from pmux.worker.stages import stage_for
from pmux.worker.stages.stream import Surroundings
from pmux.worker.wire.errors import Inexact


class Failed(Exception):
    pass


def shell(script, data, locale):
    return subprocess.run(["bash", "-c", script], input=data, capture_output=True, env={**os.environ, "LC_ALL": locale})


class Trial:
    def __init__(self, pipe, locale, job_bytes):
        self.pipe, self.locale, self.job_bytes = pipe, locale, job_bytes
        self.real_runs = 0  # of commands that have a built-in form
        self.plan = None

    def _real(self, command, text):
        done = shell(command.script, b"".join(map(bytes, text)), self.locale)
        self.real_runs += command.builtin is not None and command.text in self.pipe and text != ()
        if command.tentative and done.stderr:
            raise Inexact("it complained")
        if done.returncode not in command.ok:
            raise Failed(done.stderr)
        yield done.stdout

    def _through(self, steps, data, continues=False):
        stream = (data[at : at + 3000] for at in range(0, len(data), 3000))
        for step in steps:
            stage = stage_for(step, Surroundings(self.job_bytes, tempfile.gettempdir(), continues, self._real))
            stream = stage(stream) if stage else self._real(step, stream)
        return b"".join(map(bytes, stream))

    def output(self, pieces):
        broken = set()
        while True:
            facts = Facts(
                {"LC_ALL": self.locale},
                look_up,
                may_replan=True,
                first_is_read=bool(pieces[0]),
                may_restart="rewrites are exact" not in broken,
                values_summarise="values can be summarised" not in broken,
                keys_repeat="keys repeat" not in broken,
            )
            self.plan = plan_job(Request(pipe=self.pipe), facts)
            program = self.plan.program
            try:
                mapped = b"".join(self._through(program.mapper, piece, n > 0) for n, piece in enumerate(pieces))
                return self._through(program.reducer or (), mapped)
            except Inexact as error:
                assert error.assumption not in broken
                broken.add(error.assumption)

    def check(self, data, rng):
        lines = [line + b"\n" for line in data.split(b"\n")[:-1]]
        cuts = sorted(rng.randint(1, max(len(lines), 1)) for _ in range(2))
        pieces = [b"".join(lines[start:end]) for start, end in zip([0, *cuts], [*cuts, len(lines)], strict=True)]
        expected = shell(f"set -o pipefail; {self.pipe}", data, self.locale)
        try:
            assert self.output(pieces) == expected.stdout and not expected.returncode, (
                self.pipe,
                self.locale,
                data[:400],
            )
        except Failed:
            assert expected.returncode, self.pipe
