"""A host's part in `pmux install`.

Each edition, or set of wheels, is unpacked into a folder of its own, and the library folder is a link to one.
The link moves only once the new edition is on disk and has been seen to import.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator

from ..fast.libraries import MODULES
from ..wire.errors import TaskError, ending
from .context import SlotContext
from .host import is_trusted, library_folder
from .scratch import make_scratch, remove_tree

_FORMAT = "v1"
_ARRIVALS = "wheels"
_TRIAL = """
import sys, warnings
warnings.filterwarnings("error", "Missing required CPU features")
sys.path.insert(0, sys.argv[1])
for name in sys.argv[2:]:
    __import__(name)
"""


def has_edition(context: SlotContext, edition: str) -> bool:
    link = library_folder(context.setup.root_dir)
    is_current = os.path.realpath(link) == os.path.realpath(_edition_folder(link, edition))
    return is_current and is_trusted(link) and not _import_error(link)


def receive_wheel(context: SlotContext, name: str, data: bytes) -> None:
    """The next part of it."""
    os.makedirs(os.path.join(context.scratch, _ARRIVALS), exist_ok=True)
    with open(os.path.join(context.scratch, _ARRIVALS, name), "ab") as wheel:
        wheel.write(data)


def install_wheels(context: SlotContext, edition: str, sizes: dict[str, int]) -> None:
    link = library_folder(context.setup.root_dir)
    parent = os.path.dirname(link)
    os.umask(0o077)  # no command runs in a session that installs
    staging = make_scratch(parent)  # which removes what an interrupted install has left
    try:
        if not is_trusted(parent):
            raise TaskError(f"other users can write to {parent} or a folder above it, so no job would load from there")
        draft = os.path.join(staging, "draft")
        for name, size in sizes.items():
            _unpack(os.path.join(context.scratch, _ARRIVALS, name), size, draft)
        if error := _import_error(draft):
            raise TaskError(f"the libraries do not work there: {error}")
        _make_durable(draft)
        with _locked(parent):
            _publish(draft, _edition_folder(link, edition), link, staging)
    except OSError as error:
        raise TaskError(f"cannot install in {parent}: {error.strerror}") from None
    finally:
        remove_tree(staging)


def _edition_folder(link: str, edition: str) -> str:
    return f"{link}.{_FORMAT}.{edition}"


def _unpack(path: str, size: int, folder: str) -> None:
    name = os.path.basename(path)
    if not os.path.exists(path) or os.path.getsize(path) != size:
        raise TaskError(f"{name} did not arrive whole")
    try:
        with zipfile.ZipFile(path) as wheel:
            for member in wheel.infolist():
                member.filename = re.sub(r"^[^/]+\.data/(purelib|platlib)/(?=.)", "", member.filename)
                wheel.extract(member, folder)  # which keeps any name inside the folder
    except OSError:
        raise
    except Exception as error:  # each of zipfile's decompressors has an error of its own
        raise TaskError(f"cannot unpack {name}: {error}") from None
    os.unlink(path)


def _import_error(folder: str) -> str:
    """In another process, since a library built for another processor may crash it."""
    argv = [sys.executable, "-I", "-S", "-c", _TRIAL, folder, *MODULES]
    trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if trial.returncode == 0:
        return ""
    causes = re.findall(r"^\w+(?:Error|Warning): .+", trial.stderr.decode(errors="replace"), re.MULTILINE)
    return causes[0] if causes and trial.returncode > 0 else f"the import {ending(trial.returncode)}"


def _make_durable(top: str) -> None:
    for folder, _, names in os.walk(top):
        for name in (*names, "."):
            fd = os.open(os.path.join(folder, name), os.O_RDONLY)
            try:
                os.fsync(fd)
            finally:
                os.close(fd)


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    fd = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # not every network file system has locks
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def _publish(draft: str, folder: str, link: str, staging: str) -> None:
    """Hosts that share a home folder do this at the same time, with the same edition."""
    previous = os.path.basename(os.path.realpath(link))
    if os.path.isdir(folder) and _import_error(folder):
        with contextlib.suppress(FileNotFoundError):
            os.rename(folder, os.path.join(staging, "damaged"))
    try:
        os.rename(draft, folder)
    except OSError:
        if not os.path.isdir(folder):
            raise
    parent, current = os.path.split(folder)
    os.symlink(current, os.path.join(staging, "link"))
    os.rename(os.path.join(staging, "link"), link)
    if previous == current:
        return
    for name in os.listdir(parent):  # the previous one stays, for jobs that are still running
        if name.startswith(os.path.basename(_edition_folder(link, ""))) and name not in (previous, current):
            remove_tree(os.path.join(parent, name))
