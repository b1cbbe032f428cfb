"""The files that `--file` sends to this host."""

from __future__ import annotations

import contextlib
import os

from ..files.ranges import file_blocks
from ..wire.protocol import Setup, Ship
from .programs import SYSTEM_PATH, find_program
from .scratch import write_all


def receive_file(ship: Ship, folder: str) -> None:
    path = os.path.join(folder, ship.name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, ship.mode | 0o600)
    try:
        write_all(fd, ship.data)
    finally:
        os.close(fd)


def make_runnable(folder: str, setup: Setup) -> Setup:
    """A script runs whatever its mode. Where the folder's mount runs nothing, it becomes a link to a copy in memory."""
    may_run = not os.statvfs(folder).f_flag & os.ST_NOEXEC
    for path in (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with open(path, "rb") as file, contextlib.suppress(OSError):
            is_program = file.read(4).startswith((b"#!", b"\x7fELF")) or os.stat(path).st_mode & 0o100
            # Bash runs any other text too, but data must not take the place of a program of its name.
            if may_run and (is_program or not find_program(os.path.basename(path), SYSTEM_PATH)):
                os.chmod(path, 0o700)
            elif not may_run and (is_program or path.endswith(".sh")):
                copy = _in_memory(file.fileno())
                os.unlink(path)
                os.symlink(f"/proc/{os.getpid()}/fd/{copy}", path)
    if may_run:
        return setup
    # Python looks for a script's modules beside the link's target.
    known = setup.environment.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
    return setup._replace(environment={**setup.environment, "PYTHONPATH": ":".join(filter(None, (folder, known)))})


def _in_memory(fd: int) -> int:
    copy = os.memfd_create("pmux-file")
    try:
        for block in file_blocks(fd):
            write_all(copy, block)
        return os.open(f"/proc/self/fd/{copy}", os.O_RDONLY)  # a program that is open for writing cannot run
    finally:
        os.close(copy)
