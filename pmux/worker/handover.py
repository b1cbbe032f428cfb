"""How an open input is given to a real program: what is on its standard input, and by what name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Callable, NamedTuple

from .compressed import plain_name
from .context import SlotContext
from .errors import TaskError, Unreadable
from .inputs import OpenInput, reachable_path, save, typed_path
from .protocol import STREAM, Input
from .steps import Program
from .stream import Stream, as_bytes

STDIN_LABEL = "(standard input)"


class Handover(NamedTuple):
    stdin: int | Stream
    name: str = "-"
    after_first: Callable[[Stream], Stream] | None = None
    check: Callable[[], None] | None = None  # to be called once the commands have ended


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


def hand_over(opened: OpenInput, text: Stream, program: Program, context: SlotContext) -> Handover:
    """For the whole of one input. `text` is what the mapper's standard input should hold."""
    intake = program.intake
    unpacks = bool(opened.codec) and intake.content != "raw"
    # Even a read-only descriptor lets a program write to the brick, by opening /dev/stdin.
    gets_file = intake.direct and not (unpacks or opened.is_stream) and (intake.read_only or not opened.on_brick)
    stdin = opened.fd if gets_file else text
    label = label_of(opened.input, program, context)
    nameless = opened.is_stream or opened.input.spooled
    if intake.naming == "none" or (intake.naming == "filter" and (unpacks or nameless)):
        return Handover(stdin)
    if intake.naming == "copy" and unpacks:
        return _copy(as_bytes(text), plain_name(opened.path), None, context)
    if nameless:
        return Handover(stdin, "-" if label == STDIN_LABEL and intake.read_only else "/dev/stdin")
    if not opened.on_brick and _harmless(opened.path, program) == label:
        return Handover(stdin, label)
    if intake.read_only and intake.naming == "filter" and not intake.prints_name:
        return Handover(stdin)
    # Checksum programs escape these characters, after which the path could not be found in their output.
    if intake.read_only and not set(opened.path + label) & set("\\\n\r"):
        return Handover(stdin, opened.path, _renaming(opened.path, label) if intake.prints_name else None)
    if not opened.on_brick:
        return Handover(stdin, _harmless(opened.path, program))
    try:
        return Handover(stdin, _harmless(reachable_path(opened.input, context), program))
    except Unreadable:
        if intake.needs_original:
            raise
    copy = _copy(opened.stored(0, opened.input.size), os.path.basename(opened.path), label, context)
    return copy._replace(stdin=text) if unpacks else copy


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
                + ("the volume is not mounted on this host" if label else "the file is compressed (see --raw)")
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
