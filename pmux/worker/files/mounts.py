"""This host's GlusterFS mounts, and whether they show all of their files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping

PATHINFO = "glusterfs.pathinfo"


def gluster_devices() -> dict[str, int]:
    """The device at each mount point, inner ones first. A bind mount has that of its source."""
    with open("/proc/self/mountinfo", "rb") as table:
        rows = [line.split() for line in table if b" - fuse.glusterfs " in line]
    rows.sort(key=lambda row: len(row[4]), reverse=True)
    return {unescaped(row[4]): os.makedev(*map(int, row[2].split(b":"))) for row in rows}


def unescaped(point: bytes) -> str:
    first, *rest = point.split(b"\\")
    return os.fsdecode(first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in rest))


def outages(names: Mapping[int, str] | None = None) -> list[tuple[str, str]]:
    """While every brick of some part of a volume is down, listings leave its files out and report no error.

    Gives a name and the reason for each such volume among these devices, or among all.
    """
    points: dict[int, list[str]] = {}
    for point, device in gluster_devices().items():
        if names is None or device in names:
            points.setdefault(device, []).append(point)
    why = "a brick of the volume at {} is down, so its folders do not list all their files"
    return [
        (names[device] if names else mounts[-1], why.format(mounts[-1]))
        for device, mounts in points.items()
        if _lacks_a_part(mounts)
    ]


def _lacks_a_part(mounts: list[str]) -> bool:
    for mount in mounts:
        graph = os.path.join(mount, ".meta/graphs/active")
        with contextlib.suppress(OSError):
            for name in os.listdir(graph):
                if name.endswith("-dht"):
                    with open(os.path.join(graph, name, "private"), "rb") as state:
                        return any(row.startswith(b"subvolume_status") and row.split()[-1] == b"0" for row in state)
            return False
    # A container may have only a folder of the volume. That lists the parts that answer, and then all the parts.
    with contextlib.suppress(OSError):
        answers, _, layout = os.getxattr(mounts[0], PATHINFO).rpartition(b"-dht-layout ")
        parts = answers.count(b"(<REPLICATE:") + answers.count(b"(<EC:") or answers.count(b"<POSIX(")
        return bool(answers) and parts < layout.count(b"(")
    return False
