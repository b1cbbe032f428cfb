"""What kept results rest on besides the typed commands: the locale, and the files and variables that those name."""

import os
from collections.abc import Callable

from pmux.engine.environment import locale_names
from pmux.engine.fingerprint import Mark, is_script, mentioned_by
from pmux.engine.job import Job
from pmux.engine.kit import LOCAL
from pmux.engine.messages import shown
from pmux.errors import UsageError
from pmux.plan.mentions import Mentions
from pmux.plan.model import Plan
from pmux.plan.steps import Command, CountKeys
from pmux.streaming.state import FollowState

_CATEGORIES = ("LC_CTYPE", "LC_COLLATE", "LC_NUMERIC", "LC_TIME")
_WRITTEN = "written"  # in place of a mark: the commands change this file themselves


class Premises:
    """Results that were made under different ones must not be added together.

    `followed` gives the paths of the logs, which change all the time, and which a command may happen to spell.
    """

    def __init__(self, job: Job, state: FollowState, followed: Callable[[], set[str]]) -> None:
        self._job = job
        self._state = state
        self._followed = followed
        self._mentions: Mentions | None = None
        self._fileless: set[str] = set()  # hosts on which nothing can change while the job runs
        self._asked: set[str] = set()  # just before this round

    def before_round(self, plan: Plan, has_news: bool) -> None:
        if self._mentions is None:
            self._mentions = mentioned_by(plan.program.mapper, self._job.session)
            if any(isinstance(step, Command | CountKeys) for step in plan.program.mapper):
                self._check_locale()
        elif not has_news:
            return
        self._asked = set()
        self._asked = self.check_hosts()

    def _check_locale(self) -> None:
        now = locale_names(self._job.session.variables)
        then = self._state.get("locale", now)
        for category in _CATEGORIES:
            if then[category] != now[category] and self._state.holds_results:
                raise self._refusal(f"{category} was {then[category]}, and is now {now[category]}")
        self._state.set("locale", now)

    def check_hosts(self) -> set[str]:
        """After a round too. Gives the hosts that answered."""
        session = self._job.session
        hosts = sorted(session.ready_hosts() - self._fileless)
        if not (hosts and self._mentions and any(self._mentions)):
            return set()
        replies = session.ask((host, "confirm_logs", ([], *self._mentions)) for host in hosts)
        answers = {host: value for host, (value, _) in zip(hosts, replies, strict=True) if isinstance(value, tuple)}
        for host, (_, marks) in answers.items():
            self._compare(host, marks)
        return set(answers)

    def _compare(self, host: str, marks: list[Mark]) -> None:
        if not any(path for _, path, _ in marks):
            self._fileless.add(host)
        stored: dict[str, str] = self._state.get(f"named on {host}", {})
        known = dict(stored)
        for name, path, mark in marks:
            if known.setdefault(name, mark) in (mark, _WRITTEN):
                continue
            if path and (self._is_own(path) or (host in self._asked and not is_script(path))):
                known[name] = _WRITTEN
            elif self._state.holds_results:
                raise self._refusal(f"{shown(name)} has changed" + ("" if host == LOCAL else f" on {host}"))
            else:
                known[name] = mark
        if known != stored:
            self._state.set(f"named on {host}", known)

    def _is_own(self, path: str) -> bool:
        outputs = (self._job.options.output or "/proc/self/fd/1", "/proc/self/fd/2")
        return path in map(os.path.realpath, outputs) or path in self._followed()

    def _refusal(self, change: str) -> UsageError:
        if not self._state.durable:
            return UsageError(f"{change}, so new results cannot be added to the earlier ones; start again")
        remedy = "undo that, or name a new folder"
        return UsageError(f"{self._state.store.name} holds results of other commands: {change}; {remedy}")
