"""This host: its limits, its cores and its libraries."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import sys
import time
from collections.abc import Iterable

from ..fast import libraries
from ..wire.protocol import Ready, Setup

_REAP_SECONDS = 0.2


def prepare_process() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def interpreter_tag() -> str:
    return f"{sys.implementation.cache_tag}-{os.uname().machine}"


def library_folder(root_dir: str) -> str:
    """Where `pmux install` puts the fast libraries."""
    return os.path.join(os.path.expanduser(root_dir), "lib", interpreter_tag())


def describe(setup: Setup, scratch: str) -> Ready:
    _find_libraries(setup)
    cores = usable_cores()
    python = ".".join(map(str, sys.version_info[:3]))
    libc = ""
    with contextlib.suppress(ValueError, OSError):
        libc = os.confstr("CS_GNU_LIBC_VERSION") or ""
    # Each slot costs the supervisor a descriptor, and reducers may double their number.
    room = (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 24) // 2
    slots = max(min(setup.slots or cores, room), 1)
    return Ready(slots, cores, python, libraries.available(), scratch, os.uname().machine, libc)


def _find_libraries(setup: Setup) -> None:
    installed = os.path.realpath(library_folder(setup.root_dir))  # a job stays with the edition that it began with
    if is_trusted(installed):
        sys.path.insert(0, installed)
    elif setup.library_tag == interpreter_tag():
        sys.path += [path for path in setup.library_paths if path not in sys.path and is_trusted(path)]


def is_trusted(path: str) -> bool:
    """Whether only this user or root can have put code at this path."""
    try:
        path = os.path.realpath(path)
        while True:
            facts = os.stat(path)
            open_to_others = facts.st_mode & 0o022 and not facts.st_mode & 0o1000
            if facts.st_uid not in (0, os.getuid()) or open_to_others:
                return False
            if path == "/":
                return True
            path = os.path.dirname(path)
    except OSError:
        return False


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max", "rb") as limit:
        quota, period = map(int, limit.read().split())
        cores = min(cores, -(-quota // period))
    return max(cores, 1)


def reap_briefly(pids: Iterable[int]) -> None:
    """So that their time counts as the job's; one that is stuck on a dead mount is not waited for."""
    deadline = time.monotonic() + _REAP_SECONDS
    for pid in pids:
        with contextlib.suppress(ChildProcessError):
            while not os.waitpid(pid, os.WNOHANG)[0] and time.monotonic() < deadline:
                time.sleep(0.0003)
