"""Decompressing on a spare core while the steps work on the block before."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

_DEPTH = 4


def read_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, blocks, b"") for _ in range(_DEPTH))
        while block := coming.popleft().result():
            coming.append(thread.submit(next, blocks, b""))
            yield block
