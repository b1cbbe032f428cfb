"""Inputs that only this process can read, and only once: standard input, pipes and devices."""

import contextlib
import os
import select
import stat
import threading
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import chain
from queue import SimpleQueue

from pmux.dispatcher.pool import Pool
from pmux.dispatcher.spool import Spool
from pmux.errors import PmuxError
from pmux.worker.process.scratch import write_all
from pmux.worker.stages.stream import BLOCK_SIZE
from pmux.worker.tasks.outputs import local_blocks
from pmux.worker.wire.errors import explain
from pmux.worker.wire.protocol import LOCAL, Block, Input, Read, Source

_SET_PIPE_SIZE = 1031


def as_file(input: Input) -> Input | None:
    """Standard input, if it is a whole file that a worker on this machine can open too."""
    with contextlib.suppress(OSError):
        facts = os.fstat(0)
        if input.name == "-" and stat.S_ISREG(facts.st_mode) and facts.st_size and not os.lseek(0, 0, os.SEEK_CUR):
            path = os.path.realpath("/proc/self/fd/0")
            if os.path.samestat(os.stat(path), facts) and os.access(path, os.R_OK):
                os.lseek(0, 0, os.SEEK_END)
                return input._replace(path=path, size=facts.st_size, spooled=Source(LOCAL, "", 0, facts.st_size))
    return None


class Streams:
    """Makes a job's streams readable by its tasks. One that is named twice is read in turn, as `cat - -` reads."""

    def __init__(self, pool: Pool, scratch: str, fail: Callable[[BaseException], None]) -> None:
        self._pool = pool
        self._scratch = scratch
        self._fail = fail
        self._latest: dict[object, threading.Event] = {}  # by stream, the end of its latest reading

    def _in_turn(self, input: Input, read: Callable[[Input], Iterator[bytes]]) -> Generator[bytes, None, None]:
        key: object = input.path
        with contextlib.suppress(OSError):
            key = (os.fstat(0) if input.name == "-" else os.stat(input.path))[1:3]
        earlier, ended = self._latest.get(key), threading.Event()
        self._latest[key] = ended

        def blocks() -> Generator[bytes, None, None]:
            try:
                if earlier:
                    earlier.wait()
                yield from read(input)
            finally:
                ended.set()

        return blocks()

    def spooled(self, input: Input, most: float = float("inf")) -> Input:
        """Read it now, so that other hosts can fetch it and a task can run again; past `most` bytes, relay it."""
        spool, number = Spool(self._scratch), next(self._pool.attempts)
        is_queued = any(not ended.is_set() for ended in self._latest.values())
        blocks = self._in_turn(input, _blocks)
        try:
            source = spool.append(number, b"")
            while not is_queued and source.end < most:
                if not (block := next(blocks, b"")):
                    path = os.path.join(self._scratch, source.file)
                    return input._replace(path=path, size=source.end, inode=0, spooled=source)
                source = spool.append(number, block)._replace(start=0)
        except OSError as error:
            raise PmuxError(explain(error)) from None
        relayed = source._replace(host=f"(stream {number})")
        relay = _Relay(self._pool, relayed, chain(local_blocks(self._scratch, source), blocks))
        self._pool.soon(partial(self._pool.listeners.append, relay))
        return input._replace(spooled=relayed)

    def piped(self, input: Input) -> Input:
        """Pass it to the local worker through a named pipe, as fast as the mapper reads."""
        import fcntl

        path = f"{self._scratch}/stream-{next(self._pool.attempts)}"
        fd = -1
        blocks = self._in_turn(input, lambda input: _blocks(input, fd))

        def copy() -> None:
            nonlocal fd
            with contextlib.suppress(FileNotFoundError, BrokenPipeError), contextlib.closing(blocks):
                fd = os.open(path, os.O_WRONLY)
                try:
                    with contextlib.suppress(OSError):
                        fcntl.fcntl(fd, _SET_PIPE_SIZE, BLOCK_SIZE)
                    for block in blocks:
                        write_all(fd, block)
                except PmuxError as error:
                    self._fail(error)  # before the pipe closes, which would pass for the input's end
                finally:
                    os.close(fd)

        os.mkfifo(path, 0o600)
        threading.Thread(target=copy, name="pmux-stream", daemon=True).start()
        return input._replace(path=path)


class _Relay:
    """A listener of the pool, which gives the next block of a stream to the one task that asks for it."""

    def __init__(self, pool: Pool, source: Source, blocks: Iterator[bytes]) -> None:
        self._pool = pool
        self._source = source
        self._blocks = blocks
        self._asked: SimpleQueue[tuple[str, Read]] = SimpleQueue()
        threading.Thread(target=self._answer, name="pmux-stream", daemon=True).start()

    def hear(self, host: str, message: object) -> None:
        if isinstance(message, Read) and message.source == self._source:
            self._asked.put((host, message))

    def _answer(self) -> None:
        reader, error = 0, ""
        while True:
            host, read = self._asked.get()
            reader, data = reader or read.attempt, b""
            try:
                error = error or ("" if read.attempt == reader else "it is too long to have been kept for a rerun")
                data = b"" if error else next(self._blocks, b"")
            except (PmuxError, OSError) as failure:
                error = str(failure)
            if self not in self._pool.listeners:  # the job has ended
                return
            self._pool.soon(partial(self._pool.send, host, Block(read.attempt, read.request, data, 0, error)))

    def _ignore(self, *event: object, **details: object) -> None:
        pass

    host_ready = host_lost = advance = broke = _ignore


def _blocks(input: Input, pipe: int = -1) -> Iterator[bytes]:
    """Without those that the kernel can move straight into `pipe`."""
    try:
        with open(os.dup(0) if input.name == "-" else input.path, "rb", buffering=0) as stream:
            if pipe >= 0 and hasattr(os, "splice") and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
                with contextlib.suppress(OSError):  # reading and writing will tell whose fault it is
                    while os.splice(stream.fileno(), pipe, BLOCK_SIZE):
                        pass
                    return
            while (block := stream.read(BLOCK_SIZE)) != b"":
                if block is None:  # whoever shares the descriptor has set it not to block
                    select.select([stream], [], [])
                else:
                    yield block
    except OSError as error:
        raise PmuxError(f"{input.name}: {error.strerror}") from None
