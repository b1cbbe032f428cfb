"""Hosts that cannot see this machine's libraries, and small wheels that stand in for those."""

import os
import sys
import sysconfig
import zipfile
from pathlib import Path

from harness import PROJECT, execute, write
from job_tools import script

SETTINGS = {"PIP_NO_INDEX": "1", "PYTHONDONTWRITEBYTECODE": ""}
VERSIONS = {"isal": "1.7.0", "numpy": "2.0.0", "stringzilla": "4.0.0", "zstandard": "0.23.0"}


class Hosts:
    """Each has a home of its own, bar those whose names differ only after a dot. None has pip."""

    def __init__(self):
        self.top = Path.cwd()
        os.chmod(self.top, 0o755)
        login = f'export HOME={self.top}/home-${{1%.*}}; [ $1 != down ] && mkdir -p $HOME && exec sh -c "$2"'
        python = script("python", f'exec {os.path.realpath(sys.executable)} -S "$@"')
        self.options = [f"--rsh={script('rsh', login)}", f"--python={self.top / python}"]
        # A host that shares this disk would use the dispatcher's site-packages, so the dispatcher has none.
        os.symlink(sysconfig.get_path("platlib"), "libraries")
        paths = [str(PROJECT), f"{self.top}/libraries"]
        self.program = (sys.executable, "-S", "-c", f"import sys; sys.path[:1] = {paths}; import pmux.__main__")

    def pmux(self, *arguments, status=0):
        done = execute(*self.program, *arguments, *self.options, status=status, env=SETTINGS)
        assert b"Traceback" not in done.stderr and b"internal error" not in done.stderr
        return (done.stdout + done.stderr).decode()

    def lib(self, host):
        return self.top / f"home-{host}/.pmux/lib"

    def current(self, host):
        [link] = [path for path in self.lib(host).iterdir() if path.is_symlink()]
        return link.resolve()

    def files(self, host):
        folder = self.current(host)
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wheel(folder, name, version, tag="py3-none-any", code="", extra=None):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"__version__ = {version!r}\n{code}",
        f"{name}/igzip_lib.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    [path] = write({f"{folder}/{name}-{version}-{tag}.whl": ""})
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in (files | (extra or {})).items():
            archive.writestr(member, text)
    return Path(path)


def wheels(folder, numpy="2.0.0", **numpy_settings):
    """The option that names them."""
    for name, version in VERSIONS.items():
        wheel(folder, name, numpy, **numpy_settings) if name == "numpy" else wheel(folder, name, version)
    return f"--wheels={folder}"
