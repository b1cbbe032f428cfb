"""Dask tasks that call the agent, in a form that needs nothing of pmux on the scheduler or the workers."""

import hashlib
import inspect
from collections.abc import Callable
from functools import partial

from pmux.dispatcher import bootstrap
from pmux.dispatcher.dask import agent
from pmux.worker.wire import protocol
from pmux.worker.wire.channel import encode

Ticket = Callable[[], object]

# Source, unlike a pickled function, suits every version of Python. Its digest keeps versions of pmux apart.
_SOURCE = inspect.getsource(agent)
AGENT_MODULE = f"pmux_agent_{hashlib.sha256(_SOURCE.encode()).hexdigest()[:12]}"
_IMPORT = """
import sys, types
if name not in sys.modules:
    module = types.ModuleType(name)
    exec(source, vars(module))
    sys.modules.setdefault(name, module)
"""


def _calling(function: str, *arguments: object) -> Ticket:
    names = {"importing": _IMPORT, "name": AGENT_MODULE, "source": _SOURCE, "arguments": arguments}
    return partial(eval, f"exec(importing) or sys.modules[name].{function}(*arguments)", names)


class Tickets:
    """`python` is empty for each Dask worker's own interpreter."""

    def __init__(self, job: str, python: str, patience: float) -> None:
        records = [(name, value._fields) for name, value in vars(protocol).items() if hasattr(value, "_fields")]
        self._settings = {
            "job": job,
            "python": python,
            "patience": patience,
            "python_options": bootstrap.PYTHON_OPTIONS,
            "marker": bootstrap.MARKER,
            "greeting_size": bootstrap.GREETING_SIZE,
            "records": records,
        }

    def hold(self, key: str, attempt: int) -> Ticket:
        return _calling("hold", self._settings, key, attempt, encode(protocol.Cancel(attempt)))

    def stay(self, key: str) -> Ticket:
        return _calling("stay", key)

    def visit(self, address: str) -> Ticket:
        return _calling("visit", self._settings, address)
