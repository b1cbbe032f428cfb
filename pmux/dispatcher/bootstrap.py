"""Starting a worker in a bare interpreter, by sending it the worker's code."""

import marshal
import os
import zlib
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER

import pmux.worker
from pmux.worker.wire.channel import HEADER_SIZE, framed

# Whatever a login script prints comes before this, and is dropped. The interpreter's magic number follows.
MARKER = b"\npmux-worker:"
GREETING_SIZE = len(MARKER) + 2 * len(MAGIC_NUMBER)

# One line with no quote but `"` and no backslash, so that any login shell passes it through.
STARTER = ";".join(
    [
        "import sys,os,marshal",
        'sys.version_info<(3,9) and sys.exit("pmux needs Python 3.9 or newer, not "+sys.version.split()[0])',
        "sys.path[:]=filter(None,sys.path)",
        "from importlib.util import MAGIC_NUMBER as m",
        f'os.write(1,bytes([10])+b"{MARKER[1:].decode()}"+m.hex().encode())',
        'r=lambda n:b"".join(iter(lambda left=[n]:(lambda d:(left.append(left.pop()-len(d)),d)[1])'
        '(os.read(0,left[0])),b""))',
        f'n=int.from_bytes(r({HEADER_SIZE}),"big")',
        "n or sys.exit()",
        "s,c=marshal.loads(r(n))",
        "exec(s)",
        "start(c)",
    ]
)
PYTHON_OPTIONS = ("-X", "utf8", "-c", STARTER)


def remote_command(python: str) -> str:
    """One plain command: a restricted shell refuses `exec`."""
    import shlex

    program = f"~/{shlex.quote(python[2:])}" if python.startswith("~/") else shlex.quote(python)
    return f"{program} {shlex.join(PYTHON_OPTIONS)}"


def payload(greeting: bytes, is_far: bool) -> bytes:
    return _payload(greeting[len(MARKER) :] == MAGIC_NUMBER.hex().encode(), is_far)


def prepare_payload() -> None:
    """For hosts with this machine's Python, while they are being reached."""
    _payload(True, True)


@cache
def _payload(compiled: bool, compressed: bool) -> bytes:
    top = os.path.dirname(pmux.worker.__file__)
    modules: dict[str, tuple[bool, str | bytes]] = {"pmux": (True, "")}
    for folder, _, files in os.walk(top):
        package = "pmux.worker" + folder[len(top) :].replace("/", ".")
        for file in files:
            if file.endswith(".py"):
                name = package if file == "__init__.py" else f"{package}.{file[:-3]}"
                loader = SourceFileLoader(name, os.path.join(folder, file))
                code = marshal.dumps(loader.get_code(name)) if compiled else loader.get_source(name) or ""
                modules[name] = name == package, code
    source = SourceFileLoader("loader", os.path.join(top, "process/loader.py")).get_source("loader")
    packed = zlib.compress(marshal.dumps(modules, 2), int(compressed))
    return framed(marshal.dumps((source, packed), 2))
