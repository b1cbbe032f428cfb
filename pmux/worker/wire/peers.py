"""The host-to-host shuffle's connections.

Both ends prove over TLS that they hold the job's key, which came to each over its own SSH connection.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket
import ssl
import tempfile
import threading
from collections import deque

from ..stages.stream import BLOCK_SIZE
from ..tasks.outputs import answer
from .channel import Decoder, encode
from .protocol import Address, Block, Read

_CONNECT_SECONDS = 3.0
_MOST_CONNECTIONS = 4096


def _tls(credentials: bytes, side: ssl._SSLMethod) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    # ssl takes keys only from a path, and Pythons built for old systems, such as conda's, have no memfd_create.
    with tempfile.TemporaryFile() as nameless:
        nameless.write(credentials)
        nameless.flush()
        path = f"/proc/self/fd/{nameless.fileno()}"
        context.load_cert_chain(path)
        context.load_verify_locations(path)
    return context


def listen() -> socket.socket:
    """Only on the address by which the dispatcher came, or else that of the host's name."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    address = connection[2] if len(connection) == 4 else socket.gethostbyname(socket.gethostname())
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, 0), family=family, backlog=1024)


def serve(listener: socket.socket, credentials: bytes, scratch: str, lifeline: int) -> None:
    """Until the other end of the pipe `lifeline` is closed."""
    context = _tls(credentials, ssl.PROTOCOL_TLS_SERVER)

    def converse(plain: socket.socket) -> None:
        plain.settimeout(_CONNECT_SECONDS * 3)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), plain, context.wrap_socket(plain, server_side=True) as peer:
            peer.settimeout(None)
            decoder = Decoder()
            while data := peer.recv(BLOCK_SIZE):
                for read in decoder.feed(data):
                    if isinstance(read, Read):
                        peer.sendall(encode(answer(scratch, read)))

    poller = select.poll()
    poller.register(lifeline, select.POLLIN)
    poller.register(listener, select.POLLIN)
    while lifeline not in dict(poller.poll()):
        plain, _ = listener.accept()
        if threading.active_count() > _MOST_CONNECTIONS:
            plain.close()
        else:
            threading.Thread(target=converse, args=(plain,), daemon=True).start()


class Peer:
    """Answers come in the order of the questions. Every failure is an OSError."""

    def __init__(self, address: Address, credentials: bytes, patience: float) -> None:
        plain = socket.create_connection(address, _CONNECT_SECONDS)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = _tls(credentials, ssl.PROTOCOL_TLS_CLIENT).wrap_socket(plain)
        self._socket.settimeout(patience or None)
        self._decoder = Decoder()
        self._answers: deque[object] = deque()

    def ask(self, read: Read) -> None:
        self._socket.sendall(encode(read))

    def next_answer(self) -> Block:
        while not self._answers:
            if not (data := self._socket.recv(1 << 16)):
                raise ConnectionError("the peer hung up")
            self._answers += self._decoder.feed(data)
        block = self._answers.popleft()
        if not isinstance(block, Block) or block.error:
            raise ConnectionError("the peer does not have this output")
        return block

    def close(self) -> None:
        self._socket.close()
