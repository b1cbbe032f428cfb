"""Framed messages over descriptors that never block."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import sys
from collections import deque
from collections.abc import Iterator

from . import protocol

HEADER_SIZE = 4
_READ_SIZE = 1 << 20


class _RecordsOnly(pickle.Unpickler):
    """A host's reply is data: it can name the protocol's records and nothing else."""

    def find_class(self, module: str, name: str) -> type:
        is_ours = module.rpartition(".")[0] == protocol.__package__ and module in sys.modules
        found = vars(sys.modules[module]).get(name) if is_ours else None
        if not (isinstance(found, type) and issubclass(found, tuple)):
            raise pickle.UnpicklingError(f"{module}.{name} is not a message")
        return found


def framed(payload: bytes) -> bytes:
    return len(payload).to_bytes(HEADER_SIZE, "big") + payload


def encode(message: object) -> bytes:
    return framed(pickle.dumps(message, 4))


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[object]:
        buffer = self._buffer
        buffer += data
        messages = []
        while len(buffer) >= HEADER_SIZE:
            end = HEADER_SIZE + int.from_bytes(buffer[:HEADER_SIZE], "big")
            if len(buffer) < end:
                break
            messages.append(_RecordsOnly(io.BytesIO(memoryview(buffer)[HEADER_SIZE:end])).load())
            del buffer[:end]
        return messages


class Channel:
    """Both ways raise EOFError once the other end has gone."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self.read_fd = read_fd
        self.write_fd = write_fd
        self.backlog = 0  # bytes waiting to be written
        self.decoder = Decoder()
        self._outbox: deque[memoryview | Iterator[object]] = deque()
        os.set_blocking(read_fd, False)
        os.set_blocking(write_fd, False)

    @property
    def has_unsent(self) -> bool:
        return bool(self._outbox)

    def send(self, message: object) -> None:
        self.send_bytes(encode(message))

    def send_bytes(self, data: bytes) -> None:
        self.backlog += len(data)
        self._outbox.append(memoryview(data))

    def send_lazily(self, messages: Iterator[object]) -> None:
        """Each message is made only when the one before it has been written."""
        self._outbox.append(messages)

    def flush(self) -> None:
        """Write as much as the other end will take now."""
        outbox = self._outbox
        while outbox:
            head = outbox[0]
            if not isinstance(head, memoryview):
                message = next(head, None)
                if message is None:
                    outbox.popleft()
                else:
                    frame = encode(message)
                    self.backlog += len(frame)
                    outbox.appendleft(memoryview(frame))
                continue
            try:
                written = os.write(self.write_fd, head)
            except BlockingIOError:
                return
            except ConnectionError:
                raise EOFError from None
            self.backlog -= written
            if written < len(head):
                outbox[0] = head[written:]
                return
            outbox.popleft()

    def read_bytes(self) -> bytes:
        try:
            data = os.read(self.read_fd, _READ_SIZE)
        except BlockingIOError:
            return b""
        except ConnectionError:
            raise EOFError from None
        if not data:
            raise EOFError
        return data

    def receive(self) -> list[object]:
        return self.decoder.feed(self.read_bytes())

    def close(self) -> None:
        for fd in {self.read_fd, self.write_fd}:
            with contextlib.suppress(OSError):
                os.close(fd)
