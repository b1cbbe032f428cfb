"""Locale variables, and which locales this machine has."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

_TOPICS = "CTYPE COLLATE NUMERIC TIME MESSAGES MONETARY PAPER NAME ADDRESS TELEPHONE MEASUREMENT IDENTIFICATION"
CATEGORIES = tuple(f"LC_{topic}" for topic in _TOPICS.split())
NAMING = ("LC_ALL", *CATEGORIES, "LANG")  # the variables whose values are the names of locales
PLAIN = ("C", "POSIX")
C_UTF8 = "C.UTF-8"
MISSING = "missing-"  # before the name of a locale that the caller lacks, so that no host finds it either


class Numbers(NamedTuple):
    point: str = "."
    thousands: str = ""


def is_locale_variable(name: str) -> bool:
    return name in NAMING or name == "LANGUAGE"


def chosen(variables: Mapping[str, str], category: str) -> str:
    return variables.get("LC_ALL") or variables.get(category) or variables.get("LANG") or "C"


def is_utf8(name: str) -> bool:
    return name.partition(".")[2].partition("@")[0].lower().replace("-", "") == "utf8"


def sorts_by_bytes(name: str) -> bool:
    return name in PLAIN or (name.startswith("C.") and is_utf8(name))


@cache
def look_up(name: str) -> Numbers | None:
    """How a locale writes numbers; None if it is not installed."""
    if name in PLAIN:
        return Numbers()
    import locale

    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, name)
        found = locale.localeconv()
        return Numbers(found["decimal_point"], found["thousands_sep"])
    except (locale.Error, ValueError):
        return None
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def glibc_version() -> tuple[int, ...]:
    """Empty for any other C library."""
    try:
        return tuple(map(int, (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2].split(".")[:2]))
    except (ValueError, OSError):
        return ()


def is_lacking(name: str) -> bool:
    """Whether the caller has this locale and this host has not. musl accepts any name, and sorts by bytes."""
    if not name or name.startswith(MISSING):
        return False
    return look_up(name) is None or not (sorts_by_bytes(name) or glibc_version())


def stand_ins(variables: Mapping[str, str]) -> dict[str, str]:
    """New values for the variables that name a locale which this host lacks."""
    return {
        variable: C_UTF8 if is_utf8(name) and not is_lacking(C_UTF8) else "C"
        for variable, name in variables.items()
        if variable in NAMING and is_lacking(name)
    }
