"""The hosts that a command works with, and the files on them."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache, partial
from typing import cast

from pmux.dispatcher.calls import Call, Reply, call_all
from pmux.dispatcher.pool import Pool, Transport
from pmux.dispatcher.transports import Rsh, local_link
from pmux.engine.backends import Backend, DaskBackend
from pmux.engine.environment import job_variables, passed_variables, ship_messages, shipments
from pmux.engine.joblog import new_job_id
from pmux.engine.options import Options
from pmux.errors import PmuxError, UsageError
from pmux.plan.model import Facts
from pmux.storage import search as finding
from pmux.storage.glusterfs import Volumes
from pmux.storage.hosts import expand_hosts
from pmux.worker.files.lister import working_folder
from pmux.worker.process.host import interpreter_tag
from pmux.worker.process.locales import look_up
from pmux.worker.process.programs import is_compiled, is_standard
from pmux.worker.wire.protocol import LOCAL, STREAM, Assumption, Input, Ready, Selector, Setup

_MANY = 100
_SMALL = 64 << 10


class Session:
    """A context manager. `may_fork` saves an interpreter's start-up, and suits a process that is all pmux's."""

    def __init__(self, options: Options, may_fork: bool = False) -> None:
        options.check()
        if options.hosts:
            options = options._replace(hosts=tuple(expand_hosts(",".join(options.hosts))))
        self.options = options
        self.backend = (DaskBackend if options.dask else Backend)(options)
        self._cleanup = contextlib.ExitStack()  # for what must last as long as the session
        self.job_id = new_job_id()
        self.folder = working_folder()
        self.passed = passed_variables(options.env)
        self.variables = job_variables(self.passed)
        self.shipments = shipments(options.ship_files)
        self._rsh = _words(options.rsh) if options.rsh is not None else []
        self.volumes = Volumes(options.hosts, self.ask)
        self.pool = Pool(local_link(may_fork), self._transport, self._greeting, options.host_timeout)
        self.backend.attach(self.pool, self.job_id, self.local_worker, self._cleanup)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        with self._cleanup:
            self.pool.close(ended_well=error_type is None)

    def _transport(self) -> Transport:
        if self._rsh:
            return Rsh(self._rsh, self.options.python, self.options.user or "")
        from pmux.dispatcher.ssh import Ssh

        return Ssh(self.options.python, self.options.user or "")

    def _greeting(self, host: str) -> Iterator[object]:
        options = self.options
        tmp_dir = options.tmp_dir or ""
        yield Setup(
            job=self.job_id,
            host=host,
            folder=self.folder,
            environment=self.variables,
            tmp_dir=tmp_dir if tmp_dir[:1] in ("", "~") else os.path.join(self.folder, tmp_dir),
            slots=options.jobs,
            nice=options.nice,
            patience=0.0 if host == LOCAL else options.host_timeout,
            ships=bool(self.shipments),
            typed_names=options.typed_names,
            library_paths=tuple(path for path in sys.path if path.endswith("-packages")),
            library_tag=interpreter_tag(),
            root_dir=options.root_folder,
        )
        yield from ship_messages(self.shipments)

    def connect(self, host: str) -> None:
        self.pool.soon(partial(self.pool.connect, host))

    def reconnect(self, host: str) -> None:
        self.pool.soon(partial(self.pool.reconnect, host))

    def ready_hosts(self) -> set[str]:
        return {*self.pool.ready}

    def is_lost(self, host: str) -> bool:
        return host in self.pool.lost

    def hosts_for(self, inputs: Sequence[Input]) -> list[str]:
        """The other machines that may be given these located inputs, as far as pmux chooses them."""
        holders = {host for place in {input.place for input in inputs} for host in place.holders}
        return sorted({*(self.options.hosts or holders)}) if self.backend.places_tasks else []

    def slots_for(self, inputs: Sequence[Input]) -> int:
        """A guess, since hosts are still being reached."""
        return self.local_worker().slots * max(len(self.hosts_for(inputs)), 1)

    def hosts_in_use(self, names: Sequence[str] = ()) -> list[str]:
        """For a command such as `--status`, which runs no job."""
        hosts = self.backend.hosts()
        if names and not hosts:
            hosts = self.hosts_for(self.locate(self.find(names).inputs, connect=False))
        return list(dict.fromkeys(hosts)) or [LOCAL]

    def ask(self, questions: Iterable[finding.Question]) -> list[Reply]:
        return call_all(self.pool, (Call(*question) for question in questions))

    def local_worker(self) -> Ready:
        if ready := self.pool.ready.get(LOCAL):
            return ready
        [reply] = call_all(self.pool, [Call(LOCAL)])
        if reply.error:
            raise PmuxError(reply.error)
        return cast(Ready, reply.value)

    def facts(
        self, inputs: Sequence[Input], foreign: frozenset[str] = frozenset(), broken: Set[Assumption] = frozenset()
    ) -> Facts:
        """Earlier tries may have shown that some programs are `foreign`, and some assumptions `broken`."""
        shipped = {shipment.name for shipment in self.shipments}
        environment = {**os.environ, **self.variables}
        return Facts(
            locale=self.variables,
            look_up=look_up,
            hosts_have_locale="hosts have the locale" not in broken,
            is_standard=cache(lambda name: name not in foreign | shipped and is_standard(name, environment)),
            is_namesake=lambda name: name not in shipped and (name in foreign or is_compiled(name, environment)),
            single_input=len(inputs) == 1 and not self.options.keep_going,
            many_small=len(inputs) > _MANY and sum(input.size for input in inputs) < len(inputs) * _SMALL,
            may_restart="rewrites are exact" not in broken and all(input.size != STREAM for input in inputs),
            first_is_read=bool(inputs) and inputs[0].size > 0 and not self.options.keep_going,
            may_replan=True,
            values_summarise="values can be summarised" not in broken,
            keys_repeat="keys repeat" not in broken,
        )

    def selector(self, own_paths: Sequence[str]) -> Selector:
        options = self.options
        own = (options.root_folder, options.output, options.log_folder, "/dev/stdout", *own_paths)
        newer_than = time.time() - options.newer if options.newer else 0.0
        globs = options.include, options.exclude, options.exclude_dir
        return Selector(*globs, newer_than, tuple(filter(None, own)), options.follow_links)

    def find(self, names: Sequence[str], own_paths: Sequence[str] = ()) -> finding.Found:
        """`own_paths` are never picked up from a folder, and nor are those that the options name."""
        options = self.options
        self.backend.check_names(names)
        selector = self.selector(own_paths)
        if options.bricks or options.storage == "bbfs":
            found = finding.find_in_bricks(options.bricks, names, selector, self.ask)
        elif options.locator_host and options.storage != "local":
            [host] = expand_hosts(options.locator_host)[:1]
            found = finding.find_through(host, names, self.folder, selector, self.ask)
        else:
            found = finding.find_files(names, selector, options.expand_glob, self.ask)
            if options.storage == "glusterfs":
                self.volumes.require(found.inputs)
        if options.order == "mtime":
            found.inputs.sort(key=lambda input: input.mtime)
        return found

    def locate(self, inputs: list[Input], runs_anywhere: bool = False, connect: bool = True) -> list[Input]:
        """Add the holders of files on GlusterFS, unless the job would be done here before they had answered."""
        if self.options.storage == "local" or not self.volumes.holds_any(inputs):
            return inputs
        if runs_anywhere and not self.backend.is_remote and self.volumes.is_little(inputs):
            return inputs
        connect = connect and self.backend.places_tasks
        if connect:
            self.pool.soon(self.pool.prepare_transport)
        return self.volumes.locate(inputs, self.connect if connect else None)


def _words(command: str) -> list[str]:
    import shlex

    try:
        if words := shlex.split(command):
            return words
    except ValueError as error:
        raise UsageError(f"--rsh: {error}") from None
    raise UsageError("--rsh needs a command")
