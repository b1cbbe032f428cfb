"""Which host keys the built-in client trusts: none that OpenSSH would refuse.

asyncssh's own rules are looser. It takes `UserKnownHostsFile none` as trust in all, trusts a key that is known only
for the host's address, and passes over the system's files and the keywords that it lacks.
"""

import base64
import contextlib
import hmac
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import asyncssh
from asyncssh.config import SSHClientConfig

from pmux.dispatcher.openssh_home import SYSTEM_FOLDER

_DEFAULT_FILES = {
    "UserKnownHostsFile": ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"],
    "GlobalKnownHostsFile": [f"{SYSTEM_FOLDER}/ssh_known_hosts", f"{SYSTEM_FOLDER}/ssh_known_hosts2"],
}


def _include(config: Any, keyword: str, patterns: list[str]) -> None:
    if config._path.is_relative_to(SYSTEM_FOLDER):
        patterns[:] = (os.path.join(SYSTEM_FOLDER, pattern) for pattern in patterns)
    config._include(keyword, patterns)


def _keep_text(config: Any, keyword: str, words: list[str]) -> None:
    config._set_string(keyword, [" ".join(words)])
    words.clear()


# asyncssh has no public way to learn a keyword.
SSHClientConfig._handlers["include"] = ("Include", _include)
for _keyword in ("CheckHostIP", "KnownHostsCommand", "ProxyCommand", "RevokedHostKeys"):
    SSHClientConfig._handlers[_keyword.lower()] = (_keyword, _keep_text)


def config_files() -> list[str]:
    files = (os.path.expanduser("~/.ssh/config"), f"{SYSTEM_FOLDER}/ssh_config")
    return [file for file in files if os.access(file, os.R_OK)]


class Keys(NamedTuple):
    trusted: list[asyncssh.SSHKey]
    authorities: list[asyncssh.SSHKey]
    revoked: list[asyncssh.SSHKey]


class HostKeys:
    def __init__(self, config: Any) -> None:
        if config.get("KnownHostsCommand"):
            raise ValueError("its host key cannot be checked against KnownHostsCommand")
        self._has_alias = bool(config.get("HostKeyAlias"))
        self._checks_address = (config.get("CheckHostIP") or "").lower() in ("yes", "true")
        self._revoked = _revoked_keys(path) if (path := config.get("RevokedHostKeys")) else []
        self._lines: list[str] = []
        for keyword, default in _DEFAULT_FILES.items():
            for file in config.get(keyword, default):
                with contextlib.suppress(OSError):
                    self._lines += _lines(file)

    def match(self, host: str, address: str, port: int | None) -> Keys:
        keys = self._find(host.lower(), None if self._has_alias else port)
        if self._checks_address and address:
            by_address = self._find(address, port)
            keys.revoked.extend(by_address.revoked)
            if by_address.trusted:
                keys.trusted[:] = (key for key in keys.trusted if key in by_address.trusted)
        keys.revoked.extend(self._revoked)
        return keys

    def _find(self, host: str, port: int | None) -> Keys:
        plain = self._named(host)
        if not port:
            return plain
        exact = self._named(f"[{host}]:{port}")
        return (exact if exact.trusted or exact.authorities else plain)._replace(revoked=exact.revoked + plain.revoked)

    def _named(self, name: str) -> Keys:
        keys = Keys([], [], [])
        lists = {"": keys.trusted, "@cert-authority": keys.authorities, "@revoked": keys.revoked}
        for line in self._lines:
            with contextlib.suppress(ValueError, KeyError):  # a malformed line spoils no other
                marker, patterns, kind, key, *_ = line.split() if line[0] == "@" else ["", *line.split()]
                if _is_named(name, patterns):
                    lists[marker].append(_public_key(f"{kind} {key}"))
        return keys


def _lines(path: str) -> Iterator[str]:
    with open(os.path.expanduser(path), encoding="latin-1", newline="\n") as file:
        yield from (text for line in file if (text := line.strip()) and text[0] != "#")


def _is_named(name: str, patterns: str) -> bool:
    if patterns.startswith("|1|"):
        salt, digest = map(base64.b64decode, patterns[3:].split("|"))
        return hmac.digest(salt, name.encode(), "sha1") == digest
    matches = [p for p in patterns.lower().split(",") if _fits(name, p.removeprefix("!"))]
    return bool(matches) and not any(pattern.startswith("!") for pattern in matches)


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]")) if "*" in pattern or "?" in pattern else name == pattern


def _public_key(text: str) -> asyncssh.SSHKey:
    if "-cert-" in text.split()[0]:
        return asyncssh.import_certificate(text).key
    return asyncssh.import_public_key(text)


def _revoked_keys(path: str) -> list[asyncssh.SSHKey]:
    try:
        return [_public_key(line) for line in _lines(path)]
    except (OSError, ValueError):
        raise ValueError(f"its host key cannot be checked: RevokedHostKeys {path} is not a list of keys") from None
