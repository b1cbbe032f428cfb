"""Where a session's tasks run: on this machine and over SSH, or on Dask."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pmux.dispatcher.driver import DirectCarrier, Driver
from pmux.dispatcher.instructions import Policy
from pmux.dispatcher.pool import Pool
from pmux.engine.messages import shown
from pmux.engine.options import Options, flag
from pmux.errors import PmuxError, UsageError
from pmux.plan.model import Plan
from pmux.storage.hosts import split_host_path
from pmux.worker.wire.protocol import CacheSettings, Piece, Ready

if TYPE_CHECKING:
    from pmux.dispatcher.dask.fleet import Fleet

_NO_SSH = "pmux reaches the workers through Dask, not SSH"
_SAME_PATHS = "any Dask worker must be able to read any file"
_REFUSED = {
    "hosts": "Dask chooses the workers",
    "bricks": _SAME_PATHS,
    "locator_host": _NO_SSH,
    "rsh": _NO_SSH,
    "user": _NO_SSH,
}


class Backend:
    """pmux's own: its scheduler places each task, and its pool connects to the hosts."""

    places_tasks = True

    def __init__(self, options: Options) -> None:
        self.is_remote = bool(options.hosts)  # no task runs on this machine
        self._options = options

    def attach(self, pool: Pool, job: str, here: Callable[[], Ready], cleanup: contextlib.ExitStack) -> None:
        self._pool, self._job, self._here, self._cleanup = pool, job, here, cleanup

    def check_names(self, names: Sequence[str]) -> None:
        pass

    def hosts(self) -> list[str]:
        """Those that are known before any file is found."""
        bricks = (split_host_path(brick) or ([], "") for brick in self._options.bricks)
        return list(self._options.hosts) or [host for hosts, _ in bricks for host in hosts]

    def start(self, plan: Plan, pieces: Sequence[Piece], policy: Policy, cache: CacheSettings | None) -> Driver:
        return Driver(self._pool, plan, pieces, policy, cache, DirectCarrier(self._pool))


class DaskBackend(Backend):
    places_tasks = False

    def __init__(self, options: Options) -> None:
        from importlib.util import find_spec

        super().__init__(options)
        self.is_remote = True
        threads = {} if options.dask == "local" else {"jobs": "each Dask worker's threads are its slots"}
        for name, why in (_REFUSED | threads).items():
            if getattr(options, name):
                raise UsageError(f"{flag(name)} cannot be used with --dask: {why}")
        if options.storage == "bbfs":
            raise UsageError(f"--storage=bbfs cannot be used with --dask: {_SAME_PATHS}")
        if not find_spec("distributed"):
            raise UsageError(f"--dask needs pmux's `dask` extra: {sys.executable} -m pip install distributed")

    def check_names(self, names: Sequence[str]) -> None:
        for name in names:
            if ":" in name and not os.path.lexists(name) and split_host_path(name):
                raise UsageError(f"{shown(name)}: HOST:GLOB cannot be used with --dask: {_SAME_PATHS}")

    def hosts(self) -> list[str]:
        if hosts := self._fleet.every_host():
            return hosts
        raise PmuxError(f"the Dask scheduler at {self._options.dask} has no workers")

    def start(self, plan: Plan, pieces: Sequence[Piece], policy: Policy, cache: CacheSettings | None) -> Driver:
        from pmux.dispatcher.dask.carrier import DaskCarrier

        carrier = DaskCarrier(self._fleet, self._pool, pieces, policy)
        return Driver(self._pool, plan, pieces, carrier.policy, cache, carrier)

    @cached_property
    def _fleet(self) -> "Fleet":
        from pmux.dispatcher.dask.fleet import Fleet
        from pmux.dispatcher.dask.target import DaskTarget

        options, here = self._options, self._here()
        target = DaskTarget(options.dask or "", options.host_timeout, here.slots, here.scratch)
        python = "" if options.python == Options().python else options.python
        return Fleet(self._pool, target, self._job, python, self._cleanup)
