"""Pachyderm's glob patterns."""

import math
import re
from typing import NamedTuple

from wcmatch import glob

LONGEST = 4096
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.CASE
# Escapes and classes, which stay; `**` beside other text in a name; the parenthesis of a capture group.
_DIFFERENCES = re.compile(r"(\\.|\[[^]]+\])|((?<=[^/*])\*{2,}|\*{2,}(?=[^/*]))|(?<![@!?*+])\(")


class Glob(NamedTuple):
    text: str
    regex: re.Pattern[str] | None  # None for the whole repo
    takes_files: bool = True
    takes_folders: bool = True
    depth: float = 0  # the most names in a path that matches

    @classmethod
    def parse(cls, text: str) -> "Glob":
        """Raises ValueError."""
        names = [name for name in text.split("/") if name not in ("", ".")]
        if ".." in names or len(text) > LONGEST:
            raise ValueError(f"a glob cannot have .. in it, or more than {LONGEST} characters")
        if not names:
            return cls(text, None)
        pattern = _DIFFERENCES.sub(lambda match: match[1] or ("{*,*/**/*}" if match[2] else "@("), "/".join(names))
        try:
            regex = re.compile("|".join(glob.translate(pattern, flags=_FLAGS)[0]))
        except Exception as error:  # wcmatch does not export the type of its limit's error
            raise ValueError(f"it is too intricate: {error}") from None
        folders_only = text.endswith("/")
        depth = math.inf if "**" in text else len(names)
        return cls(text, regex, not folders_only, folders_only or not names[-1].endswith("**"), depth)

    def may_enter(self, folder: str) -> bool:
        return folder.count("/") + 1 < self.depth

    def matches(self, path: str, is_folder: bool) -> bool:
        wanted = self.takes_folders if is_folder else self.takes_files
        return bool(wanted and self.regex and self.regex.fullmatch(path))
