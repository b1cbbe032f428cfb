"""A quiet Dask client, for a scheduler that is running or one that lasts for the job."""

import asyncio
import contextlib
import json
import logging
import os
import warnings
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import dask
import distributed
from distributed.comm.inproc import global_manager
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from pmux.errors import PmuxError, UsageError

_LOOPBACK = "127.0.0.1"
_MOST_CONNECTIONS = 1 << 16  # each pmux worker keeps one busy, so Dask's usual limit would stall a large cluster
_LARGEST_FILE = 16 << 20
_dask: Any = distributed  # little of it is annotated


class DaskTarget(NamedTuple):
    address: str  # or a scheduler file, or "local"
    patience: float
    local_threads: int
    scratch: str


class _Client(_dask.Client):  # type: ignore[misc]
    def subscribe_topic(self, topic: str, handler: object) -> None:
        """Dask would print here, amid the job's output, whatever other users' tasks print."""
        if topic not in ("print", "warn"):
            super().subscribe_topic(topic, handler)


class _Worker(_dask.Worker):  # type: ignore[misc]
    def start_http_server(self, routes: object, dashboard_address: object) -> None:
        """Dask starts one even with no dashboard, on every interface."""
        super().start_http_server([], f"{_LOOPBACK}:0")
        self.http_server.stop()


@contextlib.asynccontextmanager
async def connected(target: DaskTarget) -> AsyncIterator[Any]:
    # The cluster runs none of this machine's libraries, so their versions need not agree.
    warnings.filterwarnings("ignore", category=VersionMismatchWarning)
    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.enter_context(silence_logging_cmgr(logging.CRITICAL + 1))
        if target.address == "local":
            address = await cleanup.enter_async_context(_local_cluster(target))
        else:
            address = _scheduler_address(target.address)
        try:
            client = _Client(
                address,
                name="pmux",
                asynchronous=True,
                set_as_default=False,
                timeout=target.patience,
                connection_limit=_MOST_CONNECTIONS,
            )
            await asyncio.wait_for(client, target.patience + 1)
        except (ValueError, TypeError) as error:
            raise UsageError(f"--dask {target.address}: {error}") from None
        except Exception as error:
            # Dask tries again until the time is up, so a refused connection ends as a timeout too.
            is_late = isinstance(error, asyncio.TimeoutError) or str(error).startswith("Timed out")
            why = f"nothing answered within {target.patience:g} s" if is_late else str(error)
            raise PmuxError(f"cannot reach a Dask scheduler at {target.address}: {why}") from None
        cleanup.push_async_callback(client.close)
        yield client


def _scheduler_address(given: str) -> str:
    if ":" in given and not os.path.isfile(given):
        return given
    try:
        with open(given, "rb") as file:
            return str(json.loads(file.read(_LARGEST_FILE))["address"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise UsageError(f"--dask {given}: not HOST:PORT, a scheduler file or `local`") from None


@contextlib.asynccontextmanager
async def _local_cluster(target: DaskTarget) -> AsyncIterator[str]:
    """Threads are enough, since pmux's worker has its own processes, and they leave no port for others to use."""
    global_manager._ip = global_manager._ip or _LOOPBACK  # else Dask looks for a route to the internet
    with dask.config.set({"temporary-directory": target.scratch, "distributed.scheduler.http.routes": []}):
        cluster = await _dask.LocalCluster(
            n_workers=1,
            threads_per_worker=target.local_threads,
            processes=False,
            worker_class=_Worker,
            asynchronous=True,
            memory_limit=0,
            silence_logs=False,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
        )
    async with cluster:
        cluster.scheduler.http_server.stop()
        yield cluster.scheduler_address
