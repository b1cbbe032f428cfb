"""A folder that shows what the host's holds, and keeps to itself whatever is written in it."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Sequence

from ..process import linux
from ..process.scratch import remove_tree

_SMALL = 1 << 20


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(os.path.join(folder, ""))


def foreign_paths(top: str, names: Iterable[str]) -> list[str]:
    """What these names lead to or through in `top`, if it has another owner or group.

    In a user namespace, the kernel cannot copy such a thing when it is written to, so `Overlay` does so beforehand.
    """
    found = set()
    for name in names if os.geteuid() else ():
        path = os.path.realpath(os.path.join(top, name))
        while path != top and is_within(path, top):
            with contextlib.suppress(OSError):
                facts = os.lstat(path)
                is_foreign = (facts.st_uid, facts.st_gid) != (os.geteuid(), os.getegid())
                is_wanted = stat.S_ISREG(facts.st_mode) and (facts.st_size <= _SMALL or os.access(path, os.W_OK))
                if is_foreign and (is_wanted or stat.S_ISDIR(facts.st_mode)):
                    found.add(os.path.relpath(path, top))
            path = os.path.dirname(path)
    return sorted(found)


class Overlay:
    """Made while the host's paths are in view. The paths in `shared` stay the host's own, and those in `hidden` go."""

    def __init__(self, top: str, target: str, shared: Iterable[str], copied: Sequence[str], hidden: Sequence[str]):
        self._top = top
        self._target = target
        self._lower = _handle(top)
        self._hidden = hidden
        self._copied = [name for name in copied if name not in hidden]
        self._shared: dict[str, str] = {}
        for path in sorted({*shared, *_sockets(top)}):
            if path != top and is_within(path, top) and not any(is_within(path, outer) for outer in self._shared):
                with contextlib.suppress(OSError):
                    self._shared[path] = _handle(path)
        self._layer = ""
        self._choice = "", ""
        self._folders: list[str] = []  # of the upper layer, before anything was written
        self._pristine: dict[str, object] = {}

    def mount(self, places: Sequence[str]) -> None:
        """What is written goes in the first of `places` whose file system can hold it."""
        base = ",userxattr" if os.geteuid() else ""
        # Without `volatile`, which came with Linux 5.10, unmounting syncs the whole file system.
        choices = [(place, base + option) for option in (",volatile", "") for place in places]
        for place, options in choices:
            try:
                self._mount(place, options)
                self._choice = place, options
                return
            except OSError as error:
                remove_tree(self._layer)
                failure = error
        raise OSError(failure.errno, f"{self._top}: {failure.strerror}")

    def _mount(self, place: str, options: str) -> None:
        self._layer = f"{place}/layer-{os.urandom(4).hex()}"
        upper, work = f"{self._layer}/upper", f"{self._layer}/work"
        for folder in self._layer, upper, work:
            os.mkdir(folder, 0o700)
        os.chmod(upper, stat.S_IMODE(os.stat(self._lower).st_mode) | 0o700)
        self._fill(upper)
        # By descriptor, since a path may hold the commas and colons of the options' syntax.
        handles = os.open(upper, os.O_PATH), os.open(work, os.O_PATH)
        try:
            layers = f"lowerdir={self._lower},upperdir=/proc/self/fd/{handles[0]},workdir=/proc/self/fd/{handles[1]}"
            linux.mount("overlay", self._target, layers + options)
        finally:
            for handle in handles:
                os.close(handle)
        for path, source in self._shared.items():
            with contextlib.suppress(FileNotFoundError):  # a socket may have gone
                linux.bind(source, os.path.join(self._target, os.path.relpath(path, self._top)))
        self._pristine = self._state()

    def _fill(self, upper: str) -> None:
        for name in self._hidden:
            _hide(f"{upper}/{name}")
        for name in self._copied:
            source, copy = f"{self._lower}/{name}", f"{upper}/{name}"
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            if os.path.isdir(source):
                os.makedirs(copy, exist_ok=True)
            elif os.access(source, os.R_OK):
                _copy(source, copy)
            else:
                _hide(copy)
        self._folders = [folder for folder, _, _ in os.walk(upper)]

    def _state(self) -> dict[str, object]:
        try:
            found = [(entry.path, entry.stat(follow_symlinks=False)) for f in self._folders for entry in os.scandir(f)]
        except OSError:
            return {"": "unreadable"}
        return {path: (facts.st_ino, facts.st_mode, facts.st_size, facts.st_mtime_ns) for path, facts in found}

    def reset(self) -> None:
        """Most commands leave nothing behind, or only new files, whose removal costs less than mounting afresh."""
        if (state := self._state()) == self._pristine:
            return
        with contextlib.suppress(OSError):
            for path in state.keys() - self._pristine.keys():
                os.unlink(self._target + path.removeprefix(self._folders[0]))
        if self._state() != self._pristine:
            linux.unmount(self._target)
            remove_tree(self._layer)
            self._mount(*self._choice)


def _handle(path: str) -> str:
    """A name that holds good whatever is mounted later."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _sockets(top: str) -> list[str]:
    """No connection can be made through an overlay."""
    found = []
    with contextlib.suppress(OSError):
        for entry in os.scandir(top):
            with contextlib.suppress(OSError):
                if not (entry.is_file() or entry.is_dir()) and stat.S_ISSOCK(os.lstat(entry).st_mode):
                    found.append(entry.path)
    return found


def _hide(path: str) -> None:
    os.mknod(path, stat.S_IFCHR, 0)  # a whiteout


def _copy(source: str, copy: str) -> None:
    with open(source, "rb") as old, open(copy, "xb") as new:
        while block := old.read(_SMALL):
            new.write(block)
        facts = os.fstat(old.fileno())
    os.chmod(copy, facts.st_mode & 0o777 | 0o600)
    os.utime(copy, ns=(facts.st_atime_ns, facts.st_mtime_ns))
