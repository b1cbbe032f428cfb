"""Which bricks hold a GlusterFS file, from the attribute that the mount gives any user."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Callable

from ..wire.protocol import Input, Place, Selector
from .lister import Listing, list_inputs

if TYPE_CHECKING:
    from ..process.context import SlotContext
from .mounts import PATHINFO, gluster_devices

_SAME_MOMENT = 50_000_000  # nanoseconds, by which the mount's mtime may differ from the brick's
_THREADS = 8  # each look-up is a round trip to a server


def parse(pathinfo: bytes, mount: str, path: str) -> Place:
    """Paths in the attribute are not escaped, so each brick's entry is found by the file's own name."""
    inner = os.fsencode(path[len(mount.rstrip("/")) :])
    entry = rb"<POSIX\((.*?)\):(.+?):(\1.*?)" + rb"\0>"
    marked = pathinfo.rstrip(b"\0").replace(inner + b">", b"\0>")
    bricks = sorted({(os.fsdecode(host), os.fsdecode(root)) for _, host, root in re.findall(entry, marked, re.S)})
    layers = set(re.findall(rb"\(<([A-Z]+):", re.sub(entry, b"", marked, flags=re.S)))
    whole_copy = layers <= {b"DISTRIBUTE"} and len(bricks) == 1
    if not bricks or not (whole_copy or layers <= {b"DISTRIBUTE", b"REPLICATE"}):
        return Place(mount=mount)  # bricks hold only fragments
    holders, roots = zip(*dict(bricks).items())
    return Place(holders, roots, mount, replicated=not whole_copy)


class Locator:
    def __init__(self, get_attribute: Callable[[str, str], bytes] = os.getxattr) -> None:
        self.mounts = list(gluster_devices())
        self.listed: dict[str, tuple[int, int, Place]] = {}  # by path, the size and mtime of a copy on a brick
        self._get_attribute = get_attribute
        self._folders: dict[str, str] = {}
        self._places: dict[Place, Place] = {}

    def mount_of(self, path: str) -> str:
        return next((mount for mount in self.mounts if path.startswith(os.path.join(mount, ""))), "")

    def resolved(self, input: Input) -> str:
        folder, name = os.path.split(input.path)
        if folder not in self._folders:
            self._folders[folder] = os.path.realpath(folder)
        path = os.path.join(self._folders[folder], name)
        return input.path if path == input.path else path  # one string less for each file

    def _locate(self, input: Input, found: Callable[[Place], Place]) -> Input:
        if input.size < 0 or input.place.holders or not (mount := self.mount_of(path := self.resolved(input))):
            return input
        size, mtime, place = self.listed.get(path) or (-1, 0, input.place)
        if size == input.size and abs(mtime - input.mtime) < _SAME_MOMENT:
            return input._replace(path=path, place=place)
        try:
            place = parse(self._get_attribute(path, PATHINFO), mount, path)
        except OSError:  # as on a dispersed volume
            place = Place(mount=mount)
        return input._replace(path=path, place=found(self._places.setdefault(place, place)))

    def locate_all(self, inputs: Sequence[Input], found: Callable[[Place], Place] = lambda place: place) -> list[Input]:
        """`found` hears of each place at once, from any thread, and may change it."""
        import threading

        located = list(inputs)
        positions = iter(range(len(inputs)))

        def work() -> None:
            for position in positions:
                located[position] = self._locate(inputs[position], found)

        threads = [threading.Thread(target=work, daemon=True) for _ in range(min(_THREADS, len(inputs)))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return located


def locate_inputs(context: SlotContext, names: Sequence[str], selector: Selector) -> list[Listing]:
    locator = Locator()
    return [(locator.locate_all(inputs), problems) for inputs, problems in list_inputs(context, names, selector, "")]
