"""One job of the gateway: it runs in a thread of its own, and its output is the response."""

import asyncio
import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from pmux.engine.job import Job, Reporter
from pmux.engine.kit import BLOCK_SIZE
from pmux.engine.output import write_to
from pmux.errors import PmuxError, UsageError
from pmux.plan.model import Plan
from pmux.web.confinement import Confinement
from pmux.web.order import JobRequest
from pmux.web.origin import RequestedJob
from pmux.web.refusal import Refusal
from pmux.web.relay import Relay
from pmux.web.settings import say

_HEADERS_WAIT = 1.0  # a job that fails this soon, with no output, is still answered with its reason


class _Listener(Reporter):
    def __init__(self, on_start: Callable[[], object]) -> None:
        self._on_start = on_start

    def command_stderr(self, lines: bytes) -> None:
        """The job's log has the end of it."""

    def warning(self, text: str) -> None:
        say(text)

    def planned(self, plan: Plan) -> None:
        self._on_start()


class Delivery(Response):
    """The job has begun when this is made. `on_end` is called in its thread, before the response ends."""

    def __init__(
        self, order: JobRequest, confinement: Confinement, origin: Mapping[str, str], on_end: Callable[[], None]
    ) -> None:
        super().__init__()
        self._order = order
        self._confinement = confinement
        self._origin = origin
        self._on_end = on_end
        self._relay = Relay()
        self._loop = asyncio.get_running_loop()
        self._headers_due: asyncio.Future[None] = self._loop.create_future()
        self._job: Job | None = None
        self._length: int | None = None
        self._abandoned = False
        threading.Thread(target=self._work, name="pmux-job", daemon=True).start()

    def _work(self) -> None:
        failure = None
        try:
            with contextlib.ExitStack() as cleanup:
                if self._order.waits:
                    folder = self._order.options.tmp_dir or os.environ.get("TMPDIR") or "/var/tmp"
                    spool = cleanup.enter_context(tempfile.TemporaryFile(dir=os.path.expanduser(folder)))
                    self._run(lambda block: write_to(spool.fileno(), block, "the answer's spool (see --tmp-dir)"))
                    self._length = os.fstat(spool.fileno()).st_size
                    for offset in range(0, self._length, BLOCK_SIZE):
                        self._relay.put(os.pread(spool.fileno(), BLOCK_SIZE, offset))
                else:
                    self._run(self._relay.put)
        except BaseException as error:
            failure = error
        self._on_end()
        self._relay.end(failure)

    def _run(self, write: Callable[[bytes], None]) -> None:
        order, confinement = self._order, self._confinement
        names = [*map(confinement.file, order.files), *(n for glob in order.globs for n in confinement.patterns(glob))]
        options = order.options._replace(ship_files=tuple(map(confinement.shipment, order.ship_files)))
        with RequestedJob(options, _Listener(self._started), self._origin) as job:
            self._job = job
            if self._abandoned:
                raise BrokenPipeError
            job.check_commands()
            inputs = job.find(names).inputs
            confinement.check_found(inputs)
            with contextlib.closing(job.output(inputs)) as blocks:
                for block in blocks:
                    write(block)

    def _started(self) -> None:
        def expire() -> None:
            if not self._headers_due.done():
                self._headers_due.set_result(None)

        if not self._order.waits:
            self._loop.call_soon_threadsafe(self._loop.call_later, _HEADERS_WAIT, expire)

    def _abandon(self) -> None:
        """To the engine, a client that has gone is a closed pipe."""
        self._relay.close()
        self._abandoned = True
        if self._job and not self._relay.ended:
            self._job.interrupt(BrokenPipeError())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self._abandon()

        watcher = asyncio.create_task(watch())
        try:
            await self._respond(scope, receive, send)
        finally:
            watcher.cancel()
            self._abandon()

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        first = asyncio.create_task(self._relay.take())
        signs: list[asyncio.Future[Any]] = [first, self._headers_due]
        await asyncio.wait(signs, return_when=asyncio.FIRST_COMPLETED)
        headers = {"x-pmux-job": self._job.session.job_id} if self._job else {}
        if first.done() and not first.result() and self._relay.error:
            await _refusal(self._relay.error, headers).response()(scope, receive, send)
            return
        headers["content-type"] = "application/octet-stream"
        if self._order.waits:
            headers["content-length"] = str(self._length)
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": encoded})
        blocks = await first
        while blocks:
            for block in blocks:
                await send({"type": "http.response.body", "body": block, "more_body": True})
            blocks = await self._relay.take()
        if not self._relay.error:  # otherwise the connection is closed with no last chunk, which clients report
            await send({"type": "http.response.body", "body": b""})


def _refusal(error: BaseException, headers: Mapping[str, str]) -> Refusal:
    if isinstance(error, UsageError):
        return Refusal(400, str(error), headers)
    reason = str(error) if isinstance(error, PmuxError | OSError) else f"internal error: {error!r}"
    return Refusal(500, f"{PmuxError.status}\r\npmux: {reason}", headers)  # pmux-gw's form: the status, then stderr
