"""The variables and files that every host is given."""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pmux.errors import PmuxError, UsageError
from pmux.worker.process.locales import CATEGORIES, MISSING, NAMING, chosen, is_locale_variable, look_up
from pmux.worker.stages.stream import BLOCK_SIZE
from pmux.worker.wire.protocol import Ship

_COERCED = ("C.UTF-8", "C.utf8", "UTF-8")  # Python sets LC_CTYPE to one of these when it starts in the C locale


def passed_variables(settings: Sequence[str]) -> dict[str, str]:
    variables = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not (name.isascii() and name.isidentifier()):
            raise UsageError("--env takes NAME or NAME=VALUE, where NAME has only letters, digits and _")
        if not equals and name not in os.environ:
            raise UsageError(f"--env {name}: there is no such variable")
        variables[name] = value if equals else os.environ[name]
    return variables


def callers_locale() -> dict[str, str]:
    """The locale's variables, as the caller's shell has them."""
    variables = {name: value for name, value in os.environ.items() if is_locale_variable(name)}
    if variables.get("LC_CTYPE") in _COERCED and not variables.get("LC_ALL"):
        with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as original:
            found = (entry for entry in original.read().split(b"\0") if entry.startswith(b"LC_CTYPE="))
            variables["LC_CTYPE"] = os.fsdecode(next(found, b"").partition(b"=")[2])
    return {name: value for name, value in variables.items() if value}


def job_variables(passed: Mapping[str, str]) -> dict[str, str]:
    """All that the hosts are given. A locale that is not installed here must take no effect there either."""
    variables = {**callers_locale(), **passed}
    for variable, name in variables.items():
        if variable in NAMING and name and look_up(name) is None:
            variables[variable] = "C" if variable == "LC_ALL" else MISSING + name  # bash would complain of LC_ALL
    return variables


def locale_names(variables: Mapping[str, str]) -> dict[str, str]:
    """Each category's locale, spelt in one way."""
    spelt = {name: chosen(variables, name).replace("POSIX", "C").partition(".") for name in CATEGORIES}
    return {name: place + dot + coding.lower().replace("-", "") for name, (place, dot, coding) in spelt.items()}


class Shipment(NamedTuple):
    name: str  # within the commands' working folder
    path: str
    mode: int
    size: int


def shipments(paths: Sequence[str]) -> list[Shipment]:
    found: dict[str, Shipment] = {}
    for path in map(os.path.abspath, paths):
        try:
            for shipment in _files_under(path, os.path.basename(path)):
                if found.setdefault(shipment.name, shipment).path != shipment.path:
                    raise UsageError(f"--file: two files are named {shipment.name}")
        except OSError as error:
            raise PmuxError(f"--file {error.filename}: {error.strerror}") from None
    return list(found.values())


def _files_under(path: str, name: str) -> Iterator[Shipment]:
    facts = os.stat(path)
    if stat.S_ISDIR(facts.st_mode):
        for entry in sorted(os.listdir(path)):
            yield from _files_under(os.path.join(path, entry), os.path.join(name, entry))
    elif stat.S_ISREG(facts.st_mode):
        open(path, "rb").close()
        yield Shipment(name, path, facts.st_mode & 0o700, facts.st_size)
    else:
        raise UsageError(f"--file {path}: not a regular file or a folder")


def ship_messages(files: Sequence[Shipment]) -> Iterator[Ship]:
    for name, path, mode, _ in files:
        yield Ship(name, mode, b"")
        try:
            with open(path, "rb") as file:
                while data := file.read(BLOCK_SIZE):
                    yield Ship(name, mode, data)
        except OSError as error:
            raise PmuxError(f"--file {path}: {error.strerror}") from None
