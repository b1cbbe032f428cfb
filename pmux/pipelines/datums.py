"""Dividing a pipeline's input into datums."""

import math
import os
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from pmux.engine.messages import shown
from pmux.errors import PmuxError
from pmux.pipelines.snapshots import FOLDER, Entry, Snapshot, signatures
from pmux.pipelines.spec import Combination, Pfs, Spec, leaves
from pmux.pipelines.trees import digest_of_words

MOST_DATUMS = 2_000_000


class Match(NamedTuple):
    """A file or a folder that a glob matches."""

    name: str  # of the input
    repo: Snapshot
    path: str  # empty for the whole repo
    entries: list[Entry]  # itself, and all that it holds
    digest: str

    @property
    def source(self) -> str:
        return os.path.join(self.repo.folder, self.path)

    @property
    def seen_as(self) -> str:
        """Within /pfs."""
        return f"{self.name}/{self.path}".rstrip("/")

    def has_changed(self) -> bool:
        then = {entry.path[len(self.path) :].lstrip("/"): entry.signature for entry in self.entries}
        if self.entries[0].digest == FOLDER:
            then.pop("", None)
        return signatures(self.source, self.repo.is_output) != then


class Datum(NamedTuple):
    key: str  # covers the transform, and the names and contents of the files
    matches: tuple[Match, ...]

    @property
    def label(self) -> str:
        return " x ".join(f"{match.repo.name}/{match.path}" for match in self.matches)

    def has_changed(self) -> bool:
        return any(match.has_changed() for match in self.matches)


def datums_of(spec: Spec, repos: Mapping[str, Snapshot], transform_digest: str) -> list[Datum]:
    matches = {pfs: list(_matches(pfs, repos[pfs.repo])) for pfs in leaves(spec.input)}
    if (count := _count(spec.input, matches)) > MOST_DATUMS:
        raise PmuxError(f"its input makes {count:,} datums, and the limit is {MOST_DATUMS:,}; use a wider glob")
    return [
        Datum(digest_of_words([transform_digest, *(match.digest for match in group)]), group)
        for group in _groups(spec.input, matches)
    ]


def unmatched(spec: Spec, repos: Mapping[str, Snapshot]) -> list[Pfs]:
    return [pfs for pfs in dict.fromkeys(leaves(spec.input)) if not next(_matches(pfs, repos[pfs.repo]), None)]


def _matches(pfs: Pfs, repo: Snapshot) -> Iterator[Match]:
    entries = repo.entries
    if pfs.glob.regex is None:
        if entries:
            yield _match(pfs, repo, "", entries)
        return
    for start, entry in enumerate(entries):
        if pfs.glob.matches(entry.path, entry.digest == FOLDER):
            end, inside = start + 1, f"{entry.path}/"
            while end < len(entries) and entries[end].path.startswith(inside):
                end += 1
            yield _match(pfs, repo, entry.path, entries[start:end])
        elif entry.problem and os.path.isdir(f"{repo.folder}/{entry.path}") and pfs.glob.may_enter(entry.path):
            raise _unreadable(repo, entry)


def _match(pfs: Pfs, repo: Snapshot, path: str, entries: list[Entry]) -> Match:
    for entry in entries:
        if entry.problem:
            raise _unreadable(repo, entry)
    return Match(pfs.name, repo, path, entries, digest_of_words([pfs.name, path, *(e.identity for e in entries)]))


def _unreadable(repo: Snapshot, entry: Entry) -> PmuxError:
    return PmuxError(f"{shown(f'{repo.name}/{entry.path}')}: {entry.problem}")


def _count(input: Pfs | Combination, matches: Mapping[Pfs, list[Match]]) -> int:
    if isinstance(input, Pfs):
        return len(matches[input])
    counts = [_count(part, matches) for part in input.inputs]
    return math.prod(counts) if input.kind == "cross" else sum(counts)


def _groups(input: Pfs | Combination, matches: Mapping[Pfs, list[Match]]) -> list[tuple[Match, ...]]:
    if isinstance(input, Pfs):
        return [(match,) for match in matches[input]]
    if not _count(input, matches):  # one side of an empty cross may be past the limit
        return []
    parts = [_groups(part, matches) for part in input.inputs]
    if input.kind == "union":
        return [group for part in parts for group in part]
    return [sum(groups, ()) for groups in product(*parts)]
