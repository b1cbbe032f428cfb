"""Where a pipeline's datums run: in a view of the host that is their own, or else on the host itself, in turn."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator, Sequence
from typing import Callable

from ..files.mounts import unescaped
from ..process import linux
from .overlays import Overlay, foreign_paths, is_within

PFS = "/pfs"
# The host's tree once more, with the working folder private in it. So `..` works, and full paths mean what they did.
_MIRROR = "/.pmux"
_MEMORY = "/.pmux-layers"  # for a scratch folder whose file system cannot hold a layer


class PrivateRoom:
    """Moves this process into a new root that has /pfs. After an OSError, the process is fit for nothing."""

    def __init__(self, slot: str, shared: Sequence[str], named: Sequence[str], written: Sequence[str]) -> None:
        """`shared` are full paths that stay the host's. The command's text has `named`, and writes to `written`."""
        here = os.getcwd()
        shared = [os.path.realpath(path) for path in (slot, here, *shared)]
        if any(is_within(path, PFS) for path in shared):
            raise OSError(errno.EEXIST, f"its own {PFS} is in use")
        tmp = os.path.realpath("/tmp")
        self._folder = here if here == tmp else _MIRROR + here.rstrip("/")
        copied = {top: foreign_paths(top, (n for n in named if top == here or n[:1] == "/")) for top in (tmp, here)}
        # An old /tmp/count must not be appended to, nor stand in the way because it is another user's.
        stale = [path[5:] for path in written if os.path.dirname(path) == "/tmp" and os.path.isfile(path)]
        linux.own_mounts()
        with open("/proc/self/mountinfo", "rb") as table:
            mounts = [unescaped(line.split()[4]) for line in table]
        self._overlays = [Overlay(tmp, tmp, [*shared, *mounts], copied[tmp], stale)]
        if here != tmp:
            self._overlays.append(Overlay(here, self._folder, mounts, copied[here], ()))
        places = [f"/proc/self/fd/{os.open(slot, os.O_PATH)}", _MEMORY]
        self._hosts_own = _enter_new_root(tmp)
        self._root = set(os.listdir("/"))
        for overlay in self._overlays:
            overlay.mount(places)
        os.chdir(self._folder)
        self.variables = {"PWD": self._folder}

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        yield

    @contextlib.contextmanager
    def holding(self, folder: str, run: Callable[[Sequence[str]], None]) -> Iterator[str]:
        """Gives the name by which the command knows the datum's folder."""
        linux.bind(folder, PFS)
        try:
            yield PFS
            for link in list(_links(f"{PFS}/out")):
                self._settle(link, folder, run)
        finally:
            linux.unmount(PFS)
            for overlay in self._overlays:
                overlay.reset()
            os.chdir(self._folder)
            if made := set(os.listdir("/")) - self._root:
                os.mkdir(trash := f"{_MEMORY}/{os.urandom(4).hex()}")
                run(["mv", "--", *(f"/{name}" for name in made), trash])
                run(["rm", "-rf", "--one-file-system", trash])

    def _settle(self, link: str, folder: str, run: Callable[[Sequence[str]], None]) -> None:
        """Links in the output are followed later, from outside."""
        if not os.path.exists(link):
            return
        target = os.path.realpath(link)
        os.chmod(os.path.dirname(link), 0o700)
        os.unlink(link)
        if is_within(target, PFS):
            os.symlink(folder + target[len(PFS) :], link)
        elif target.split("/")[1] in self._hosts_own:
            os.symlink(target, link)
        else:
            run(["cp", "-RL", target, link])


def _enter_new_root(tmp: str) -> set[str]:
    """Gives the names in it that show the host's files as they are."""
    entries = [entry for entry in os.scandir("/") if entry.path not in (PFS, _MIRROR, _MEMORY)]
    linux.mount("tmpfs", tmp, "mode=755")  # any folder would do to build it on
    linux.keep_out_of_binds(tmp)
    for path in PFS, _MIRROR, _MEMORY:
        os.mkdir(tmp + path)
    linux.mount("tmpfs", tmp + _MEMORY, "mode=700")
    linux.bind("/", tmp + _MIRROR)
    for entry in entries:
        place = tmp + entry.path
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), place)
            continue
        if entry.is_dir():
            os.mkdir(place)
        else:
            os.close(os.open(place, os.O_CREAT, 0o600))
        if entry.path != tmp:
            linux.bind(entry.path, place)
    linux.switch_root(tmp)
    return {entry.name for entry in entries} - {tmp.split("/")[1]}


def _links(top: str) -> Iterator[str]:
    folders = [top]
    while folders:
        with contextlib.suppress(OSError):  # whoever keeps the output will say what is wrong with it
            for entry in os.scandir(folders.pop()):
                if entry.is_symlink():
                    yield entry.path
                elif entry.is_dir():
                    folders.append(entry.path)


class SharedRoom:
    """`work` is a folder that all the job's hosts see."""

    def __init__(self, work: str) -> None:
        self.variables: dict[str, str] = {}
        # Hosts may have the working folder in common, and then agree on its inode.
        inode = os.stat("/proc/self/cwd").st_ino
        self._locks = [os.open(f"{work}/folder-{inode}.lock", os.O_RDWR | os.O_CREAT, 0o600)]
        # This one holds for other jobs too, bar the one whose datum started this job, which has it already.
        if "PPS_PIPELINE_NAME" not in os.environ:
            with contextlib.suppress(OSError):
                self._locks.append(os.open("/tmp", os.O_RDONLY))

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            for lock in self._locks:
                fcntl.flock(lock, fcntl.LOCK_EX)
                held.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            yield

    @contextlib.contextmanager
    def holding(self, folder: str, run: Callable[[Sequence[str]], None]) -> Iterator[str]:
        yield folder
