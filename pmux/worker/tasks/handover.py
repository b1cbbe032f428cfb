"""How an open input is given to a real program: what is on its standard input, and by what name."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from typing import Callable, NamedTuple

from ..files.compressed import plain_name
from ..files.identity import is_untouched
from ..files.inputs import OpenInput, open_input, reachable_path, save, typed_path
from ..process.context import SlotContext
from ..stages.stream import Stream, as_bytes
from ..wire.errors import Moved, TaskError, Unreadable
from ..wire.protocol import STREAM, Input
from ..wire.steps import Intake, Program

STDIN_LABEL = "(standard input)"
_RENAMED = "it was renamed while a command had its name"


class Handover(NamedTuple):
    stdin: int | Stream
    name: str = "-"
    after_first: Callable[[Stream], Stream] | None = None
    check: Callable[[], None] | None = None  # to be called once the commands have ended
    is_path: bool = False  # `name` is the file's own, which rotation may give to another


def label_of(input: Input, program: Program, context: SlotContext) -> str:
    """The name that commands print."""
    if input.name == "-" and (input.spooled or input.size == STREAM):
        return STDIN_LABEL
    if not input.place.shared or context.setup.typed_names:
        return input.name
    return _harmless(typed_path(input, context), program)


def _harmless(name: str, program: Program) -> str:
    variable, equals, _ = name.partition("=")
    risky = name.startswith(("-", "+")) or (equals and variable.isidentifier() and program.intake.assigns)
    return f"./{name}" if risky else name


def hand_over(opened: OpenInput, text: Stream, program: Program, context: SlotContext, has_moved: bool) -> Handover:
    """For the whole of one input. `text` is what the mapper's standard input should hold."""
    intake = program.intake
    unpacks = opened.has_holes or (bool(opened.codec) and intake.content != "raw")
    # Even a read-only descriptor lets a program write to the brick, by opening /dev/stdin.
    gets_file = intake.direct and not (unpacks or opened.is_stream) and (intake.read_only or not opened.on_brick)
    stdin = opened.fd if gets_file else text
    label = label_of(opened.input, program, context)
    nameless = opened.is_stream or opened.input.spooled
    if intake.naming == "none" or (intake.naming == "filter" and (unpacks or nameless)):
        return Handover(stdin)
    if intake.naming == "copy" and unpacks:
        return _copy(as_bytes(text), plain_name(opened.input.path if opened.has_moved else opened.path), None, context)
    if nameless:
        return Handover(stdin, "-" if label == STDIN_LABEL and intake.read_only else "/dev/stdin")
    # After a rotation, only a command that is known to change nothing may have the file's new name.
    if intake.read_only or intake.needs_original or not (has_moved or opened.has_moved):
        if not opened.on_brick and _harmless(opened.path, program) == label:
            return Handover(stdin, label, is_path=True)
        if intake.read_only and intake.naming == "filter" and not intake.prints_name:
            return Handover(stdin)
        # Checksum programs escape these characters, after which the path could not be found in their output.
        if intake.read_only and not set(opened.path + label) & set("\\\n\r"):
            renaming = _renaming(opened.path, label) if intake.prints_name else None
            return Handover(stdin, opened.path, renaming, is_path=True)
        try:
            path = reachable_path(opened.input, context) if opened.on_brick else opened.path
            name = _harmless(path, program)
            return Handover(stdin, name, _renaming(name, label) if opened.has_moved else None, is_path=True)
        except Unreadable:
            if intake.needs_original:
                raise
    name = os.path.basename(opened.input.path if opened.has_moved else opened.path)
    copy = _copy(opened.stored(0, opened.input.size), name, label, context)
    return copy._replace(stdin=text) if unpacks else copy


def check_names(named: list[tuple[Input, str]], opened: OpenInput, intake: Intake, context: SlotContext) -> None:
    """Once a command has ended: that each name that it was given still leads to the same file. The first is open."""
    for input, path in named[1:]:
        with contextlib.suppress(OSError):
            if (facts := os.stat(path)).st_ino == input.inode and is_untouched(facts, input):
                continue
        with contextlib.closing(open_input(input, context)) as again:
            if again.path != path:
                raise Moved(_RENAMED)
    if not named or intake.may_shrink:
        return
    original, now = os.fstat(opened.fd), None
    with contextlib.suppress(OSError):
        now = os.stat(named[0][1])
    if now and now.st_ino == (
        opened.input.inode if opened.on_brick and named[0][1] != opened.path else original.st_ino
    ):
        return
    # Another command may itself have renamed its input, or put a new file in its place.
    if intake.read_only or (now and original.st_nlink):
        raise Moved(_RENAMED)


def _copy(blocks: Iterator[bytes], name: str, label: str | None, context: SlotContext) -> Handover:
    folder = context.work_path()
    os.mkdir(folder)
    path = save(blocks, os.path.join(folder, name))
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns - 1_000_000_000))  # so that any write will show
    before = _state(path)
    fd = os.open(path, os.O_RDONLY)

    def check() -> None:
        os.close(fd)
        if os.listdir(folder) != [name] or _state(path) != before:
            raise TaskError(
                "the command changed or wrote beside its input, but had only a private copy, because "
                + ("the file was renamed, or is not mounted here" if label else "the file is compressed (see --raw)")
            )

    return Handover(fd, path, _renaming(path, label) if label else None, check)


def _state(path: str) -> tuple[int, ...]:
    facts = os.stat(path)
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_mode, facts.st_uid, facts.st_gid


def _renaming(path: str, label: str) -> Callable[[Stream], Stream]:
    return partial(_replaced, os.fsencode(path), os.fsencode(label))


def _replaced(old: bytes, new: bytes, stream: Stream) -> Stream:
    held = b""
    for data in as_bytes(stream):
        *before, held = (held + data).split(old)
        cut = max(len(held) - len(old) + 1, 0)
        yield new.join([*before, held[:cut]])
        held = held[cut:]
    yield held
