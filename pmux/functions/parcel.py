"""Sending users' functions to the hosts, with the code that runs them."""

import contextlib
import io
import linecache
import marshal
import os
import pickle
import shlex
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

import pmux
from pmux.engine.job import Job
from pmux.engine.kit import LOCAL, Input, Place, reported_failure, working_folder
from pmux.engine.options import Options
from pmux.errors import PmuxError, UsageError
from pmux.functions.hosted import start
from pmux.functions.hosted.roles import Origin
from pmux.plan.steps import Command, Intake, NamePython, Program, RaiseReported, Step

_FOLDER = "pmux-python"
_SHIPPED_PARCEL = f"{_FOLDER}/job.pickle"
_MARSHAL_VERSION = 2 if marshal.version < 5 else marshal.version  # 2 gives stable bytes, but has no slices
_PACKAGE = Path(pmux.__file__).parent
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def python_steps(role: str, *numbers: int, saved: str = "", title: str = "your Python code") -> tuple[Step, ...]:
    """They do a task's part in the work of the parcel that the job ships, or of the one whose `data` is in `saved`.

    `role` is `MODULE:FUNCTION`, so that only the hosts need import it. It is given a `Task`, and the numbers.
    """
    words = (sys.implementation.cache_tag, saved or _SHIPPED_PARCEL, role, *map(str, numbers))
    if saved:  # on this machine, so no shell need find the interpreter
        argv = (sys.executable, start.__file__, *words)
        return Command(title, shlex.join(argv), argv, frozenset({start.DONE})), RaiseReported()
    script = f'IFS= read -r python && exec "$python" -X utf8 {_FOLDER}/pmux/functions/hosted/start.py {" ".join(words)}'
    return NamePython(), Command(title, script, ok=frozenset({start.DONE})), RaiseReported()


class Parcel:
    """Some work that holds users' functions, pickled."""

    def __init__(self, work: object, options: Options, copies_modules: bool = True) -> None:
        body = io.BytesIO()
        with _users_modules_by_value() if copies_modules else contextlib.nullcontext():
            pickler = _Pickler(body)
            try:
                pickler.dump(work)
                self.classes = list(pickler.classes)  # users' own, which results may hold
                pickler.dump(self.classes)
            except Exception as error:
                raise UsageError(f"your functions hold something that cannot be sent to a host: {error}") from None
        folder = "" if options.ship_files else working_folder()
        module_path = list(map(os.path.abspath, sys.path))
        origin = Origin(folder, os.uname().nodename, module_path, copies_modules, pickler.sources)
        self.data = pickle.dumps(origin) + body.getvalue()
        self._options = options

    @contextlib.contextmanager
    def shipped(self) -> Iterator[Options]:
        """The options of a job that takes it to every host."""
        with tempfile.TemporaryDirectory(prefix="pmux-") as top:
            folder = Path(top, _FOLDER)
            _link_sources(_PACKAGE / "worker", folder / "pmux/worker")
            _link_sources(Path(cloudpickle.__file__).parent, folder / "cloudpickle")
            (folder / "pmux/__init__.py").touch()
            for hosted in _PACKAGE.glob("*/hosted"):
                _link_sources(hosted, folder / "pmux" / hosted.parent.name / "hosted")
                (folder / "pmux" / hosted.parent.name / "__init__.py").touch()
            Path(top, _SHIPPED_PARCEL).write_bytes(self.data)
            yield self._options._replace(ship_files=(*self._options.ship_files, str(folder)))


def check_function(method: str, function: object) -> None:
    if not callable(function):
        raise UsageError(f"{method} takes a function, not {function!r:.80}")


def check_hosts(job: Job, inputs: Sequence[Input]) -> None:
    """Fail now if a host that may get work cannot load the functions. One that is down is left to the job."""
    hosts = [host for host in job.session.hosts_for(inputs) if host != LOCAL]
    replies = job.session.ask((host, "", ()) for host in hosts) if hosts else []
    hosts = [host for host, reply in zip(hosts, replies, strict=True) if not reply.error]
    nothing = [Input("(check)", os.devnull, 0, place=Place((host,), ("",), shared=False)) for host in hosts]
    program = Program(Intake(direct=False), python_steps("pmux.functions.hosted.roles:load_only")[:-1])
    for host, answer in zip(hosts, job.probe(nothing, program, "load the functions on each host"), strict=True):
        if answer:
            raise PmuxError(f"{host} {reported_failure(answer)}")


def _link_sources(source: Path, target: Path) -> None:
    for path in source.rglob("*.py"):
        link = target / path.relative_to(source)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)


def _is_users(path: str) -> bool:
    return not (path.startswith((_STANDARD_LIBRARY, f"{_PACKAGE}{os.sep}", "<frozen ")) or "-packages/" in path)


@contextlib.contextmanager
def _users_modules_by_value() -> Iterator[None]:
    """Hosts are expected to have what is installed here, but not the modules that lie beside a script."""
    files = {name: _file_of(module) for name, module in list(sys.modules.items())}
    compiled = {name.partition(".")[0] for name, file in files.items() if file.endswith(".so")}
    names = {
        name for name, file in files.items() if file and _is_users(file) and name.partition(".")[0] not in compiled
    }
    modules = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()]
    modules = [module for module in set(modules) if sys.modules.get(module.__name__) is module]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _file_of(module: object) -> str:
    return str(vars(module).get("__file__") or "") if type(module) is ModuleType else ""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, thing: object) -> Any:
        if isinstance(thing, CodeType):  # some versions of cloudpickle leave out the file's name
            if _is_users(thing.co_filename):
                self.sources[thing.co_filename] = linecache.getlines(thing.co_filename)
            return marshal.loads, (marshal.dumps(thing, _MARSHAL_VERSION),)
        recipe = super().reducer_override(thing)
        if recipe is not NotImplemented and isinstance(thing, type) and thing.__module__ != "builtins":
            self.classes.append(thing)
        return recipe
