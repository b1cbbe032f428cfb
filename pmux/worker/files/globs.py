"""The shell's globs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Callable

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": " \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": " \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_SET = re.compile(r"\[([!^]?)(\]?(?:\[:\w+:\]|[^]])*)\]")


@lru_cache(maxsize=4096)
def for_python(glob: str) -> str:
    """Python's matchers read some of the syntax as plain text. A backslash stays so, as for `glob.escape`."""

    def respelled(match: re.Match[str]) -> str:
        members = re.sub(r"\[:(\w+):\]", lambda named: _CLASSES.get(named[1], named[0]), match[2])
        return f"[{match[1] and '!'}{members}]"

    return _SET.sub(respelled, glob)


def matches(name: str, glob: str) -> bool:
    """A glob with no slash is for the last part of the name; one with a slash, for any number of last parts."""
    glob = for_python(glob.rstrip("/"))
    if "/" not in glob:
        return fnmatchcase(name.rpartition("/")[2], glob)
    return fnmatchcase(name, glob) or fnmatchcase(name, f"*/{glob}")


def has_wildcard(name: str) -> bool:
    return any(character in name for character in "*?[")


def expand(glob: str, scan: Callable[[str], list[os.DirEntry[str]]], root: str) -> Iterator[str]:
    """The names that match, relative to `root`. `scan` lists a folder, and deals with one that it cannot."""

    def below(folder: str, above: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(os.path.join(root, folder))
        if real not in above:
            yield folder
            for entry in scan(folder):
                if not entry.name.startswith(".") and _may_be_folder(entry):
                    yield from below(f"{folder}{entry.name}/", (*above, real))

    def inside(folder: str, parts: list[str]) -> Iterator[str]:
        part, *rest = parts
        if part == "**":
            for each in below(folder, ()):
                yield from inside(each, rest) if rest else [each]
        elif has_wildcard(part):
            for entry in scan(folder):
                is_shown = part.startswith(".") or not entry.name.startswith(".")
                if is_shown and fnmatchcase(entry.name, for_python(part)) and (not rest or _may_be_folder(entry)):
                    yield from inside(f"{folder}{entry.name}/", rest) if rest else [folder + entry.name]
        elif rest:
            yield from inside(f"{folder}{part}/", rest)
        else:
            try:
                os.lstat(os.path.join(root, folder + part) or ".")
            except (FileNotFoundError, NotADirectoryError):
                return
            except OSError:
                pass  # it may be there, and whoever opens it will say why it cannot be read
            yield folder + part

    return inside("", glob.split("/"))


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError as error:
        return isinstance(error, PermissionError)
