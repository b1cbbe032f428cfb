"""Turning names, folders and globs into files, on whichever host has them."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ..process.locales import chosen, is_utf8
from ..process.scratch import PREFIX
from ..wire.protocol import STREAM, Input, Selector
from .drafts import DRAFT_PREFIX
from .globs import expand, has_wildcard, matches
from .identity import marked
from .mounts import outages

if TYPE_CHECKING:
    from ..process.context import SlotContext

Listing = tuple[list[Input], list[tuple[str, str]]]  # the files, and each name that failed with the reason


def list_inputs(context: SlotContext, globs: Sequence[str], selector: Selector, root: str) -> list[Listing]:
    """For each glob in turn. Relative ones begin at `root`, if there is one."""
    if root and root != "~":
        os.listdir(os.path.expanduser(root))  # a missing brick must not pass for an empty one
    listings = []
    for glob in globs:
        lister = Lister(selector, root, context.setup.environment)
        listings.append((marked(list(lister.inputs(glob, expands=True))), lister.all_problems()))
    return listings


class Lister:
    def __init__(self, selector: Selector, root: str = "", variables: Mapping[str, str] = os.environ) -> None:
        self._is_utf8 = is_utf8(chosen(variables, "LC_CTYPE"))
        self.problems: list[tuple[str, str]] = []
        self.has_searched = False  # a name has stood for files that it did not spell out
        self._devices: dict[int, str] = {}  # each with the first name that was met on it
        self._selector = selector
        self._root = os.path.join(os.path.expanduser(root), "") if root else ""
        self._folder = self._root or working_folder()
        self._own: set[tuple[int, int]] = set()
        for path in selector.own_paths:
            with contextlib.suppress(OSError):
                facts = os.stat(os.path.expanduser(path))
                self._own.add((facts.st_dev, facts.st_ino))

    def all_problems(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(self.problems)) + outages(self._devices)

    def _at(self, name: str) -> str:
        return os.path.join(self._root, os.path.expanduser(name)) if self._root else name

    def _absolute(self, name: str) -> str:
        return os.path.join(self._folder, self._at(name)) if self._root else f"{self._folder.rstrip('/')}/{name}"

    def inputs(self, name: str, expands: bool) -> Iterator[Input]:
        if expands and has_wildcard(name) and not os.path.lexists(self._at(name)):
            return self._matching(name)
        return self._named(name, matched=False)

    def _matching(self, name: str) -> Iterator[Input]:
        self.has_searched, problems = True, len(self.problems)
        found = sorted(set(expand(os.path.expanduser(name), self._scan, self._root, self._is_utf8)), key=_name_order)
        if not found and len(self.problems) == problems:
            self.problems.append((name, "no file matches"))
        inside = "\0"
        for match in found:
            if not match.startswith(inside):  # `**` matches a folder, and then all that is in it
                inside = os.path.join(match, "") if match else ""
                yield from self._named(match or ".", matched=True)

    def _scan(self, folder: str) -> list[os.DirEntry[str]]:
        path = self._at(folder or ".")
        try:
            self._devices.setdefault(os.stat(path).st_dev, folder or ".")
            with os.scandir(path) as entries:
                return list(entries)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.problems.append((folder or ".", str(error.strerror)))
        return []

    def _named(self, name: str, matched: bool) -> Iterator[Input]:
        path = self._at(name) if self._root else name
        try:
            facts = os.lstat(path)
            if is_link := stat.S_ISLNK(facts.st_mode):
                facts = os.stat(path)
        except (OSError, ValueError) as error:
            self.problems.append((name, getattr(error, "strerror", None) or str(error)))
            return
        if matched and self._is_own(name, facts):
            return
        if stat.S_ISDIR(facts.st_mode):
            self.has_searched = True
            yield from self._walk(name, facts)
        elif (not matched or stat.S_ISREG(facts.st_mode)) and (file := self._file(name, facts, is_link)):
            yield file

    def _walk(self, top: str, facts: os.stat_result) -> Iterator[Input]:
        """Links met on the way are followed only if asked, as with `grep -r` and `grep -R`."""
        stack = [(facts, self._entries(top))]
        links: list[str] = []
        has_files = False
        while stack:
            if not (entries := stack[-1][1]):
                stack.pop()
                continue
            name, facts = entries.pop()
            if is_link := self._selector.follow_links and stat.S_ISLNK(facts.st_mode):
                try:
                    facts = os.stat(self._at(name))
                except OSError as error:
                    self.problems += [(name, str(error.strerror))] * self._is_wanted(name)
                    continue
            if self._is_own(name, facts):
                continue
            if stat.S_ISREG(facts.st_mode) and not has_files:
                is_placeholder = not facts.st_size and os.path.basename(name).startswith(".")
                has_files = self._is_wanted(name) and not is_placeholder
            if stat.S_ISLNK(facts.st_mode):
                links.append(name)
            elif stat.S_ISREG(facts.st_mode) and (file := self._file(name, facts, is_link)):
                yield file
            elif stat.S_ISDIR(facts.st_mode) and not self._matches(name, self._selector.exclude_folders):
                is_loop = self._selector.follow_links and any(os.path.samestat(facts, above) for above, _ in stack)
                stack += [] if is_loop else [(facts, self._entries(name))]
        if not has_files and any(self._may_hide_input(link, top) for link in links):
            self.problems.append((top, "it holds only links, which --follow-links (or grep's -R) follows"))

    def _may_hide_input(self, link: str, top: str) -> bool:
        if not os.path.isdir(self._at(link)):
            return self._is_wanted(link)
        target, walked = (os.path.join(os.path.realpath(self._at(name)), "") for name in (link, top))
        return not (target.startswith(walked) or self._matches(link, self._selector.exclude_folders))

    def _entries(self, folder: str) -> list[tuple[str, os.stat_result]]:
        """In reverse name order."""
        found = []
        for entry in self._scan(folder):
            try:
                found.append((os.path.join(folder, entry.name), entry.stat(follow_symlinks=False)))
            except FileNotFoundError:
                pass
            except OSError as error:
                self.problems.append((folder, str(error.strerror)))
        return sorted(found, key=lambda entry: os.fsencode(entry[0]), reverse=True)

    def _is_own(self, name: str, facts: os.stat_result) -> bool:
        return (facts.st_dev, facts.st_ino) in self._own or os.path.basename(name).startswith((PREFIX, DRAFT_PREFIX))

    def _is_wanted(self, name: str) -> bool:
        include, exclude = self._selector.include, self._selector.exclude
        return not (exclude and self._matches(name, exclude)) and (not include or self._matches(name, include))

    def _matches(self, name: str, patterns: Sequence[str]) -> bool:
        return any(matches(name, pattern, self._is_utf8) for pattern in patterns)

    def _file(self, name: str, facts: os.stat_result, is_link: bool) -> Input | None:
        self._devices.setdefault(facts.st_dev, name)  # the name may be from the shell's listing
        if facts.st_mtime < self._selector.newer_than > 0 or not self._is_wanted(name):
            return None
        # The mode settles most files, and asking costs a round trip on a network file system.
        surely_readable = facts.st_mode & 0o444 == 0o444
        if not surely_readable and not os.access(self._at(name), os.R_OK):
            self.problems.append((name, "Permission denied"))
            return None
        size = facts.st_size if stat.S_ISREG(facts.st_mode) else STREAM
        path = name if name[0] == "/" else self._absolute(name)
        if is_link and size != STREAM:
            path = os.path.realpath(path)
        return Input(name, path, size, facts.st_ino, facts.st_mtime_ns, facts.st_ctime_ns)


def working_folder() -> str:
    """As the shell spells it, if that is still true."""
    with contextlib.suppress(OSError, KeyError):
        if os.path.isabs(os.environ["PWD"]) and os.path.samefile(os.environ["PWD"], "."):
            return os.environ["PWD"]
    try:
        return os.getcwd()
    except OSError:
        return "/"


def _name_order(name: str) -> bytes:
    """By bytes, with what is in a folder straight after it."""
    return os.fsencode(name).replace(b"/", b"\0")
