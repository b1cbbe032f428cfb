"""The shell's globs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Callable

# Each class's members in ASCII, and the test for any other character.
_CLASSES: dict[str, tuple[str, Callable[[str], bool]]] = {
    "alnum": ("0-9A-Za-z", lambda char: char.isalpha() or char.isdecimal()),
    "alpha": ("A-Za-z", lambda char: char.isalpha() or char.isdecimal()),
    "blank": (" \t", lambda char: char.isspace() and char not in "\x85\xa0\u2007\u2028\u2029\u202f"),
    "digit": ("0-9", lambda char: False),
    "graph": ('"-~!', str.isprintable),
    "lower": ("a-z", str.islower),
    "print": (" -~", str.isprintable),
    "punct": (":-@!-/[-`{-~", lambda char: char.isprintable() and not (char.isalpha() or char.isdecimal())),
    "space": (" \t-\r", lambda char: char.isspace() and char not in "\x85\xa0\u2007\u202f"),
    "upper": ("A-Z", str.isupper),
    "xdigit": ("0-9A-Fa-f", lambda char: False),
}
_SET = re.compile(r"\[([!^]?)(\]?(?:\[:\w+:\]|[^]])*)\]")


@lru_cache(maxsize=4096)
def for_python(glob: str, others: str = "") -> str:
    """Python's matchers read some of the syntax as plain text. A backslash stays so, as for `glob.escape`.

    Classes hold ASCII, and those of `others` that belong in them.
    """

    def listed(named: re.Match[str]) -> str:
        members, holds = _CLASSES.get(named[1], (named[0], lambda char: False))
        return members + "".join(filter(holds, others))

    def respelled(match: re.Match[str]) -> str:
        members = re.sub(r"\[:(\w+):\]", listed, match[2])
        return f"[{match[1] and '!'}{members}]"

    return _SET.sub(respelled, glob)


def _fits(name: str, glob: str, is_utf8: bool) -> bool:
    others = "".join(char for char in name if not char.isascii()) if is_utf8 and "[:" in glob else ""
    return fnmatchcase(name, for_python(glob, others))


def matches(name: str, glob: str, is_utf8: bool = False) -> bool:
    """A glob with no slash is for the last part of the name; one with a slash, for any number of last parts."""
    glob = glob.rstrip("/")
    if "/" not in glob:
        return _fits(name.rpartition("/")[2], glob, is_utf8)
    return _fits(name, glob, is_utf8) or _fits(name, f"*/{glob}", is_utf8)


def has_wildcard(name: str) -> bool:
    return any(character in name for character in "*?[")


def expand(glob: str, scan: Callable[[str], list[os.DirEntry[str]]], root: str, is_utf8: bool) -> Iterator[str]:
    """The names that match, relative to `root`. `scan` lists a folder, and deals with one that it cannot."""

    def real(folder: str) -> str:
        return os.path.realpath(os.path.join(root, folder))

    def below(top: str) -> list[str]:
        """As in bash, `a/**/` may end at a link but never passes one. No folder comes twice, though."""
        folders = [top]
        links: list[str] = []
        for folder in folders:
            for entry in scan(folder):
                if not entry.name.startswith(".") and _may_be_folder(entry):
                    (links if entry.is_symlink() else folders).append(f"{folder}{entry.name}/")
        if not (top and links):
            return folders
        return list({real(folder): folder for folder in sorted(links, reverse=True) + folders}.values())

    def inside(folder: str, parts: list[str]) -> Iterator[str]:
        part, *rest = parts
        if part == "**" and rest[:1] == ["**"]:
            yield from inside(folder, rest)
        elif part == "**":
            for each in below(folder):
                yield from inside(each, rest) if rest else [each]
        elif has_wildcard(part):
            for entry in scan(folder):
                is_shown = part.startswith(".") or not entry.name.startswith(".")
                if is_shown and _fits(entry.name, part, is_utf8) and (not rest or _may_be_folder(entry)):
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
