"""What a job's kept results depend on: its settings, its shipped files, and the files and variables that it names."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Sequence

from pmux.engine.environment import Shipment, ship_messages
from pmux.engine.session import Session
from pmux.plan.mentions import Mentions, in_code, in_text, joined, with_functions
from pmux.worker.files.dependencies import Mark, digest, paths
from pmux.worker.files.identity import content_mark, is_aged, signature_of
from pmux.worker.wire.steps import Command

__all__ = ["Mark", "content_mark", "digest", "is_aged", "paths", "signature_of"]  # the worker's, for front ends
_LONGEST_SCRIPT = 1 << 16
_MOST_SCRIPTS = 32
_SCRIPT_ENDINGS = (".sh", ".bash", ".awk", ".sed", ".jq", ".py", ".pl", ".rb", ".js", ".R")


def fingerprint(settings: object, shipments: Sequence[Shipment], by_name: bool = True) -> str:
    """Followers' states hold it, so the same arguments must always give the same."""
    hasher = hashlib.sha256(ascii(_plain(settings)).encode())
    for name, _, data in ship_messages(shipments):
        hasher.update(os.fsencode(name) + data if by_name else data)
    return hasher.hexdigest()


def _plain(value: object) -> object:
    """With no class's name in its text, and no order that depends on how it was built."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return [(name, _plain(value[name])) for name in sorted(value)]
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, frozenset):
        return sorted(value)
    assert isinstance(value, str | bytes | int | float | None)
    return value


def mentioned_by(steps: Iterable[object], session: Session) -> Mentions:
    """Scripts are read as this machine has them. Shipped files are left out, since their text is known here."""
    shipped = {shipment.name: shipment.path for shipment in session.shipments}
    environment = {**os.environ, **session.variables}
    found = [with_functions(in_text(step.script), environment) for step in steps if isinstance(step, Command)]
    seen: set[str] = set()
    for mentions in found:
        for name in mentions.files:
            copy = shipped.get(os.path.normpath(name))
            for path in [copy] if copy else paths(name, environment):
                if path not in seen and len(seen) < _MOST_SCRIPTS and is_script(path):
                    seen.add(path)
                    found.append(with_functions(_in_script(path), environment))
    files, variables = joined(found)
    return Mentions(tuple(name for name in files if os.path.normpath(name) not in shipped), variables)


def is_script(path: str) -> bool:
    return path.endswith(_SCRIPT_ENDINGS) or start_of(path, 2) == "#!"


def start_of(path: str, size: int) -> str:
    """Empty if it cannot be read."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read(size))
    return ""


def _in_script(path: str) -> Mentions:
    text = start_of(path, _LONGEST_SCRIPT)
    is_shell = re.match(r"#!.*\b(?:ba|da|k|z)?sh\b", text) or path.endswith((".sh", ".bash"))
    return in_text(text) if is_shell else in_code(text)
