"""Running datums as the tasks of a job, and keeping what each one writes."""

import contextlib
import os
import re
import shlex
from collections.abc import Generator, Iterator, Sequence

from pmux.engine.job import Job
from pmux.engine.kit import LOCAL, Place, expand_hosts
from pmux.engine.messages import shown
from pmux.engine.options import Options
from pmux.errors import PmuxError, TaskFailed, UsageError
from pmux.pipelines.datums import Datum
from pmux.pipelines.orders import stage
from pmux.pipelines.results import Results
from pmux.pipelines.spec import Spec
from pmux.pipelines.transforms import lay_out
from pmux.pipelines.trees import remove
from pmux.plan.model import Plan
from pmux.plan.steps import INPUT, Command, Intake, Program, RaiseReported
from pmux.worker.datums.server import Recipe

_WAVE = 2048  # datums laid out at once, for each host
_PLAIN_PATH = re.compile(r"[\w/.+@-]+")


class InputChanged(PmuxError):
    def __init__(self, datum: Datum) -> None:
        super().__init__(f"{shown(datum.label)} keeps changing while it is processed")


def options_for(spec: Spec, options: Options) -> Options:
    hosts = expand_hosts(",".join(options.hosts)) if options.hosts else []
    jobs = options.jobs
    if spec.parallelism:
        hosts = hosts[: spec.parallelism]
        share = spec.parallelism // max(len(hosts), 1)
        jobs = min(jobs or share, share)
    return options._replace(
        hosts=tuple(hosts),
        jobs=jobs,
        retries=spec.tries - 1 if spec.tries else options.retries,
        # These two are in the recipe: waiting for a turn is not timed, and a task finds its slot by $TMPDIR.
        timeout=0.0,
        env=tuple(setting for setting in options.env if setting.partition("=")[0] != "TMPDIR"),
        unordered=True,
    )


def process(
    job: Job, spec: Spec, datums: Sequence[Datum], recipe: Recipe, work: str, results: Results
) -> Generator[Datum, None, None]:
    """Yields each datum once its output is kept. `work` is an empty folder that every host sees."""
    work = _plain_path(work, job)
    lay_out(recipe, work)
    hosts = tuple(job.options.hosts) or (LOCAL,)
    # As a file of the hosts' own, an order is opened by its path and reported under the datum's name.
    place = Place(hosts, ("",) * len(hosts), shared=False)
    size = _WAVE * len(hosts)
    told: set[str] = set()
    for start in range(0, len(datums), size):
        wave, folder = datums[start : start + size], f"{work}/{start}"
        os.mkdir(folder)
        orders = list(stage(wave, folder, place))
        with _explaining(wave, job), contextlib.closing(job.results(orders, _plan(spec, work))) as finished:
            for blocks, piece, _ in finished:
                assert piece
                attempt, _, why_shared = b"".join(blocks).decode().rstrip("\n").partition(" ")
                if why_shared and why_shared not in told:
                    told.add(why_shared)
                    job.warn(f"{spec.name}: datums cannot be isolated, and run one at a time, on {why_shared}")
                _keep(wave[piece.number], folder, attempt, results)
                yield wave[piece.number]
        remove(folder)


def _plan(spec: Spec, work: str) -> Plan:
    text = shlex.join(spec.transform.cmd)
    client = ("sh", f"{work}/client", work)
    script = f'exec {shlex.join(client)} "$PMUX_INPUT"'
    command = Command(shown(text[:200]), script, (*client, INPUT), spec.transform.accepted | {0})
    program = Program(Intake(naming="stored", content="raw"), (command, RaiseReported()))
    return Plan(program, explanation=(f"{spec.name}: `{command.text}` runs once for each new or changed datum",))


def _plain_path(work: str, job: Job) -> str:
    """It may take the place of /pfs in users' scripts, where it must not need quoting."""
    if _PLAIN_PATH.fullmatch(work):
        return work
    rule = "may have only letters, digits and / . _ + @ -"
    if job.options.hosts:
        raise UsageError(f"with --hosts, the full path of --repos {rule}; a symbolic link to it will do")
    link = job.scratch_path()
    if not _PLAIN_PATH.fullmatch(link):
        raise UsageError(f"the full path of either --repos or --tmp-dir {rule}")
    os.symlink(work, link)
    return link


def _keep(datum: Datum, folder: str, attempt: str, results: Results) -> None:
    copied_late = not attempt.isdecimal()
    if copied_late and datum.has_changed():
        raise InputChanged(datum)
    try:
        results.keep(datum.key, f"{folder}/{attempt}/out")
    except PmuxError as error:
        raise PmuxError(f"{shown(datum.label)}: {error}") from None
    remove(f"{folder}/{attempt}")


@contextlib.contextmanager
def _explaining(wave: Sequence[Datum], job: Job) -> Iterator[None]:
    try:
        yield
    except TaskFailed as failure:
        for datum in wave:
            if datum.label == failure.file and datum.has_changed():
                raise InputChanged(datum) from None
        if job.options.hosts and failure.trouble.kind == "declined":
            hint = "each of --hosts must see the repos at the same path, as the same user"
            raise PmuxError(f"{failure}\n  {hint}") from None
        raise
