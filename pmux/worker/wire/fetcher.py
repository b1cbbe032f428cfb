"""Reading outputs in order, from wherever they are: this host, a peer, or through the dispatcher."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import TYPE_CHECKING

from ..process.context import SlotContext
from ..stages.stream import BLOCK_SIZE
from ..tasks.outputs import local_blocks
from .errors import TaskError
from .protocol import Address, Block, Read, Source

if TYPE_CHECKING:
    from .peers import Peer

_AHEAD = 8  # questions in flight, both for later sources and within one
_MOST_PEERS = 64
_request_numbers = count()
_unreachable: set[Address] = set()


class Fetcher:
    def __init__(self, context: SlotContext, credentials: bytes, partition: int | None) -> None:
        self._context = context
        self._credentials = credentials
        self._partition = partition
        self._peers: dict[Address, Peer] = {}
        self._asked: dict[int, tuple[Read, Peer | None]] = {}
        self._answers: dict[int, Block] = {}

    def blocks(self, sources: Sequence[Source]) -> Iterator[bytes]:
        for one_source in self.each(sources):
            yield from one_source

    def each(self, sources: Sequence[Source]) -> Iterator[Iterator[bytes]]:
        """Each must be read to its end before the next."""
        remote = (source for source in sources if self._is_remote(source))
        first_requests: deque[int] = deque()
        for source in sources:
            first_requests += (self._ask(ahead, 0) for ahead in islice(remote, _AHEAD - len(first_requests)))
            if self._is_remote(source):
                yield self._remote_blocks(source, first_requests.popleft())
            else:
                yield local_blocks(self._context.scratch, source, self._partition)

    def _is_remote(self, source: Source) -> bool:
        return bool(source.file) and source.host != self._context.setup.host

    def _remote_blocks(self, source: Source, first_request: int) -> Iterator[bytes]:
        block = self._answer(first_request)
        offsets = iter(range(BLOCK_SIZE, block.total, BLOCK_SIZE))
        requests: deque[int] = deque()
        while True:
            requests += (self._ask(source, offset) for offset in islice(offsets, _AHEAD - len(requests)))
            if block.data:
                yield block.data
            if not requests:
                return
            block = self._answer(requests.popleft())

    def relayed(self, source: Source) -> Iterator[bytes]:
        """A stream, whose length is not known."""
        requests = deque(self._ask(source, 0) for _ in range(_AHEAD))
        while data := self._answer(requests.popleft()).data:
            requests.append(self._ask(source, 0))
            yield data

    def _ask(self, source: Source, offset: int) -> int:
        read = Read(self._context.attempt, next(_request_numbers), source, self._partition, offset)
        self._send(read)
        return read.request

    def _send(self, read: Read) -> None:
        address = read.source.address
        if address and self._credentials and address not in _unreachable:
            try:
                peer = self._peer(address)
                peer.ask(read)
                self._asked[read.request] = read, peer
                return
            except (OSError, ImportError):
                _unreachable.add(address)
        self._asked[read.request] = read, None
        self._context.send(read)

    def _peer(self, address: Address) -> Peer:
        from .peers import Peer

        if address not in self._peers:
            if len(self._peers) >= _MOST_PEERS:
                awaited = {peer for _, peer in self._asked.values()}
                self._peers.pop(next(a for a, peer in self._peers.items() if peer not in awaited)).close()
            self._peers[address] = Peer(address, self._credentials, self._context.setup.patience)
        return self._peers[address]

    def _answer(self, request: int) -> Block:
        while request not in self._answers:
            read, peer = self._asked[request]
            try:
                block = peer.next_answer() if peer else self._context.next_message(Block)
            except OSError:
                assert read.source.address
                _unreachable.add(read.source.address)
                self._give_up_on(peer)
                continue
            self._answers[block.request] = block
        read, _ = self._asked.pop(request)
        block = self._answers.pop(request)
        if block.error:
            raise TaskError(f"cannot read from {read.source.host}: {block.error}")
        return block

    def _give_up_on(self, failed: Peer | None) -> None:
        for read, peer in list(self._asked.values()):
            if peer is failed and read.request not in self._answers:
                self._send(read)

    def close(self) -> None:
        for peer in self._peers.values():
            with contextlib.suppress(OSError):
                peer.close()
