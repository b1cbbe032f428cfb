"""What `ssh -vG` says of a host, and whether it would say the same of every host."""

import re
from collections.abc import Set

Settings = dict[str, list[str]]

_READING = "debug1: Reading configuration data "
_EVERY_HOST = (["host", "*"], ["match", "all"], ["match", "final", "all"])


def parse_settings(printed: str) -> Settings:
    settings: Settings = {}
    for line in printed.splitlines():
        keyword, _, value = line.partition(" ")
        settings.setdefault(keyword, []).append(value)
    return settings


def same_for_all_hosts(keywords: Set[str], log: str) -> bool:
    """True only if the files that ssh read plainly set none of these by host. That saves asking about each."""
    files = [line.removeprefix(_READING) for line in log.splitlines() if line.startswith(_READING)]
    try:
        return bool(files) and not any(_varies(keywords | {"include"}, file) for file in files)
    except OSError:
        return False


def _varies(keywords: Set[str], path: str) -> bool:
    conditional = False
    with open(path, encoding="latin-1") as file:
        for line in file:
            words = re.findall(r'[^\s="]+', line.lower()) or [""]
            if words[0] in ("host", "match"):
                conditional = words not in _EVERY_HOST
            elif words[0] in keywords and (conditional or "%" in line):
                return True
    return False
