"""The server's users, kept as names and Argon2id hashes in a private file."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator

from argon2 import PasswordHasher

from pmux.engine.kit import Draft
from pmux.errors import PmuxError, UsageError

FORMAT = 1
MOST_PASSWORD_BYTES = 1024
HASHER = PasswordHasher(time_cost=3, memory_cost=19 << 10, parallelism=1)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.@+-]{0,127}", name):
        raise UsageError(f"{name!r} cannot be a user's name: it takes up to 128 letters, digits and . _ @ + -")


class Users:
    def __init__(self, root_dir: str) -> None:
        self.path = os.path.join(os.path.abspath(os.path.expanduser(root_dir)), "users.json")
        self._version: tuple[int, int, int] | None = None
        self._hashes: dict[str, str] = {}

    def hashes(self) -> dict[str, str]:
        """As the file has them now, so that a running server follows changes."""
        try:
            facts = os.stat(self.path)
        except FileNotFoundError:
            return {}
        if (version := (facts.st_ino, facts.st_size, facts.st_ctime_ns)) != self._version:
            self._hashes, self._version = self._read(), version
        return self._hashes

    def add(self, name: str, password: bytes) -> None:
        check_name(name)
        if not 0 < len(password) <= MOST_PASSWORD_BYTES:
            raise UsageError(f"the password must have between 1 and {MOST_PASSWORD_BYTES} bytes")
        hashed = HASHER.hash(password)
        with self._editing() as hashes:
            hashes[name] = hashed

    def remove(self, name: str) -> None:
        with self._editing() as hashes:
            if not hashes.pop(name, None):
                raise PmuxError(f"there is no user {name!r} in {self.path}")

    def _read(self) -> dict[str, str]:
        try:
            with open(self.path, "rb") as file:
                content = json.load(file)
            if content["format"] > FORMAT:
                raise PmuxError(f"{self.path} is from a newer pmux")
            return {name: str(hashed) for name, hashed in content["users"].items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise PmuxError(f"{self.path} is damaged: remove it, and add the users again") from None

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, str]]:
        os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
        with open(os.open(f"{self.path}.lock", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            hashes = dict(self.hashes())
            yield hashes
            with contextlib.closing(Draft(self.path, 0o600)) as draft:
                draft.write(json.dumps({"format": FORMAT, "users": hashes}, indent=1).encode() + b"\n")
                draft.commit(durable=True)
