"""Reading a shell job's state of format 1, whose identity was a digest of the commands and their steps together."""

import contextlib
from itertools import product

from pmux.engine.job import Job
from pmux.errors import UsageError
from pmux.plan import steps
from pmux.plan.model import FoldKind, Form, Request
from pmux.streaming.identity import identity_of
from pmux.streaming.plans import plan_rounds
from pmux.streaming.state import FollowState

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
_KINDS: tuple[FoldKind, ...] = ("key counts", "line counts", "sums", "ends", "lines")
_MOST_MOVED = 10


def upgrade(job: Job, request: Request, state: FollowState) -> None:
    """A state of other commands is left as it is, to be refused."""
    forms = [None, *(Form(moved, kind) for moved in range(_MOST_MOVED) for kind in _KINDS)]
    for locale, form in product(_LOCALES, forms):
        with contextlib.suppress(UsageError):
            rounds = plan_rounds(job, request, form, locale)
            words = [_WORDS[type(step)] for step in rounds.mapping.program.mapper if type(step) in _WORDS]
            is_old = not rounds.form or rounds.form.kind in _KINDS
            if is_old and state.get("identity", "") == identity_of(job, rounds.reducing and words):
                state.set("identity", identity_of(job))
                state.set("form", rounds.form and (Form(rounds.form.moved) if state.get("inexact", 0) else rounds.form))
                state.set("counts all", True)  # or a key that has a count could get a second line
                return
