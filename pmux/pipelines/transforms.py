"""A transform: what its results depend on, and what the hosts need to run it."""

import os
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from importlib.util import resolve_name

from pmux.engine.environment import job_variables, locale_names, passed_variables, shipments
from pmux.engine.fingerprint import content_mark, digest, fingerprint, is_script, paths, start_of
from pmux.engine.options import Options
from pmux.pipelines.spec import Spec, Transform, leaves
from pmux.pipelines.trees import write_new
from pmux.plan.mentions import Mentions, in_argv, in_code, in_text, joined, with_functions
from pmux.worker.datums.server import CLIENT, Recipe, encoded

_PATH = r"[\w./+@%~-]+"
_LONGEST_SCRIPT = 1 << 20
_MOST_PATHS = 5000
# Where a path begins: not in /mnt/pfs, ./pfs, $HOME/pfs or /pfs2, but in -o/pfs/out and ${x:-/pfs/in}.
_PFS = re.compile(r"(?:(?<![\w.~})*\\])|(?<=^-\w)|(?<=\s-\w))/pfs(?![\w.-])")
_MAIN = "import sys\nfrom worker.datums.server import start\nstart(*sys.argv[1:])\n"


def transform_digest(spec: Spec, options: Options) -> str:
    """Of everything but the datum that a result is taken to depend on."""
    transform, shipped = spec.transform, shipments(options.ship_files)
    variables = {**passed_variables(options.env), **transform.env}
    given = {"PFS", "PWD", *(pfs.name for pfs in leaves(spec.input))}
    environment = {name: value for name, value in {**os.environ, **variables}.items() if name not in given}
    named = [(path, content_mark(path)) for path in _files_named(transform, {**environment, "PWD": "."})]
    inherited = digest((), _mentions(transform).variables, environment)
    locale = locale_names({**job_variables({}), **variables})
    sizes = [file.size for file in shipped]
    return fingerprint((transform, variables, locale, spec.salt, named, inherited, sizes), shipped)


def _mentions(transform: Transform) -> Mentions:
    stdin = "\n".join(transform.stdin)
    values = (in_argv([value]) for value in transform.env.values())
    return with_functions(joined([in_argv(transform.cmd), in_text(stdin), in_code(stdin), *values]), os.environ)


def _files_named(transform: Transform, environment: Mapping[str, str]) -> list[str]:
    """Those that it may read, as the caller sees them. Its own scratch files are not among them."""
    scratch = set(map(os.path.abspath, _redirected_to([*transform.cmd, *transform.stdin])))
    named = {path for name in _mentions(transform).files for path in paths(name, {**environment, **transform.env})}
    return sorted(path for path in named if os.path.abspath(path) not in scratch and not path.startswith("/pfs/"))


def _redirected_to(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(rf"""(?<![-=<])>\|?[ \t]*["']?({_PATH})(?![\w$])""", text)}


def recipe_of(transform: Transform, variables: Mapping[str, str], timeout: float, isolated: bool, repos: str) -> Recipe:
    texts = [*transform.cmd, *transform.stdin, *transform.env.values()]
    for path in _files_named(transform, {**os.environ, **variables}):
        if (is_script(path) or path in transform.cmd) and "\0" not in (text := start_of(path, _LONGEST_SCRIPT)):
            texts.append(text)
    words = dict.fromkeys(word for text in texts for word in re.findall(_PATH, text) if len(word) < 1024)
    return Recipe(
        argv=[_PFS.split(word) for word in transform.cmd],
        stdin=_PFS.split("".join(f"{line}\n" for line in transform.stdin)),
        variables={name: _PFS.split(value) for name, value in {**variables, **transform.env}.items()},
        timeout=timeout,
        isolated=isolated,
        repos=repos,
        named=sorted(list(words)[:_MOST_PATHS]),
        written=sorted(_redirected_to(texts)),
    )


def lay_out(recipe: Recipe, work: str) -> None:
    """`work` is a folder that every host sees."""
    contents = {"recipe": encoded(recipe), "client": CLIENT.encode(), "code/__main__.py": _MAIN.encode()}
    names = ["worker.datums.server"]
    for name in names:  # the server, and whatever it imports of the worker
        path = f"{name.replace('.', '/')}.py"
        if f"code/{path}" not in contents:
            source = contents[f"code/{path}"] = files("pmux").joinpath(path).read_bytes()
            for module, members in re.findall(r"(?m)^from (\.\S*) import (.*)", source.decode()):
                module = resolve_name(module, name.rpartition(".")[0])
                names += [module] if module.count(".") > 1 else (f"{module}.{each}" for each in members.split(", "))
    for name, data in contents.items():
        os.makedirs(os.path.dirname(f"{work}/{name}"), exist_ok=True)
        write_new(f"{work}/{name}", [data], 0o600)
