"""What the hosts need to run a pipeline's datums: its command, and the code of the server that runs it."""

import os
import re
from collections.abc import Mapping
from importlib.resources import files
from importlib.util import resolve_name

from pmux.pipelines.spec import Transform
from pmux.pipelines.trees import write_new
from pmux.pipelines.words import paths_in, redirected_to, texts_of
from pmux.worker.datums.server import CLIENT, Recipe, encoded

# Where a path begins: not in /mnt/pfs, ./pfs, $HOME/pfs or /pfs2, but in -o/pfs/out and ${x:-/pfs/in}.
_PFS = re.compile(r"(?:(?<![\w.~})*\\])|(?<=^-\w)|(?<=\s-\w))/pfs(?![\w.-])")
_MAIN = "import sys\nfrom worker.datums.server import start\nstart(*sys.argv[1:])\n"


def recipe_of(transform: Transform, variables: Mapping[str, str], timeout: float, isolated: bool, repos: str) -> Recipe:
    texts = texts_of(transform, {**os.environ, **variables})
    return Recipe(
        argv=[_PFS.split(word) for word in transform.cmd],
        stdin=_PFS.split("".join(f"{line}\n" for line in transform.stdin)),
        variables={name: _PFS.split(value) for name, value in {**variables, **transform.env}.items()},
        timeout=timeout,
        isolated=isolated,
        repos=repos,
        named=sorted(paths_in(texts)),
        written=sorted(redirected_to(texts)),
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
