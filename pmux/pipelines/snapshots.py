"""What a repo holds now. A file is read again only if its size, times or inode have changed."""

import os
import stat
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pmux.engine.fingerprint import is_aged, signature_of
from pmux.pipelines.trees import TreeItem, blocks_of, digest_of, digest_of_words, walk

FOLDER = "/"  # in place of a digest

Digests = Mapping[str, tuple[str, str]]  # by path: a signature, and the digest that the file had then


class Entry(NamedTuple):
    path: str
    digest: str
    size: int = 0
    mode: int = 0
    signature: str = ""
    problem: str = ""  # it matters only if a datum holds the entry

    @property
    def identity(self) -> str:
        return f"{self.path}\0{self.digest}{'x' * bool(self.mode & stat.S_IXUSR)}"


class Snapshot(NamedTuple):
    name: str
    folder: str
    entries: list[Entry]  # in the order of `walk`
    version: str
    is_output: bool  # its versions share files by hard links


def version_of(entries: Iterable[Entry]) -> str:
    return digest_of_words(sorted(entry.identity for entry in entries))[:12]


def scan(name: str, folder: str, is_output: bool, known: Digests, now: int) -> tuple[Snapshot, Digests]:
    """Also gives what to pass as `known` next time. `now` is by the file system's clock."""
    entries = []
    settled = {}
    for node in walk(folder):
        entry = _entry(node, folder, is_output, known)
        entries.append(entry)
        seen = entry.signature, entry.digest
        if node.facts and entry.signature and (is_aged(node.facts, now) or known.get(entry.path) == seen):
            settled[entry.path] = seen
    return Snapshot(name, folder, entries, version_of(entries), is_output), settled


def _entry(node: TreeItem, folder: str, is_output: bool, known: Digests) -> Entry:
    if node.facts is None:
        return Entry(node.path, "", problem=node.problem)
    if stat.S_ISDIR(node.facts.st_mode):
        return Entry(node.path, FOLDER)
    signature = signature_of(node.facts, is_output)
    known_signature, digest = known.get(node.path, ("", ""))
    try:
        if signature != known_signature:
            digest = digest_of(blocks_of(f"{folder}/{node.path}"))
    except OSError as error:
        return Entry(node.path, "", problem=str(error.strerror))
    return Entry(node.path, digest, node.facts.st_size, node.facts.st_mode & 0o777, signature)


def signatures(top: str, is_output: bool = False) -> dict[str, str]:
    """Of a file, under the name "", or of all that a folder holds. No file is read."""
    try:
        if not stat.S_ISDIR((facts := os.stat(top)).st_mode):
            return {"": signature_of(facts, is_output)}
        return {
            path: signature_of(facts, is_output) if facts and stat.S_ISREG(facts.st_mode) else problem
            for path, facts, problem, _ in walk(top)
        }
    except OSError as error:
        return {"": str(error.strerror)}
