"""What a client of the gateway asks for, read from pmux-gw's parameters."""

import contextlib
import os
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from pmux.engine.options import Options
from pmux.errors import UsageError
from pmux.web.joblist import whole_number

_REPEATABLE = ("file", "file-glob", "ship-file")
_SINGLE = ("mapper", "reducer", "num-r", "ff", "storage", "detect-error", "locator-host", "locator-port")


class JobRequest(NamedTuple):
    options: Options
    files: list[str]
    globs: list[str]
    ship_files: list[str]
    waits: bool  # for the job's end, before any of the answer is sent


def read_order(fields: Iterable[tuple[str, str]], server: Options) -> JobRequest:
    """The locator's parameters are ignored: only the server's options say which hosts there are."""
    lists: dict[str, list[str]] = {name: [] for name in _REPEATABLE}
    values: dict[str, str] = {}
    for name, value in fields:
        if name not in _REPEATABLE + _SINGLE and not name.startswith("_"):  # `_=123` defeats caches
            raise UsageError(f"{name[:100]!r} is not a parameter; these are: {', '.join(_SINGLE + _REPEATABLE)}")
        if value and name in lists:
            lists[name].append(value)
        elif value and values.setdefault(name, value) != value:
            raise UsageError(f"{name} can be given only once")
    if "mapper" not in values:
        raise UsageError("mapper is required")
    if not lists["file"] and not lists["file-glob"]:
        raise UsageError("file or file-glob is required")
    options = server._replace(
        mapper=_command(values["mapper"]),
        reducer=_command(values["reducer"]) if "reducer" in values else None,
        num_r=whole_number(values, "num-r", 1) or 1,
        ff=whole_number(values, "ff", server.ff),
        # Files on GlusterFS are found to be so without being told.
        storage="local" if _choice(values, "storage", "glusterfs", "local") == "local" else server.storage,
        expand_glob=True,
    )
    options.check()
    waits = _choice(values, "detect-error", "off", "on") == "on"
    return JobRequest(options, lists["file"], lists["file-glob"], lists["ship-file"], waits)


def _command(text: str) -> str:
    """pmux-gw put the text into a command line as it was, so its clients quote a command of several words."""
    if text[0] in "'\"" and text[-1] == text[0]:
        with contextlib.suppress(ValueError):
            [word] = shlex.split(text)
            if not os.path.exists(word):
                return word
    return text


def _choice(values: dict[str, str], name: str, *choices: str) -> str:
    if (text := values.get(name, choices[0])) not in choices:
        raise UsageError(f"{name} takes {' or '.join(choices)}")
    return text
