"""Pachyderm 1.x pipeline specs: what pmux runs, what it ignores and what it refuses."""

import graphlib
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal, NamedTuple

from pmux.engine.messages import shown
from pmux.engine.options import MOST_SLOTS
from pmux.errors import UsageError
from pmux.pipelines.documents import read_documents
from pmux.pipelines.fields import SpecFields
from pmux.pipelines.globs import Glob

MOST_INPUTS = 200  # pfs, cross and union objects in one spec
_NAME = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_RESERVED = ("out", "PFS", "PATH")

_FOR_KUBERNETES = (
    *("autoscaling", "cache_size", "chunk_spec", "enable_stats", "hashtree_spec", "max_queue_size", "standby"),
    *("resource_limits", "resource_requests", "scheduling_spec", "sidecar_resource_limits"),
)
_READ = (
    *("pipeline", "transform", "input", "parallelism_spec", "datum_tries", "datum_timeout", "salt"),
    *("output_branch", "reprocess_spec", "description", "metadata", "update"),
)
_REFUSED = ("egress", "job_timeout", "pod_patch", "pod_spec", "reprocess", "s3_out", "service", "spout", "tf_job")
_FOR_CONTAINERS = ("image", "image_pull_secrets", "dockerfile", "debug")
_REFUSED_IN_TRANSFORM = ("build", "err_cmd", "err_stdin", "secrets", "user", "working_dir")
_REFUSED_IN_PFS = ("commit", "empty_files", "group_by", "join_on", "outer_join", "s3", "trigger")


class Pfs(NamedTuple):
    name: str
    repo: str
    glob: Glob

    @property
    def label(self) -> str:
        return f"{self.repo}:{self.glob.text}"


class Combination(NamedTuple):
    kind: Literal["cross", "union"]
    inputs: "tuple[Pfs | Combination, ...]"


class Transform(NamedTuple):
    cmd: tuple[str, ...]
    stdin: tuple[str, ...]
    env: dict[str, str]
    accepted: frozenset[int]


class Spec(NamedTuple):
    name: str
    transform: Transform
    input: Pfs | Combination
    salt: str = ""
    parallelism: int = 0  # this and the next two are 0 where the spec is silent
    tries: int = 0
    timeout: float = 0.0
    ignored: tuple[str, ...] = ()

    @property
    def repos(self) -> list[str]:
        return list(dict.fromkeys(pfs.repo for pfs in leaves(self.input)))


def leaves(input: Pfs | Combination) -> list[Pfs]:
    return [input] if isinstance(input, Pfs) else [pfs for part in input.inputs for pfs in leaves(part)]


def read_specs(paths: Sequence[str]) -> list[Spec]:
    """Each comes after those whose output it reads."""
    specs: dict[str, Spec] = {}
    for path in paths:
        try:
            found = [_spec(SpecFields(document)) for document in read_documents(path)]
            if not found:
                raise UsageError("it holds no spec")
            for spec in found:
                if specs.setdefault(spec.name, spec) != spec:
                    raise UsageError(f"another spec is named {spec.name} too")
        except UsageError as error:
            raise UsageError(f"{shown(path)}: {error}") from None
    needs = {name: [repo for repo in spec.repos if repo in specs] for name, spec in specs.items()}
    try:
        return [specs[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        raise UsageError(f"the pipelines form a cycle: {' -> '.join(error.args[1])}") from None


def _spec(top: SpecFields) -> Spec:
    top.allow((*_READ, *_FOR_KUBERNETES), _REFUSED)
    _only(top, "output_branch", "master")
    _only(top, "reprocess_spec", "until_success")
    pipeline, transform = top.child("pipeline"), top.child("transform")
    pipeline.allow(["name"])
    transform.allow(("cmd", "stdin", "env", "accept_return_code", *_FOR_CONTAINERS), _REFUSED_IN_TRANSFORM)
    ignored = [transform.path(name) for name in _FOR_CONTAINERS if transform.has(name)]
    ignored += filter(top.has, _FOR_KUBERNETES)
    parallelism = 0
    if top.has("parallelism_spec"):
        workers = top.child("parallelism_spec")
        workers.allow(["constant", "coefficient"])
        parallelism = workers.number("constant", MOST_SLOTS)
        ignored += [workers.path("coefficient")] * workers.has("coefficient")
    return Spec(
        name=_name(pipeline, "name"),
        transform=_transform(transform),
        input=_input(top.child("input"), count(1)),
        salt=top.text("salt", ""),
        parallelism=parallelism,
        tries=top.number("datum_tries", 1000),
        timeout=top.seconds("datum_timeout", 1_000_000),
        ignored=tuple(ignored),
    )


def _only(fields: SpecFields, name: str, value: str) -> None:
    if fields.text(name, value) != value:
        raise UsageError(f"{fields.path(name)} is not supported, other than {value!r}")


def _name(fields: SpecFields, field: str, default: str | None = None) -> str:
    if not _NAME.fullmatch(name := fields.text(field, default)):
        rule = "up to 200 letters, digits, _, - and ., and cannot begin with - or ."
        raise UsageError(f"{fields.path(field)} cannot be {name[:80]!r}: a name has {rule}")
    return name


def _transform(fields: SpecFields) -> Transform:
    cmd = fields.texts("cmd")
    if not cmd or not cmd[0]:
        raise UsageError(f'{fields.path("cmd")} must name a program, such as ["bash"]: there is no image to give one')
    return Transform(cmd, fields.texts("stdin"), fields.variables("env"), fields.numbers("accept_return_code", 255))


def _input(fields: SpecFields, counter: Iterator[int]) -> Pfs | Combination:
    if next(counter) > MOST_INPUTS:
        raise UsageError(f"a spec may have {MOST_INPUTS} inputs at most")
    kinds = ("pfs", "atom", "cross", "union")  # `atom` is what versions before 1.8 call `pfs`
    fields.allow(kinds, ("cron", "git", "group", "join"))
    given = list(filter(fields.has, kinds))
    if len(given) != 1:
        raise UsageError(f"{fields.path('').rstrip('.')} must have exactly one of pfs, cross and union")
    [kind] = given
    if kind in ("pfs", "atom"):
        return _pfs(fields.child(kind))
    parts = tuple(_input(SpecFields(*item), counter) for item in fields.items(kind))
    if kind == "union":
        return Combination("union", parts)
    taken: set[str] = set()
    for names in ({pfs.name for pfs in leaves(part)} for part in parts):
        if clashes := taken & names:
            raise UsageError(f"{fields.path(kind)} has two inputs named {min(clashes)}; give one another name")
        taken |= names
    return Combination("cross", parts)


def _pfs(fields: SpecFields) -> Pfs:
    fields.allow(("repo", "glob", "name", "branch", "lazy"), _REFUSED_IN_PFS)
    _only(fields, "branch", "master")
    repo = _name(fields, "repo")
    if (name := _name(fields, "name", repo)) in _RESERVED:
        raise UsageError(f"an input cannot be named {name}; give it another name in {fields.path('name')}")
    try:
        return Pfs(name, repo, Glob.parse(fields.text("glob")))
    except ValueError as error:
        raise UsageError(f"{fields.path('glob')}: {error}") from None
