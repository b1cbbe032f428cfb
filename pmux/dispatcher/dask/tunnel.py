"""Carrying one pmux worker's connection over Dask's."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from pmux.dispatcher.transports import Link
from pmux.worker.wire.channel import HEADER_SIZE

AgentCall = Callable[[str, bytes], Awaitable[dict[str, Any]]]
_READ_SIZE = 1 << 20
_PARTING_SECONDS = 1.0


async def carry(call: AgentCall, link: Link, far_end: int) -> None:
    """Until either side ends. `far_end` is the socket opposite the link's."""
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=far_end), limit=_READ_SIZE)
    ways = [asyncio.create_task(_inward(call, writer, link)), asyncio.create_task(_outward(call, reader))]
    try:
        await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for way in ways:
            way.cancel()
        writer.close()
        await asyncio.gather(*ways, return_exceptions=True)
        with contextlib.suppress(Exception):  # an agent that cannot be told runs out of patience
            await asyncio.wait_for(call("close", b""), _PARTING_SECONDS)


async def _inward(call: AgentCall, writer: asyncio.StreamWriter, link: Link) -> None:
    try:
        while True:
            reply = await call("receive", b"")
            writer.write(reply["data"])
            await writer.drain()
            if reply["ended"]:
                link.complain(reply["complaints"])
                return
    except Exception:
        link.complain(b"Dask lost the connection to it")


async def _outward(call: AgentCall, reader: asyncio.StreamReader) -> None:
    """In whole frames, so that the agent can put its peers' messages between them."""
    held = bytearray()
    while data := await reader.read(_READ_SIZE):
        held += data
        end = 0
        while (next_end := end + HEADER_SIZE + int.from_bytes(held[end : end + HEADER_SIZE], "big")) <= len(held):
            end = next_end
        if end:
            await call("send", bytes(held[:end]))
            del held[:end]
