"""Listing a job's inputs, here and on other hosts."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

from pmux.errors import UsageError
from pmux.storage.hosts import split_host_path
from pmux.worker.files.globs import has_wildcard
from pmux.worker.files.identity import marked
from pmux.worker.files.lister import Lister, Listing
from pmux.worker.files.mounts import outages
from pmux.worker.wire.protocol import STREAM, Input, Place, Selector

Question = tuple[str, str, tuple[object, ...]]  # a host, one of its calls, and the arguments
Ask = Callable[[Iterable[Question]], Sequence[tuple[object, str]]]  # gives each one's value or error


class Found(NamedTuple):
    inputs: list[Input]
    problems: list[tuple[str, str]]  # each name that failed, and why
    from_patterns: bool = False  # a name stood for files that it did not spell out


def find_files(names: Sequence[str], selector: Selector, expand: bool, ask: Ask) -> Found:
    """Local names, `-` and `HOST:GLOB`."""
    remote = {
        name: parts for name in names if ":" in name and not os.path.lexists(name) if (parts := split_host_path(name))
    }
    globs: dict[str, list[str]] = {}
    for hosts, glob in remote.values():
        for host in hosts:
            globs.setdefault(host, []).append(glob)
    away = selector._replace(own_paths=tuple(path for path in selector.own_paths if path.startswith("~")))
    answers = ask((host, "list_inputs", (globs[host], away, "~")) for host in globs) if globs else ()
    listings = {
        (host, glob): listing
        for host, answer in zip(globs, answers, strict=True)
        for glob, listing in zip(globs[host], _listings(answer, globs[host]), strict=True)
    }
    lister = Lister(selector)
    inputs: list[Input] = []
    for name in names:
        if name == "-":
            inputs.append(Input(name, name, STREAM))
        elif name not in remote:
            inputs += lister.inputs(name, expand)
        else:
            for host in remote[name][0]:
                files, problems = listings[host, remote[name][1]]
                place = Place((host,), ("",), shared=False)
                inputs += (file._replace(name=f"{host}:{file.name}", place=place) for file in files if file.size >= 0)
                problems = [
                    *problems,
                    *((file.name, "not a regular file") for file in files if file.size < 0),
                ]
                lister.problems += ((f"{host}:{path}", why) for path, why in problems)
    # A list of names may be empty just because a volume hides them all.
    problems = lister.all_problems() if names else outages()
    return Found(marked(inputs), problems, lister.has_searched or bool(remote))


def _listings(answer: tuple[object, str], globs: Sequence[str]) -> list[Listing]:
    value, error = answer
    return [([], [(glob, f"cannot be listed: {error}")]) for glob in globs] if error else cast(list[Listing], value)


def find_through(host: str, names: Sequence[str], folder: str, selector: Selector, ask: Ask) -> Found:
    """Files on the GlusterFS mount of another host."""
    paths = [os.path.join(folder, name) for name in names]
    [answer] = ask([(host, "locate_inputs", (paths, selector))])
    found = Found([], [], from_patterns=any(map(has_wildcard, names)))
    for files, problems in _listings(answer, paths):
        for file in files:
            # That host is the last resort, since this one has no mount.
            place = file.place if file.place.holders else Place((host,), ("",), shared=False)
            found.inputs.append(file._replace(place=place._replace(last_resort=host)))
        found.problems.extend((f"{host}:{path}", why) for path, why in problems)
    return found._replace(from_patterns=found.from_patterns or len(found.inputs) != len(names))


def find_in_bricks(bricks: Sequence[str], names: Sequence[str], selector: Selector, ask: Ask) -> Found:
    """Plain folders on hosts, where one relative name is one file however many copies it has."""
    folders = []
    for brick in bricks:
        if not (parts := split_host_path(brick)):
            raise UsageError(f"--brick {brick!r} is not of the form HOST:/DIR")
        folders += [(host, parts[1]) for host in parts[0]]
    if not folders:
        raise UsageError("--storage=bbfs needs at least one --brick HOST:/DIR")
    globs = [name.lstrip("/") or "." for name in names]
    answers = ask((host, "list_inputs", (globs, selector, folder)) for host, folder in folders)
    found = Found([], [], from_patterns=True)
    listed = {}
    for (host, folder), (value, error) in zip(folders, answers, strict=True):
        if error:
            found.problems.append((f"{host}:{folder}", f"cannot be listed: {error}"))
        else:
            listed[host, folder] = cast(list[Listing], value)
    for position, glob in enumerate(globs):
        _merge_copies(glob, {brick: listings[position] for brick, listings in listed.items()}, found)
    return found


def _merge_copies(glob: str, listings: dict[tuple[str, str], Listing], found: Found) -> None:
    copies: dict[str, list[tuple[str, Input]]] = {}
    absences = 0
    for (host, folder), (files, problems) in listings.items():
        for file in files:
            copies.setdefault(file.name, []).append((host, file))
        for name, why in problems:
            if name == glob and why.lower().startswith("no "):
                absences += 1
            else:
                found.problems.append((f"{host}:{os.path.join(folder, name)}", why))
    if listings and absences == len(listings):
        found.problems.append((glob, "no file matches on any brick"))
    for name in sorted(copies, key=os.fsencode):
        newest = max((file for _, file in copies[name]), key=lambda file: file.mtime)
        paths = {host: file.path for host, file in copies[name] if _is_copy(file, newest)}
        place = Place(tuple(paths), tuple(path.removesuffix(name) for path in paths.values()), shared=False)
        if all(path.endswith(name) for path in paths.values()):
            found.inputs.append(newest._replace(path=name, inode=0, ctime=0, place=place))
        else:  # a link, which leads somewhere of its own on each host
            host = next(host for host, file in copies[name] if file is newest)
            found.inputs.append(newest._replace(place=Place((host,), ("",), shared=False)))


def _is_copy(file: Input, newest: Input) -> bool:
    return file.size == newest.size and (file.mark == newest.mark or not (file.mark and newest.mark))
