"""Reading a shell job's state of format 1, whose identity was a digest of the commands and their steps together."""

import contextlib

from pmux.engine.job import Job
from pmux.errors import UsageError
from pmux.plan.model import Request
from pmux.streaming.plans import identity_of, plan_parts
from pmux.streaming.state import State
from pmux.worker import steps

_WORDS: dict[type, str] = {
    steps.Command: "Command",
    steps.EndLine: "EndLine",
    steps.Tag: "Tag",
    steps.KeyPrefix: "KeyPrefix",
    steps.CountKeys: "CountKeys",
    steps.MergeCounts: "MergeCounts",
    steps.CountLines: "CountLines",
    steps.SumField: "SumField",
}
_LOCALES = ("C", "C.UTF-8")  # format 1 knew no others


def upgrade(job: Job, request: Request, state: State) -> None:
    """A state of other commands is left as it is, to be refused."""
    for locale in _LOCALES:
        with contextlib.suppress(UsageError):
            parts = plan_parts(job, request, locale)
            words = [_WORDS[type(step)] for step in parts.mapping.program.mapper if type(step) in _WORDS]
            if state.get("identity", "") == identity_of(job, parts.reducing and words):
                state.set("identity", identity_of(job))
                state.set("form", parts.form)
                state.set("counts all", True)  # or a key that has a count could get a second line
                return
