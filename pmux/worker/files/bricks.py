"""What a brick holds. One listing costs less than asking the mount where each of many files is."""

from __future__ import annotations

import contextlib
import os
import stat
from itertools import islice

Stamp = tuple[int, int]  # a file's size and mtime


def list_brick(context: object, folders: dict[str, int]) -> dict[str, dict[str, Stamp]]:
    """The whole files among so many of the first entries of each folder."""
    found: dict[str, dict[str, Stamp]] = {folder: {} for folder in folders}
    for folder, most in folders.items():
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, most):
                facts = entry.stat(follow_symlinks=False)
                if stat.S_ISREG(facts.st_mode) and not facts.st_mode & stat.S_ISVTX:  # which marks a pointer
                    found[folder][entry.name] = facts.st_size, facts.st_mtime_ns
    return found
