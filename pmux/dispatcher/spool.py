"""Outputs that have come to the dispatcher. They live in the local worker's scratch folder, which it removes."""

import os

from pmux.dispatcher.sequence import TaskOutput
from pmux.worker.process.scratch import remove_file, write_all
from pmux.worker.wire.protocol import LOCAL, Finished, Source

_MOST_IN_MEMORY = 16 << 20


class Spool:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self._sizes: dict[str, int] = {}
        self._unread: dict[str, int] = {}  # how many of a file's segments are still needed
        self._in_memory = 0

    def append(self, number: int, data: bytes) -> Source:
        file = f"spool-{number}"
        fd = os.open(os.path.join(self.scratch, file), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            write_all(fd, data)
        finally:
            os.close(fd)
        start = self._sizes.get(file, 0)
        self._sizes[file] = start + len(data)
        return Source(LOCAL, file, start, start + len(data))

    def keep(self, number: int, data: bytes) -> Source:
        """In memory while there is room, else in a file that stays until the end."""
        if self._in_memory + len(data) > _MOST_IN_MEMORY:
            return self.append(number, data)
        self._in_memory += len(data)
        return Source(LOCAL, "", 0, len(data), data)

    def outputs(self, host: str, finished: Finished) -> list[TaskOutput]:
        file = finished.file
        if f"spool-{finished.attempt}" in self._sizes or self._in_memory + len(finished.rest) > _MOST_IN_MEMORY:
            host, file = LOCAL, self.append(finished.attempt, finished.rest).file
        outputs = []
        for pieces, start, end, is_whole in finished.segments:
            if file and start < end:
                source = Source(host, file, start, end, address=None if host == LOCAL else finished.address)
            else:
                source = Source(LOCAL, "", 0, end - start, finished.rest[start:end])
                self._in_memory += end - start
            outputs.append(TaskOutput(pieces, source, is_whole))
        if file and host == LOCAL:
            self._unread[file] = 1 + sum(start < end for _, start, end, _ in finished.segments)
            self._release_file(file)
        return outputs

    def set_aside(self, so_far: Finished, number: int) -> list[TaskOutput]:
        """What a task has printed, under a new number, since the task will go on with its own."""
        old, new = so_far.file or f"spool-{so_far.attempt}", f"spool-{number}"
        if so_far.file or old in self._sizes:
            os.rename(os.path.join(self.scratch, old), os.path.join(self.scratch, new))
            self._sizes[new] = self._sizes.pop(old, so_far.segments[-1].end)
        return self.outputs(LOCAL, so_far._replace(attempt=number, file=""))

    def release(self, source: Source) -> None:
        self._in_memory -= len(source.data)
        if source.host == LOCAL and source.file in self._unread:
            self._release_file(source.file)

    def _release_file(self, file: str) -> None:
        self._unread[file] -= 1
        if not self._unread[file]:
            del self._unread[file]
            self._remove(file)

    def discard(self, attempt: int) -> None:
        if f"spool-{attempt}" in self._sizes:
            self._remove(f"spool-{attempt}")

    def _remove(self, file: str) -> None:
        self._sizes.pop(file, None)
        remove_file(os.path.join(self.scratch, file))

    def clear(self) -> None:
        for file in {*self._sizes, *self._unread}:
            self._remove(file)
        self._unread.clear()
