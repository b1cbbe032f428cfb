"""The files that a job will write, and the check that they cost none of its inputs.

A file whose name pmux made up is marked as such, so that the next run can tell it from the user's own data.
"""

import contextlib
import os
import stat
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pmux.engine.messages import shown
from pmux.engine.options import Options
from pmux.engine.session import Session
from pmux.errors import UsageError
from pmux.storage.hosts import split_host_path
from pmux.worker.wire.protocol import STREAM, Input

_MARK = "user.pmux.output"


class Target(NamedTuple):
    path: str
    origin: str = ""  # what pmux made the name from; empty if the user chose it

    def mark(self) -> None:
        if self.origin:
            with contextlib.suppress(OSError):  # without it, a rerun is refused and nothing is lost
                os.setxattr(self.path, _MARK, self._mark_now())

    def is_earlier_output(self) -> bool:
        """Whether pmux made it from the same origin, and no one has changed it since."""
        try:
            return os.getxattr(self.path, _MARK) == self._mark_now()
        except OSError:
            return False

    def _mark_now(self) -> bytes:
        facts = os.stat(self.path)
        return b"%d %d %d" % (zlib.crc32(os.fsencode(self.origin)), facts.st_size, facts.st_mtime_ns)


def chosen_targets(options: Options) -> list[Target]:
    return [] if options.output is None else [Target(options.output)]


def without_earlier_outputs(inputs: list[Input], typed: Collection[str], targets: Iterable[Target]) -> list[Input]:
    """Leave out what an earlier run wrote into an input folder."""
    covered = _covered(inputs, (target for target in targets if target.origin))
    earlier = {input for input, target in covered if input.name not in typed and target.is_earlier_output()}
    return [input for input in inputs if input not in earlier]


def check_targets(options: Options, names: Sequence[str], inputs: list[Input], targets: Sequence[Target]) -> None:
    """Refuse to replace any input under a made-up name, or all of them under any. `inputs` are those of `names`."""
    for input, target in _covered(inputs, (target for target in targets if target.origin)):
        way_out = "write to another folder or, if it is an old result, remove or --exclude it"
        raise UsageError(f"{_clash(input, target)} is an input, and {target.origin} would replace it; {way_out}")
    chosen = [target for target in targets if not target.origin and os.path.isfile(os.path.realpath(target.path))]
    if chosen and not inputs:  # the listing passes over these
        inputs = listed(options._replace(output=None), names)
    clashes = list(_covered(inputs, chosen))
    if clashes and {input for input, _ in clashes}.issuperset(inputs):
        raise UsageError(f"{_clash(*clashes[0])} is the only input, and the output would replace it; name another file")


def check_followed(options: Options, names: Sequence[str], state: str | None) -> None:
    """A follower that goes on from its state has written its output itself, though its logs may have gone."""
    is_local = not any(split_host_path(name) for name in names)
    if options.output is not None and is_local and not (state and os.path.isdir(state)):
        here = options._replace(expand_glob=True)
        inputs = listed(here, names)
        if all(input.size == STREAM for input in inputs):  # a follower itself refuses an output that is named as a log
            check_targets(here, names, inputs, chosen_targets(options))


def listed(options: Options, names: Sequence[str]) -> list[Input]:
    """The files that a job would find. Reporting those that are missing is left to the job."""
    with Session(options) as session:
        return session.find(names).inputs


def _clash(input: Input, target: Target) -> str:
    return shown(input.name) + (f" ({shown(target.path)})" if target.path != input.name else "")


def _covered(inputs: Sequence[Input], targets: Iterable[Target]) -> Iterator[tuple[Input, Target]]:
    """Each input that is the same file as a target, by whatever path."""
    by_inode: dict[int, list[tuple[Target, os.stat_result]]] = {}
    by_look: dict[tuple[int, int], list[tuple[Target, os.stat_result]]] = {}
    for target in targets:
        if facts := _regular_file(os.path.realpath(target.path)):
            by_inode.setdefault(facts.st_ino, []).append((target, facts))
            by_look.setdefault((facts.st_size, facts.st_mtime_ns), []).append((target, facts))
    for input in inputs if by_inode else ():
        if not input.place.shared:  # its host may be this one, or share the folder
            alike = by_look.get((input.size, input.mtime), ())
            yield from ((input, target) for target, facts in alike if input.inode in (0, facts.st_ino))
        elif input.size == STREAM or input.inode in by_inode:
            own = _regular_file(0 if input.path == "-" else input.path)
            alike = by_inode.get(own.st_ino, ()) if own else ()
            yield from ((input, target) for target, facts in alike if own and facts.st_dev == own.st_dev)


def _regular_file(path: str | int) -> os.stat_result | None:
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return None
    return facts if stat.S_ISREG(facts.st_mode) else None
