"""The optional libraries, imported late and only if they are new enough."""

from __future__ import annotations

import os
import sys
from _thread import allocate_lock
from functools import cache
from types import ModuleType

_OLDEST = {
    "isal": (1, 7),
    "numpy": (2, 0),
    "stringzilla": (4, 0),
    "zstandard": (0, 23),
}
REQUIREMENTS = tuple(f"{name}>={major}.{minor}" for name, (major, minor) in _OLDEST.items())
MODULES = (*_OLDEST, "isal.igzip_lib")  # importing these runs some of every library's compiled code

# There is already a process for each core, and a pool of threads would not survive a fork.
_ONE_THREAD = {"numpy": ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")}

_loaded: dict[str, ModuleType | None] = {}
_importing = allocate_lock()


@cache
def installed(name: str) -> bool:
    """Whether a package can be found, without importing it."""
    from importlib.util import find_spec

    return find_spec(name) is not None


def available() -> bool:
    return all(map(installed, _OLDEST))


def is_loaded(name: str) -> bool:
    return _loaded.get(name) is not None


def load(name: str) -> ModuleType | None:
    """A library or one of its modules, or None if it is missing, broken or too old."""
    if name not in _loaded:
        with _importing:
            _loaded[name] = _import(name)
    return _loaded[name]


def _import(name: str) -> ModuleType | None:
    package_name = name.partition(".")[0]
    if package_name == "numpy" and (sys.byteorder != "little" or sys.maxsize < 1 << 32):
        return None  # the stages read text, and their own indices, as little-endian 64-bit words
    environment = dict(os.environ)
    os.environ.update(dict.fromkeys(_ONE_THREAD.get(package_name, ()), "1"))
    try:
        package = __import__(name)
        if tuple(map(int, package.__version__.split(".")[:2])) < _OLDEST[package_name]:
            return None
        return sys.modules[name]
    except Exception:  # a wheel built for another system can fail in any way
        return None
    finally:
        # Commands inherit the environment, and libraries add to it too.
        for added in os.environ.keys() - environment.keys():
            del os.environ[added]
        os.environ.update(environment.items() - os.environ.items())
