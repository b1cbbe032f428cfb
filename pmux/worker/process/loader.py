"""The first code to run on a host: it imports the rest of the worker from the connection, and starts it."""

from __future__ import annotations

import gc
import importlib
import marshal
import os
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Sent:
    """An importer for modules that came as (is a package, source or compiled code)."""

    def __init__(self, modules: dict[str, tuple[bool, str | bytes]]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return ModuleSpec(name, self, is_package=self._modules[name][0])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        code = self._modules[module.__name__][1]
        runnable = marshal.loads(code) if isinstance(code, bytes) else compile(code, module.__name__, "exec")
        exec(runnable, vars(module))


def start(packed: bytes) -> None:
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    sys.meta_path.insert(0, _Sent(marshal.loads(zlib.decompress(packed))))
    # The protocol leaves descriptors 0 and 1, where a stray print or a command could reach it.
    read_fd, write_fd = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    importlib.import_module("pmux.worker.process.supervisor").serve(read_fd, write_fd)
    os._exit(0)
