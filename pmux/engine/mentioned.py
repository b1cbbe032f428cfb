"""The files and variables that a job's commands name, with those that their scripts name in turn."""

import contextlib
import os
import re
from collections.abc import Iterable

from pmux.engine.session import Session
from pmux.plan.mentions import Mentions, in_code, in_text, joined
from pmux.worker.files.dependencies import paths
from pmux.worker.wire.steps import Command

_LONGEST_SCRIPT = 1 << 16
_MOST_SCRIPTS = 32


def mentioned_by(steps: Iterable[object], session: Session) -> Mentions:
    """Scripts are read as this machine has them. Shipped files are left out, since their text is known here."""
    shipped = {shipment.name: shipment.path for shipment in session.shipments}
    environment = {**os.environ, **session.variables}
    found = [in_text(step.script) for step in steps if isinstance(step, Command)]
    seen: set[str] = set()
    for mentions in found:
        for name in mentions.files:
            copy = shipped.get(os.path.normpath(name))
            for path in [copy] if copy else paths(name, environment):
                if path not in seen and len(seen) < _MOST_SCRIPTS and is_script(path):
                    seen.add(path)
                    found.append(_in_script(path))
    files, variables = joined(found)
    return Mentions(tuple(name for name in files if os.path.normpath(name) not in shipped), variables)


def is_script(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if file.read(2) == b"#!":
            return True
    return path.endswith((".sh", ".bash", ".awk", ".sed", ".jq", ".py", ".pl", ".rb", ".js"))


def _in_script(path: str) -> Mentions:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        text = os.fsdecode(file.read(_LONGEST_SCRIPT))
        if re.match(r"#!.*\b(?:ba|da|k|z)?sh\b", text) or path.endswith((".sh", ".bash")):
            return in_text(text)
        return in_code(text)
    return Mentions()
