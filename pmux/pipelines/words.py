"""What a transform's text says of files."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping

from pmux.pipelines.spec import Transform
from pmux.plan import mentions
from pmux.worker.files.dependencies import paths

_PATH = r"[\w./+@%~-]+"
_LONGEST_SCRIPT = 1 << 20
_MOST_PATHS = 5000
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".pl", ".rb", ".js", ".awk", ".R")


def mentions_of(transform: Transform) -> mentions.Mentions:
    stdin = "\n".join(transform.stdin)
    found = [mentions.in_argv(transform.cmd), mentions.in_text(stdin), mentions.in_code(stdin)]
    return mentions.joined([*found, *(mentions.in_argv([value]) for value in transform.env.values())])


def files_named(transform: Transform, environment: Mapping[str, str]) -> list[str]:
    """Those that it may read, as the caller sees them. Its own scratch files are not among them."""
    scratch = set(map(os.path.abspath, redirected_to([*transform.cmd, *transform.stdin])))
    named = {path for name in mentions_of(transform).files for path in paths(name, {**environment, **transform.env})}
    return sorted(path for path in named if os.path.abspath(path) not in scratch and not path.startswith("/pfs/"))


def texts_of(transform: Transform, environment: Mapping[str, str]) -> list[str]:
    """Its own, and those of the scripts that it names."""
    texts = [*transform.cmd, *transform.stdin, *transform.env.values()]
    for path in files_named(transform, environment):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            data = file.read(_LONGEST_SCRIPT)
            if b"\0" not in data and (data[:2] == b"#!" or path.endswith(_SCRIPT_ENDINGS) or path in transform.cmd):
                texts.append(os.fsdecode(data))
    return texts


def paths_in(texts: Iterable[str]) -> list[str]:
    """Every word that could be one."""
    words = dict.fromkeys(word for text in texts for word in re.findall(_PATH, text) if len(word) < 1024)
    return list(words)[:_MOST_PATHS]


def redirected_to(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(rf"""(?<![-=<])>\|?[ \t]*["']?({_PATH})(?![\w$])""", text)}
