"""Where a job's output goes: a descriptor, one file, or a file for each input."""

import contextlib
import os
import select
import stat
from collections.abc import Iterable, Iterator, Sequence

from pmux.engine.job import Job
from pmux.engine.messages import shown
from pmux.engine.targets import Target, check_targets, chosen_targets, without_earlier_outputs
from pmux.errors import PmuxError, UsageError
from pmux.worker.files.drafts import Draft, sweep_drafts
from pmux.worker.wire.protocol import Input

# Reads the paths of one draft after another, and removes the last when its writer has gone.
_WATCH = 'while IFS= read -r -d "" path; do last=$path; done; rm -f -- "$last"'


@contextlib.contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PmuxError(f"cannot write {shown(name)}: {error.strerror}") from None


def write_to(fd: int, data: bytes, name: str = "the output") -> None:
    view = memoryview(data)
    with _writing(name):
        while view:
            try:
                view = view[os.write(fd, view) :]
            except BlockingIOError:  # whoever shares the descriptor has set it not to block
                select.select([], [fd], [])


class Writer(contextlib.ExitStack):
    """A context manager that replaces one file after another, and sees that no drafts stay beside them."""

    def __init__(self) -> None:
        super().__init__()
        self._swept: set[str] = set()
        self._watcher: int | None = None

    def replace(self, target: Target, chunks: Iterable[bytes], durable: bool = True) -> None:
        """Atomically, and only if `chunks` comes to its end. A device or a pipe is simply written to."""
        name = target.path
        with contextlib.ExitStack() as cleanup:
            with _writing(name):
                old = os.stat(name) if os.path.exists(name) else None
                draft = None
                if old and (not stat.S_ISREG(old.st_mode) or name.startswith(("/dev/std", "/dev/fd/", "/proc/"))):
                    fd = cleanup.enter_context(open(name, "ab", buffering=0)).fileno()
                else:
                    draft = self._draft(os.path.realpath(name), 0o600 if old else 0o666, cleanup)
                    fd = draft.fd
                    if old:
                        with contextlib.suppress(PermissionError):
                            os.fchown(fd, old.st_uid if os.getuid() == 0 else -1, old.st_gid)
                        os.fchmod(fd, stat.S_IMODE(old.st_mode))
            for data in chunks:
                write_to(fd, data, name)
            with _writing(name):
                if draft:
                    draft.commit(durable)
                    target.mark()

    def _draft(self, path: str, mode: int, cleanup: contextlib.ExitStack) -> Draft:
        if (folder := os.path.dirname(path)) not in self._swept:
            self._swept.add(folder)
            sweep_drafts(folder)
        draft = cleanup.enter_context(contextlib.closing(Draft(path, mode)))
        if draft.name:
            with contextlib.suppress(OSError):  # there is still the next job's sweep
                self._watch(draft.name)
        return draft

    def _watch(self, path: str) -> None:
        """Only another process can remove a draft once this one has been killed."""
        if self._watcher is None:
            from subprocess import DEVNULL, PIPE, Popen

            argv = ["bash", "--norc", "-p", "-c", _WATCH]
            process = Popen(argv, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
            self.enter_context(process)
            self.callback(process.kill)  # a forked worker may hold its pipe open
            assert process.stdin
            self._watcher = process.stdin.fileno()
        os.write(self._watcher, os.fsencode(path) + b"\0")


def replace_file(name: str, chunks: Iterable[bytes], durable: bool = True) -> None:
    with Writer() as writer:
        writer.replace(Target(name), chunks, durable)


def target_of(template: str, name: str) -> str:
    import re

    base = os.path.basename(name)
    fields = {"path": name, "name": base, "stem": os.path.splitext(base)[0]}

    def filled(match: re.Match[str]) -> str:
        if match[1] not in fields:
            raise UsageError(f"--output-each knows {{path}}, {{name}} and {{stem}}, but not {match[0]}")
        if match[1] == "path" and match.start() and os.path.normpath(name.lstrip("/")).startswith("../"):
            raise UsageError(f"--output-each: {shown(name)} would lead out of the folder; give its absolute path")
        return fields[match[1]]

    return re.sub(r"\{(\w*)\}", filled, template)


def _target_for(template: str, input: Input) -> Target:
    path = target_of(template, input.name)
    # As seen from the output, so that it does not matter how either is spelt.
    source = os.path.relpath(os.path.realpath(input.path), os.path.dirname(os.path.realpath(path)))
    return Target(path, f"the --output-each file for {shown(source if input.place.shared else input.name)}")


def _write_each(job: Job, inputs: list[Input], names: Sequence[str], template: str) -> None:
    targets = {input.name: _target_for(template, input) for input in inputs}
    inputs = without_earlier_outputs(inputs, set(names), targets.values())
    check_targets(job.options, names, inputs, [targets[input.name] for input in inputs])
    sources: dict[str, Input] = {}
    for input in inputs:
        path = targets[input.name].path
        if (other := sources.setdefault(os.path.realpath(path), input)) is not input:
            both = f"{shown(other.name)} and {shown(input.name)}"
            raise UsageError(f"--output-each would write both {both} to {shown(path)}")
    with (
        Writer() as writer,
        contextlib.closing(job.results(job.locate(inputs, job.planner()), job.planner())) as results,
    ):
        for blocks, piece, _ in results:
            assert piece
            target = targets[piece.input.name]
            with _writing(target.path):
                os.makedirs(os.path.dirname(target.path) or ".", exist_ok=True)
            writer.replace(target, blocks, durable=False)


def write_output(job: Job, inputs: list[Input], names: Sequence[str]) -> bool:
    """To the file or files that the options name. False if they name none."""
    if (template := job.options.output_each) is not None:
        _write_each(job, inputs, names, template)
    elif job.options.output is not None:
        check_targets(job.options, names, inputs, chosen_targets(job.options))
        with contextlib.closing(job.output(inputs)) as chunks:
            replace_file(job.options.output, chunks)
    else:
        return False
    return True
