"""The generator source: events from the caller's own iterator, taken in rounds."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, BinaryIO

from pmux.functions.hosted.roles import chunks_of
from pmux.streaming.hosted.operators import encode, snapshot
from pmux.streaming.state import FollowState

Events = Iterable[Any] | Callable[[int], Iterable[Any]]
_MOST_WAITING = 100_000


class Generated:
    """It is used as a Follower is. The iterator runs in a thread, since it may wait long for an event."""

    def __init__(self, events: Events, state: FollowState, every: float) -> None:
        self._state = state
        self._every = every
        self._position: int = state.get("position", 0)
        self._waiting: deque[Any] = deque()
        self._began = 0.0
        self._error: BaseException | None = None
        self._is_exhausted = False
        self._is_closed = False
        self._is_due = threading.Event()
        self._has_room = threading.Event()
        threading.Thread(target=self._fill, args=(events, self._position), name="pmux-events", daemon=True).start()

    def _fill(self, events: Events, position: int) -> None:
        waiting = self._waiting
        try:
            for event in islice(events, position, None) if isinstance(events, Iterable) else events(position):
                waiting.append(snapshot(event))
                while len(waiting) >= _MOST_WAITING and not self._is_closed:
                    self._is_due.set()
                    self._has_room.wait()
                    self._has_room.clear()
                if self._is_closed:
                    return
        except BaseException as error:
            self._error = error
        self._is_exhausted = True
        self._is_due.set()

    def close(self) -> None:
        self._is_closed = True
        self._has_room.set()

    @property
    def ended(self) -> bool:
        """The iterator's error is raised here, once the events before it have been dealt with."""
        has_ended = self._is_exhausted and not self._waiting
        if has_ended and self._error:
            raise self._error
        return has_ended

    def take(self, file: BinaryIO) -> None:
        self._began = time.monotonic()
        self._is_due.clear()
        events = [self._waiting.popleft() for _ in range(len(self._waiting))]
        self._has_room.set()
        file.writelines(encode(some, by_name=False) for some in chunks_of(events))
        if events:
            self._position += len(events)
            self._state.set("position", self._position)

    def commit(self) -> None:
        self._state.commit()

    def wait(self) -> None:
        if not self._is_exhausted:
            self._is_due.wait(max(self._began + self._every - time.monotonic(), 0))
