"""Finding programs, and telling whether one is the system's own."""

from __future__ import annotations

import os
from collections.abc import Mapping

SYSTEM_PATH = "/usr/bin:/bin"
_MULTI_CALL = ("busybox", "toybox")  # their options and corner cases are not GNU's


def find_program(name: str, search_path: str) -> str | None:
    if "/" in name:
        return name
    for folder in search_path.split(":"):
        path = os.path.join(folder or ".", name)
        if os.access(path, os.X_OK) and not os.path.isdir(path):
            return path
    return None


def is_standard(name: str, environment: Mapping[str, str]) -> bool:
    if f"BASH_FUNC_{name}%%" in environment or "POSIXLY_CORRECT" in environment:
        return False
    found = find_program(name, environment.get("PATH", SYSTEM_PATH))
    system = find_program(name, SYSTEM_PATH)
    if not found or not system or not os.path.samefile(found, system):
        return False
    for multi_call in _MULTI_CALL:
        other = find_program(multi_call, SYSTEM_PATH)
        if other and os.path.samefile(found, other):
            return False
    return True


def is_compiled(name: str, environment: Mapping[str, str]) -> bool:
    """As against a script or a shell function, which may do anything under a tool's name."""
    path = find_program(name, environment.get("PATH", SYSTEM_PATH))
    if not path or f"BASH_FUNC_{name}%%" in environment:
        return False
    try:
        with open(path, "rb") as program:
            return program.read(4) == b"\x7fELF"
    except OSError:
        return False
