"""`pmux install`: sending the fast libraries to hosts over pmux's own connections."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pmux.engine.session import Session
from pmux.engine.wheels import HostKind, Version, Wheel, wheels_for
from pmux.errors import PmuxError
from pmux.worker.stages.stream import BLOCK_SIZE
from pmux.worker.wire.protocol import Ready


class Outcome(NamedTuple):
    host: str
    state: Literal["installed", "already has", "failed"]
    detail: str  # the libraries and their versions, or the cause


def install(session: Session, hosts: Sequence[str], source: str | None = None) -> Iterator[Outcome]:
    """One outcome for each host. `source` is a folder of wheels."""
    alike: dict[HostKind, dict[str, HostKind]] = defaultdict(dict)
    for host, (ready, error) in zip(hosts, session.ask((host, "", ()) for host in hosts), strict=True):
        if isinstance(ready, Ready):
            kind = HostKind(_version(ready.python), ready.machine, _version(ready.libc))
            alike[kind._replace(python=kind.python[:2], glibc=kind.glibc[:1])][host] = kind
        else:
            yield Outcome(host, "failed", error)
    for kinds in alike.values():
        # What suits the oldest of them suits all, and they may share a home folder.
        pythons, machines, glibcs = zip(*kinds.values(), strict=True)
        oldest = HostKind(min(pythons), machines[0], min(glibcs))
        try:
            wheels = wheels_for(oldest, session.local_worker().scratch, source)
        except PmuxError as problem:
            yield from (Outcome(host, "failed", str(problem)) for host in kinds)
        else:
            yield from _install_on(session, list(kinds), wheels)


def _version(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)))


def _install_on(session: Session, hosts: list[str], wheels: list[Wheel]) -> Iterator[Outcome]:
    edition = hashlib.sha256(" ".join(wheel.name for wheel in wheels).encode()).hexdigest()[:16]
    versions = ", ".join(" ".join(wheel.name.split("-")[:2]) for wheel in wheels)
    lacking = []
    for host, (has, _) in zip(hosts, session.ask((host, "has_edition", (edition,)) for host in hosts), strict=True):
        if has:
            yield Outcome(host, "already has", versions)
        else:
            lacking.append(host)
    if not lacking:
        return
    calls = _calls(edition, wheels)
    replies = iter(session.ask((host, *call) for host in lacking for call in calls))
    for host in lacking:
        errors = [error for _ in calls if (error := next(replies).error)]
        yield Outcome(host, "failed", errors[0]) if errors else Outcome(host, "installed", versions)


def _calls(edition: str, wheels: list[Wheel]) -> list[tuple[str, tuple[object, ...]]]:
    """All hosts share these, and each takes one at a time, so that memory does not grow with the hosts."""
    calls: list[tuple[str, tuple[object, ...]]] = []
    sizes = {}
    for wheel in wheels:
        data = wheel.read()
        sizes[wheel.name] = len(data)
        calls += (("receive_wheel", (wheel.name, data[at : at + BLOCK_SIZE])) for at in range(0, len(data), BLOCK_SIZE))
    return [*calls, ("install_wheels", (edition, sizes))]
