"""Bringing one pipeline's output up to date."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from pmux.engine.environment import passed_variables
from pmux.engine.job import Job
from pmux.engine.messages import shown
from pmux.engine.options import Options
from pmux.engine.reruns import reruns
from pmux.errors import PmuxError
from pmux.pipelines import history
from pmux.pipelines.assembly import assemble
from pmux.pipelines.datums import Datum, datums_of, unmatched
from pmux.pipelines.repos import Repos
from pmux.pipelines.results import Results
from pmux.pipelines.snapshots import Snapshot, version_of
from pmux.pipelines.spec import Spec, leaves
from pmux.pipelines.tasks import InputChanged, options_for, process
from pmux.pipelines.transforms import recipe_of, transform_digest
from pmux.pipelines.trees import digest_of_words, remove
from pmux.worker.datums.server import Recipe

_PASSES = 3  # over an input that changes under the run
_SAVE_SECONDS = 1.0

# Takes the options, the title, and something to call whenever the job reports progress.
OpenJob = Callable[[Options, str, Callable[[], None]], AbstractContextManager[Job]]


class Context(NamedTuple):
    options: Options
    open_job: OpenJob
    warn: Callable[[str], None]
    isolated: bool


class RepoUpdate:
    def __init__(self, spec: Spec, run: history.Run, repos: Repos, context: Context, reprocess: bool) -> None:
        self._spec = spec
        self._run = run
        self._repos = repos
        self._context = context
        self._reprocess = reprocess
        self._results = Results(repos, spec.name)
        self._processed: set[str] = set()
        self._next_save = 0.0

    def carry_out(self) -> None:
        if self._reprocess:
            self._results.forget(self._results.keys())
        transform = transform_digest(self._spec, self._context.options)
        further_passes = iter(range(1, _PASSES))
        for attempt in reruns(lambda error: isinstance(error, InputChanged) and bool(next(further_passes, 0))):
            with attempt:
                datums = self._complete_datums(transform)
        self._publish(datums)
        self._results.forget(self._results.keys() - {datum.key for datum in datums})

    def _complete_datums(self, transform: str) -> list[Datum]:
        """The datums of the input as it is now, once each has a result."""
        run = self._run
        inputs = {name: self._repos.snapshot(name) for name in self._spec.repos}
        run.inputs = {name: snapshot.version for name, snapshot in inputs.items()}
        run.globs = [pfs.label for pfs in leaves(self._spec.input)]
        self._check_globs(inputs)
        datums = datums_of(self._spec, inputs, transform)
        kept = self._results.keys()
        new = list({datum.key: datum for datum in datums if datum.key not in kept}.values())
        run.datums = len(datums)
        run.processed = len(self._processed.intersection(datum.key for datum in datums))
        run.skipped = run.datums - run.processed - len(new)
        if new:
            self._results.note_output("", "")
            self._process(new)
        return datums

    def _check_globs(self, inputs: Mapping[str, Snapshot]) -> None:
        """When files go, so does their output. But a new glob that misses them all is more likely a slip."""
        name, context = self._spec.name, self._context
        for pfs in unmatched(self._spec, inputs):
            text = f"the glob {shown(pfs.glob.text)} matches nothing in {pfs.repo}"
            is_new = pfs.label not in history.last_globs(self._repos.database, name)
            if is_new and inputs[pfs.repo].entries and not self._reprocess:
                old = self._repos.current_output(name)
                if old and old.entries:
                    raise PmuxError(f"{text}, so {name} is left as it was; if that is meant, give --reprocess")
            context.warn(f"{name}: {text}")

    def _process(self, datums: Sequence[Datum]) -> None:
        spec, run, context = self._spec, self._run, self._context
        scratch = f"{self._repos.state_folder}/work"
        remove(scratch)
        work = f"{scratch}/{os.urandom(4).hex()}"  # a killed run's commands may still be writing under their own
        os.makedirs(work)
        try:
            title = f"pmux pipeline run: {spec.name}"
            with context.open_job(options_for(spec, context.options), title, self._save_now_and_then) as job:
                run.job = job.session.job_id
                history.save(self._repos.database, run)
                with contextlib.closing(process(job, spec, datums, self._recipe(), work, self._results)) as done:
                    for datum in done:
                        self._processed.add(datum.key)
                        run.processed += 1
        finally:
            self._repos.database.commit()
            remove(scratch)

    def _save_now_and_then(self) -> None:
        """So that `kill -9` loses only the last moment's results, however long the next datum takes."""
        if self._repos.database.in_transaction and time.monotonic() >= self._next_save:
            history.save(self._repos.database, self._run)
            self._next_save = time.monotonic() + _SAVE_SECONDS

    def _recipe(self) -> Recipe:
        spec, context = self._spec, self._context
        variables = {f"{pfs.name}_COMMIT": self._run.inputs[pfs.repo] for pfs in leaves(spec.input)}
        variables |= {"PACH_JOB_ID": self._run.job, "PPS_PIPELINE_NAME": spec.name}
        if (tmp := passed_variables(context.options.env).get("TMPDIR")) is not None:
            variables["TMPDIR"] = tmp
        timeout = spec.timeout or context.options.timeout
        return recipe_of(spec.transform, variables, timeout, context.isolated, self._repos.top)

    def _publish(self, datums: Sequence[Datum]) -> None:
        name, repos = self._spec.name, self._repos
        makeup = digest_of_words(datum.key for datum in datums)
        old = repos.current_output(name)
        if old and self._results.is_output(makeup, old.version):
            self._run.output = old.version
            return
        with repos.draft(name) as draft:
            entries = assemble(datums, self._results, draft, old)
            if kept := repos.publish(name, draft, entries, old):
                self._context.warn(f"{name} was changed outside pmux, and is made afresh; it is kept as {shown(kept)}")
        self._run.output = version_of(entries)
        self._results.note_output(makeup, self._run.output)
