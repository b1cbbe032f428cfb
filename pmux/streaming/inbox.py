"""Standard input and pipes. What they give waits in a file of the state until it has been counted."""

import contextlib
import errno
import fcntl
import os
import stat

from pmux.engine.job import Job
from pmux.engine.kit import BLOCK_SIZE, MAGIC_SIZE, Input, codec_of, file_blocks, last_line_start, remove_file
from pmux.engine.messages import shown
from pmux.errors import PmuxError, UsageError
from pmux.streaming.state import FollowState


def is_stream(name: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return name in ("-", "/dev/stdin") or stat.S_IFMT(os.stat(name).st_mode) not in (stat.S_IFREG, stat.S_IFDIR)
    return False


class Inbox:
    def __init__(self, name: str, state: FollowState, job: Job) -> None:
        self.name = name
        self.ended = False
        self._state = state
        self._job = job
        self._link = job.scratch_path()  # by which other hosts can fetch the text
        self._role = f"inbox {name}"
        self._taken = 0
        try:
            self.fd = os.dup(0) if name in ("-", "/dev/stdin") else os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise PmuxError(f"{shown(name)}: {error.strerror}") from None
        facts = os.fstat(self.fd)
        if state.durable and stat.S_ISREG(facts.st_mode):
            raise UsageError("standard input is a file, which a restart would count again; name it in place of -")
        self._is_pipe = stat.S_ISFIFO(facts.st_mode)
        with contextlib.suppress(OSError):
            fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, BLOCK_SIZE)
        self._file = state.file(self._role)
        self.size = self._file.seek(0, os.SEEK_END)
        self._inode = facts.st_ino
        # After the first round the file begins with a newline, which tells the mapper that it is amid a text.
        inode, self._start = state.get(self._role, (0, 0))
        if inode != self._inode:  # another writer will not finish the last one's line
            self._end_line()
        state.set(self._role, (self._inode, self._start))

    @property
    def is_spent(self) -> bool:
        return self.ended and self.size == self._start

    def receive(self) -> None:
        """Call when the descriptor is ready."""
        try:
            count = self._move()
        except BlockingIOError:
            return
        except OSError as error:
            raise PmuxError(f"{shown(self.name)}: {error.strerror}") from None
        self.size += count
        if not self._start and codec_of(os.pread(self._file.fileno(), MAGIC_SIZE, 0)):
            self._file.truncate(0)
            raise PmuxError(f"{shown(self.name)}: a compressed stream cannot be followed; decompress it on the way")
        if not count:
            self.ended = True

    def _move(self) -> int:
        if self._is_pipe:
            try:
                # Bytes leave the pipe only as they reach the file, so not even kill -9 can lose any.
                return os.splice(self.fd, self._file.fileno(), BLOCK_SIZE, offset_dst=self.size)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOSYS):
                    raise
                self._is_pipe = False
        return self._append(os.read(self.fd, BLOCK_SIZE))

    def _append(self, data: bytes) -> int:
        self._file.seek(self.size)
        self._file.write(data)
        self._file.flush()
        return len(data)

    def _end_line(self) -> None:
        if self.size and os.pread(self._file.fileno(), 1, self.size - 1) != b"\n":
            self.size += self._append(b"\n")

    def look(self) -> list[Input]:
        end = self.size if self.ended else last_line_start(self._file.fileno(), self._start, self.size)
        if end == self._start:
            return []
        self._taken = end
        remove_file(self._link)
        os.symlink(self._file.name, self._link)
        return [self._job.kept(self.name, self._link, end)._replace(span=(self._start, end))]

    def forget(self) -> None:
        self._taken = 0

    def save(self) -> None:
        if not self._taken:
            return
        with self._file as old:
            self._file = self._state.new_file()
            self._file.write(b"\n")
            self._file.writelines(file_blocks(old.fileno(), self._taken))
        self._state.assign(self._role, self._file)
        self.size, self._start, self._taken = self._file.tell(), 1, 0
        self._state.set(self._role, (self._inode, self._start))

    def close(self) -> None:
        self._file.close()
        os.close(self.fd)
