"""Running a set of pipelines, once or whenever their inputs change."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NoReturn

from pmux.engine.messages import shown
from pmux.errors import PmuxError
from pmux.pipelines import history
from pmux.pipelines.repos import Repos, check_present, check_replaceable
from pmux.pipelines.snapshots import signatures
from pmux.pipelines.spec import Spec
from pmux.pipelines.state import PRAGMAS, store_of
from pmux.pipelines.update import Context, RepoUpdate

DEFAULT_TRIES = 3  # as in Pachyderm
_MOST_RESTLESS_LOOKS = 10  # an input that never holds still is run anyway
_IDLE_FACTOR = 20  # looking for changes takes at most one part in this many of a core


class Runner:
    """`specs` are in dependency order."""

    def __init__(self, top: str, specs: Sequence[Spec], context: Context, ended: Callable[[history.Run], None]) -> None:
        context.options.check()
        self._top = os.path.abspath(top)
        self._specs = specs
        self._context = context
        self._ended = ended
        made = {spec.name for spec in specs}
        self._sources = list(dict.fromkeys(repo for spec in specs for repo in spec.repos if repo not in made))
        self._stale = made  # the pipelines that have yet to see the last change to their inputs
        self._failed: set[str] = set()
        for spec in specs:
            if spec.ignored:
                context.warn(f"{spec.name}: ignored, since there are no containers: {', '.join(spec.ignored)}")
            check_replaceable(self._top, spec.name)
        for name in self._sources:
            check_present(self._top, name)

    def run(self, reprocess: bool = False) -> None:
        """A failure holds back only the pipelines that depend on it, and is raised when the others are done."""
        errors: list[PmuxError] = []
        say_waiting = partial(self._context.warn, f"waiting for another run in {shown(self._top)}")
        with store_of(self._top).writing(PRAGMAS, say_waiting) as database:
            history.close_abandoned(database)
            repos = Repos(self._top, database)
            for spec in self._specs:
                if spec.name not in self._stale or (self._failed | self._stale).intersection(spec.repos):
                    continue
                self._stale.remove(spec.name)
                self._failed.discard(spec.name)
                try:
                    self._run_one(spec, repos, reprocess)
                    self._note_changes([spec.name])
                except PmuxError as error:
                    self._failed.add(spec.name)
                    error.args = (f"pipeline {spec.name}: {error}",)
                    errors.append(error)
        if errors:
            held = [f"not run: {', '.join(sorted(self._stale))}"] * bool(self._stale)
            errors[0].args = ("\n  ".join([*map(str, errors), *held]),)
            raise errors[0]

    def _run_one(self, spec: Spec, repos: Repos, reprocess: bool) -> None:
        run = history.Run(spec.name)
        history.save(repos.database, run)
        try:
            try:
                RepoUpdate(spec, run, repos, self._context, reprocess).carry_out()
            except OSError as error:
                where = f"{shown(str(error.filename))}: " if error.filename else ""
                raise PmuxError(f"{where}{error.strerror}") from None
            run.state = "ok"
        except Exception as error:
            run.state, run.error = "failed", str(error).partition("\n")[0]
            raise
        finally:
            if run.state == "running":
                run.state = "interrupted"
            history.save(repos.database, run)
        self._ended(run)

    def _note_changes(self, repos: Collection[str]) -> None:
        self._stale.update(spec.name for spec in self._specs if any(repo in repos for repo in spec.repos))

    def watch(self, every: float, reprocess: bool = False) -> NoReturn:
        """By looking, since no notice comes of what another host writes to a shared file system."""
        seen = self._look()
        while True:
            try:
                self.run(reprocess)
            except PmuxError as error:
                self._context.warn(str(error))
            reprocess = False
            now = self._next_settled_change(seen, every)
            self._note_changes([name for name in now if now[name] != seen[name]])
            seen = now

    def _look(self) -> dict[str, dict[str, str]]:
        return {name: signatures(f"{self._top}/{name}") for name in self._sources}

    def _next_settled_change(self, seen: dict[str, dict[str, str]], every: float) -> dict[str, dict[str, str]]:
        """Two looks must agree, so that a file which is being copied in is not taken half way."""
        last, restless, cost = seen, 0, 0.0
        while True:
            time.sleep(max(every, cost * _IDLE_FACTOR))
            began = time.process_time()
            now = self._look()
            cost = time.process_time() - began
            restless = restless + 1 if now != seen else 0
            if restless and (now == last or restless >= _MOST_RESTLESS_LOOKS):
                return now
            last = now
