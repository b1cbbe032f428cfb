"""A digest of the files and variables that a command names, as this host sees them.

The names are those of `plan/mentions.py`: they may hold `~`, `$NAME`, `${NAME:-x}` and wildcards.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from .identity import content_mark

Mark = tuple[str, str, str]  # a name; the real path, if it is a file; and what stands for its content
_SYSTEM_PROGRAMS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")
_NOT_STORED = ("/dev/", "/proc/", "/sys/")
# These differ from one run to the next, or matter only through the files that they lead to.
_PASSING = ("TMPDIR", "PMUX_JOB", "PMUX_FILE", "PMUX_INPUT", "PMUX_PARTITION", "PATH", "PWD", "OLDPWD", "SHLVL", "_")
_PIECE = r"(?s)\\(.)|\$(\w+)|\$\{(\w+)(?:(:?)[-=]([^}]*)|[^}]*)\}|^(~[^/]*)|(.)"


def marks(files: Iterable[str], variables: Iterable[str], environment: Mapping[str, str]) -> list[Mark]:
    """Relative names are taken from the current folder. A name that is not a file's adds nothing."""
    found = [(f"${name}", "", digest((), [name], environment)) for name in variables]
    for name in files:
        for path in paths(name, environment):
            label = name if os.path.basename(name) == os.path.basename(path) else f"{name} ({os.path.basename(path)})"
            found.append((label, os.path.realpath(path), content_mark(path)))
    return found


def digest(files: Iterable[str], variables: Iterable[str], environment: Mapping[str, str]) -> str:
    """All the marks as one, wherever the files are."""
    contents = [(name, content_mark(path)) for name in sorted(files) for path in paths(name, environment)]
    values = [(name, environment[name]) for name in sorted(variables) if name in environment and name not in _PASSING]
    return hashlib.sha256(ascii((contents, values)).encode()).hexdigest()


def paths(name: str, environment: Mapping[str, str]) -> list[str]:
    """The regular files that a name may mean, here or on a search path. The system's own programs are left out."""
    return [path for path in _candidates(name, environment) if os.path.isfile(path) and _counts(os.path.realpath(path))]


def _counts(path: str) -> bool:
    return path.startswith("/dev/shm/") or not path.startswith(_SYSTEM_PROGRAMS + _NOT_STORED)


def _candidates(name: str, environment: Mapping[str, str]) -> Iterator[str]:
    text, pattern = _expanded(name, environment)
    yield text
    if text.endswith(".py") and not os.path.isabs(text) and (places := environment.get("PYTHONPATH")):
        import glob

        for place in places.split(":"):
            yield from sorted(glob.glob(os.path.join(_literal(place), pattern)))
    if pattern != _literal(text):
        import glob

        yield from sorted(glob.glob(pattern))
    elif text and "/" not in text:
        on_path = (os.path.join(place, text) for place in environment.get("PATH", "").split(":"))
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
