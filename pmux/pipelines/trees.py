"""Walking, reading and removing folders of any depth."""

import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pmux.engine.kit import BLOCK_SIZE, outages


class TreeItem(NamedTuple):
    path: str  # within the tree
    facts: os.stat_result | None  # of what a link leads to
    problem: str = ""  # why it is neither a file nor a folder that can be listed
    through_link: bool = False


def walk(top: str) -> Iterator[TreeItem]:
    """In name order, a folder just before what it holds. Links are followed.

    It ends with OSError if a stopped brick may have hidden a part of the tree.
    """
    facts = os.stat(top)
    devices = {facts.st_dev: top}
    trail = [("", (facts.st_dev, facts.st_ino), False, _entries(top))]
    while trail:
        prefix, _, through_link, entries = trail[-1]
        if (entry := next(entries, None)) is None:
            trail.pop()
            continue
        path = prefix + entry.name
        try:
            facts = entry.stat()
            devices.setdefault(facts.st_dev, entry.path)
            through_link |= entry.is_symlink()
            if stat.S_ISDIR(facts.st_mode):
                identity = facts.st_dev, facts.st_ino
                if through_link and any(identity == above[1] for above in trail):
                    raise OSError(0, "it leads back to a folder that holds it")
                trail.append((f"{path}/", identity, through_link, _entries(entry.path)))
            elif not stat.S_ISREG(facts.st_mode):
                raise OSError(0, "it is not a regular file or a folder")
        except OSError as error:
            yield TreeItem(path, None, str(error.strerror))
        else:
            yield TreeItem(path, facts, "", through_link)
    for name, why in outages(devices):
        raise OSError(0, why, name)


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return iter(sorted(entries, key=lambda entry: os.fsencode(entry.name)))


def blocks_of(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while block := file.read(BLOCK_SIZE):
            yield block


def write_new(path: str, blocks: Iterable[bytes], mode: int) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.writelines(blocks)


def digest_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


def digest_of_words(words: Iterable[str]) -> str:
    return digest_of([os.fsencode("\0".join(words))])


def remove(folder: str) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # a command may leave folders that are read-only, or too deep for Python
        if os.path.lexists(folder):
            script = '[ -L "$1" ] || chmod -R u+rwx -- "$1"; rm -rf -- "$1"'
            subprocess.run(["sh", "-c", script, "sh", folder], stderr=subprocess.DEVNULL)
