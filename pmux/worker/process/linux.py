"""System calls that Python 3.9 lacks. Each raises OSError, and so does the want of ctypes."""

from __future__ import annotations

import errno
import os
from functools import cache
from typing import Any

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _MOVE, _RECURSIVE, _UNBINDABLE, _SLAVE = 0x1000, 0x2000, 0x4000, 0x20000, 0x80000
_DETACH = 2
_SET_CHILD_SUBREAPER = 36


@cache
def _library() -> Any:
    try:
        import ctypes
    except ImportError:
        raise OSError(errno.ENOSYS, "its Python has no ctypes") from None
    return ctypes, ctypes.CDLL(None, use_errno=True)


def _call(purpose: str, name: str, *arguments: str | int) -> None:
    ctypes, libc = _library()
    values = (ctypes.c_ulong(value) if isinstance(value, int) else os.fsencode(value) for value in arguments)
    if getattr(libc, name)(*values):
        raise OSError(number := ctypes.get_errno(), f"cannot {purpose}: {os.strerror(number)}")


def own_mounts() -> None:
    """From now on, what this process mounts is for it and its children alone. It keeps its user and groups."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:  # in a user namespace, root would lose its right to other users' files
        _call("make a mount namespace", "unshare", _NEW_MOUNTS)
    else:
        _call("make a user namespace", "unshare", _NEW_USER | _NEW_MOUNTS)
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            with open(f"/proc/self/{name}", "wb", buffering=0) as file:
                file.write(text.encode())
    _call("mount", "mount", 0, "/", 0, _RECURSIVE | _SLAVE, 0)


def mount(kind: str, target: str, options: str) -> None:
    _call(f"mount {kind}", "mount", "pmux", target, kind, 0, options)


def bind(source: str, target: str) -> None:
    _call(f"mount {target}", "mount", source, target, 0, _BIND | _RECURSIVE, 0)


def keep_out_of_binds(target: str) -> None:
    _call("mount", "mount", 0, target, 0, _UNBINDABLE, 0)


def unmount(target: str) -> None:
    _call(f"unmount {target}", "umount2", target, _DETACH)


def switch_root(target: str) -> None:
    """A plain chroot would forbid commands to make user namespaces of their own."""
    os.chdir(target)
    _call("mount a new root", "mount", ".", "/", 0, _MOVE, 0)
    os.chroot(".")


def adopt_orphans() -> None:
    _call("adopt orphans", "prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
