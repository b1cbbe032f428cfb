"""Finding the servers that hold files on this machine's GlusterFS mounts."""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

from pmux.errors import PmuxError
from pmux.storage.search import Ask
from pmux.worker.files.pathinfo import Locator
from pmux.worker.wire.protocol import LOCAL, Input, Place

# Starting workers over SSH takes as long as reading about this much through the mount.
_SMALL_BYTES = 32 << 20
_BYTES_FOR_OPENING = 128 << 10
_REPAYS_LISTING = 500  # files in one folder
_ENTRIES_PER_INPUT = 4
_ATTRIBUTE_ROOM = 1 << 14


class Volumes:
    def __init__(self, hosts: Sequence[str], ask: Ask) -> None:
        self._ask = ask
        self._locator = Locator(_get_attribute)
        self._hosts = hosts

    def _mount_of(self, input: Input) -> str:
        if not self._locator.mounts or input.place.holders or input.size < 0:
            return ""
        return self._locator.mount_of(self._locator.resolved(input))

    def holds_any(self, inputs: Sequence[Input]) -> bool:
        return bool(self._locator.mounts) and any(map(self._mount_of, inputs))

    def require(self, inputs: Sequence[Input]) -> None:
        for input in inputs:
            if input.size >= 0 and not input.place.holders and not self._mount_of(input):
                raise PmuxError(f"{input.name}: not on a GlusterFS mount (see --storage and --locator-host)")

    def is_little(self, inputs: Sequence[Input]) -> bool:
        return sum(input.length + _BYTES_FOR_OPENING for input in inputs) < _SMALL_BYTES

    def locate(self, inputs: Sequence[Input], connect: Callable[[str], None] | None = None) -> list[Input]:
        """`connect` hears of each host as soon as it is known to be needed. Without it, names stay as they are."""
        self._locator.listed = {}
        folders = Counter(os.path.dirname(self._locator.resolved(input)) for input in inputs if input.size >= 0)
        crowded = {folder: count for folder, count in folders.items() if count >= _REPAYS_LISTING}

        @cache
        def renamed(place: Place) -> Place:
            if not connect:
                return place
            place = place._replace(holders=tuple(map(self._worker_name, place.holders)))
            for host in place.holders:
                if not self._hosts or host in self._hosts:
                    connect(host)
                    if crowded and not place.replicated:  # in a thread, so that a silent host delays no other
                        threading.Thread(target=self._list_brick, args=(place, crowded), daemon=True).start()
            return place

        return self._locator.locate_all(inputs, renamed)

    def _list_brick(self, place: Place, folders: dict[str, int]) -> None:
        """Spare the locator the files that it has not come to yet."""
        (host,) = place.holders
        within = (folder for folder in folders if self._locator.mount_of(f"{folder}/") == place.mount)
        on_mount = {Input("", folder, 0, place=place).path_on(host): folder for folder in within}
        limits = {path: folders[folder] * _ENTRIES_PER_INPUT for path, folder in on_mount.items()}
        with contextlib.suppress(ValueError, PmuxError):  # the job has ended
            [(value, _)] = self._ask([(host, "list_brick", (limits,))])
            for path, files in cast(dict[str, dict[str, tuple[int, int]]], value or {}).items():
                self._locator.listed |= {f"{on_mount[path]}/{name}": (*stamp, place) for name, stamp in files.items()}

    def _worker_name(self, server: str) -> str:
        if not self._hosts:
            return LOCAL if server == os.uname().nodename else server
        if server in self._hosts:
            return server
        # Servers report whichever of their short and full names they were given.
        same = (host for host in self._hosts if _is_same_host(host.rpartition("@")[2], server))
        return next(same, server)


def _is_same_host(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")


def _get_attribute(path: str, name: str) -> bytes:
    """os.getxattr asks twice for a long value, and each is a round trip."""
    import ctypes

    value = ctypes.create_string_buffer(_ATTRIBUTE_ROOM)
    size = _getxattr()(os.fsencode(path), name.encode(), value, ctypes.c_size_t(len(value)))
    if size < 0:
        raise OSError(f"{path} has no {name}")
    return value.raw[:size]


@cache
def _getxattr() -> Any:
    import ctypes

    return ctypes.CDLL(None).getxattr
