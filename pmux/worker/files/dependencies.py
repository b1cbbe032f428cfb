"""A digest of the files and variables that a command names, as this host sees them.

The names are those of `plan/mentions.py`: they may hold `~`, `$NAME`, `${NAME:-x}` and wildcards.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping

Mark = tuple[str, str, str]  # a name; the real path, if it is a file; and what stands for its content
_HASHED_WHOLE = 4 << 20
_SAMPLE = 1 << 16
_SYSTEM_PROGRAMS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")
_NOT_STORED = ("/dev/", "/proc/", "/sys/")
# These differ from one run to the next, or matter only through the files that they lead to.
_PASSING = ("TMPDIR", "PMUX_JOB", "PMUX_FILE", "PMUX_INPUT", "PMUX_PARTITION", "PATH", "PWD", "OLDPWD", "SHLVL", "_")
_PIECE = r"(?s)\\(.)|\$(\w+)|\$\{(\w+)(?:(:?)[-=]([^}]*)|[^}]*)\}|^(~[^/]*)|(.)"


def digest(files: Iterable[str], variables: Iterable[str], environment: Mapping[str, str]) -> str:
    """Relative names are taken from the current folder. A name that is not a file's adds nothing."""
    contents = [(name, content_mark(path)) for name in sorted(files) for path in paths(name, environment)]
    values = [(name, environment[name]) for name in sorted(variables) if name in environment and name not in _PASSING]
    return hashlib.sha256(ascii((contents, values)).encode()).hexdigest()


def marks(files: Iterable[str], variables: Iterable[str], environment: Mapping[str, str]) -> list[Mark]:
    """The same, one by one, for those who must say which has changed."""
    found = [(f"${name}", "", digest((), [name], environment)) for name in variables]
    for name in files:
        for path in paths(name, environment):
            label = name if os.path.basename(name) == os.path.basename(path) else f"{name} ({os.path.basename(path)})"
            found.append((label, os.path.realpath(path), content_mark(path)))
    return found


def paths(name: str, environment: Mapping[str, str], folder: str = "") -> list[str]:
    """The regular files that a name may mean, here and on PATH. The system's own programs are left out."""
    found = []
    for path in _candidates(name, environment, folder):
        if os.path.isfile(path):
            real = os.path.realpath(path)
            if not real.startswith(_SYSTEM_PROGRAMS) and (
                real.startswith("/dev/shm/") or not real.startswith(_NOT_STORED)
            ):
                found.append(path)
    return found


def content_mark(path: str) -> str:
    """The same for a copy. A large file is known by its size, its last change and its two ends."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size <= _HASHED_WHOLE:
                return hashlib.sha256(file.read()).hexdigest()
            ends = file.read(_SAMPLE) + os.pread(file.fileno(), _SAMPLE, status.st_size - _SAMPLE)
            return f"{status.st_size} {status.st_mtime_ns} {hashlib.sha256(ends).hexdigest()}"
    except OSError:
        return "unreadable"


def _candidates(name: str, environment: Mapping[str, str], folder: str) -> Iterator[str]:
    text, pattern = _expanded(name, environment)
    yield os.path.join(folder, text)
    if pattern != _literal(text):
        import glob

        yield from sorted(glob.glob(os.path.join(_literal(folder), pattern)))
    elif text and "/" not in text:
        on_path = (os.path.join(folder, place, text) for place in environment.get("PATH", "").split(":"))
        yield next(filter(os.path.isfile, on_path), "")


def _literal(text: str) -> str:
    return re.sub(r"[*?[]", r"[\g<0>]", text)


def _expanded(name: str, environment: Mapping[str, str]) -> tuple[str, str]:
    """The name as plain text, and as a glob."""
    text = pattern = ""
    for quoted, bare, braced, colon, default, tilde, char in re.findall(_PIECE, name):
        value = quoted
        if bare or braced:
            value = environment.get(bare or braced)
            if value is None or (colon and not value):
                value = _expanded(default, environment)[0]
        elif tilde:
            value = environment["HOME"] if tilde == "~" and "HOME" in environment else os.path.expanduser(tilde)
        text += value + char
        pattern += _literal(value) + char
    return text, pattern
