"""Turning a request's paths into names for the engine, and keeping them within the gateway's folder."""

import glob
import os
import re
from collections.abc import Iterable

from pmux.engine.kit import STREAM, Input, for_python, has_wildcard
from pmux.engine.messages import shown
from pmux.errors import UsageError

MOST_PATH = 4096
MOST_ALTERNATIVES = 10_000


class Confinement:
    """Its names are absolute, so that the engine takes none for `-`, `~` or HOST:GLOB. They are for `expand_glob`."""

    def __init__(self, folder: str) -> None:
        if not os.path.isdir(folder):
            raise UsageError(f"--gateway {shown(folder)}: not a folder")
        self.folder = os.path.abspath(folder)

    def file(self, path: str) -> str:
        name = self._within(path)
        return name if os.path.lexists(name) else glob.escape(name)

    def patterns(self, pattern: str) -> list[str]:
        """With braces, as in pmux-gw, only the whole need match something."""
        choices = [self._pattern(choice) for choice in _without_braces(_checked(pattern))]
        if len(choices) == 1:
            return choices
        return [choice for choice in choices if any(glob.iglob(for_python(choice), recursive=True))] or choices[:1]

    def shipment(self, path: str) -> str:
        """The engine follows every link within a folder that it ships."""
        name = self._within(path)
        seen = set()
        for folder, folders, files in os.walk(name, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
            seen.add(real)
            self._require(os.path.join(folder, entry) for entry in folders + files)
        return name

    def check_found(self, inputs: list[Input]) -> None:
        """A wildcard may have matched a link. The path of an input that is itself a link is already its target's."""
        for input in inputs:
            if input.size == STREAM:
                raise UsageError(f"{shown(input.name)}: not a regular file")
        self._require({os.path.dirname(input.path) for input in inputs})

    def _pattern(self, pattern: str) -> str:
        parts = _parts(pattern)
        wild = next((at for at, part in enumerate(parts) if has_wildcard(part)), None)
        if wild is None:
            return self.file(pattern)
        if ".." in parts[wild:]:
            raise UsageError(f"{shown(pattern)}: .. cannot follow a wildcard")
        return os.path.join(glob.escape(self._within("/".join(parts[:wild]))), *parts[wild:])

    def _within(self, path: str) -> str:
        parts = _parts(_checked(path))
        name = os.path.join(self.folder, *parts)
        if os.path.normpath(os.path.join(".", *parts)).split("/")[0] == "..":
            raise UsageError(f"{shown(path)} leaves the gateway's folder")
        self._require([name], path)
        return name

    def _require(self, names: Iterable[str], asked: str = "") -> None:
        top = os.path.join(os.path.realpath(self.folder), "")  # each time, as it may be a link that is switched
        for name in names:
            if not os.path.join(os.path.realpath(name), "").startswith(top):
                raise UsageError(f"{shown(asked) or 'a link among the files'} leaves the gateway's folder")


def _checked(path: str) -> str:
    if "\0" in path or len(path) > MOST_PATH:
        raise UsageError(f"a path cannot hold a NUL, or more than {MOST_PATH} characters")
    return path


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]


def _without_braces(pattern: str) -> list[str]:
    done, left = [], [pattern]
    while left:
        text = left.pop()
        if braces := re.search(r"\{([^{},]*,[^{}]*)\}", text):
            left += (text[: braces.start()] + part + text[braces.end() :] for part in reversed(braces[1].split(",")))
        else:
            done.append(text)
        if len(done) + len(left) > MOST_ALTERNATIVES:
            raise UsageError(f"the braces of a glob can stand for at most {MOST_ALTERNATIVES:,} patterns")
    return list(dict.fromkeys(done))
